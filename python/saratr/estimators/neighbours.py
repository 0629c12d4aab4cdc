"""The nearest-neighbour classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from saratr import _core
from saratr._precision import copy_rows, same_precision
from saratr.data.arrays import Floats
from saratr.estimators._validation import check_features, encode_labels
from saratr.estimators.calibration import (
    CALIBRATION_SAMPLES,
    check_groups,
    fit_inverse_temperature,
    on_first_use,
    softmax,
)
from saratr.estimators.recognition import Classifier, Recognition
from saratr.kernels import Kernel, spread_rows
from saratr.runtime.memory import in_blocks


def nearest(X: Floats, samples: Floats, k: int) -> tuple[Floats, NDArray[np.int64]]:
    """Return the distances from each row of X to its k nearest samples, and their indices: both (n, k)."""
    queries, candidates = same_precision(X, samples)
    distances, indices, doubtful = _core.nearest_neighbours(queries, candidates, k)
    if distances.dtype == np.float32 and doubtful.any():
        distances[doubtful], indices[doubtful] = nearest(X[doubtful].astype(np.float64), samples, k)
    return distances, indices


class NearestNeighbourClassifier(Classifier):
    """Gives each sample the class of the nearest training sample, by Euclidean distance.

    Probabilities are a softmax of the distance to each class's nearest sample, and novelty is the distance to
    the nearest of all. Both are calibrated on first use, by leaving out one group of training samples at a time.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    samples_ : ndarray of shape (n_samples, n_features)
        The training samples.
    labels_, groups_ : ndarray of shape (n_samples,)
        Each one's index in `classes_`, and its group.

    Examples
    --------
    >>> from saratr import NearestNeighbourClassifier
    >>> model = NearestNeighbourClassifier().fit([[0.0], [1.0], [10.0], [11.0]], ["a", "a", "b", "b"])
    >>> answers = model.recognise([[2.0], [15.0]])
    >>> answers.labels.tolist(), answers.novelty.tolist()
    (['a', 'b'], [1.0, 4.0])
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Keep a copy of the training samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,)
            Their classes.
        groups : array-like of shape (n_samples,), optional
            Samples with one value, such as near duplicates, are held out together in calibration.

        Returns
        -------
        self
            The fitted classifier.
        """
        X = check_features(self, X, reset=True)
        self.classes_, self.labels_ = encode_labels(X, y, min_classes=1)
        self.groups_ = check_groups(groups, len(X))
        self.samples_ = copy_rows(X)
        self._derived: dict[str, Any] = {}
        return self

    def kneighbors(self, X: ArrayLike, k: int = 1) -> tuple[Floats, NDArray[np.int64]]:
        """Find the nearest training samples.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The samples to search for.
        k : int, default=1
            How many neighbours to find.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Euclidean distances, nearest first.
        indices : ndarray of shape (n_queries, k)
            The rows of those neighbours in the training set.
        """
        return nearest(self._check(X), self.samples_, k)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        _, indices = self.kneighbors(X)
        return self.classes_[self.labels_[indices[:, 0]]]

    def recognise(self, X: ArrayLike) -> Recognition:
        X = self._check(X)
        distances, indices = nearest(X, self.samples_, 1)
        by_class = in_blocks(self._class_distances, X, len(self.samples_))
        probabilities = softmax(-by_class, self._calibration[0])
        return Recognition.choosing(
            self.classes_, self.labels_[indices[:, 0]], probabilities, distances[:, 0], nearest=indices[:, 0]
        )

    @property
    def training_novelty_(self) -> Floats:
        """Training samples' distances to the nearest one outside their group."""
        return self._calibration[1]

    def _check(self, X: ArrayLike) -> Floats:
        if not hasattr(self, "samples_"):  # the full check takes longer than a small query
            check_is_fitted(self, "samples_")
        return check_features(self, X, reset=False)

    def _class_distances(self, X: Floats, without: NDArray[np.intp] | None = None) -> Floats:
        """Find the distance to each class's nearest sample: (n, classes).

        Row i ignores the whole group of the training sample `without[i]`.
        """
        squared = Kernel("sqeuclidean")(X, self.samples_)
        if without is not None:
            squared[np.equal.outer(self.groups_[without], self.groups_)] = np.inf
        order = np.argsort(self.labels_, kind="stable")
        starts = np.searchsorted(self.labels_[order], np.arange(len(self.classes_)))
        return np.sqrt(np.minimum.reduceat(squared.take(order, axis=1), starts, axis=1))

    @on_first_use
    def _calibration(self) -> tuple[float, Floats]:
        """The inverse temperature and the held-out novelty, which cost as much as predicting the training set."""
        n = len(self.samples_)
        rows = spread_rows(n, CALIBRATION_SAMPLES)
        distances = in_blocks(lambda part: self._class_distances(self.samples_[part], part), rows, n)
        return fit_inverse_temperature(-distances, self.labels_[rows]), distances.min(axis=1)
