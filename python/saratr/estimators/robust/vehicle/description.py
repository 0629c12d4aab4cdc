"""From chips to what the experts see. cpp/saratr/robust does the work on pixels."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from saratr import _core
from saratr.data.arrays import Block, Floats
from saratr.estimators.robust.scaling import narrow_images, resampling_steps
from saratr.estimators.robust.settings import CanvasSettings, RobustSettings

DEPRESSION_LIMITS = (5.0, 80.0)  # degrees: towards 0 and 90, shadows and ranges scale without bound
PICTURES = ("silhouettes", "returns")


class Views(NamedTuple):
    """Chips, and how each is to be looked at."""

    images: list[Floats]
    steps: Floats  # (n, 2): chip pixels to a canvas pixel
    depressions: Floats  # (n,): degrees, NaN where unknown


class Canvases(NamedTuple):
    """The square about each chip's target, in units of its clutter level."""

    pixels: Floats  # (n, side²)
    speckle_correlations: Floats  # (n,): of neighbouring pixels, which added noise lowers
    depressions: Floats  # (n,): degrees, NaN where unknown


class Description(NamedTuple):
    """The features of some canvases."""

    energies: Floats  # (n, 30 × cells): pooled monogenic half-waves of the silhouette
    silhouettes: Floats  # (n, 32²): target and shadow, with the clutter removed
    returns: Floats  # (n, 32²): the magnitudes, with nothing removed
    contrasts: Floats  # (n,): the target's peak over the clutter level


def views_of(chips: Block, spacing: Floats | None = None, scale: float = 1.0, turns: int = 0) -> Views:
    """Look at chips at a pixel spacing, if they state theirs, shrunk by `scale` and turned anticlockwise."""
    depressions = np.array(chips.geometry("depression"), float)
    depressions = np.where((depressions > 0) & (depressions < 90), depressions, np.nan).clip(
        *DEPRESSION_LIMITS
    )
    images, steps = narrow_images(chips), resampling_steps(chips, spacing, scale)
    if turns:
        images = [np.ascontiguousarray(np.rot90(image, turns)) for image in images]
    return Views(images, steps[:, ::-1].copy() if turns % 2 else steps, depressions)


def make_canvases(views: Views, settings: CanvasSettings) -> Canvases:
    """Find each target, and cut out the square about it."""
    return Canvases(*_core.make_canvases(views.images, views.steps, vars(settings)), views.depressions)


def as_squares(pixels: Floats) -> Floats:
    """Reshape rows of canvases to (n, side, side)."""
    side = round(pixels.shape[1] ** 0.5)
    return pixels.reshape(len(pixels), side, side)


def describe(
    pixels: Floats,
    settings: RobustSettings,
    sources: NDArray[np.integer] | None = None,
    maps: Floats | None = None,
    *,
    parts: Container[str] = Description._fields,
) -> Description:
    """Describe each canvas or, given both `sources` and `maps`, each source under its map.

    Fields that are not among `parts` have no columns.
    """
    if sources is None or maps is None:
        sources = np.arange(len(pixels))
        maps = np.tile(np.array([1, 0, 0, 1], np.float32), (len(pixels), 1))
    stages = vars(settings.canvas), vars(settings.features)
    wanted = "energies" in parts, "silhouettes" in parts, "returns" in parts
    return Description(*_core.describe(pixels, sources, maps, *stages, *wanted))


def rotation_maps(degrees: Floats, mirrored: NDArray[np.bool_], range_scale: Floats | float = 1.0) -> Floats:
    """Return maps (n, 4) from a picture back to its source, for a rotation, a mirror and a stretch along range."""
    cosine, sine, side = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.where(mirrored, -1, 1)
    entries = [cosine / range_scale, sine * side, -sine / range_scale, cosine * side]
    return np.stack(entries, axis=1, dtype=np.float32)
