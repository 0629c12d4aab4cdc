"""Find the tone curve, look direction and scale of chips that arrive unlike the training chips.

Cheap cues in a chip's clutter and shadow say which corrections are worth trying, and the experts choose.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, groupby
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from saratr import _core
from saratr.data.arrays import Block, Floats
from saratr.estimators.robust.opinion import Opinion
from saratr.estimators.robust.scaling import MAX_RESCALING
from saratr.estimators.robust.settings import FrameSettings, RobustSettings
from saratr.estimators.robust.vehicle.description import Canvases, Views, make_canvases

_BATCH = 256


class Frame(NamedTuple):
    """How a chip differs from the training chips."""

    tone: str = ""  # "power", "root" or "decibels"
    turns: int = 0  # its shadow falls this many right angles clockwise from theirs
    zoom: float = 1.0  # its pixels to one of theirs

    def __str__(self) -> str:
        parts = [
            self.tone and f"units {self.tone}",
            self.turns and f"look direction {90 * self.turns}",
            self.zoom != 1 and f"scale {self.zoom:.2f}",
        ]
        return "; ".join(str(part) for part in parts if part)


class _Trial(NamedTuple):
    """One chip, judged in one frame: a row of some canvases, and of the opinion on them."""

    frame: Frame
    opinion: Opinion
    canvases: Canvases
    row: int

    @property
    def novelty(self) -> float:
        return float(self.opinion.novelty[self.row])

    @property
    def strangeness(self) -> float:
        return float(self.opinion.strangeness[self.row])

    def misfit(self, limits: FrameSettings) -> float:
        penalties = zip(
            (limits.tone_penalty, limits.turn_penalty, limits.zoom_penalty), self.frame, Frame(), strict=True
        )
        penalty = sum(each for each, own, plain in penalties if own != plain)
        return self.novelty + limits.strangeness_weight * self.strangeness + penalty


class Stated(NamedTuple):
    """Which parts of a chip's frame are known, and so are not searched."""

    tone: bool
    turns: bool
    zoom: bool


def _stated(chip: object, uses_spacing: bool) -> Stated:
    stored = getattr(chip, "stored", None)
    return Stated(
        getattr(chip, "phase", None) is not None or (stored is not None and stored.units != "magnitude"),
        stored is not None and stored.geometry.look_direction is not None,
        uses_spacing and getattr(chip, "pixel_spacing", None) is not None,
    )


def _darkness(trials: Iterable[_Trial]) -> list[list[float]]:
    """Measure the sides of each trial's canvas where it lies, with one call for each run that shares its canvases."""
    runs = (list(run) for _, run in groupby(trials, lambda trial: id(trial.canvases)))
    parts = (
        _core.darkness_by_side(run[0].canvases.pixels, np.array([trial.row for trial in run])) for run in runs
    )
    return [sides for part in parts for sides in part.tolist()]


