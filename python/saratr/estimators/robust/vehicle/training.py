"""The rows that train the Gaussian processes: chips and their augmented copies, made a block at a time."""

from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from saratr.data.arrays import Floats
from saratr.estimators.robust.opinion import Indices, Labelling, concatenate, run_starts, take
from saratr.estimators.robust.regression import held_out_starts, shuffled_by_group
from saratr.estimators.robust.settings import RobustSettings
from saratr.estimators.robust.vehicle.augmentation import add_noise, augment, rotation_spreads
from saratr.estimators.robust.vehicle.description import PICTURES, Canvases, Description, describe
from saratr.estimators.robust.vehicle.gp import GPExpert
from saratr.progress import track

_BLOCK = 256  # rows described at a time
_ROWS_PER_COMPONENT = 14  # from which the components are learned


class HeldOutScores(NamedTuple):
    """Some training chips, scored by a GP that has seen nothing of their groups."""

    chips: Indices
    scores: Floats
    pictures: Description  # of the chips as they were scored


class _Rows:
    """One GP's rows, which are gathered as coordinates so that their features need not be kept."""

    def __init__(self, gp: GPExpert, chips: Indices, labelling: Labelling, settings: RobustSettings) -> None:
        self._gp, self._chips, self._labelling, self._settings = gp, chips, labelling, settings
        self._first_held_out = held_out_starts(run_starts(labelling.groups[chips]), len(chips))[0]
        self._sample_size = min(len(chips), _ROWS_PER_COMPONENT * max(gp.n_components, 64))
        self._coordinates = np.empty((0, 0), np.float32)
        self._depressions = np.empty(len(chips))
        self._waiting: list[tuple[Indices, Description]] = []
        self._pictures: list[Description] = []

    def add(self, rows: Indices, pixels: Floats, depressions: Floats, *, are_originals: bool) -> None:
        """Describe the canvases of these rows."""
        if are_originals and (is_late := rows >= self._first_held_out).any():
            self._pictures.append(describe(pixels[is_late], self._settings, parts=PICTURES))
        self._depressions[rows] = depressions
        self._waiting.append((rows, describe(pixels, self._settings, parts=["energies"])))
        if not self._coordinates.size:
            if sum(len(some) for some, _ in self._waiting) < self._sample_size:
                return
            sample = np.concatenate(
                [seen.energies for _, seen in self._waiting]
            )  # fair, as chips are shuffled
            self._gp.fit_embedding(sample, self._settings.experts)
            self._coordinates = np.empty((len(self._chips), self._gp.basis_.shape[1] + 2), np.float32)
        while self._waiting:
            some, seen = self._waiting.pop()
            self._coordinates[some] = self._gp.coordinates(
                seen, self._depressions[some], self._settings.experts
            )

    def fit(self, depressions: Floats, stated: bool) -> HeldOutScores:
        """Train the GP, given each chip's own depression."""
        labels, groups, weights = take(self._labelling, self._chips)
        offsets = np.abs(self._depressions - depressions[self._chips])
        scores = self._gp.fit_scores(
            self._coordinates, labels, offsets, weights, groups, stated, self._settings.experts
        )
        starts = run_starts(self._chips[self._first_held_out :])
        return HeldOutScores(
            self._chips[self._first_held_out + starts], scores[starts], concatenate(self._pictures)
        )


def train_gps(
    gp: GPExpert,
    noisy_gp: GPExpert,
    settings: RobustSettings,
    canvases: Canvases,
    labelling: Labelling,
    copies: Indices,
    rng: RandomState,
) -> tuple[HeldOutScores, HeldOutScores]:
    """Fit one GP to each chip and its count of copies, and another to the chip and half of them under noise.

    The GP for noise takes no account of stated depressions.
    """
    order = shuffled_by_group(labelling.groups, rng)
    chips = np.repeat(order, 1 + copies[order])
    numbers = np.arange(len(chips)) - np.repeat(run_starts(chips), 1 + copies[order])  # 0 is the chip itself
    is_noisy = numbers <= copies[chips] // 2
    noisy_places = np.cumsum(is_noisy) - 1
    clear, noisy = (
        _Rows(gp, chips, labelling, settings),
        _Rows(noisy_gp, chips[is_noisy], labelling, settings),
    )
    depressions, stated = _depressions(canvases, settings)
    spreads = rotation_spreads(labelling.labels, settings.augmentation)

    def add(rows: Indices, pixels: Floats, imitated: Floats, *, are_originals: bool) -> None:
        clear.add(rows, pixels, imitated, are_originals=are_originals)
        some = is_noisy[rows]
        in_noise = add_noise(pixels[some], settings, rng)
        noisy.add(noisy_places[rows[some]], in_noise, imitated[some], are_originals=are_originals)

    for rows in track(np.array_split(np.arange(len(chips)), -(-len(chips) // _BLOCK)), "Augmenting chips"):
        own, others = rows[numbers[rows] == 0], rows[numbers[rows] > 0]
        add(own, canvases.pixels[chips[own]], depressions[chips[own]], are_originals=True)
        sources = chips[others]
        made = augment(canvases.pixels, sources, depressions[sources], spreads[sources], settings, rng)
        add(others, *made, are_originals=False)
    return clear.fit(depressions, bool(stated.any())), noisy.fit(depressions, stated=False)


def _depressions(canvases: Canvases, settings: RobustSettings) -> tuple[Floats, NDArray[np.bool_]]:
    """Give each chip a depression, and mark those that stated theirs."""
    stated = np.isfinite(canvases.depressions)
    assumed = (
        np.median(canvases.depressions[stated]) if stated.any() else settings.augmentation.assumed_depression
    )
    return np.where(stated, canvases.depressions, assumed), stated
