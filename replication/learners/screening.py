"""Which terms might improve a regression: a quick look at every product of a parent term and one more factor.

The rows are added up in a few bins of each class, so a look costs rows × classes × parents, whatever the knots.
"""

from copy import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from replication.arrays import Floats, Indices
from replication.learners.terms import (
    ABOVE,
    BELOW,
    DENSE,
    EQUAL,
    FALLING,
    LINEAR,
    LONG_LEFT,
    LONG_RIGHT,
    NORMAL,
    POSITION,
    RISING,
    UNEQUAL,
    Factor,
    Features,
    Term,
    times,
)

_EDGES = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
"""The quantiles between the bins."""
_BINS = len(_EDGES) + 1
_KNOT_HANDICAP = 3.0
"""What the choice of a knot adds to a useless term's gain, in units of the error variance."""
_NEGLIGIBLE = 1e-4
_PAIR_BLOCK, _MOST_CURVED = 256, 40
_ABOVE_KNOTS = np.tri(_BINS, _BINS - 1, -1).T


class Screen:
    """Gains are falls in the weighted sum of squares, so the residuals should come in units of their deviation."""

    def __init__(self, features: Features, mains: list[Factor]) -> None:
        self.features = features
        self.lines = [factor for factor in mains if factor.shape == LINEAR]
        self.indicators = [factor for factor in mains if factor.shape == EQUAL]
        self.mains = self.lines + self.indicators
        self.columns = np.empty((len(mains), features.rows), np.float32)
        for column, factor in zip(self.columns, self.mains, strict=True):
            column[:] = features.factor(factor)
        lines = len(self.lines)
        self.edges = np.empty((lines, _BINS - 1), int)
        self.centres, self.knots = np.empty((2, lines, _BINS, 1)), np.empty((2, lines, _BINS - 1, 1))
        bins = np.empty((features.rows, lines), np.int32)
        for line, factor in enumerate(self.lines):
            bins[:, line] = line * _BINS + self._bin(line, factor.label)
        self.bins = bins

    @cached_property
    def membership(self) -> sparse.csc_array:
        """Bins by rows."""
        rows, lines = self.bins.shape
        ones, starts = np.ones(self.bins.size, np.float32), np.arange(rows + 1) * lines
        return sparse.csc_array((ones, self.bins.ravel(), starts), (lines * _BINS, rows))

    @cached_property
    def standard_columns(self) -> Floats:
        centred = self.columns - self.columns.mean(axis=1, keepdims=True)
        return centred / np.maximum(centred.std(axis=1, keepdims=True), _NEGLIGIBLE)

    def extended(self, features: Features, further: list[Factor]) -> Screen:
        """With further main effects."""
        whole, new, lines = copy(self), Screen(features, further), len(self.lines)
        whole.features, whole.lines, whole.indicators = (
            features,
            self.lines + new.lines,
            self.indicators + new.indicators,
        )
        whole.mains, whole.edges = whole.lines + whole.indicators, np.vstack([self.edges, new.edges])
        whole.columns = np.vstack(
            [
                self.columns[:lines],
                new.columns[: len(new.lines)],
                self.columns[lines:],
                new.columns[len(new.lines) :],
            ]
        )
        whole.centres, whole.knots = (
            np.hstack([self.centres, new.centres]),
            np.hstack([self.knots, new.knots]),
        )
        whole.bins = np.hstack([self.bins, new.bins + lines * _BINS])
        return whole

    def among(self, rows: Indices, treatment: Floats) -> Screen:
        """For some of the rows, with the same bins."""
        part = copy(self)
        part.features = Features(self.features.scales, self.features.positions.take(rows, axis=1), treatment)
        part.columns, part.bins = self.columns.take(rows, axis=1), self.bins[rows]
        return part

    def _bin(self, line: int, label: int) -> Floats:
        table = self.features.scales.table(label)
        positions = table[POSITION].astype(int).take(self.features.positions[label], mode="clip")
        counts = np.bincount(positions, minlength=table.shape[1])
        self.edges[line] = np.searchsorted(np.cumsum(counts), _EDGES * len(positions))
        bin_of = np.cumsum(np.bincount(self.edges[line] + 1, minlength=len(counts) + 1))[:-1]
        sizes = np.maximum(np.bincount(bin_of, counts, _BINS), 1)
        for scale in (NORMAL, DENSE):
            self.centres[scale, line, :, 0] = np.bincount(bin_of, counts * table[scale], _BINS) / sizes
            self.knots[scale, line, :, 0] = table[scale, self.edges[line]]
        return bin_of[positions]

    def extensions(
        self,
        parents: list[Term],
        residual: Floats,
        weight: Floats,
        most: int,
        skipped: set[tuple[Term, Factor]],
        smooth: bool,
    ) -> dict[tuple[Term, Factor], list[Term]]:
        """For the `most` promising pairs of a parent and a main effect, their best product of each shape."""
        values = self.features.matrix(parents)
        scores, masses = values * (weight * residual), values * values * weight
        mass = np.maximum(masses.sum(axis=1), np.finfo(float).tiny)
        scores -= masses * (scores.sum(axis=1) / mass)[:, None]
        both = np.concatenate([scores, masses], dtype=np.float32).T.copy()
        score, held = np.hsplit(self.columns[len(self.lines) :] @ both, 2)
        indicator_gains = _gain(score, held * (1 - held / mass), mass)
        score, held = np.split(
            (self.membership @ both).astype(float).reshape(-1, _BINS, both.shape[1]), 2, axis=2
        )
        above = _tails(held)
        steps = _gain(_tails(score), above * (1 - above / mass), mass) - _KNOT_HANDICAP
        line_gains = steps.max(axis=1)
        # A class without a promising step has no promising bend either.
        curved = np.sort(np.argsort(-line_gains.max(axis=1), kind="stable")[: _MOST_CURVED * smooth])
        straight, hinged = self._bends(curved, score[curved], held[curved])
        line_gains[curved] = np.maximum(
            line_gains[curved], np.maximum(straight, hinged.max(axis=2)).max(axis=0)
        )
        gains = np.concatenate([line_gains, indicator_gains]) - _KNOT_HANDICAP * np.array(
            [*map(len, parents)]
        )

        place_of = {main: place for place, main in enumerate(curved.tolist())}
        found: dict[tuple[Term, Factor], list[Term]] = {}
        for place in np.argsort(-gains, axis=None, kind="stable")[: most + len(skipped)]:
            main, parent = divmod(int(place), len(parents))
            factor = self.mains[main]
            if len(found) == most or gains[main, parent] < 1:
                break
            if (parents[parent], factor) in skipped:
                continue
            factors = [factor, factor._replace(shape=UNEQUAL)]
            if factor.shape == LINEAR:
                edge = float(self.edges[main, steps[main, :, parent].argmax()])
                factors = [Factor(factor.label, shape, POSITION, edge) for shape in (ABOVE, BELOW)]
            if main in place_of:
                scale, best = divmod(int(hinged[:, place_of[main], :, parent].argmax()), _BINS - 1)
                knot = float(self.knots[scale, main, best, 0])
                bends = [Factor(factor.label, shape, scale, knot) for shape in (RISING, FALLING)]
                factors = [
                    *(factor._replace(scale=scale) for scale in (NORMAL, DENSE, LONG_RIGHT, LONG_LEFT)),
                    *factors,
                    *bends,
                ]
            found[parents[parent], factor] = [
                parents[parent],
                *(times(parents[parent], new) for new in factors),
            ]
        return found

    def _bends(self, lines: Indices, score: Floats, held: Floats) -> tuple[Floats, Floats]:
        """The gain of a line, and that of a line with a bend at each knot, on both scales."""
        x, knot = self.centres[:, lines], self.knots[:, lines]
        mass = np.maximum(held.sum(axis=-2, keepdims=True), np.finfo(float).tiny)
        first, second, line_score = held * x, held * (x * x), score * x
        mean = first.sum(axis=-2, keepdims=True) / mass
        spread = np.maximum(second.sum(axis=-2, keepdims=True) - mass * mean * mean, _NEGLIGIBLE * mass)
        slope = line_score.sum(axis=-2, keepdims=True) / spread
        first, second = _tails(first), _tails(second)
        hinge, hinge_by_x = first - knot * _tails(held), second - knot * first
        cross = hinge_by_x - mean * hinge
        hinge_spread = hinge_by_x - hinge * (knot + hinge / mass) - cross * cross / spread
        hinge_score = _tails(line_score) - knot * _tails(score) - cross * slope
        straight = slope * slope * spread
        return straight[:, :, 0], straight + _gain(hinge_score, hinge_spread, mass) - _KNOT_HANDICAP

    def products(self, parent: Term, residual: Floats, weight: Floats, most: int) -> list[Term]:
        """The best products of two main effects and the parent. Neither factor need matter by itself."""
        score = (self.features.matrix([parent])[0] * weight * residual).astype(np.float32)
        centred = self.standard_columns
        ranked: list[tuple[float, int, int]] = []
        for start in range(0, len(centred), _PAIR_BLOCK):
            scores = np.abs((centred[start : start + _PAIR_BLOCK] * score) @ centred[start:].T)
            np.fill_diagonal(scores, 0)
            ranked += [
                (-scores[first, second], start + first, start + second)
                for first, second in enumerate(scores.argmax(axis=1).tolist())
            ]
        pairs = dict.fromkeys(tuple(sorted(pair)) for _, *pair in sorted(ranked)[: 2 * most])
        terms = []
        for pair in [*pairs][:most]:
            for scale in (NORMAL, DENSE):
                one, other = (self._centred(self.mains[main], scale) for main in pair)
                terms += [times(parent, one), times(parent, other), times(times(parent, one), other)]
        return terms

    @staticmethod
    def _centred(factor: Factor, scale: int) -> Factor:
        return factor._replace(scale=scale) if factor.shape == LINEAR else factor


