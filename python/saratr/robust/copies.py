"""Altered copies of training chips: the same vehicle as it might look on another day."""

from functools import cache

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from saratr import _core
from saratr._validation import Floats
from saratr.robust.description import make_canvases, turning

MIRRORED_SHARE = 0.5  # vehicles are nearly symmetric
NEW_GROUND_SHARE = 0.7
NEW_DEPRESSION_SHARE = 0.4
NEW_DEPRESSIONS = (15.0, 54.0)  # degrees
ECHO_SHARE = 0.22
MOST_ECHOES = 4
NOISE_LEVELS = (0.8, 5.0)  # standard deviations, in clutter levels
GAIN_SPREAD = 0.03


def turn_spread(class_sizes: NDArray[np.integer]) -> Floats:
    """Degrees by which copies turn. The fewer a class's chips, the wider the gaps in aspect to be filled."""
    return np.clip(15 * (10 / class_sizes) ** 0.35, 4, 20)


def altered_copies(
    pixels: Floats, sources: NDArray[np.integer], depressions: Floats, spreads: Floats, rng: RandomState
) -> tuple[Floats, Floats]:
    """A copy of each canvas in `sources`, and the depression that it imitates.

    `depressions` and `spreads` hold one value for each copy.
    """
    n = len(sources)
    imitated = np.where(rng.rand(n) < NEW_DEPRESSION_SHARE, rng.uniform(*NEW_DEPRESSIONS, n), depressions)
    old, new = np.radians(depressions), np.radians(imitated)
    # Flat ground shrinks as the cosine and a shadow as 1 / sine; a vehicle's height and footprint lessen both.
    # Upright faces also turn from the radar as the cosine, while the ground brightens.
    target_scale = (np.cos(new) / np.cos(old)) ** 0.7
    shadow_scale = (np.sin(old) / np.sin(new)) ** rng.uniform(0.63, 0.93, n) * rng.lognormal(0, 0.08, n)
    gains = (np.cos(new) / np.cos(old)) ** rng.uniform(1.9, 3.1, n) * rng.lognormal(0, GAIN_SPREAD, n)

    degrees, mirrored = rng.normal(0, spreads), rng.rand(n) < MIRRORED_SHARE
    speckles = _speckles()
    copies = _core.altered_copies(
        pixels,
        speckles,
        sources,
        turning(degrees, mirrored, target_scale),
        turning(degrees, mirrored, shadow_scale),
        gains.astype(np.float32),
        rng.rand(n) < NEW_GROUND_SHARE,
        _echoes(n, rng),
        rng.randint(len(speckles), size=(n, 3)),
    )
    return copies, imitated


def noisy_copies(pixels: Floats, rng: RandomState) -> Floats:
    """The canvases under white noise. Each target is found again, as it would be in a noisy chip."""
    n, side = len(pixels), round(pixels.shape[1] ** 0.5)
    levels = np.geomspace(*NOISE_LEVELS, 64, dtype=np.float32)[rng.randint(64, size=(n, 1))]
    noise = levels * np.random.default_rng(rng.randint(2**31)).standard_normal(pixels.shape, np.float32)
    return make_canvases(np.abs(pixels + noise).reshape(n, side, side)).pixels if n else pixels


def _echoes(n: int, rng: RandomState) -> Floats:
    """Streaks on and behind the target: an open hatch or a cavity returns late, and so appears further off."""
    shape = (n, MOST_ECHOES)
    counts = (rng.rand(n) < ECHO_SHARE) * rng.randint(1, MOST_ECHOES + 1, n)
    strengths = rng.uniform(0.27, 1.17, shape) * (np.arange(MOST_ECHOES) < counts[:, None])
    rows, columns = rng.normal(-7, 5, shape), rng.normal(0, 4, shape)
    lengths, widths = rng.uniform(1, 10, shape), rng.uniform(1, 2.5, shape)
    echoes = np.stack([rows, columns, lengths, widths, strengths], axis=2, dtype=np.float32)
    return echoes.reshape(n, 5 * MOST_ECHOES)


@cache
def _speckles(count: int = 256) -> Floats:
    """Squares of simulated clutter with median 1: Rayleigh speckle, on ground from even to patchy."""
    shape = (count, _core.COPY_SIDE, _core.COPY_SIDE)
    real, imaginary, patches = np.random.default_rng(0).standard_normal((3, *shape), np.float32)

    def smooth(noise: Floats, sigma: float) -> Floats:
        return gaussian_filter(noise, sigma, mode="wrap", axes=(1, 2), truncate=3)

    patches = smooth(patches, 3)
    patchiness = np.linspace(0, 0.25, count, dtype=np.float32)[:, None, None] / patches.std()
    clutter = np.hypot(smooth(real, 0.85), smooth(imaginary, 0.85)) * np.exp(patchiness * patches)
    return (clutter / np.median(clutter[::8])).reshape(count, -1)