class FrameSearch(BaseEstimator):
    """Brings each chip, alone, into the frame in which the experts find it most familiar.

    Attributes
    ----------
    spread_, roughness_ : the training chips' median cues, of cpp/saratr/robust/cues.hpp.
    trigger_ : the novelty below which a chip is taken as it is.
    """

    spread_: float
    roughness_: float

    def fit(
        self, cues: Floats, novelty: Floats, depressions: Floats, uses_spacing: bool, settings: FrameSettings
    ) -> Self:
        """Learn the training chips' frame from their cues (n, 3) and their held-out novelty."""
        measured = cues[np.isfinite(cues).all(axis=1)]
        self.spread_, self.roughness_ = (
            np.median(measured[:, :2], axis=0) if len(measured) else (np.nan, np.nan)
        )
        self.depressions_, self.uses_spacing_ = depressions, uses_spacing
        self.trigger_ = float(np.quantile(novelty, settings.trigger_quantile))
        return self

    def judge(
        self, views: Views, chips: Block, judge: Callable[[Canvases], Opinion], settings: RobustSettings
    ) -> tuple[Opinion, Canvases]:
        """Judge each chip as it is and, if that fits badly, in the best of the frames that its cues suggest."""
        canvases, limits = make_canvases(views, settings.canvas), settings.frames
        opinion = judge(canvases)
        fits_badly = (opinion.novelty > self.trigger_) | (opinion.strangeness > limits.trigger_strangeness)

        def try_frames(candidates: list[tuple[int, Frame]]) -> Iterator[tuple[int, _Trial]]:
            for batch in batched(candidates, _BATCH, strict=False):
                tried = make_canvases(self._reframed(views, batch), settings.canvas)
                found = judge(tried)
                for row, (index, frame) in enumerate(batch):
                    yield index, _Trial(frame, found, tried, row)

        best = {
            index: _Trial(Frame(), opinion, canvases, index) for index in np.flatnonzero(fits_badly).tolist()
        }
        stated = {index: _stated(chips.chips[index], self.uses_spacing_) for index in best}
        for index, trial in self._search(best, views, stated, try_frames, limits).items():
            if trial.frame != Frame() and trial.strangeness <= limits.max_strangeness:
                for kept, found in zip((*opinion, *canvases), (*trial.opinion, *trial.canvases), strict=True):
                    kept[index] = found[trial.row]
                opinion.corrections[index] = str(trial.frame)
        return opinion, canvases

    def _search(
        self,
        best: dict[int, _Trial],
        views: Views,
        stated: dict[int, Stated],
        try_frames: Callable[[list[tuple[int, Frame]]], Iterator[tuple[int, _Trial]]],
        limits: FrameSettings,
    ) -> dict[int, _Trial]:
        """Improve each chip's trial in place: its tone curve, then its look direction, then its scale."""

        def improve(candidates: list[tuple[int, Frame]]) -> None:
            for index, trial in try_frames(candidates):
                if trial.misfit(limits) < best[index].misfit(limits):
                    best[index] = trial

        if not best:
            return best
        cues = dict(zip(best, _core.clutter_cues([views.images[i] for i in best]), strict=True))
        improve(
            [(i, Frame(tone)) for i in best if not stated[i].tone for tone in self._tones(cues[i][0], limits)]
        )
        retoned = {i: self._retoned(views.images[i], tone) for i in best if (tone := best[i].frame.tone)}
        cues |= zip(retoned, _core.clutter_cues(list(retoned.values())), strict=True)

        darkness = _darkness(best.values())
        improve([
            (i, best[i].frame._replace(turns=turns))
            for i, sides in zip(best, darkness, strict=True) if not stated[i].turns
            for turns in (1, 2, 3) if sides[turns] <= min(sides) + limits.shadow_margin
        ])  # fmt: skip

        unzoomed = {
            i: trial for i, trial in best.items() if not stated[i].zoom and trial.novelty > self.trigger_
        }
        improve([
            (i, trial.frame._replace(zoom=zoom))
            for i, trial in unzoomed.items()
            for zoom in self._zooms(cues[i], trial.novelty, views.depressions[i], limits)
        ])  # fmt: skip
        for factor in limits.zoom_refinements:
            frames = {i: best[i].frame for i in unzoomed if best[i].frame.zoom != 1}
            improve(
                [
                    (i, frame._replace(zoom=frame.zoom * f))
                    for i, frame in frames.items()
                    for f in (factor, 1 / factor)
                ]
            )
        for i, trial in unzoomed.items():
            was_interpolated = best[i].frame.zoom > 1  # only smooth clutter is tried so
            if best[i].novelty > max(
                limits.zoomed_novelty * self.trigger_, was_interpolated * limits.zoom_gain * trial.novelty
            ):
                best[i] = trial
        return best

    def _tones(self, spread: float, limits: FrameSettings) -> Iterator[str]:
        if spread > limits.power_spread * self.spread_:
            yield "power"
        if spread < limits.compressed_spread * self.spread_:
            yield from ("root", "decibels")

    def _zooms(
        self, cues: Floats, novelty: float, depression: float, limits: FrameSettings
    ) -> Iterator[float]:
        """Interpolation smooths clutter. Shrinking narrows its spread, or leaves it rougher, or leaves no cue."""
        spread, roughness = cues[0] / self.spread_, cues[1] / self.roughness_
        if roughness < 1 / limits.resized_roughness:
            yield from limits.enlarged_zooms
        is_cued = spread < limits.resized_spread or roughness > limits.resized_roughness
        is_explained = (
            np.abs(depression - self.depressions_).min() > limits.explaining_gap
        )  # NaN compares false
        is_novel = novelty > limits.shrunk_novelty * self.trigger_ and not is_explained
        if spread < limits.noisy_spread and (is_cued or is_novel):
            yield from limits.shrunk_zooms

    def _retoned(self, image: Floats, tone: str) -> Floats:
        match tone:
            case "power":
                return np.sqrt(image)
            case "root":
                return np.square(image / image.max())
            case "decibels":  # with the range that gives the clutter the training chips' spread
                return np.exp(
                    (image - image.max()) * np.float32(self.spread_ / _core.clutter_cues([image])[0, 2])
                )
        return image

    def _reframed(self, views: Views, candidates: Sequence[tuple[int, Frame]]) -> Views:
        images, steps = [], []
        for i, frame in candidates:
            images.append(
                np.ascontiguousarray(np.rot90(self._retoned(views.images[i], frame.tone), frame.turns))
            )
            steps.append(frame.zoom * (views.steps[i, ::-1] if frame.turns % 2 else views.steps[i]))
        limited = np.clip(steps, 1 / MAX_RESCALING, MAX_RESCALING).astype(np.float32)
        return Views(images, limited, views.depressions[[i for i, _ in candidates]])