def sharpened(features: Features, term: Term, partial_residual: Floats, weight: Floats) -> list[Term]:
    """The term with each step moved to its best threshold, which may lie within a bin."""
    terms = []
    for place, factor in enumerate(term):
        if factor.shape in (ABOVE, BELOW):
            rest = term[:place] + term[place + 1 :]
            values, positions = (
                features.matrix([rest])[0],
                features.values(factor.label, POSITION).astype(int),
            )
            score = np.bincount(positions, weight * values * partial_residual).cumsum()
            held = np.bincount(positions, weight * values * values).cumsum()
            if rest and factor.shape == ABOVE:
                gains = _gain(score[-1] - score, held[-1] - held, held[-1])
            elif rest:
                gains = _gain(score, held, held[-1])
            else:
                gains = _gain(score - held * score[-1] / held[-1], held * (1 - held / held[-1]), held[-1])
            terms.append(times(rest, factor._replace(knot=float(gains.argmax()))))
    return terms


def _tails(by_bin: Floats) -> Floats:
    """The sums over the bins above each knot."""
    return _ABOVE_KNOTS @ by_bin


def _gain(score: Floats, spread: Floats, mass: Floats) -> Floats:
    return score * score / (np.maximum(spread, 0) + _NEGLIGIBLE * mass + np.finfo(float).tiny)
