"""Hold out every third sample of each class, to calibrate a classifier that is costly to fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from saratr.data.arrays import Floats
from saratr.estimators.calibration import CALIBRATION_SAMPLES, folds_by_group
from saratr.estimators.recognition import Classifier
from saratr.kernels import spread_rows

_MIN_SAMPLES = 20  # a temperature from fewer does worse than even odds
_SMALL_SET = 600
_MIN_SCORED_IN_CLASS = 200


def predict_thirds(
    model: Classifier, X: Floats, labels: NDArray[np.intp], groups: NDArray[Any], *, all_three: bool
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Fit the model without a third, and return that third's probabilities and labels: none if it is too small.

    The samples are sorted by label. In a small set, or with `all_three`, each third takes a turn. A class that
    lies within one third is never held out.
    """
    thirds = folds_by_group(_deal, labels, groups)
    for label in range(labels[-1] + 1):
        if np.ptp(thirds[labels == label]) == 0:
            thirds[np.isin(groups, groups[labels == label])] = -1
    if (thirds >= 0).sum() < _MIN_SAMPLES:
        return np.empty((0, labels[-1] + 1)), labels[:0]
    probabilities, truths = [], []
    for third in np.unique(thirds[thirds >= 0])[: 3 if all_three or len(labels) < _SMALL_SET else 1]:
        held_out = thirds == third
        scored = _some_of_each_class(np.flatnonzero(held_out), labels)
        probabilities.append(model.fit(X[~held_out], labels[~held_out]).predict_proba(X[scored]))
        truths.append(labels[scored])
    return np.concatenate(probabilities), np.concatenate(truths)


def _some_of_each_class(rows: NDArray[np.intp], labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Thin a large third. Scoring it all would take longer than the fit, and calibrate no better."""
    limit = max(_MIN_SCORED_IN_CLASS, CALIBRATION_SAMPLES // (labels[-1] + 1))
    classes = np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1)
    return np.concatenate([own[spread_rows(len(own), limit)] for own in classes])


def _deal(sorted_labels: NDArray[np.intp]) -> NDArray[np.intp]:
    return (np.arange(len(sorted_labels)) - np.searchsorted(sorted_labels, sorted_labels) + 1) % 3
