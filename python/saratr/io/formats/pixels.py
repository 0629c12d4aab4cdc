"""From stored values to linear magnitudes or complex values, with NaN where pixels are missing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from saratr.data.chip import from_polar
from saratr.data.missing import MIN_SIDE, Signal
from saratr.io.formats.bands import Band, group_bands, pick_band
from saratr.io.formats.raster import Values
from saratr.io.source import UnreadableError

UNITS = ("magnitude", "power", "decibels", "root", "stretched-decibels")
ROOT_OR_DECIBELS = "root or stretched-decibels"  # for a data set that has both under the same names

# Magnitudes whose peak lies outside this range would lose their values in float32.
_SAFE_PEAKS = (1e-30, 1e30)
# Lossy coding tints a grey picture by less than this share of its mean level, and a cast adds a few levels.
_TINT, _CAST_LEVELS = 0.1, 5
# No radar image has this contrast, but decibels stretched to fill a picture's grey levels do.
_MAX_DECIBELS_OVER_CLUTTER = 90
# Between the quartiles of a single-look chip. Pure speckle has 6.8 dB; texture, target and shadow add to it.
_QUARTILE_DECIBELS = 7.8
# (median - 2nd percentile) / (90th percentile - median) is about 1.3 for roots, and 2.6 for decibels.
_MIN_DECIBEL_SKEW = 1.95
# Power reaches much further above its median than below it, and decibels span at least this range.
_MIN_POWER_SKEW, _MIN_DECIBEL_RANGE = 4, 3


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """What is stated of a file's values. Each field is None when nothing is.

    Attributes
    ----------
    units : str or None
        What real values are: one of `UNITS`.
    bands : tuple of str or None
        The names of the stored bands, in order.
    band : str or None
        The name or number of the only band wanted.
    nodata : float or None
        The value of missing pixels.
    """

    units: str | None = None
    bands: tuple[str, ...] | None = None
    band: str | None = None
    nodata: float | None = None


class Decoded(NamedTuple):
    """Linear pixels. A single band that was stored as magnitude and phase keeps them apart, and so exact."""

    values: Signal
    phase: NDArray[np.float32] | None

    @property
    def signal(self) -> Signal:
        """The pixels as one array (n_bands, height, width)."""
        return self.values if self.phase is None else from_polar(self.values, self.phase)


@dataclass(frozen=True)
class Decoder:
    """Converts any window of one file. `for_values` makes one."""

    bands: tuple[Band, ...]
    nodata: float | None = None
    decibels_per_level: float = 1.0

    @classmethod
    def for_values(cls, values: Values, encoding: Encoding) -> Decoder:
        """Settle what an encoding leaves open from some of a file's values, or refuse them."""
        if values.dtype.kind not in "uifc":
            raise UnreadableError(f"holds {values.dtype} values, not pixels")
        if values.dtype.kind == "u" and len(values) == 1 and encoding == _NOTHING_STATED:
            return _GREY_LEVELS
        values = _mask_nodata(values, encoding.nodata)
        bands, step = [], 1.0
        for band in _choose_bands(values, encoding):
            units = encoding.units or band.units
            if values.dtype.kind == "c" or "real" in band.parts:
                units = "complex"
            else:
                units, step = _settle_units(values[band.parts["value"]], units)
            bands.append(band._replace(units=units))
        return cls(tuple(bands), encoding.nodata, step)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the bands, sorted. A single band may have none."""
        return tuple(band.name for band in self.bands if band.name or len(self.bands) > 1)

    @cached_property
    def units(self) -> str:
        """What the stored values are taken to be."""
        kinds = (
            f"{band.units} and phase" if "phase" in band.parts else str(band.units) for band in self.bands
        )
        return ", ".join(dict.fromkeys(kinds))

    def __call__(self, values: Values) -> Decoded:
        """Convert a window. The result shares memory with `values` only if they are writeable."""
        values = _mask_nodata(values, self.nodata)
        stored = np.asarray(values)
        if stored is not values and (mask := np.ma.getmask(values)).any():
            stored = np.where(mask, np.float32("nan"), stored)
        if len(self.bands) == 1 and (plain := _as_plain(stored, self.bands[0])) is not None:
            return plain
        with np.errstate(all="ignore"):  # whatever overflows is reported below
            layers = [self._linear(stored, band) for band in self.bands]
            phases = [stored[band.parts["phase"]] if "phase" in band.parts else None for band in self.bands]
            if any(phase is not None and np.isinf(phase).any() for phase in phases):
                raise UnreadableError("has infinite phases")
            if len(layers) > 1:
                pairs = zip(layers, phases, strict=True)
                layers = [layer if phase is None else from_polar(layer, phase) for layer, phase in pairs]
                return Decoded(_narrow(np.stack(layers), stored), None)
            linear = _narrow(layers[0][None], stored)
        if phases[0] is None:
            return Decoded(linear, None)
        linear[0, np.isnan(phases[0])] = np.nan
        return Decoded(linear, phases[0].astype(np.float32))

    def _linear(self, stored: Values, band: Band) -> NDArray[Any]:
        if "real" in band.parts:
            return stored[band.parts["real"]] + np.complex64(1j) * stored[band.parts["imaginary"]]
        values = stored[band.parts["value"]]
        if band.units in ("decibels", "stretched-decibels"):
            return np.exp(np.multiply(values, self.decibels_per_level * np.log(10) / 20, dtype=np.float64))
        if values.dtype.kind in "if" and _has_negative(values):
            values = np.maximum(values, 0)  # noise removal and resampling leave such values
        if band.units in ("power", "root"):
            values = values.astype(np.result_type(values, np.float32), copy=False)
            return np.sqrt(values) if band.units == "power" else np.square(values)
        return values


_NOTHING_STATED = Encoding()
_GREY_LEVELS = Decoder((Band("", {"value": 0}, "magnitude"),))


def _as_plain(stored: Values, band: Band) -> Decoded | None:
    """The usual cases, in one pass: grey levels, or linear single-precision values, all finite and within range."""
    if len(stored) > 1 or band.units not in ("magnitude", "complex"):
        return None
    if stored.dtype.kind == "u":
        return Decoded(stored.astype(np.float32, order="C"), None)
    if stored.dtype.char not in "fF":
        return None
    values = np.require(stored, stored.dtype.char, ["C", "W", "A"])
    if values.dtype.kind == "c":
        peak = float(np.vdot(values, values).real)
    else:  # read as integers, negative values and NaN come after all others
        peak = float(values.view(np.uint32).max().view(np.float32))
    return Decoded(values, None) if _SAFE_PEAKS[0] < peak < _SAFE_PEAKS[1] else None


def _mask_nodata(values: Values, nodata: float | None) -> Values:
    if nodata is None or np.isnan(nodata):
        return values
    with np.errstate(over="ignore"):
        is_nodata = np.ma.getdata(values) == nodata
    if nodata == 0:  # a zero in one band alone, such as I or Q, is a value
        is_nodata &= is_nodata.all(axis=0)
    return np.ma.masked_array(values, is_nodata) if is_nodata.any() else values


def _choose_bands(values: Values, encoding: Encoding) -> list[Band]:
    count = len(values)
    if encoding.bands and len(encoding.bands) == count:
        bands = group_bands(encoding.bands)
    elif count == 1 or (count == 3 and _is_grey(values)):
        bands = [Band("", {"value": count // 2})]
    elif encoding.bands:
        raise UnreadableError(
            f"has {count} bands, but {len(encoding.bands)} are named: {','.join(encoding.bands)}"
        )
    elif encoding.band and encoding.band.isdecimal():
        bands = [Band(str(index + 1), {"value": index}) for index in range(count)]
    elif count == 3:
        raise UnreadableError(
            "is in colour, as a photograph or a colour-mapped plot is; save chips in grey. "
            "If the channels are polarisations, name them, as in `bands='HH,HV,VV'`"
        )
    else:
        examples = "`bands='VV,VH'`, `bands='I,Q'` or `bands='magnitude,phase'`"
        if count != 2:
            examples = "`bands='HH,HV,VH,VV'` or `bands='i_VV,q_VV,i_VH,q_VH'`"
        raise UnreadableError(
            f"has {count} bands and does not say what they are: name them, as in {examples}, "
            "or pick one with `band=1`"
        )
    return [pick_band(bands, encoding.band)] if encoding.band else bands


def _is_grey(channels: Values) -> bool:
    if np.array_equal(channels[0], channels[1]) and np.array_equal(channels[1], channels[2]):
        return True
    red, green, blue = np.ma.masked_invalid(channels * np.float32(1))
    tint = (np.abs(red - green) + np.abs(blue - green)).mean()
    return not tint > _TINT * np.abs(green).mean() + (_CAST_LEVELS if channels.dtype == np.uint8 else 0)


def _has_negative(values: NDArray[Any]) -> bool:
    return bool(np.fmin.reduce(values, axis=None) < 0)


def _settle_units(values: NDArray[Any], units: str | None) -> tuple[str, float]:
    """The units, and the decibels in one level of a stretched picture."""
    if units is None and (values.dtype.kind == "u" or not _has_negative(np.asarray(values))):
        return "magnitude", 1.0
    if units in ("magnitude", "power", "root") or (units == "decibels" and values.dtype.kind != "u"):
        return units, 1.0
    valid = np.ma.compressed(values)
    valid = valid[~np.isnan(valid)]
    if not valid.size:
        return units or "magnitude", 1.0
    lowest, low, lower, median, upper, high, peak = map(
        float, np.percentile(valid, [0, 2, 25, 50, 75, 90, 100], method="nearest")
    )
    if units is None:
        is_skewed = median >= 0 and peak - median > _MIN_POWER_SKEW * (median - lowest)
        if lowest >= 0 or is_skewed or (peak > 0 and peak - lowest < _MIN_DECIBEL_RANGE):
            return "magnitude", 1.0
        remedy = "if they are decibels, use `decibels=True`"
        if np.isfinite(lowest) and np.count_nonzero(valid == lowest) >= MIN_SIDE:
            remedy = f"if that value marks missing pixels, use `nodata={lowest:.9g}`; {remedy}"
        elif peak > -lowest:
            remedy += "; if they are power with the noise removed, use `units='power'`"
        raise UnreadableError(f"has negative pixels (down to {lowest:g}), which a magnitude cannot; {remedy}")
    if units == "decibels":
        if peak - median > _MAX_DECIBELS_OVER_CLUTTER:
            raise UnreadableError(
                f"has grey levels up to {peak:g}, too wide a range for decibels: use "
                "`units='stretched-decibels'`, or read them as they are, without `decibels=True`"
            )
        return units, 1.0
    if units == ROOT_OR_DECIBELS and median - low < _MIN_DECIBEL_SKEW * (high - median):
        return "root", 1.0
    return "stretched-decibels", _QUARTILE_DECIBELS / (upper - lower or _QUARTILE_DECIBELS)


def _narrow(linear: NDArray[Any], stored: Values) -> Signal:
    """Single precision in a new array, with the gain taken out if the values would not fit."""
    dtype = np.complex64 if linear.dtype.kind == "c" else np.float32
    is_view = np.may_share_memory(linear, stored)
    narrow: Signal = linear.astype(dtype, order="C", copy=is_view)
    if linear.dtype.kind in "ui":
        return narrow
    parts = narrow.view(np.float32)
    peak = float(np.fmax.reduce(parts, axis=None))
    if dtype is np.complex64:
        peak = max(peak, -float(np.fmin.reduce(parts, axis=None)))
    if _SAFE_PEAKS[0] < peak < _SAFE_PEAKS[1] or np.isnan(peak):
        return narrow
    if n_infinite := np.isinf(linear).sum():
        raise UnreadableError(f"has {n_infinite} infinite pixels")
    return (linear.astype(np.result_type(linear, np.float64)) / (np.nanmax(np.abs(linear)) or 1)).astype(
        dtype, "C"
    )
