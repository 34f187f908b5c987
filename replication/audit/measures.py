"""How far fits of the same rows disagree, and whether seeds alone explain it."""

from collections.abc import Callable, Sequence
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_DIVISIONS = 20_000


def sign_changes(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The rows whose signs differ. Zero is a sign of its own."""
    return np.sign(first) != np.sign(second)


def pairwise(fits: Sequence[Any], distance: Callable[[Any, Any], float]) -> NDArray[np.float64]:
    distances = np.zeros((len(fits), len(fits)))
    for i, j in combinations(range(len(fits)), 2):
        distances[i, j] = distances[j, i] = distance(fits[i], fits[j])
    return distances


def permutation_p_value(distances: NDArray[np.float64]) -> float:
    """Test whether the first half of some fits lies further from the second half than seeds alone explain.

    Every fit must have its own seed. If the halves differ in nothing else, each division into halves is as likely
    as the actual one to have the largest total distance between them.
    """
    size = len(distances)
    if comb(size, size // 2) <= _MOST_DIVISIONS:
        halves = np.array([np.isin(range(size), half) for half in combinations(range(size), size // 2)])
    else:
        actual = np.arange(size) < size // 2
        halves = np.random.default_rng(0).permuted(np.tile(actual, (_MOST_DIVISIONS, 1)), axis=1)
        halves[0] = actual
    between = np.sum((halves @ distances) * ~halves, axis=1)
    return float(np.mean(between >= between[0] * (1 - 1e-12)))
