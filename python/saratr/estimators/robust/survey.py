"""What a sample of the training chips shows: whether they have a target with a shadow, and how large it is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from saratr import _core
from saratr.data.arrays import Block, Floats
from saratr.data.blocks import TrainingChips
from saratr.estimators.robust.opinion import Indices
from saratr.estimators.robust.scaling import MAX_RESCALING, narrow_images, resampling_steps
from saratr.estimators.robust.settings import RobustSettings, SurveySettings
from saratr.estimators.robust.vehicle.description import as_squares, make_canvases, views_of
from saratr.kernels import spread_rows

VIEW_SIDE = 64

_SCALE_ROUNDS = 3
_SCALE_LIMITS = (0.25, 8)


class Shadows(NamedTuple):
    """Where the training chips' shadows fall."""

    scale: float  # chip pixels to a canvas pixel
    turns: int  # right angles clockwise from the top


class Survey:
    """Reads a few of the training chips, as often as it needs."""

    def __init__(
        self, chips: TrainingChips, rows: Indices, spacing: Floats | None, settings: RobustSettings
    ) -> None:
        self._chips, self._spacing, self._settings = chips, spacing, settings
        self._rows = rows[spread_rows(len(rows), settings.survey.n_chips)]

    def measure(self, compute: Callable[[Block], Floats]) -> Floats:
        """Join compute(block) over the sample."""
        return np.concatenate(list(self._chips.read(compute, "Surveying chips", self._rows)))

    def find_shadows(self, scale: float | None) -> Shadows | None:
        """Look for shadows at this scale or, given None, at the one that fits the targets to the view."""
        limits, found = self._settings.survey, scale or 1.0
        pixels = self._canvases(found)
        shadows = _shadows(pixels, found, limits)
        for attempt in range(_SCALE_ROUNDS if scale is None else 0):
            ratio = _target_size(pixels) / limits.target_size
            if not ratio or max(ratio, 1 / ratio) < (1.1 if attempt else limits.size_tolerance):
                break
            found = float(np.clip(found * ratio, *_SCALE_LIMITS))
            pixels = self._canvases(found)
            shadows = _shadows(pixels, found, limits) or shadows
        return shadows

    def whole_chip_scale(self) -> float:
        """Choose the chip pixels to a view's pixel that hold most targets or, where there is none, most chips."""

        def extents(block: Block) -> Floats:
            steps = resampling_steps(block, self._spacing, 1).mean(axis=1)
            return np.array([_extent(image, self._settings.survey) for image in narrow_images(block)]) / steps

        scale = float(np.quantile(self.measure(extents), 0.75)) / VIEW_SIDE
        return 1.0 if abs(scale - 1) < 0.1 else float(np.clip(scale, _SCALE_LIMITS[0], MAX_RESCALING / 2))

    def _canvases(self, scale: float) -> Floats:
        return self.measure(
            lambda block: make_canvases(views_of(block, self._spacing, scale), self._settings.canvas).pixels
        )


def _target_size(pixels: Floats) -> float:
    """Find the median root of the area that is nearer the peak than the clutter, on a log scale."""
    smooth = gaussian_filter(as_squares(pixels)[:, 8:-8, 8:-8], 1.5, axes=(1, 2))
    edges = np.maximum(np.sqrt(smooth.max(axis=(1, 2), keepdims=True)), 1.8)
    return float(np.sqrt(np.median((smooth > edges).sum(axis=(1, 2)))))


def _shadows(pixels: Floats, scale: float, limits: SurveySettings) -> Shadows | None:
    darkness = _core.darkness_by_side(pixels, np.arange(len(pixels)))
    votes = np.bincount(darkness.argmin(axis=1), minlength=4)
    turns = int(votes.argmax())
    is_darker = darkness[:, turns] < limits.shadow_depth * np.median(
        np.delete(darkness, turns, axis=1), axis=1
    )
    agree = votes[turns] >= limits.shadow_agreement * len(pixels) and is_darker.mean() >= 0.5
    return Shadows(scale, turns) if agree and _target_size(pixels) else None


def _extent(image: Floats, limits: SurveySettings) -> float:
    """Find the side of the middle square that holds what is bright: no less than a view, nor more than the chip."""
    side = max(image.shape)
    level = max(float(np.median(image[::3, ::3])), 0.1 * float(image.mean()))
    places = np.argwhere(uniform_filter(image, 5) > limits.bright_level * level)
    if not len(places):
        return side
    radius = np.quantile(np.abs(places - (np.array(image.shape) - 1) / 2).max(axis=1), 0.9)
    return min(side, max(VIEW_SIDE, 2 * limits.extent_margin * float(radius)))
