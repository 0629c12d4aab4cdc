"""Robust classifiers from model files of format 1, which give the answers that they gave when saved."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from saratr._validation import Floats
from saratr.linalg import product
from saratr.robust.description import Describer, Description
from saratr.robust.process import expansion


def implied_state(estimator: str) -> dict[str, Any]:
    """The fitted attributes that format 1 lacks, because they were constants."""
    if estimator == "TemplateBank":
        return {"reach_": (2, 1)}
    return {
        "describer_": Describer(
            up=0,
            rows=(10, 2.5, 1.2, -1.5),
            columns=(10, 2.5, 1.2, 0),
            edge_width=0.7,
            levelling=0,
            shadow_level=0.9,
            shadow_weight=1.3,
        ),
        "weights_": {
            "process": 1.0,
            "silhouettes": 3.0,
            "returns": 2.0,
            "noisy_process": 0.0,
            "process_in_novelty": 1.0,
            "noise_in_novelty": 0.0,
        },
        "noisy_process_": None,
    }


class ConditionedProcess(BaseEstimator):
    """That format's one process, for prediction only. A linear estimate stands in for an unstated depression."""

    mean_: Floats
    basis_: Floats
    depression_weights_: Floats
    uses_depression_: bool
    rows_: Floats
    weights_: Floats

    def __init__(self, n_components: int = 256) -> None:
        self.n_components = n_components

    def scores(self, seen: Description, depressions: Floats) -> tuple[Floats, Floats]:
        """As `ProcessExpert.scores`, with no tilts."""
        n, appearance = len(depressions), product(seen.energies - self.mean_, self.basis_)
        clues = np.column_stack([appearance, np.log(seen.contrasts), np.full(n, 10.0)])
        estimates = product(clues, self.depression_weights_)[:, 0].clip(10, 60)
        depressions = np.where(np.isfinite(depressions) & self.uses_depression_, depressions, estimates)
        brightness = np.log(seen.contrasts * np.sqrt(np.tan(np.radians(depressions))))
        points = np.column_stack([appearance, 0.5 * brightness, 0.2**0.5 * depressions / 30])
        return expansion(points.astype(np.float32), self.rows_, self.weights_), np.full(n, np.nan)
