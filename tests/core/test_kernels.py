import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF, Matern

from saratr import NearestNeighbourClassifier
from saratr.kernels import kernel_matrix

pytestmark = pytest.mark.usefixtures("every_instruction_set")

DENSE = [
    ({"kernel": "linear"}, lambda x, y: x @ y.T),
    ({"kernel": "sqeuclidean"}, lambda x, y: cdist(x, y, "sqeuclidean")),
    ({"kernel": "poly"}, lambda x, y: (x @ y.T + 1) ** 5),
    (
        {"kernel": "poly", "degree": 2, "coef0": -0.5, "length_scale": 2},
        lambda x, y: (x @ y.T / 4 - 0.5) ** 2,
    ),
    ({"kernel": "rbf", "amplitude": 7, "length_scale": 0.8}, lambda x, y: 7 * RBF(0.8)(x, y)),
    *[({"kernel": "matern", "nu": nu, "length_scale": 1.3}, Matern(1.3, nu=nu)) for nu in (0.5, 1.5, 2.5)],
]


@pytest.mark.parametrize(("settings", "dense"), DENSE)
@pytest.mark.parametrize("queries", [1, 70])
def test_kernel_matrices_match_their_formulas(blobs, dtype, assert_close, settings, dense, queries):
    X, Y = blobs(queries, 37, 1, dtype)[0], blobs(530, 37, 1, dtype)[0]
    cross, own = kernel_matrix(X, Y, **settings), kernel_matrix(Y, **settings)
    assert cross.dtype == own.dtype == dtype
    assert_close(cross, dense(X.astype(float), Y.astype(float)))
    assert_close(own, dense(Y.astype(float), Y.astype(float)))
    np.testing.assert_array_equal(own, own.T)


def test_distances_survive_a_large_offset(blobs, dtype, assert_close):
    X = blobs(100, 20, 1, dtype)[0] + dtype(1000)
    exact = cdist(X, X, "sqeuclidean")
    assert_close(kernel_matrix(X, kernel="sqeuclidean"), exact)
    assert_close(kernel_matrix(X[:30], X, kernel="sqeuclidean"), exact[:30])


def test_the_degree_five_kernel_of_raw_pixels_does_not_overflow(rng):
    pixels = rng.integers(200, 256, (5, 3721)).astype(np.uint8)
    np.testing.assert_allclose(
        kernel_matrix(pixels, kernel="poly"), (pixels.astype(float) @ pixels.T + 1) ** 5
    )


@pytest.mark.parametrize(("queries", "samples", "features"), [(1, 9, 3), (90, 800, 81), (700, 40, 500)])
@pytest.mark.parametrize("k", [1, 4])
def test_neighbours_match_brute_force(blobs, dtype, assert_close, queries, samples, features, k):
    (X, y), (Q, _) = blobs(samples, features, 3, dtype), blobs(queries, features, 1, dtype)
    model = NearestNeighbourClassifier().fit(X, y)
    distances, indices = model.kneighbors(Q, k)
    exact = cdist(Q, X)
    assert_close(distances, np.sort(exact)[:, :k])
    assert_close(np.take_along_axis(exact, indices, axis=1), distances)
    np.testing.assert_array_equal(model.predict(Q), y[exact.argmin(axis=1)])
    np.testing.assert_array_equal(model.predict_proba(Q).argmax(axis=1), model.predict(Q))


def test_neighbours_are_exact_within_distant_clusters(rng):
    X = (rng.normal(size=(400, 3)) + rng.choice([-3000, 3000], (400, 1))).astype(np.float32)
    indices = NearestNeighbourClassifier().fit(X[:300], np.arange(300) % 2).kneighbors(X[300:])[1]
    np.testing.assert_array_equal(indices[:, 0], cdist(X[300:], X[:300]).argmin(axis=1))


def test_of_equally_near_samples_the_first_wins():
    model = NearestNeighbourClassifier().fit(np.ones((800, 4)), np.arange(800) % 2)
    np.testing.assert_array_equal(model.kneighbors(np.zeros((5, 4)), 3)[1], [[0, 1, 2]] * 5)


def test_neighbour_probabilities_are_calibrated(blobs):
    X, y = blobs(3000, 8, 3)
    model = NearestNeighbourClassifier().fit(X[:1500], y[:1500])
    assert model.predict_proba(X[1500:]).max(axis=1).mean() == pytest.approx(
        model.score(X[1500:], y[1500:]), abs=0.05
    )


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("layout", ["even", "tight clusters", "one large feature", "repeats", "zeros"])
def test_many_long_queries_find_their_exact_neighbours(rng, layout, precision, k):
    """At this size, 16-bit products screen the samples."""
    X = rng.normal(size=(900, 301))
    match layout:
        case "tight clusters":
            X = 1e-4 * X + rng.normal(size=(5, 301))[np.arange(900) % 5]
        case "one large feature":
            X[:, 7] = 1e5 * rng.integers(-2, 3, 900)
        case "repeats":
            X = X[rng.integers(150, size=900)]
        case "zeros":
            X[::3] = X[:, :256] = 0
    samples, queries = np.split(X.astype(precision), [700])
    distances, indices = NearestNeighbourClassifier().fit(samples, np.arange(700) % 2).kneighbors(queries, k)
    expected = cdist(queries, samples)
    np.testing.assert_array_equal(indices, np.argsort(expected, axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :k], rtol=1e-5)
