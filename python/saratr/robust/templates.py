"""The matched-filter expert: the best correlation with any training chip, over small shifts."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from saratr import _core
from saratr._validation import Floats
from saratr.kernels import spread_rows
from saratr.linalg import product
from saratr.robust.components import whitened_components

WHITENING = 0.17  # 0 would leave the outline dominant, and 0.5 would lift speckle to its level
REACH = (2, 2)  # shifts each way along range and across it, in steps of two pixels


class TemplateBank(BaseEstimator):
    """Pictures of the training chips, in their principal components.

    Attributes
    ----------
    basis_ : (pixels, dimensions), the partly whitened components.
    templates_ : (dimensions, templates), unit columns.
    reach_ : the shifts that are searched.
    """

    def __init__(self, n_components: int = 128) -> None:
        self.n_components = n_components

    def fit(self, pictures: Floats) -> Self:
        windows = _core.middle_windows(pictures)
        sample = windows[spread_rows(len(windows), 4000)]
        self.basis_ = whitened_components(sample, self.n_components, WHITENING)
        codes = product(windows, self.basis_)
        self.templates_ = np.ascontiguousarray((codes / (np.linalg.norm(codes, axis=1)[:, None] + 1e-3)).T)
        self.reach_ = REACH
        return self

    def cosines(self, pictures: Floats) -> Floats:
        """(n, templates): each picture's correlation with each template, at the shift where it is highest."""
        return _core.best_cosines(pictures, self.basis_, self.templates_, *self.reach_)


def template_poses(spreads: Floats) -> tuple[NDArray[np.intp], Floats, NDArray[np.bool_]]:
    """Each template's chip, turn in degrees, and whether it is mirrored. Chips stay in order."""
    turns, mirrors = np.repeat([0.0, -10, 10, -20, 20], 2), np.tile([False, True], 5)
    chips, poses = np.nonzero(np.abs(turns) <= 1.4 * spreads[:, None])
    return chips, turns[poses], mirrors[poses]
