"""What a model remembers of its training chips, and how it holds new chips to that."""

import math
import operator
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import ndimage

from saratr.data import Chip
from saratr.data.arrays import Block, Floats
from saratr.data.blocks import whole_chip
from saratr.data.missing import MIN_SIDE
from saratr.errors import SaratrWarning, UnsuitableChipError
lazy from saratr.io import load

type Profile = dict[str, Any]  # plain values, which a model's file can hold

_LARGE = 1.25  # times the longest side of any training chip: beyond it, a chip may be a whole scene
_MAX_TIMES_LARGER, _MIN_SCENE_SIDE = 4, 512  # beyond both, it is one
_RESIZED = 1.7  # up to this many times, a chip with a target in its middle may only have been resized
_SEPARATION = 0.6  # of that side: no two parts of one target lie so far apart
_RIVAL_CONTRAST = 0.6  # of the brightest region's, in decibels over the clutter
_SAME_SPACING = 0.05
_UNUSED = "these chips state their {}, but the training chips did not, so it cannot be used: train again with `{}=...`"


def as_chips(X: Any) -> Any:
    """Catalogue a path, or a list of paths. Anything else is returned as it is."""
    if isinstance(X, str | os.PathLike):
        return load(X)
    if isinstance(X, list | tuple) and X and all(isinstance(path, str | os.PathLike) for path in X):
        return load(*X)
    return X


class TrainingRecord:
    """Watches training chips pass, refuses those whose bands differ, and makes a model's `inputs_`."""

    def __init__(self) -> None:
        self._first: tuple[str, ...] | None = None
        self._bands: Counter[tuple[str, ...]] = Counter()
        self._spacings: list[tuple[float, float]] = []
        self._conversions: set[tuple[str, ...]] = set()
        self._max_side, self._has_depression = 0, False

    def watch(self, block: Block) -> None:
        """Take note of a block of chips."""
        for index, (chip, image) in enumerate(zip(block.chips, block.images, strict=True)):
            names = getattr(chip, "band_names", ())
            first = self._first = names if self._first is None else self._first
            if names != first and max(len(names), len(first)) > 1:
                raise UnsuitableChipError(
                    index,
                    f"has {_listed(names)}, but the first chip has {_listed(first)}: pick one with `band=...`",
                )
            self._bands[names] += 1
            self._conversions.add(_conversions(chip))
            self._max_side = max(self._max_side, *image.shape)
        self._spacings += filter(None, block.geometry("pixel_spacing"))
        self._has_depression |= any(depression is not None for depression in block.geometry("depression"))

    def profile(self) -> Profile:
        """Return what was seen."""
        return {
            "bands": list(self._first or ()) if len(self._bands) == 1 else [],
            "max_side": self._max_side,
            "pixel_spacing": np.median(self._spacings, axis=0).tolist() if self._spacings else None,
            "has_depression": self._has_depression,
            "conversions": list(*self._conversions) if len(self._conversions) == 1 else [],
        }


def conform(block: Block, profile: Profile | None, *, uses_geometry: bool) -> Block:
    """Give chips the bands that a model was trained on, and refuse those that it cannot take.

    Parameters
    ----------
    block : Block
        The chips.
    profile : dict or None
        The model's `inputs_`. Models of formats 1 and 2 have none.
    uses_geometry : bool
        Whether the model allows for spacing and depression itself. If not, chips are resampled to its spacing.

    Returns
    -------
    Block
        The chips: the same object if none had to change.

    Raises
    ------
    UnsuitableChipError
        If a chip lacks a band, or is a whole scene.
    """
    given = list(block.chips)
    chips = [whole_chip(chip, index) for index, chip in enumerate(given)]
    for index, chip in enumerate(chips):
        try:
            zoom = _zoom(chip, profile)
            _refuse_scene(block.images[index], zoom, profile["max_side"] if profile else None)
            if profile and isinstance(chip, Chip):
                _warn_of_unused_geometry(chip, profile, uses_geometry)
                _warn_of_forgotten_options(chip, profile)
                if not uses_geometry and max(abs(each - 1) for each in zoom) > _SAME_SPACING:
                    chip = replace(
                        _resampled(chip, np.array(zoom)), pixel_spacing=tuple(profile["pixel_spacing"])
                    )
            chips[index] = _with_bands(chip, tuple(profile["bands"])) if profile else chip
        except ValueError as error:
            raise UnsuitableChipError(index, str(error)) from None
    return block if all(map(operator.is_, chips, given, strict=True)) else Block(chips)


def _listed(names: Sequence[str]) -> str:
    return f"the band{'s' * (len(names) > 1)} {' and '.join(names)}" if names else "one unnamed band"


