"""A whole recogniser: a scikit-learn pipeline from chips to labels that works a block of chips at a time."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from saratr._validation import chip_blocks, count_chips
from saratr.errors import SaratrError, SaratrWarning
from saratr.preprocessing import ChipTransformer, Saturate, Window
from saratr.progress import stage

_THUMBNAIL_SIZE = 64


@dataclass(frozen=True)
class Recognition:
    """A recogniser's answers for n chips."""

    labels: NDArray[Any]  # (n,)
    probabilities: NDArray[np.float64]  # (n, classes), in the order of `classes_`
    confidence: NDArray[np.float64]  # (n,): the probability of each label
    novelty: NDArray[np.float64]  # (n,): higher is less like the training chips
    rejected: NDArray[np.bool_]  # (n,): whether the novelty is past the threshold asked for


class Recogniser(Pipeline):
    """A pipeline from chips to labels, whose memory in prediction does not grow with the number of chips.

    It takes a `ChipSet`, a sequence of chips or of 2-D arrays of any sizes, or an array (n, h, w).
    `method` is the name under which `make_method` built it.

    Attributes
    ----------
    thumbnails_, thumbnail_labels_ : an 8-bit picture of each training chip, and its class, for `nearest`.
    """

    steps: list[tuple[str, Any]]

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        method: str | None = None,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.method = method

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Train on chips and their labels."""
        if y is None or len(y) != count_chips(X):
            raise ValueError(f"there are {count_chips(X)} chips, but {'no' if y is None else len(y)} labels")
        if getattr(X, "mixes_splits", False):
            message = "some of these chips are meant for testing: train on chips.select(split='train')"
            warnings.warn(message, SaratrWarning, stacklevel=2)
        fixed = list(takewhile(lambda step: isinstance(step[1], ChipTransformer), self.steps[:-1]))
        thumbnails, features = [], None
        for start, block in chip_blocks(X, "Preparing chips"):
            thumbnails.append(_thumbnails(block))
            if fixed:
                part = _transform(fixed, block)
                if features is None:
                    features = np.empty((len(X), *part.shape[1:]), part.dtype)
                features[start : start + len(part)] = part

        learning = Pipeline(self.steps[len(fixed) :], memory=self.memory, verbose=self.verbose)
        with stage("Fitting"):
            learning.fit(features if fixed else X, y, **params)
        self.steps = [*fixed, *learning.steps]
        self.thumbnails_, self.thumbnail_labels_ = np.concatenate(thumbnails), np.array(y).reshape(-1)
        return self

    def predict(self, X: Any, **params: Any) -> NDArray[Any]:
        """Each chip's class."""
        return np.concatenate([self._classifier.predict(part, **params) for part in self._features(X)])

    @available_if(lambda self: hasattr(self._classifier, "transform"))
    def transform(self, X: Any) -> NDArray[Any]:
        """The last step's output, for a slice such as `model[:-1]` that ends in a transformer."""
        return np.concatenate(
            [_transform(self.steps, block) for _, block in chip_blocks(X, "Transforming chips")]
        )

    @available_if(lambda self: hasattr(self._classifier, "predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> NDArray[np.float64]:
        """Each chip's class probabilities: (n, classes)."""
        return np.concatenate([self._classifier.predict_proba(part, **params) for part in self._features(X)])

    def recognise(self, X: Any, reject: float | None = None) -> Recognition:
        """Labels, probabilities and novelty, in one pass.

        `reject` is the share of chips like the training chips that may be marked as rejected.
        """
        threshold = np.inf if reject is None else self.novelty_threshold(reject)
        answers = [self._recognise(part) for part in self._features(X)]
        indices, probabilities, novelty = map(np.concatenate, zip(*answers, strict=True))
        confidence = probabilities[np.arange(len(indices)), indices]
        return Recognition(self.classes_[indices], probabilities, confidence, novelty, novelty > threshold)

    def novelty_threshold(self, rate: float) -> float:
        """The novelty that this share of the training chips pass when they are held out."""
        if not 0 <= rate < 1:
            raise SaratrError(f"the rejection rate must be at least 0 and below 1, not {rate}")
        self._require_fitted()
        if not hasattr(self._classifier, "training_novelty_"):
            raise SaratrError(
                f"{self.method or 'this recogniser'} cannot reject chips: it has no held-out novelty"
            )
        if not rate:
            return np.inf
        held_out = self._classifier.training_novelty_
        n = len(held_out)
        if rate < 1 / (n + 1):  # the share of new chips that are more novel than all n
            message = (
                f"a threshold from {n:,} training chips is too coarse for a rejection rate of {rate:g}: "
                f"it may reject about 1 known chip in {n + 1:,}"
            )
            warnings.warn(message, SaratrWarning, stacklevel=2)
        return float(np.quantile(held_out, 1 - rate, method="higher"))

    def nearest(self, X: Any, k: int = 5) -> tuple[NDArray[np.uint8], NDArray[Any]]:
        """Pictures (n, k, 64, 64) and classes (n, k) of the training chips that the classifier finds nearest.

        k is 0 for a classifier that has no notion of distance.
        """
        self._require_fitted()
        indices = np.empty((count_chips(X), 0), np.intp)
        if hasattr(self._classifier, "kneighbors") and k > 0:
            k = min(k, len(self.thumbnails_))
            indices = np.concatenate([self._classifier.kneighbors(part, k)[1] for part in self._features(X)])
        return self.thumbnails_[indices], self.thumbnail_labels_[indices]

    @property
    def _classifier(self) -> Any:
        return self.steps[-1][1]

    def _require_fitted(self) -> None:
        if not hasattr(self._classifier, "classes_"):
            raise NotFittedError("this recogniser is not fitted yet: call fit first")

    def _features(self, X: Any) -> Iterator[Any]:
        self._require_fitted()
        return (_transform(self.steps[:-1], block) for _, block in chip_blocks(X, "Labelling chips"))

    def _recognise(self, features: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        if hasattr(self._classifier, "recognise"):
            return self._classifier.recognise(features)
        probabilities = self._classifier.predict_proba(features)
        return probabilities.argmax(axis=1), probabilities, 1 - probabilities.max(axis=1)


def _transform(steps: Sequence[tuple[str, Any]], X: Any) -> Any:
    for _, step in steps:
        if step not in (None, "passthrough"):
            X = step.transform(X)
    return X


def _thumbnails(chips: Any) -> NDArray[np.uint8]:
    pictures = Saturate(brightest=40).transform(Window(_THUMBNAIL_SIZE).transform(chips))
    return (pictures * 255 + 0.5).astype(np.uint8)
