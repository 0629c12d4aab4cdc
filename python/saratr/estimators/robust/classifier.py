"""The robust classifier: it surveys its training chips, and fits the experts that suit them."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from saratr import _core
from saratr._sklearn import Constraints, Interval, StrOptions, validate_params
from saratr.data.arrays import Block, Chips, Floats
from saratr.data.blocks import TrainingChips, map_blocks
from saratr.estimators._validation import check_weights, encode_labels
from saratr.estimators.calibration import (
    check_groups,
    class_log_weights,
    fit_class_bias,
    rarity,
    softmax,
)
from saratr.estimators.recognition import Classifier, Recognition
from saratr.estimators.robust.choosing import blend, class_mean_accuracy, is_weak
from saratr.estimators.robust.opinion import HeldOut, Indices, Labelling, Opinion, concatenate, take
from saratr.estimators.robust.scaling import narrow_images, spacings_of
from saratr.estimators.robust.settings import RobustSettings
from saratr.estimators.robust.survey import Shadows, Survey
from saratr.estimators.robust.vehicle.description import Canvases, Views, make_canvases, views_of
from saratr.estimators.robust.vehicle.experts import VehicleExperts
from saratr.estimators.robust.vehicle.frames import FrameSearch
from saratr.estimators.robust.whole_chip.expert import WholeChipExpert
from saratr.runtime.memory import require_memory

_BYTES_PER_CHIP = 120_000  # while the vehicle experts train


class RobustClassifier(Classifier):
    """Recognise anyone's chips with no settings, and say when a chip is unlike them all.

    Targets with shadows go to the vehicle experts, which hold across changes of clutter, depression and noise,
    and correct a chip that arrives rotated, resized or on another tone curve. Other chips go to the whole-chip
    expert, which learns which features and symmetries matter.

    Parameters
    ----------
    n_components : int, default=256
        Principal components of the features.
    copies : int, default=None
        Augmented copies of each chip, for the vehicle experts. None gives more to the chips of smaller classes.
    geometry : bool, default=True
        Whether to use the depression and pixel spacing of chips that state them.
    scale : float, default=None
        Chip pixels to one pixel of the 64 × 64 view. None fits the targets to the view.
    random_state : int, RandomState or None, default=0
        Seeds the augmentation.
    experts : {"vehicle", "whole-chip", "both"}, default=None
        Which experts to fit. None chooses from the training chips.
    calibrated : bool, default=False
        Whether all chips share one calibration, so that the whole-chip expert may use their absolute level.
    search : bool, default=True
        Whether the vehicle experts look for a chip's tone curve, look direction and scale where it fits badly.
    class_weight : "balanced", dict or None, default="balanced"
        With "balanced", a rare class is as likely as any. Otherwise each class's prior is its weight, or 1,
        times its share of the training chips.
    settings : RobustSettings, default=None
        The method's finer settings, for research on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    training_novelty_ : ndarray of shape (n_held_out,)
        The novelty of training chips, each judged without itself and its near duplicates.
    held_out_accuracy_ : float
        The class-mean accuracy on those chips. Chips from another pass or site will score less. NaN if
        no class has chips in two groups.

    Examples
    --------
    >>> import saratr
    >>> chips = saratr.simulate_chips(12, ["tank", "truck"], size=64)
    >>> model = saratr.RobustClassifier(copies=4).fit(chips, chips.labels)
    >>> model.predict(chips[[0, -1]]).tolist()
    ['tank', 'truck']
    """

    takes_chips = True

    _parameter_constraints: ClassVar[Constraints] = {
        "n_components": [Interval(Integral, 2, 1024, closed="both")],
        "copies": [Interval(Integral, 0, 1000, closed="both"), None],
        "geometry": ["boolean"],
        "scale": [Interval(Real, 0.25, 8, closed="both"), None],
        "random_state": ["random_state"],
        "experts": [StrOptions({"vehicle", "whole-chip", "both"}), None],
        "calibrated": ["boolean"],
        "search": ["boolean"],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "settings": [RobustSettings, None],
    }

    vehicle_: VehicleExperts | None
    frames_: FrameSearch | None
    whole_chip_: WholeChipExpert | None

    def __init__(
        self,
        n_components: int = 256,
        copies: int | None = None,
        geometry: bool = True,
        scale: float | None = None,
        random_state: int | RandomState | None = 0,
        *,
        experts: str | None = None,
        calibrated: bool = False,
        search: bool = True,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        settings: RobustSettings | None = None,
    ) -> None:
        self.n_components = n_components
        self.copies = copies
        self.geometry = geometry
        self.scale = scale
        self.random_state = random_state
        self.experts = experts
        self.calibrated = calibrated
        self.search = search
        self.class_weight = class_weight
        self.settings = settings

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def fit(
        self,
        X: Chips | TrainingChips,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train on chips. A fit that fails leaves the last one as it was.

        Parameters
        ----------
        X : ChipSet, sequence of chips or of 2-D arrays, or ndarray of shape (n_chips, height, width)
            Linear magnitudes, of any sizes.
        y : array-like of shape (n_chips,)
            Their classes.
        groups : array-like of shape (n_chips,), optional
            Chips with one value are held out together. By default, near duplicates are.
        sample_weight : array-like of shape (n_chips,), optional
            How far to trust each chip's label. A chip with weight 0 is left out.

        Returns
        -------
        self
            The fitted classifier.
        """
        validate_params(self)
        chips = X if isinstance(X, TrainingChips) else TrainingChips(X)
        classes, labels = encode_labels(X, y)
        if groups is not None and len(np.unique(groups)) < 2:
            raise ValueError("groups needs two or more values, so that one can be held out")
        weights = check_weights(sample_weight, labels)
        offsets = class_log_weights(self.class_weight, classes, np.bincount(labels, weights))
        fitted = type(self)(**self.get_params(deep=False))
        fitted._fit_experts(chips, labels, groups, weights)
        fitted.classes_, fitted.bias_ = classes, fitted.bias_ + offsets
        self.__dict__.update(vars(fitted))
        return self

    def recognise(self, X: Chips | Block) -> Recognition:
        check_is_fitted(self, "classes_")
        opinion = concatenate(list(map_blocks(self._judge, X, "Labelling chips", concurrent=True)))
        probabilities = softmax(opinion.logits + self.bias_, 1)
        return Recognition.choosing(
            self.classes_,
            probabilities.argmax(axis=1),
            probabilities,
            opinion.novelty,
            rejected=opinion.strangeness > 1,
            nearest=self.kept_[opinion.nearest],
            corrections=opinion.corrections.astype(str),
        )

    def kneighbors(self, X: Chips | Block, k: int = 1) -> tuple[Floats, Indices]:
        """Find the training chips that match best.

        Parameters
        ----------
        X : ChipSet, sequence of chips or of 2-D arrays, or ndarray of shape (n_chips, height, width)
            The chips to search for.
        k : int, default=1
            How many neighbours to find.

        Returns
        -------
        distances, indices : ndarray of shape (n_chips, k)
            The neighbours' distances and their rows in the training set, nearest first.
        """
        check_is_fitted(self, "classes_")
        if not 1 <= k <= len(self.kept_):
            raise ValueError(f"k must be between 1 and the {len(self.kept_)} training chips, not {k}")

        def nearest(block: Block) -> tuple[Floats, Indices]:
            if self.vehicle_:
                distances = self.vehicle_.distances(self._judge_vehicles(self.vehicle_, block)[1])
            elif self.whole_chip_:
                distances = self.whole_chip_.distances(block)
            order = np.argsort(distances, axis=1, kind="stable")[:, :k]
            return np.take_along_axis(distances, order, axis=1), self.kept_[order]

        distances, indices = map(np.concatenate, zip(*map_blocks(nearest, X, "Matching chips"), strict=True))
        return distances, indices

    @property
    def rejects_by_itself(self) -> bool:
        return self.vehicle_ is None or bool(np.isfinite(self.vehicle_.gp_.reach_))

    def _views(self, chips: Block) -> Views:
        views = views_of(chips, self.spacing_, self.scale_, self.turns_)
        return views if self.geometry else views._replace(depressions=np.full(len(chips), np.nan))

    def _judge_vehicles(self, vehicle: VehicleExperts, chips: Block) -> tuple[Opinion, Canvases]:
        if self.frames_ and self.search:
            return self.frames_.judge(self._views(chips), chips, vehicle.judge, vehicle.settings_)
        canvases = make_canvases(self._views(chips), vehicle.settings_.canvas)
        return vehicle.judge(canvases), canvases

    def _judge(self, chips: Block) -> Opinion:
        opinions = []
        if self.vehicle_:
            opinions.append(self._judge_vehicles(self.vehicle_, chips)[0])
        if self.whole_chip_:
            opinions.append(self.whole_chip_.judge(chips))
        first, last = opinions[0], opinions[-1]
        # The whole-chip expert knows only the training conditions, and saw a corrected chip as it came.
        share = self.whole_chip_share_ * (first.familiarity * (first.corrections == ""))[:, None]
        return first._replace(logits=(1 - share) * first.logits + share * last.logits)

    def _fit_experts(
        self, chips: TrainingChips, all_labels: Indices, groups: ArrayLike | None, weights: Floats
    ) -> None:
        settings, rng = deepcopy(self.settings or RobustSettings()), check_random_state(self.random_state)
        kept = self.kept_ = np.flatnonzero(weights)
        labels = all_labels[kept]
        spacings = spacings_of(chips)
        spacings = spacings[np.isfinite(spacings).all(axis=1) & self.geometry]
        self.spacing_ = np.median(spacings, axis=0) if len(spacings) else None

        @cache
        def labelling() -> Labelling:  # the near duplicates are known once the chips have been read
            found = check_groups(chips.groups if groups is None else groups, len(chips))
            return Labelling(labels, found[kept], weights[kept] / weights[kept].mean())

        survey = Survey(chips, kept, self.spacing_, settings)
        shadows = None if self.experts == "whole-chip" else survey.find_shadows(self.scale)
        self.scale_, self.turns_ = shadows or Shadows(self.scale or 1.0, 0)
        self.vehicle_ = self.frames_ = self.whole_chip_ = None
        held_out = None
        if shadows or self.experts in ("vehicle", "both"):
            require_memory(len(chips) * _BYTES_PER_CHIP, f"training on {len(chips):,} chips")
            blocks = chips.read(
                lambda block: make_canvases(self._views(block), settings.canvas),
                "Finding targets",
                concurrent=True,
            )
            canvases = concatenate(list(blocks))
            canvases = canvases if len(kept) == len(chips) else take(canvases, kept)
            self.vehicle_ = VehicleExperts(self.n_components, self.copies)
            held_out = self.vehicle_.fit(canvases, labelling(), settings, rng)
            cues = survey.measure(lambda block: _core.clutter_cues(narrow_images(block)))
            self.frames_ = FrameSearch().fit(
                cues, held_out.novelty, self.vehicle_.depressions_, self.spacing_ is not None, settings.frames
            )

        self.whole_chip_share_ = 0.0
        if (
            held_out is None
            or self.experts == "both"
            or (self.experts is None and is_weak(held_out, labelling(), settings.survey))
        ):
            self.whole_chip_ = WholeChipExpert(
                self.n_components, self.scale or survey.whole_chip_scale(), self.calibrated
            )
            self.whole_chip_.fit(chips, kept, labels, self.spacing_, settings.whole_chip)
            whole = self.whole_chip_.fit_scores(labelling(), rng)
            self.whole_chip_share_, held_out = (
                blend(held_out, whole, labelling()) if held_out else (0.0, whole)
            )
        self._fit_bias(held_out, labelling())
        self.training_novelty_ = held_out.novelty

    def _fit_bias(self, held_out: HeldOut, labelling: Labelling) -> None:
        """Level the classes' odds. The vehicle experts' copies have done so for all but rare classes."""
        tested, sizes = take(held_out, labelling.testable(held_out.chips)), np.bincount(labelling.labels)
        truth = labelling.labels[tested.chips]
        if self.whole_chip_:
            self.bias_ = fit_class_bias(tested.logits, truth, np.eye(len(sizes)))
        else:  # held out, a class of two chips looks far rarer than it is
            self.bias_ = np.minimum(
                fit_class_bias(tested.logits, truth, rarity(sizes)[:, None]), rarity(sizes)
            )
        self.held_out_accuracy_ = class_mean_accuracy(tested.logits + self.bias_, truth)
