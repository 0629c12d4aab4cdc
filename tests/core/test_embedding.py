import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits

from saratr import GNDE, KGNDE, NearestNeighbourClassifier

pytestmark = pytest.mark.usefixtures("every_instruction_set")

DECAY = {"t_between": 0.7, "t_within": 1.6}


def clear_radii(X):
    """Two radii, each in a wide gap between distances, so that rounding cannot move an edge."""
    distances = np.unique(cdist(X, X).round(9))
    radii = []
    for share in (0.08, 0.2):
        near = distances[int(share * len(distances)) :][:200]
        at = np.diff(near).argmax()
        radii.append(near[at : at + 2].mean())
    return {"eps_between": radii[0], "eps_within": radii[1]}


def affinity(X, y, eps_between, eps_within, t_between, t_within):
    """Equation 2."""
    d, same = cdist(X, X), y[:, None] == y
    weights = np.where(
        same, -np.exp(-t_within * d) * (d < eps_within), np.exp(-t_between * d) * (d < eps_between)
    )
    np.fill_diagonal(weights, 0)
    return weights


def dense_laplacian(X, y, **graph):
    weights = affinity(X, y, **graph)
    return np.diag(weights.sum(axis=1)) - weights


def assert_spectrum(model, matrix, dtype):
    exact = np.linalg.eigvalsh(matrix)[::-1]
    error = (1e-4 if dtype == np.float32 else 1e-8) * np.abs(exact).max()
    np.testing.assert_allclose(model.eigenvalues_, exact[: len(model.eigenvalues_)], rtol=0, atol=error)


def test_the_laplacian_matches_equation_2(blobs, dtype, assert_close):
    X, y = blobs(450, 12, 4, dtype)
    graph = clear_radii(X) | DECAY
    laplacian = GNDE(2, **graph).fit(X, y).laplacian(X, y)
    assert laplacian.has_canonical_format
    assert_close(laplacian.toarray(), dense_laplacian(X, y, **graph))


@pytest.mark.parametrize("embedding", [GNDE, KGNDE])
def test_eigenvalues_sum_to_equation_1_by_brute_force(blobs, embedding):
    X, y = blobs(60, 9, 3)
    graph = clear_radii(X) | DECAY
    model = embedding(4, **graph).fit(X, y)
    Z, weights = model.transform(X), affinity(X, y, **graph)
    objective = sum(weights[i, j] * np.sum((Z[i] - Z[j]) ** 2) for j in range(len(X)) for i in range(j + 1))
    assert np.trace(Z.T @ model.laplacian(X, y) @ Z) == pytest.approx(objective)
    assert model.eigenvalues_.sum() == pytest.approx(objective)


@pytest.mark.parametrize(
    ("samples", "features"), [(300, 30), (300, 700), (14, 700), (30, 700), (120, 700), (210, 900)]
)
def test_gnde_matches_the_dense_eigenproblem(blobs, dtype, samples, features):
    X, y = blobs(samples, features, 4, dtype)
    graph = clear_radii(X) | DECAY
    model = GNDE(20, **graph).fit(X, y)
    matrix = X.T @ dense_laplacian(X, y, **graph) @ X
    assert_spectrum(model, matrix, dtype)
    V = model.components_
    assert V.dtype == model.transform(X).dtype == dtype
    np.testing.assert_allclose(V @ V.T, np.eye(20), atol=1e-5)
    np.testing.assert_allclose(
        V @ matrix, model.eigenvalues_[:, None] * V, atol=1e-4 * np.linalg.norm(matrix, 2)
    )


@pytest.mark.parametrize("samples", [50, 500])
@pytest.mark.parametrize("repeats", [0, 10])
def test_kgnde_matches_the_dense_eigenproblems(blobs, dtype, samples, repeats):
    X, y = blobs(samples, 25, 4, dtype)
    X[:repeats] = X[-1]
    graph = clear_radii(X) | DECAY
    K, L = (X.astype(float) @ X.T + 1) ** 5, dense_laplacian(X, y, **graph)

    printed = KGNDE(12, length_scale=1, **graph, constraint="coefficient").fit(X, y)
    assert_spectrum(printed, K @ L @ K, dtype)
    np.testing.assert_allclose(printed.coefficients_ @ printed.coefficients_.T, np.eye(12), atol=1e-5)

    feature = KGNDE(12, length_scale=1, **graph).fit(X, y)
    values, vectors = np.linalg.eigh(K)
    root = (vectors * np.sqrt(np.abs(values)))[:, values > 1e-9 * values[-1]]
    assert_spectrum(feature, root.T @ L @ root, dtype)
    np.testing.assert_allclose(feature.coefficients_ @ K @ feature.coefficients_.T, np.eye(12), atol=1e-3)


def test_kgnde_with_a_linear_kernel_is_gnde_up_to_its_rank(blobs, dtype):
    X, y = blobs(200, 6, 3, dtype)
    linear, kernel = GNDE(10).fit(X, y), KGNDE(10, kernel="linear").fit(X, y)
    assert kernel.transform(X).shape == linear.transform(X).shape == (200, 6)
    np.testing.assert_allclose(np.abs(kernel.transform(X)), np.abs(linear.transform(X)), atol=2e-3)


