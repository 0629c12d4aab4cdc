"""Principal components with the weaker ones lifted, in which every expert compares chips."""

import numpy as np

from saratr._validation import Floats
from saratr.linalg import product, top_eigenpairs


def whitened_components(rows: Floats, count: int, whitening: float) -> Floats:
    """(features, count): each component of the rows, over its share of the first's variance to that power."""
    variances, components = top_eigenpairs(product(rows.T, rows), count)
    shares = np.maximum(variances / max(variances[0], 1e-30), 1e-4)
    return np.ascontiguousarray(components.T * shares**-whitening, np.float32)
