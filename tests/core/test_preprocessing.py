import numpy as np
import pytest
from scipy import ndimage

from saratr.preprocessing import (
    Centre,
    Crop,
    Despeckle,
    Normalise,
    PowerLaw,
    RemoveClutter,
    Saturate,
    Window,
    segment,
)

pytestmark = pytest.mark.usefixtures("every_instruction_set")

STEPS = [Window(), Crop(), Saturate(), Despeckle(), RemoveClutter(), Centre(), PowerLaw(), Normalise()]


def scene(rng, shape, row, column):
    """Speckle, with a bright 12 × 24 target about (row, column) and a shadow above it. Also the true mask."""
    mask = np.zeros(shape, np.uint8)
    mask[max(0, row - 24) : row - 6, column - 12 : column + 12] = 2
    mask[row - 6 : row + 6, column - 12 : column + 12] = 1
    return rng.rayleigh(np.array([1, 6, 0.1])[mask]), mask


def dense_target(chip, sigma=2.5, threshold=0.25):
    """The target's mask, its centroid and the clutter level, on scipy.ndimage."""
    smooth = ndimage.gaussian_filter(
        np.minimum(chip, np.sort(chip, None)[-150]).astype(float), sigma, truncate=3
    )
    sample = np.sort(smooth[::3, ::3], None)
    level = sample[len(sample) // 2]
    rows, columns = (np.arange(n) - (n - 1) / 2 for n in chip.shape)
    prior = 0.6 + 0.4 * np.exp(-(rows[:, None] ** 2 + columns**2) / (2 * 32**2))
    peak = np.unravel_index(((smooth - level) * prior).argmax(), chip.shape)
    edge = level + threshold * (smooth[peak] - level)
    regions, _ = ndimage.label(smooth > edge)
    target = regions == regions[peak]
    return target, ndimage.center_of_mass(target * np.minimum(smooth - edge, edge - level)), level


@pytest.mark.parametrize("shape", [(61, 61), (40, 97), (3, 2)])
@pytest.mark.parametrize("sigma", [0, 0.7, 2.5])
def test_despeckle_is_a_gaussian_filter(rng, dtype, assert_close, shape, sigma):
    chips = rng.rayleigh(1, (2, *shape)).astype(dtype)
    assert_close(
        Despeckle(sigma).transform(chips), ndimage.gaussian_filter(chips, sigma, axes=(1, 2), truncate=3)
    )


@pytest.mark.parametrize("brightest", [1, 2, 100])
@pytest.mark.parametrize("levels", [3, 10**6], ids=["tied", "distinct"])
def test_saturate_clips_at_the_nth_brightest(rng, dtype, assert_close, brightest, levels):
    chips = rng.integers(0, levels, (3, 45, 50)).astype(dtype)
    ceiling = np.sort(chips.reshape(3, -1))[:, -brightest, None, None]
    assert_close(Saturate(brightest).transform(chips), np.minimum(chips / ceiling, 1))


def test_power_law_and_normalise_match_numpy(rng, dtype, assert_close):
    chips = rng.integers(0, 9, (3, 11, 13)).astype(dtype)
    assert_close(PowerLaw(0.4).transform(chips), chips**0.4)
    rows = chips.reshape(3, -1)
    assert_close(
        Normalise().transform(chips * dtype(1e30)), rows / np.linalg.norm(rows, axis=1, keepdims=True)
    )


def test_masking_and_centring_match_scipy(rng, dtype, assert_close):
    chip = scene(rng, (80, 91), 47, 38)[0].astype(dtype)
    target, centroid, level = dense_target(chip)
    np.testing.assert_array_equal(segment([chip])[0] == 1, target)
    fade = np.minimum(4 * ndimage.gaussian_filter(target.astype(float), 4, truncate=3), 1)
    assert_close(RemoveClutter().transform([chip])[0], chip * fade)
    moved = ndimage.shift(chip, np.subtract((39.5, 45), centroid), order=1, mode="grid-constant", cval=level)
    assert_close(Centre().transform([chip])[0], moved)


def test_segmentation_finds_target_and_shadow(rng):
    chip, truth = scene(rng, (128, 127), 70, 55)
    (mask,) = segment([chip])
    for region in (1, 2):
        assert ((mask == region) & (truth == region)).sum() > 0.6 * (
            (mask == region) | (truth == region)
        ).sum()


@pytest.mark.parametrize(
    ("shape", "at"), [((54, 54), (30, 27)), ((193, 192), (40, 150)), ((500, 300), (470, 20))]
)
def test_window_and_centre_find_a_target_anywhere(rng, shape, at):
    centred = Centre().transform(Saturate().transform(Window().transform([scene(rng, shape, *at)[0]])))
    assert ndimage.center_of_mass(segment(centred)[0] == 1) == pytest.approx((47.5, 47.5), abs=1)


def test_crop_takes_the_middle_and_pads_with_the_clutter_level():
    chip = np.arange(35.0).reshape(7, 5)
    np.testing.assert_array_equal(Crop(3).transform([chip])[0], chip[2:5, 1:4])
    np.testing.assert_array_equal(Crop(3, up=2).transform([chip])[0], chip[0:3, 1:4])
    padded = Crop(7).transform([chip])[0]
    np.testing.assert_array_equal(padded[:, 1:6], chip)
    assert (padded[:, [0, 6]] == 18).all()


@pytest.mark.parametrize("step", STEPS, ids=repr)
@pytest.mark.parametrize(
    "chips", [np.zeros((2, 30, 30)), np.ones((1, 1, 1)), np.eye(9)[None]], ids=["blank", "pixel", "sparse"]
)
def test_degenerate_chips_give_finite_results(step, chips):
    assert np.isfinite(step.transform(chips)).all()


@pytest.mark.parametrize("step", STEPS, ids=repr)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(step, value):
    chips = np.ones((3, 20, 20))
    chips[2, 5, 7] = value
    with pytest.raises(ValueError, match="NaN or infinity"):
        step.transform(chips)


def test_negative_pixels_are_named_as_decibels():
    with pytest.raises(ValueError, match="decibels"):
        Window().transform(np.full((1, 20, 20), -30.0))


@pytest.mark.parametrize("levels", [3, 256, 10**6])
@pytest.mark.parametrize(("side", "brightest"), [(5, 2), (31, 1), (31, 100), (97, 80), (200, 150)])
def test_saturation_finds_its_level_among_ties(rng, dtype, side, brightest, levels):
    chips = (1 + rng.integers(levels, size=(6, side, side))).astype(dtype)
    chips[1], chips[2] = np.sort(chips[1], axis=None).reshape(side, side), chips[2, 0]
    ceilings = np.sort(chips.reshape(6, -1))[:, -brightest, None, None]
    np.testing.assert_allclose(
        Saturate(brightest).transform(chips), np.minimum(chips / ceilings, 1), rtol=1e-6
    )