def test_float32_is_not_trusted_within_distant_clusters(rng):
    X = (rng.normal(size=(120, 10)) + rng.choice([-3000, 3000], (120, 1))).astype(np.float32)
    y = np.arange(120) % 3
    np.testing.assert_allclose(
        GNDE(3).fit(X, y).eigenvalues_, GNDE(3).fit(X.astype(float), y).eigenvalues_, rtol=1e-4
    )


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("step", [1, 2])
def test_kgnde_on_a_badly_scaled_table(dtype, kernel, step):
    X, y = (part[::step] for part in load_breast_cancer(return_X_y=True))
    model = KGNDE(kernel=kernel).fit(X.astype(dtype), y)
    X = X.astype(dtype).astype(float)
    Z = model.transform(X)
    objectives = np.diag(Z.T @ model.laplacian(X, y) @ Z)
    np.testing.assert_allclose(objectives, model.eigenvalues_, atol=1e-4 * np.abs(objectives).max())


def test_learned_radii_are_the_median_distances_to_the_nth_neighbours(blobs):
    X, y = blobs(100, 5, 2)
    model = GNDE(2, n_between=7, n_within=3).fit(X, y)
    d, same = cdist(X, X), y[:, None] == y
    assert model.eps_between_ == pytest.approx(np.median(np.sort(np.where(same, np.inf, d))[:, 6]), rel=2e-3)
    assert model.eps_within_ == pytest.approx(np.median(np.sort(np.where(same, d, np.inf))[:, 3]), rel=2e-3)


@pytest.mark.parametrize("embedding", [GNDE, KGNDE])
def test_an_empty_or_weightless_graph_is_refused(blobs, embedding):
    X, y = blobs(40, 20, 2)
    with pytest.raises(ValueError, match="no two samples are neighbours"):
        embedding(2, 1e-3, 1e-3).fit(X, y)
    with pytest.raises(ValueError, match="underflows"):
        embedding(2, t_between=1, t_within=1).fit(1e4 * X, y)


def test_kgnde_takes_raw_pixels(rng):
    X, y = rng.integers(200, 256, (40, 3721)).astype(np.uint8), np.arange(40) % 2
    model = KGNDE(3, t_between=1e-3, t_within=1e-3, length_scale=1).fit(X, y)
    K = (X.astype(float) @ X.T + 1) ** 5
    np.testing.assert_allclose(model.coefficients_ @ K @ model.coefficients_.T, np.eye(3), atol=1e-6)
    np.testing.assert_allclose(model.transform(X), K @ model.coefficients_.T, rtol=1e-6)


@pytest.mark.parametrize("embedding", [GNDE, KGNDE])
def test_the_defaults_suit_digits_in_their_own_units(embedding):
    X, y = load_digits(return_X_y=True)
    model = embedding(10).fit(X[::2], y[::2])
    classifier = NearestNeighbourClassifier().fit(model.transform(X[::2]), y[::2])
    assert classifier.score(model.transform(X[1::2]), y[1::2]) > 0.94


def test_learned_rates_and_length_scale_are_root_mean_squares(blobs, dtype):
    X, y = blobs(80, 7, 3, dtype)
    X = 30 * X + 1000
    model = KGNDE(2, t_within=0.25).fit(X, y)
    assert model.t_between_ == pytest.approx(np.mean(cdist(X, X) ** 2) ** -0.5, rel=1e-5)
    assert model.t_within_ == 0.25
    assert model.length_scale_ == pytest.approx(np.mean(np.sum(X**2, axis=1)) ** 0.5, rel=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("constraint", ["feature", "coefficient"])
def test_kgnde_signs_depend_on_neither_n_components_nor_row_order(blobs, rng, kernel, constraint):
    X, y = blobs(300, 6, 4)
    settings = clear_radii(X) | DECAY | {"kernel": kernel, "constraint": constraint, "length_scale": 1}
    expected = KGNDE(4, **settings).fit_transform(X, y)
    for n_components, rows in ((80, np.arange(300)), (4, rng.permutation(300)), (80, rng.permutation(300))):
        Z = KGNDE(n_components, **settings).fit(X[rows], y[rows]).transform(X)
        np.testing.assert_allclose(Z[:, :4], expected, atol=1e-3 * np.abs(expected).max())
    # Components in the null space of K project to zero, but for rounding.
    assert (expected.max(axis=0) + expected.min(axis=0) > -1e-9).all()


def test_kgnde_signs_do_not_depend_on_the_order_of_symmetric_samples(blobs):
    X, y = blobs(20, 4, 2)
    X, y = np.r_[X, -X], np.r_[y, y]
    expected = KGNDE(3, kernel="linear").fit_transform(X, y)
    np.testing.assert_allclose(KGNDE(3, kernel="linear").fit(X[::-1], y[::-1]).transform(X), expected)


@pytest.mark.parametrize("constraint", ["coefficient", "feature"])
def test_rounded_products_keep_the_graph_and_the_eigenvalues(rng, constraint):
    """A radius 2e-6 from a pair's distance is finer than 16-bit products resolve, but not than float32 does."""
    y = np.arange(300) % 3
    X = (rng.normal(size=(300, 1101)) / 40 + 0.05).astype(np.float32)
    distances = np.sort(cdist(X, X)[np.triu_indices(300, 1)])
    for radius in distances[[40, 90, 150, 200]] * [1 + 2e-6, 1 - 2e-6, 1 + 2e-6, 1 - 2e-6]:
        single, double = (
            KGNDE(4, radius, radius, 1, 1, kernel="rbf", constraint=constraint, length_scale=1).fit(
                X.astype(dtype), y
            )
            for dtype in (np.float32, np.float64)
        )
        np.testing.assert_allclose(
            single.eigenvalues_, double.eigenvalues_, atol=2e-4 * double.eigenvalues_[0]
        )
