"""How far fits of the same rows disagree, and whether seeds alone explain it."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.stats import permutation_test

from replication.arrays import Floats, Indices

_MOST_DIVISIONS = 20_000


def pairwise(fits: Sequence[Any], distance: Callable[[Any, Any], float]) -> Floats:
    distances = np.zeros((len(fits), len(fits)))
    for i, j in combinations(range(len(fits)), 2):
        distances[i, j] = distances[j, i] = distance(fits[i], fits[j])
    return distances


class SeedComparison(NamedTuple):
    between: float
    """The mean distance from a fit of the baseline to one of the variant."""
    within: float
    """The mean distance between two seeds of the baseline."""
    p: float


def compare_with_seeds(
    baseline: Sequence[Any], variant: Sequence[Any], distance: Callable[[Any, Any], float]
) -> SeedComparison:
    """Test whether the variant's fits lie further from the baseline's than seeds alone explain.

    Every fit must have its own seed. If the two differ in nothing else, each division of the fits is as likely as
    the actual one to have the largest mean distance between its parts.
    """
    distances, seeds = pairwise([*baseline, *variant], distance), len(baseline)

    def between(first: Indices, second: Indices, axis: int) -> Floats:
        return distances[first[..., :, None].astype(int), second[..., None, :].astype(int)].mean(
            axis=(-2, -1)
        )

    parts = np.arange(seeds), np.arange(seeds, len(distances))
    test = permutation_test(
        parts, between, vectorized=True, n_resamples=_MOST_DIVISIONS, batch=1000, alternative="greater", rng=0
    )
    return SeedComparison(float(test.statistic), mean_distance(distances[:seeds, :seeds]), float(test.pvalue))


def mean_distance(distances: Floats) -> float:
    return float(distances[np.triu_indices(len(distances), 1)].mean())
