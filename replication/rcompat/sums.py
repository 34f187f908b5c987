"""Means and scaling with left-to-right double sums, as R computes them without extended precision."""

import numpy as np

from replication.arrays import Floats


def sequential_sum(values: Floats) -> Floats:
    """Sum down the rows in order. `numpy.sum` adds pairwise, which changes last bits."""
    return np.cumsum(values, axis=0)[-1]


def r_mean(values: Floats) -> float:
    """The mean, with a second pass that corrects its rounding."""
    rough = sequential_sum(values) / len(values)
    return float(rough + sequential_sum(values - rough) / len(values))


def r_scale(matrix: Floats) -> Floats:
    """Each column less its mean, over its standard deviation."""
    centred = matrix - sequential_sum(matrix) / len(matrix)
    return centred / np.sqrt(sequential_sum(centred * centred) / (len(matrix) - 1))
