"""Regression terms on canonical ranks: products of a few simple factors, each a function of one split class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from replication.arrays import Floats, Mask
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet

NORMAL, DENSE, POSITION, LONG_RIGHT, LONG_LEFT = range(5)
"""The scales on which a class is read: normal scores, dense ranks from −√3 to √3, its positions themselves, and
lognormal scores with the long tail on either side, as earnings or sizes have."""
LINEAR, RISING, FALLING, ABOVE, BELOW, EQUAL, UNEQUAL = range(7)
"""A factor's shape in the value x and the knot k: x − k, (x − k)₊, (k − x)₊, x > k, x ≤ k, x = k and x ≠ k."""
_FEWEST_LEVEL_ROWS, _LEAST_LEVEL_SHARE = 5, 0.005
_MOST_CACHED_CELLS = 1_000_000
TREATMENT = -1
"""The label of a factor that is a function of the treatment."""


class Factor(NamedTuple):
    label: int
    shape: int
    scale: int = POSITION
    knot: float = 0.0


Term = tuple[Factor, ...]
"""In sorted order, so that a factor of the treatment comes first. The empty term is the intercept."""


def times(term: Term, factor: Factor) -> Term:
    if factor in term and factor.shape >= ABOVE:
        return term
    return tuple(sorted((*term, factor)))


def has_treatment(term: Term) -> bool:
    return bool(term) and term[0].label == TREATMENT


def covariate_part(term: Term) -> Term:
    return term[has_treatment(term) :]


class Scales:
    """Each class's value at each position, set by the training rows. A missing value is read as the median."""

    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        self._tables: dict[int, Floats] = {}

    def extended(self, training: TrainingSet) -> Scales:
        """For the same rows with further classes."""
        other = Scales(training)
        other._tables = dict(self._tables)
        return other

    def counts(self, label: int) -> Floats:
        """The training rows at each position, up to one past the last."""
        positions = self.training.positions[label]
        return np.append(np.bincount(positions, self.training.rows.used), 0)

    def table(self, label: int) -> Floats:
        """The first three scales by positions. With a million rows, each takes 16 MB."""
        if label not in self._tables:
            counts = self.counts(label)
            counts[0] = 0
            below = np.cumsum(counts)
            held = np.flatnonzero(counts) if below[-1] else np.zeros(1, int)
            places = np.arange(len(counts)).clip(held[0], held[-1])
            places[0] = np.searchsorted(below, below[-1] / 2)
            normal = special.ndtri((below[held] - counts[held] / 2 + 0.5) / (below[-1] + 1))
            dense = np.linspace(-np.sqrt(3), np.sqrt(3), len(held))
            normal, dense = np.interp(places, held, normal), np.interp(places, held, dense)
            self._tables[label] = np.array([normal, dense, places])
        return self._tables[label]


class Features:
    """The values of terms in some rows."""

    def __init__(self, scales: Scales, positions: Positions, treatment: Floats | float = 0.0) -> None:
        self.scales, self.positions = scales, positions
        self.rows = positions.shape[1]
        self.treatment = np.broadcast_to(treatment, self.rows)
        self._read: dict[tuple[int, int], Floats] = {}
        self._factors: dict[Factor, Floats | Mask] = {}

    def values(self, label: int, scale: int) -> Floats:
        if label == TREATMENT:
            return self.treatment
        if (label, scale) not in self._read:
            table, positions = self.scales.table(label), self.positions[label]
            if scale in (LONG_RIGHT, LONG_LEFT):
                side = 2 if scale == LONG_RIGHT else -2
                self._read[label, scale] = side * np.expm1(table[NORMAL].take(positions, mode="clip") / side)
            else:
                self._read[label, scale] = table[scale].take(positions, mode="clip")
        return self._read[label, scale]

    def factor(self, factor: Factor) -> Floats | Mask:
        label, shape, scale, knot = factor
        if shape in (EQUAL, UNEQUAL):
            levels = self.treatment if label == TREATMENT else self.positions[label]
            return levels == knot if shape == EQUAL else levels != knot
        values = self.values(label, scale)
        if shape in (ABOVE, BELOW):
            return values > knot if shape == ABOVE else values <= knot
        if shape == LINEAR:
            return values - knot
        return np.maximum(values - knot if shape == RISING else knot - values, 0)

    def _shared(self, factor: Factor) -> Floats | Mask:
        """Many products have the same factors."""
        if factor not in self._factors:
            if len(self._factors) * self.rows > _MOST_CACHED_CELLS:
                self._factors.clear()
            self._factors[factor] = self.factor(factor)
        return self._factors[factor]

    def matrix(self, terms: Sequence[Term]) -> Floats:
        """Terms by rows."""
        matrix = np.empty((len(terms), self.rows))
        for row, term in zip(matrix, terms, strict=True):
            if len(term) < 2:
                row[:] = self.factor(term[0]) if term else 1
            else:
                np.multiply(self._shared(term[0]), self._shared(term[1]), out=row)
                for factor in term[2:]:
                    row *= self._shared(factor)
        return matrix


def is_common(counts: Floats) -> Mask:
    """Which of a category's levels get terms of their own."""
    return counts >= max(_FEWEST_LEVEL_ROWS, _LEAST_LEVEL_SHARE * counts.sum())


def main_effects(scales: Scales, first: int = 0) -> list[Factor]:
    """A line for each class of three or more values, and indicators for the others, their levels and their gaps."""
    factors = []
    for label in range(first, scales.training.classes):
        counts = scales.counts(label)
        held = np.flatnonzero(counts[1:]) + 1
        if label in scales.training.categories:
            levels = held[is_common(counts)[held]].tolist()
        else:
            levels = held[1:].tolist() if len(held) == 2 else []
            factors += [Factor(label, LINEAR, NORMAL)] * (len(held) > 2)
        factors += [
            Factor(label, EQUAL, POSITION, level) for level in levels + [0] * bool(counts[0] and len(held))
        ]
    return factors
