"""The robust recogniser's kernels, each against a plain NumPy version or a property that defines it."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from saratr import _core, simulate_chips
from saratr.data.arrays import Block
from saratr.estimators.robust import regression
from saratr.estimators.robust.settings import FeatureSettings, RobustSettings
from saratr.estimators.robust.vehicle.augmentation import _speckles
from saratr.estimators.robust.vehicle.description import describe, make_canvases, rotation_maps, views_of
from saratr.kernels import Kernel

pytestmark = pytest.mark.usefixtures("every_instruction_set")

SETTINGS = RobustSettings()
RBF = Kernel("rbf", length_scale=2).native


def rbf(a, b):
    return np.exp(-cdist(a, b, "sqeuclidean") / 8)


def gaussians(count, size, centre, step, sigma):
    centres = centre + step * (np.arange(count) - (count - 1) / 2)
    return np.exp(-(((np.arange(size) - centres[:, None]) / sigma) ** 2) / 2)


def augmented(canvas, *, degrees=0, shadow_scale=1, gain=1, new_clutter=False, echo=(0, 0, 1, 1, 0)):
    maps = [rotation_maps(np.array([degrees]), np.array([False]), scale) for scale in (1, shadow_scale)]
    how = np.float32([gain]), np.array([new_clutter]), np.float32([echo]), np.array([[0, 1, 2]])
    return _core.augment(
        canvas.reshape(1, -1),
        _speckles(),
        np.array([0]),
        *maps,
        *how,
        vars(SETTINGS.canvas),
        vars(SETTINGS.layers),
    ).reshape(80, 80)


@pytest.fixture
def canvas():
    """An even ground, with a bright bar across the middle and its shadow above."""
    image = np.ones((96, 96), np.float32)
    image[14:42, 34:62], image[42:54, 34:62] = 0.2, 8
    return image


def test_regression_and_held_out_groups_match_refitting(rng):
    x, y = rng.normal(size=(900, 7)).astype(np.float32), rng.normal(size=(900, 3)).astype(np.float32)
    starts, noise = [100, 101, 140, 897], rng.uniform(0.1, 0.3, 900).astype(np.float32)

    def fit(rows):
        return np.linalg.solve(rbf(x[rows], x[rows]) + np.diag(noise[rows]), y[rows])

    weights, held_out = _core.regress(rbf(x, x).astype(np.float32), y, noise, np.array(starts))
    np.testing.assert_allclose(weights, fit(np.arange(900)), atol=0.02)
    for start, end in zip(starts, [*starts[1:], 900], strict=True):
        rest = np.r_[:start, end:900]
        expected = rbf(x[start:end], x[rest]) @ fit(rest)
        np.testing.assert_allclose(held_out[start - 100 : end - 100], expected, atol=5e-3)


@pytest.mark.parametrize("queries", [1, 50])
@pytest.mark.parametrize("width", [8, 9])
def test_kernel_expansion_is_the_kernel_times_the_weights(rng, queries, width):
    x, rows, weights = (
        rng.normal(size=shape).astype(np.float32) for shape in [(queries, width), (700, 9), (700, 4)]
    )
    sums, highest = _core.kernel_expansion(x, rows, weights, RBF)
    np.testing.assert_allclose(sums, rbf(x, rows[:, :width]) @ weights, atol=1e-4)
    np.testing.assert_allclose(highest, rbf(x, rows[:, :width]).max(axis=1), atol=1e-5)


def test_inducing_rows_and_their_held_out_groups_match_refitting(rng, monkeypatch):
    monkeypatch.setattr(regression, "MAX_EXACT_ROWS", 100)
    monkeypatch.setattr(regression, "_ROWS_AT_A_TIME", 130)
    x, y = 2 * rng.normal(size=(900, 7)), rng.normal(size=(900, 3))
    starts, noise = np.array([300, 301, 340, 897]), rng.uniform(0.1, 0.3, 900)
    used, weights, held_out = regression.regress(
        lambda some, others: rbf(x[some], x[others]).astype(np.float32), y, noise, starts, 200
    )

    def fit(rows):
        features = rbf(x[used], x[rows])
        weighted = features / noise[rows]
        return np.linalg.solve(rbf(x[used], x[used]) + weighted @ features.T, weighted @ y[rows])

    assert len(used) == 200
    np.testing.assert_allclose(rbf(x, x[used]) @ (weights - fit(np.arange(900))), 0, atol=2e-3)
    for start, end in zip(starts, [*starts[1:], 900], strict=True):
        expected = rbf(x[start:end], x[used]) @ fit(np.r_[:start, end:900])
        np.testing.assert_allclose(held_out[start - 300 : end - 300], expected, atol=1e-2, rtol=2e-3)


@pytest.mark.parametrize("shape", [(30, 700), (500, 100), (401, 777)])
def test_the_gram_matrix_is_that_of_the_features_as_they_are_left(rng, shape):
    given = rng.random(shape, np.float32) ** 4 * rng.lognormal(0, 3, (shape[0], 1)).astype(np.float32)
    features, gram = given.copy(), np.zeros((shape[0], shape[0]), np.float32)
    gram += np.outer(norms := np.linalg.norm(given, axis=1), norms)
    _core.add_gram(gram, features)
    assert (np.linalg.norm(features - given, axis=1) <= 2.5e-4 * norms).all()
    errors = np.triu((gram - features.astype(float) @ features.T) / np.outer(norms, norms) - 1)
    assert np.abs(errors).max() < 2e-6


def test_inducing_rows_that_are_all_alike_stay_definite(monkeypatch):
    monkeypatch.setattr(regression, "MAX_EXACT_ROWS", 100)
    x = np.linspace(0, 0.01, 5000)[:, None]
    fitted = regression.regress(
        lambda some, others: rbf(x[some], x[others]).astype(np.float32),
        np.ones((5000, 1)),
        np.full(5000, 0.04),
        np.array([4000, 4990]),
        800,
    )
    np.testing.assert_allclose(fitted.held_out, 1, atol=0.01)


def test_clutter_cues_are_means_of_ranks(rng):
    images = [np.rint(20 * rng.rayleigh(size=(90, 70))), rng.rayleigh(size=(50, 33))]
    cues = _core.clutter_cues([image.astype(np.float32) for image in [*images, np.ones((9, 9))]])
    for image, (spread, roughness, gap) in zip(images, cues, strict=False):
        ranked = np.sort(image[::3], axis=None)
        low, high = (ranked[len(ranked) * k // 8 : len(ranked) * (k + 2) // 8 + 1].mean() for k in (1, 5))
        steps = np.minimum(np.abs(np.diff(image[::3])), 2 * (high - low))
        np.testing.assert_allclose(
            [spread, roughness, gap], [np.log(high / low), steps.mean() / (high - low), high - low], rtol=1e-4
        )
    assert np.isnan(cues[2]).all()


@pytest.mark.parametrize("turns", range(4))
def test_the_darkest_side_is_the_shadow(canvas, turns):
    darkness = _core.darkness_by_side(np.rot90(canvas, -turns).reshape(1, -1).copy(), [0])[0]
    np.testing.assert_allclose(darkness, np.roll([0.2, 1, 1, 1], turns), atol=0.02)


@pytest.mark.parametrize(
    ("rows", "columns", "lead"),
    [(0, 0, 0.1), (1, 4, 0.05), (2, 1, 0.1), (2, 2, 0.05), (3, 3, 0.05), (4, 0, 0.1)],
)
@pytest.mark.parametrize("queries", [1, 37])
def test_matches_are_those_of_a_search_over_shifts(rng, queries, rows, columns, lead):
    pictures = 20 + rng.random((queries, 32, 32), np.float32)
    basis, templates = (rng.normal(size=shape).astype(np.float32) for shape in [(576, 11), (11, 400)])
    templates /= np.linalg.norm(templates, axis=0)
    expected = -1
    for top in range(4 - rows, 5 + rows):
        for left in range(4 - columns, 5 + columns):
            windows = pictures[:, top : top + 24, left : left + 24].reshape(queries, -1)
            codes = (windows - windows.mean(axis=1, keepdims=True)) @ basis
            expected = np.maximum(expected, codes / np.linalg.norm(codes, axis=1, keepdims=True) @ templates)
    bank = pictures.reshape(queries, -1), basis, templates.T.copy(), rows, columns, np.array([0, 3, 150])
    nothing = np.empty((0, 0), bool)
    chosen, cosines = _core.match_templates(*bank, 400, 11, nothing)
    assert (chosen == np.arange(400)).all()
    np.testing.assert_allclose(cosines, expected, atol=2e-4)

    chosen, cosines = _core.match_templates(*bank, 20, 11, nothing)
    assert (np.searchsorted([3, 150], chosen, "right") == np.repeat([0, 1, 2], [3, 20, 20])).all()
    np.testing.assert_allclose(cosines, np.take_along_axis(expected, chosen, 1), atol=2e-4)
    assert cosines[:, 3:].mean() > expected.mean() + lead

    excluded = np.tile(np.arange(400) < 140, (queries, 1))
    chosen, cosines = _core.match_templates(*bank, 20, 11, excluded)
    assert (cosines[chosen < 140] == 0).all()
    assert ((chosen >= 140).sum(axis=1) == 30).all()


@pytest.mark.parametrize(("size", "count"), [(20, 7), (100, 40), (275, 10), (3001, 10), (3001, 200)])
def test_a_shortlist_holds_the_best_templates_and_the_first_of_equals(rng, size, count):
    picture, basis = rng.random((1, 24 * 24), np.float32), rng.normal(size=(576, 6)).astype(np.float32)
    templates = (rng.normal(size=(size // 4, 6)) / 9).astype(np.float32)[rng.integers(size // 4, size=size)]
    bank, nothing = (picture, basis, templates, 0, 0, [0]), np.empty((0, 0), bool)
    cosines = _core.match_templates(*bank, size, 6, nothing)[1][0]
    chosen = _core.match_templates(*bank, count, 6, nothing)[0][0]
    np.testing.assert_array_equal(chosen, np.sort(np.argsort(-cosines, kind="stable")[:count]))


def test_descriptions_match_numpy(rng):
    # Returns that a half turn leaves alone put the centre exactly in the middle. The shadow breaks the symmetry.
    half = rng.uniform(0.8, 1.2, (48, 96))
    half[40:, 36:60] *= rng.uniform(3, 9, (8, 24))
    image = np.vstack([half, half[::-1, ::-1]])
    image[18:34, 36:60] *= 0.2
    seen = describe(image.astype(np.float32).reshape(1, -1), SETTINGS)

    view = image[9:73, 16:80]
    peak = np.sort(image[24:72, 24:72], axis=None)[-80]
    view = np.minimum(view, 1.3 * peak)
    target = np.clip((gaussian_filter(np.minimum(view, 4), 1.5, truncate=3) - 1.15) / 1.3, 0, 1)
    shadow = np.maximum(0.87 - gaussian_filter(np.minimum(view, 2), 2, truncate=3), 0)
    silhouette = 1.45 * target * (np.sqrt(view) - 1) / (np.sqrt(peak) - 1) - 1.8 * shadow

    v, u = np.meshgrid(*[np.fft.fftfreq(64)] * 2, indexing="ij")
    radius = np.maximum(np.hypot(u, v), 1e-9)
    down, across = gaussians(10, 32, 15, 2.7, 1.5), gaussians(9, 32, 15.5, 2.3, 1.3)
    energies = []
    for wavelength in (7, 14, 28):
        band = np.fft.fft2(silhouette) * np.exp(-((np.log(radius * wavelength) / np.log(0.52)) ** 2) / 2)
        even, odd_u, odd_v = np.fft.ifft2([band, 1j * u / radius * band, 1j * v / radius * band]).real
        for response in (even, odd_u, odd_v, (odd_u + odd_v) / 2**0.5, (odd_u - odd_v) / 2**0.5):
            for sign in (1, -1):
                energy = (np.maximum(sign * response, 0) ** 2).reshape(32, 2, 32, 2).mean(axis=(1, 3))
                energies.append(np.sqrt(down @ energy @ across.T))

    halve = gaussians(32, 64, 31.5, 2, 1)
    np.testing.assert_allclose(seen.contrasts, peak, rtol=1e-3)
    np.testing.assert_allclose(seen.energies[0], np.ravel(energies) / np.linalg.norm(energies), atol=1e-4)
    np.testing.assert_allclose(seen.silhouettes[0], np.ravel(halve @ silhouette @ halve.T), atol=0.01)
    np.testing.assert_allclose(seen.returns[0], np.ravel(halve @ view**1.25 @ halve.T), atol=0.05)


def test_canvases_are_centred_in_units_of_clutter_and_speckle_correlation_falls_in_noise(rng):
    chip = simulate_chips(1, classes=1, size=192)[0].magnitude
    noisy = np.abs(chip + rng.normal(0, 0.15, chip.shape))
    canvases = make_canvases(views_of(Block([chip, chip[30:, :150] * 1000, noisy])), SETTINGS.canvas)
    np.testing.assert_allclose(canvases.pixels[1], canvases.pixels[0], atol=1e-4)
    assert np.median(canvases.pixels, axis=1) == pytest.approx(1, abs=0.1)
    assert canvases.speckle_correlations[0] > 0.5
    assert canvases.speckle_correlations[2] < 0.2


def test_each_augmentation_changes_its_own_part_of_a_copy(canvas):
    target, far_shadow, ground, behind = (
        np.s_[36:44, 30:50],
        np.s_[10:16, 32:48],
        np.s_[60:, :],
        np.s_[20:26, 39:41],
    )
    plain = augmented(canvas)
    assert plain[target].mean() == pytest.approx(8, rel=0.1)
    np.testing.assert_allclose(plain[far_shadow], 0.2, rtol=1e-5)
    np.testing.assert_allclose(plain[ground], 1, rtol=1e-5)

    assert augmented(canvas, gain=0.5)[target].mean() == pytest.approx(4, rel=0.1)
    assert augmented(canvas, degrees=90).T[target].mean() == pytest.approx(8, rel=0.1)
    assert augmented(canvas, echo=(-17, 0, 5, 2, 1))[behind].mean() > 3
    shortened = augmented(canvas, shadow_scale=0.5)
    assert shortened[far_shadow].mean() > 0.8
    np.testing.assert_allclose(shortened[target], plain[target], rtol=1e-5)
    moved = augmented(canvas, new_clutter=True)
    np.testing.assert_allclose(moved[ground], _speckles()[0].reshape(80, 80)[ground], rtol=1e-5)
    np.testing.assert_allclose(moved[far_shadow], 0.2, atol=0.02)


def test_impossible_arguments_are_errors(canvas):
    stack, identity = canvas.reshape(1, -1), rotation_maps(np.zeros(1), np.zeros(1, bool))
    ones = np.ones((576, 576), np.float32)
    for call in (
        lambda: describe(stack, SETTINGS, np.array([1]), identity),
        lambda: describe(stack, SETTINGS, np.array([0]), identity * np.nan),
        lambda: describe(stack[:, :-1].copy(), SETTINGS),
        lambda: describe(stack, RobustSettings(features=FeatureSettings(view_offset=9))),
        lambda: describe(stack, RobustSettings(features=FeatureSettings(row_cells=-1))),
        lambda: _core.match_templates(ones[:1], ones, ones, 1, 1, [0], 1, 1, ones > 0),
        lambda: _core.regress(ones.copy(), ones, ones[0], np.array([5, 5])),
    ):
        with pytest.raises(ValueError, match=r"square|warp|view|cells|shifts|groups"):
            call()