def _with_bands(chip: Any, wanted: tuple[str, ...]) -> Any:
    names = getattr(chip, "band_names", ())
    if names == wanted:
        return chip
    if len(names) <= 1 and len(wanted) <= 1:
        if names and wanted:
            _warn(f"the model was trained on {_listed(wanted)}, but is given {_listed(names)}")
        return chip
    if not wanted:
        raise ValueError(f"has {_listed(names)}, but the model was trained on one: pick it with `band=...`")
    if missing := [name for name in wanted if name not in names]:
        raise ValueError(
            f"lacks {_listed(missing)}: it has {_listed(names)}, and the model needs {_listed(wanted)}"
        )
    return chip.with_signal(chip.signal[[names.index(name) for name in wanted]], wanted)


def _warn_of_unused_geometry(chip: Chip, profile: Profile, uses_depression: bool) -> None:
    if chip.pixel_spacing and not profile["pixel_spacing"]:
        _warn(_UNUSED.format("pixel spacing", "pixel_spacing"))
    if uses_depression and chip.depression is not None and not profile["has_depression"]:
        _warn(_UNUSED.format("depression", "grazing_angle"))


def _conversions(chip: Any) -> tuple[str, ...]:
    """The options that changed a chip's pixels in a way that nothing in a plain file would call for."""
    if not (stored := getattr(chip, "stored", None)):
        return ()
    units = (f"`units={stored.units!r}`",) if stored.units in ("power", "root", "stretched-decibels") else ()
    if stored.geometry.quarter_turns == 0:
        return units
    return (*units, f"`look_direction={stored.geometry.look_direction:.0f}`")


def _warn_of_forgotten_options(chip: Chip, profile: Profile) -> None:
    if chip.stored is None or not profile.get("conversions"):
        return
    is_unstated = {
        "`units": chip.stored.units == "magnitude",
        "`look_direction": chip.stored.geometry.look_direction is None,
    }
    for option in profile["conversions"]:
        if is_unstated[option.partition("=")[0]]:
            _warn(f"the training chips were read with {option}, but these are being taken as they are stored")


def _warn(message: str) -> None:
    warnings.warn(message, SaratrWarning, stacklevel=1)  # from one place, so that it is shown once


def _zoom(chip: Any, profile: Profile | None) -> tuple[float, ...]:
    """How many of the training chips' pixels one of this chip's spans, along each axis."""
    spacing = getattr(chip, "pixel_spacing", None)
    if not (profile and profile["pixel_spacing"] and spacing and min(spacing) > 0):
        return 1.0, 1.0
    return tuple(np.divide(spacing, profile["pixel_spacing"]).tolist())


def _resampled(chip: Chip, zoom: NDArray[np.float64]) -> Chip:
    if (zoom * chip.magnitude.shape).min() < MIN_SIDE:
        raise ValueError(
            f"has a pixel spacing that would leave it under {MIN_SIDE} of the model's pixels wide"
        )
    magnitudes = np.abs(chip.signal)
    if zoom.min() < 1:
        magnitudes = ndimage.gaussian_filter(magnitudes, [0, *np.maximum(1 / zoom - 1, 0) / 2])
    return chip.with_signal(ndimage.zoom(magnitudes, [1, *zoom], order=1, mode="nearest", grid_mode=True))


def _refuse_scene(image: Floats, zoom: tuple[float, ...], max_side: int | None) -> None:
    """A chip that is far larger than the training chips, or larger and with several targets, is a scene."""
    max_side = max_side or _MIN_SCENE_SIDE // 2
    sides = [*map(operator.mul, zoom, image.shape, strict=True)]
    side = max(sides)
    if side <= _LARGE * max_side:
        return
    if side > max(_MAX_TIMES_LARGER * max_side, _MIN_SCENE_SIDE) or _has_rival_targets(
        image, np.divide(max_side, zoom), side <= _RESIZED * max_side
    ):
        cause = "is {}×{} pixels".format(*image.shape)
        if max(zoom) > 1 + _SAME_SPACING:
            cause = "has a pixel spacing that would have it enlarged to {:.0f}×{:.0f}".format(*sides)
        raise ValueError(
            f"{cause}, where the model takes chips of one target up to about {max_side} pixels wide. "
            "To search a whole scene, use `detect`"
        )


def _has_rival_targets(image: Floats, sides: NDArray[np.float64], unless_centred: bool) -> bool:
    """Whether a region far from the brightest, on the scale of a training chip's `sides`, is nearly as bright."""
    level = ndimage.uniform_filter(image, [max(3, round(side / 10)) for side in sides])
    contrast = np.log(np.maximum(level / (np.median(level) or level.mean()), 1))
    peak = np.unravel_index(contrast.argmax(), contrast.shape)
    brightest = contrast[peak]
    middle = contrast[tuple(slice(2 * n // 5, 3 * n // 5 + 1) for n in contrast.shape)]
    if unless_centred and middle.max() > _RIVAL_CONTRAST * brightest:
        return False
    reach = [math.ceil(_SEPARATION * side) for side in sides]
    contrast[tuple(slice(max(at - n, 0), at + n) for at, n in zip(peak, reach, strict=True))] = 0
    return bool(contrast.max() > _RIVAL_CONTRAST * brightest)
