"""The vehicle experts: a GP and templates for clear chips, another pair for noisy ones, and how far to trust each."""

from functools import cached_property

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from saratr import _core
from saratr.data.arrays import Block, Floats
from saratr.estimators.robust.opinion import HeldOut, Indices, Labelling, Opinion, run_starts, take
from saratr.estimators.robust.settings import ExpertSettings, RobustSettings
from saratr.estimators.robust.vehicle.augmentation import copy_counts, rotation_spreads
from saratr.estimators.robust.vehicle.description import (
    DEPRESSION_LIMITS,
    PICTURES,
    Canvases,
    Description,
    describe,
    make_canvases,
    rotation_maps,
    views_of,
)
from saratr.estimators.robust.vehicle.gp import GPExpert
from saratr.estimators.robust.vehicle.templates import Matches, TemplateBank, template_poses
from saratr.estimators.robust.vehicle.training import HeldOutScores, train_gps
from saratr.kernels import spread_rows

_SPECKLE_CHIPS = 24


class VehicleExperts(BaseEstimator):
    """Scores canvases with GPs on monogenic energies, trained on augmented chips, and with templates.

    Attributes
    ----------
    gp_, silhouettes_, noisy_gp_, returns_ : the experts.
    template_chips_, template_labels_ : each template's training chip and class index. Classes are in order.
    plain_templates_ : those that are neither rotated nor mirrored.
    speckle_correlation_ : the training chips' median.
    depressions_ : their distinct depressions in whole degrees, or NaN if none states one.
    inverse_temperatures_ : the softmax's factors for clear and for noisy chips.
    usual_shadow_ : the brightness that 90% of the training chips' shadows stay below.
    max_allowance_ : the most by which noise may excuse a chip's distance from the GP's rows.
    usual_novelty_ : what 95% of held-out training chips stay below.
    """

    def __init__(self, n_components: int = 256, copies: int | None = None) -> None:
        self.n_components = n_components
        self.copies = copies

    def fit(
        self, canvases: Canvases, labelling: Labelling, settings: RobustSettings, rng: RandomState
    ) -> HeldOut:
        """Train every expert, and return their view of some training chips, held out."""
        labels, self.settings_ = labelling.labels, settings
        self.speckle_correlation_ = float(np.median(canvases.speckle_correlations))
        stated = canvases.depressions[np.isfinite(canvases.depressions)]
        self.depressions_ = np.unique(stated.round()) if len(stated) else np.array([np.nan])
        shadows = _core.darkness_by_side(canvases.pixels, spread_rows(len(labels), 300))[:, 0]
        self.usual_shadow_ = float(np.quantile(shadows, 0.9))
        self._fit_templates(canvases, labels)
        copies = (
            copy_counts(labels, settings.augmentation)
            if self.copies is None
            else np.full(len(labels), self.copies)
        )
        experts = self._experts
        self.gp_ = GPExpert(self.n_components, experts.label_noise)
        self.noisy_gp_ = GPExpert(
            self.n_components // 2, experts.noisy_label_noise, experts.noisy_inducing_share
        )
        clear, noisy = train_gps(self.gp_, self.noisy_gp_, settings, canvases, labelling, copies, rng)
        chips, scores, novelty = self._hold_out(clear, canvases, labelling)
        for_clear = labelling.inverse_temperature(chips, scores, experts.prior_inverse_temperatures[0])
        self.inverse_temperatures_ = for_clear, self._inverse_temperature_in_noise(noisy, labelling)
        self._limit_allowance(rng)
        self.usual_novelty_ = max(float(np.quantile(novelty, 0.95)), 1e-3)
        return HeldOut(chips, for_clear * scores, novelty)

    def judge(self, canvases: Canvases) -> Opinion:
        """Score each canvas as it is."""
        gate = self._gate(canvases.speckle_correlations)
        used = [bank for bank, weight in self._bank_weights.items() if weight]
        parts = "energies", *(PICTURES if gate.min() < 1 else used)
        seen = describe(canvases.pixels, self.settings_, parts=parts)
        gp, offsets, distances = self.gp_.scores(seen, canvases.depressions, self._experts)
        gp *= gate
        banks = {bank: self._match(bank, seen) for bank in used}
        templates = self._template_scores(banks)
        gaps = self._depression_gaps(canvases.depressions, offsets)
        familiarity = np.exp(-((gaps[:, None] / self._experts.template_depressions) ** 2))
        clear = self._experts.gp_weight * gp + familiarity * templates
        steepness = self._experts.steep_weight * (1 - familiarity) * (gate > 0)
        if len(steep := np.flatnonzero(steepness[:, 0] * (np.abs(gaps) > self._experts.min_steep_gap))):
            clear[steep] += steepness[steep] * self._steep_scores(canvases, steep, gaps[steep])
        clear *= gate * (1 + self._experts.steep_sharpening * (1 - familiarity))

        noisy, in_noise = np.zeros_like(clear), np.flatnonzero(gate < 1)
        if len(in_noise):
            noisy[in_noise] = (1 - gate[in_noise]) * self._noisy_scores(take(seen, in_noise))

        novelty = self._novelty(gp, templates, noisy, gate)
        doubt = np.interp(
            novelty / self.usual_novelty_, self._experts.doubt_novelties, (0, self._experts.max_doubt)
        )
        for_clear, for_noisy = self.inverse_temperatures_
        familiarity = familiarity * gate
        logits = (1 - doubt[:, None] * familiarity) * (for_clear * clear + for_noisy * noisy)
        strangeness = self._strangeness(canvases, distances, novelty, gate)
        nearest = self._same_pose(banks["silhouettes"], logits.argmax(axis=1))
        return Opinion(
            logits, novelty, strangeness, familiarity[:, 0], nearest, np.full(len(logits), "", object)
        )

    def distances(self, canvases: Canvases) -> Floats:
        """Find 1 - correlation with each training chip's best template: (n, training chips)."""
        seen = describe(canvases.pixels, self.settings_, parts=PICTURES)
        share, each = self._gate(canvases.speckle_correlations) / 2, np.arange(len(self.template_chips_))
        silhouettes, returns = (
            getattr(self, f"{bank}_").match(getattr(seen, bank), each, self._experts).cosines
            for bank in self._bank_weights
        )
        order = np.argsort(self.template_chips_, kind="stable")
        cosines = (share * silhouettes + (1 - share) * returns)[:, order]
        return 1 - np.maximum.reduceat(cosines, run_starts(self.template_chips_[order]), axis=1)

    @cached_property
    def _is_plain(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.template_chips_)), self.plain_templates_)

    @property
    def _experts(self) -> ExpertSettings:
        return self.settings_.experts

    @property
    def _bank_weights(self) -> dict[str, float]:
        return {"silhouettes": self._experts.silhouette_weight, "returns": self._experts.returns_weight}

    def _noisy_scores(self, seen: Description) -> Floats:
        scores = self._by_class(self._match("returns", seen, factor=self._experts.noisy_shortlist_factor))
        if weight := self._experts.noisy_gp_weight:
            scores += (
                weight * self.noisy_gp_.scores(seen, np.full(len(scores), np.nan), self._experts).classes
            )
        return scores

    def _strangeness(self, canvases: Canvases, distances: Floats, novelty: Floats, gate: Floats) -> Floats:
        """Forgive distance from the GP's rows where noise explains it, and add to it where the shadow is missing."""
        loss = self.speckle_correlation_ - canvases.speckle_correlations
        allowances = np.interp(loss, self._experts.allowance_losses, self._experts.noise_allowances)
        strangeness = distances / np.minimum(allowances, self.max_allowance_)
        if len(
            doubtful := np.flatnonzero(novelty > self._experts.shadow_check_novelty * self.usual_novelty_)
        ):
            paleness = np.maximum(
                _core.darkness_by_side(canvases.pixels, doubtful)[:, 0] - self.usual_shadow_, 0
            )
            strangeness[doubtful] += self._experts.missing_shadow_weight * gate[doubtful, 0] * paleness
        return strangeness

    def _same_pose(self, matches: Matches, labels: Indices) -> Indices:
        """Find the training chip of each chosen class that matches best as it stands."""
        columns = matches.templates[0]
        is_eligible = self._is_plain[columns] & (labels[:, None] == self.template_labels_[columns])
        best = np.where(is_eligible, matches.cosines, -np.inf).argmax(axis=1)
        return self.template_chips_[matches.templates[np.arange(len(best)), best]]

    def _template_scores(self, banks: dict[str, Matches]) -> Floats:
        weighted = [self._bank_weights[bank] * self._by_class(matches) for bank, matches in banks.items()]
        return np.sum(weighted, axis=0)

    def _novelty(self, gp: Floats, templates: Floats, noisy: Floats, gate: Floats) -> Floats:
        """Return about 0 for a training chip itself, and 1 for a chip that no expert finds like any class.

        `gp` and `noisy` have been multiplied by their gate weights already.
        """
        weight, noise = self._experts.gp_novelty_weight, self._experts.noisy_novelty_weight
        clear = weight * gp + (1 - noise * (1 - gate)) * templates
        perfect = weight + sum(self._bank_weights.values())
        likeness = clear / perfect + noise * noisy / (1 + self._experts.noisy_gp_weight)
        return 1 - likeness.max(axis=1)

    def _gate(self, speckle_correlations: Floats) -> Floats:
        """Weigh the experts for clear chips (n, 1): 1 for speckle like the training chips', 0 under white noise."""
        loss = self.speckle_correlation_ - speckle_correlations
        return np.interp(loss, self._experts.noisy_correlation_loss, (1, 0)).astype(np.float32)[:, None]

    def _depression_gaps(self, depressions: Floats, offsets: Floats) -> Floats:
        """Find the degrees by which each chip is steeper than the nearest training chips: stated, or else estimated."""
        differences = depressions[:, None] - self.depressions_
        stated = differences[np.arange(len(differences)), np.abs(differences).argmin(axis=1)]
        return np.nan_to_num(np.where(np.isnan(offsets), stated, offsets))

    def _steep_scores(self, canvases: Canvases, rows: Indices, gaps: Floats) -> Floats:
        """Match returns with their foreshortening undone. A silhouette's shadow changes too much to be matched."""
        n, augmentation = len(gaps), self.settings_.augmentation
        usual = np.nan_to_num(np.median(self.depressions_), nan=augmentation.assumed_depression)
        own = np.where(np.isnan(stated := canvases.depressions[rows]), usual + gaps, stated)
        theirs, ours = np.cos(np.radians(np.clip([own - gaps, own], *DEPRESSION_LIMITS)))
        maps = rotation_maps(np.zeros(n), np.zeros(n, bool), (theirs / ours) ** augmentation.target_exponent)
        seen = describe(canvases.pixels, self.settings_, rows, maps, parts=["returns"])
        return self._by_class(self._match("returns", seen))

    def _match(
        self, bank: str, seen: Description, without: NDArray[np.bool_] | None = None, factor: int = 1
    ) -> Matches:
        """Match chips with one bank. Each class has a shortlist of plain templates, so that one gives the heading."""
        starts = run_starts(2 * self.template_labels_ + self._is_plain)
        return getattr(self, f"{bank}_").match(getattr(seen, bank), starts, self._experts, without, factor)

    def _own_templates(self, groups: Indices, chips: Indices) -> NDArray[np.bool_]:
        """Mark the templates of each of these training chips, and of its near duplicates: (n, templates)."""
        return np.equal.outer(groups[chips], groups[self.template_chips_])

    def _by_class(self, matches: Matches) -> Floats:
        starts = run_starts(self.template_labels_[matches.templates[0]])
        return np.maximum.reduceat(matches.cosines, starts, axis=1)

    def _limit_allowance(self, rng: RandomState) -> None:
        """Keep pure speckle unknown, even if the training chips have no clutter to tell it from."""
        speckle = views_of(Block(rng.rayleigh(size=(_SPECKLE_CHIPS, 96, 96)).astype(np.float32)))
        seen = describe(make_canvases(speckle, self.settings_.canvas).pixels, self.settings_)
        distances = self.gp_.scores(seen, speckle.depressions, self._experts).distances
        self.max_allowance_ = max(1.0, float(distances.min()) / self._experts.speckle_strangeness)

    def _fit_templates(self, canvases: Canvases, labels: Indices) -> None:
        augmentation = self.settings_.augmentation
        spreads = rotation_spreads(labels, augmentation)
        chips, degrees, mirrored = template_poses(spreads, self._experts, augmentation.mirrored_share > 0)
        is_plain = (degrees == 0) & ~mirrored
        order = np.lexsort([is_plain, labels[chips]])
        chips, maps = chips[order], rotation_maps(degrees, mirrored)[order]
        pictures = describe(canvases.pixels, self.settings_, chips, maps, parts=PICTURES)
        self.silhouettes_, self.returns_ = (
            TemplateBank(self.n_components // 2).fit(kind, self._experts.template_whitening)
            for kind in (pictures.silhouettes, pictures.returns)
        )
        self.template_chips_, self.template_labels_ = chips, labels[chips]
        self.plain_templates_ = np.flatnonzero(is_plain[order])

    def _hold_out(self, clear: HeldOutScores, canvases: Canvases, labelling: Labelling) -> HeldOut:
        """Add the templates' view of the chips that the GP held out."""
        experts, (labels, groups, _), (chips, held_out, seen) = self._experts, labelling, clear
        gate = self._gate(canvases.speckle_correlations[chips])
        gp, own = gate * held_out, self._own_templates(groups, chips)
        banks = {bank: self._match(bank, seen, own) for bank, weight in self._bank_weights.items() if weight}
        scores = experts.gp_weight * gp + self._template_scores(banks)

        # In a dense sweep of aspects each chip has close neighbours, which a chip from another pass will not have.
        neighbours = labelling.distinct_counts()[labels[chips]] // experts.chips_per_neighbour
        neighbours = np.minimum(neighbours, experts.max_neighbours)

        def without_neighbours(bank: str, rows: Indices) -> Floats:
            some, without = take(seen, rows), own[rows]
            for count in range(neighbours[rows].max()):
                templates, cosines = self._match(bank, some, without)
                best = self.template_chips_[templates[np.arange(len(rows)), cosines.argmax(axis=1)]]
                without |= self._own_templates(groups, best) & (count < neighbours[rows, None])
            return self._by_class(self._match(bank, some, without))

        everyone, noisy = np.arange(len(chips)), np.zeros_like(gp)
        templates = np.sum(
            [self._bank_weights[bank] * without_neighbours(bank, everyone) for bank in banks], axis=0
        )
        # The GP for noise will have seen these chips, so the returns stand in for it.
        if len(in_noise := np.flatnonzero(gate < 1)):
            returns = without_neighbours("returns", in_noise)
            noisy[in_noise] = (1 - gate[in_noise]) * (1 + experts.noisy_gp_weight) * returns
        return HeldOut(chips, scores, self._novelty(gp, templates, noisy, gate))

    def _inverse_temperature_in_noise(self, noisy: HeldOutScores, labelling: Labelling) -> float:
        experts, groups, (chips, held_out, seen) = self._experts, labelling.groups, noisy
        returns = self._by_class(self._match("returns", seen, without=self._own_templates(groups, chips)))
        scores = returns + experts.noisy_gp_weight * held_out
        return labelling.inverse_temperature(chips, scores, experts.prior_inverse_temperatures[1])
