"""The one learner of nuisances: a cross-fitted regression on terms that it chooses itself.

A few large terms are selected. Groups of many small ones, such as a line in every covariate, are then added with as
much shrinkage as they call for. Terms are chosen on all rows, but no row has a say in its own coefficients.
"""

from copy import copy
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from replication.arrays import Floats, Indices, Mask
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.inputs.treatment import is_binary
from replication.learners.regression import (
    Target,
    group_precision,
    random_effects,
    solve,
    weak_precision,
    without_folds,
)
from replication.learners.screening import Screen
from replication.learners.selection import Style, select_terms
from replication.learners.terms import (
    EQUAL,
    FALLING,
    LINEAR,
    NORMAL,
    RISING,
    TREATMENT,
    Factor,
    Features,
    Scales,
    Term,
    covariate_part,
    has_treatment,
    is_common,
    main_effects,
    times,
)
from replication.stored.records import record
from replication.streams import Stream

_FOLDS = 10
_MOST_SEARCHED_ROWS, _MOST_FITTED_CELLS = 30_000, 30_000_000
_LARGEST_GROUP, _MOST_CURVED, _MOST_CROSSED = 1_000, 16, 8
_BLOCK_ROWS = 32_768
_TREATMENT_PENALTY = 1.2
"""A false term does more harm in a propensity, which is inverted, than in an outcome."""
_OVERSHOOT = 0.1
"""Of the range of what was regressed: how far outside it a prediction may lie."""


@record("regression")
class Regression(NamedTuple):
    terms: list[list[Factor]]
    coefficients: Floats
    """Folds by terms, in the units of what was regressed."""
    chosen: int
    """How many of the terms, from the first, were selected one by one."""
    bounds: tuple[float, float]

    @property
    def selected(self) -> list[Term]:
        return [tuple(term) for term in self.terms[: self.chosen]]

    def predict(
        self, scales: Scales, positions: Positions, treatments: list[float], folds: Indices | None = None
    ) -> Floats:
        """Treatments by rows: from the coefficients without each row's fold or, with no `folds`, from their mean."""
        terms = [tuple(term) for term in self.terms]
        parts = list(dict.fromkeys(map(covariate_part, terms)))
        place = {part: number for number, part in enumerate(parts)}
        coefficients = self.coefficients.mean(axis=0, keepdims=True) if folds is None else self.coefficients
        arms = Features(scales, np.empty((0, len(treatments)), np.int32), np.array(treatments))
        factors = arms.matrix([term[: has_treatment(term)] for term in terms])
        slopes = np.zeros((len(parts), len(treatments), len(coefficients)))
        np.add.at(
            slopes,
            [place[covariate_part(term)] for term in terms],
            factors[:, :, None] * coefficients.T[:, None],
        )
        predicted = np.empty((len(treatments), positions.shape[1]))
        for start in range(0, positions.shape[1], _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            matrix = Features(scales, positions[:, block]).matrix(parts)
            # einsum adds in one order for every row, so a prediction does not depend on the rows beside it.
            for fold in range(len(coefficients)):
                rows = slice(None) if folds is None else np.flatnonzero(folds[block] == fold)
                predicted[:, block][:, rows] = np.einsum("pt,pr->tr", slopes[:, :, fold], matrix[:, rows])
        return predicted


class Learner:
    """Fits regressions on the rows of one training set. `strata` are the arms, which every fold should hold."""

    def __init__(self, training: TrainingSet, strata: Floats, folds: Indices | None = None) -> None:
        self.training, self.scales = training, Scales(training)
        self.mains = main_effects(self.scales)
        generator = Stream.FOLDS.generator(training.seed)
        self.folds = deal_folds(training.rows.units, strata, _FOLDS, generator) if folds is None else folds
        self._among = training.rows.used
        self._uniforms = generator.random(len(strata))
        high = strata > strata[self._among].mean()
        self._rarer = high if high[self._among].mean() < 0.5 else ~high
        self._prepare_search()

    def _prepare_search(self) -> None:
        self._searched = self._sample(min(_MOST_SEARCHED_ROWS, _MOST_FITTED_CELLS // (len(self.mains) + 1)))
        self._screen = Screen(self._features(self._searched[0]), self.mains)

    def without(self, held_out: Mask, generator: np.random.Generator) -> "Learner":
        """A learner that never sees these rows' values, and so needs no folds."""
        other = copy(self)
        other._among, other._uniforms = self._among & ~held_out, generator.random(len(held_out))
        other.folds = np.zeros_like(self.folds)
        other._prepare_search()
        return other

    def _sample(self, most: int) -> tuple[Indices, Floats]:
        """About `most` rows at most, and weights that make up for the others. The rarer arm is thinned last."""
        rarer, size = (self._among & self._rarer).sum(), self._among.sum()
        from_rarer = min(rarer, max(most / 2, most - (size - rarer)))
        chance = np.where(
            self._rarer, from_rarer / max(rarer, 1), min((most - from_rarer) / max(size - rarer, 1), 1)
        )
        rows = np.flatnonzero(self._among & (self._uniforms < chance))
        weight = self.training.rows.weight[rows] / chance[rows]
        return rows, weight / weight.mean()

    def _features(self, rows: Indices, treatment: Floats | float = 0.0) -> Features:
        return Features(self.scales, self.training.positions.take(rows, axis=1), treatment)

    def _target(self, values: Floats, logit: bool, rows: Indices, weight: Floats) -> Target:
        design = self.training.rows
        cluster = np.unique(design.units[rows], return_inverse=True)[1] if design.clustered else None
        return Target(values[rows], logit, weight, cluster)

    def expectation(self, values: Floats) -> tuple[Floats, Regression]:
        """Each row's held-out E[values | X], by a logit if they are 0 and 1."""
        logit = is_binary(values[self._among])
        regression = self.regress(values, logit=logit, style=Style(_TREATMENT_PENALTY))
        index = self.held_out(regression, [0.0])[0]
        if not logit:
            return (index + self.rare_level_effects(values - index)).clip(*regression.bounds), regression
        chance = special.expit(index)
        return special.expit(
            index + self.rare_level_effects(values - chance, chance * (1 - chance))
        ), regression

    def rare_level_effects(self, errors: Floats, curvature: Floats | float = 1.0) -> Floats:
        """Held-out random effects for the levels of categories that are too rare to have terms."""
        effects, weight = np.zeros(len(errors)), self.training.rows.weight
        for label in self.training.categories:
            levels = self.training.positions[label]
            rare = ~is_common(self.scales.counts(label))[levels] * weight
            if rare.any():
                scores = np.where(rare > 0, rare * (errors - curvature * effects), 0.0)
                effects += random_effects(levels // 2, self.folds, scores, rare * curvature)
        return effects

    def held_out(self, regression: Regression, treatments: list[float]) -> Floats:
        return regression.predict(self.scales, self.training.positions, treatments, self.folds)

    def regress(
        self,
        values: Floats,
        treatment: Floats | None = None,
        arms: list[Factor] | None = None,
        borrowed: list[Term] | None = None,
        logit: bool = False,
        style: Style | None = None,
    ) -> Regression:
        """Regress on terms of X and their products with the `arms`, which are factors of the `treatment`.

        The `borrowed` terms, which predict the treatment, enter however little they seem to matter (Belloni,
        Chernozhukov and Hansen 2014).
        """
        arms, treatment = arms or [], np.zeros(len(values)) if treatment is None else treatment
        standard, offset, scale = (values, 0.0, 1.0) if logit else _standard(values, self._among)
        fixed: list[Term] = [(), *((arm,) for arm in _contrasts(arms))]
        self._screen.features.treatment = treatment[self._searched[0]]
        # Rounded, so that the units of the values do not decide between terms that tie.
        searched = self._target(np.round(standard * 2**16) / 2**16, logit, *self._searched)
        selected = select_terms(self._screen, searched, arms, fixed, style or Style())
        terms = list(dict.fromkeys([*selected, *map(covariate_part, selected), *(borrowed or [])]))
        groups = self._groups(terms, _contrasts(arms)) if style is None or style.smooth else []

        rows, weight = self._sample(_MOST_FITTED_CELLS // (len(terms) + sum(map(len, groups))))
        features, target = self._features(rows, treatment[rows]), self._target(standard, logit, rows, weight)
        matrix, precision = features.matrix(terms), weak_precision(terms, logit)
        solution = solve(matrix, target, precision)
        matrices, precisions = [matrix], [precision]
        for group in groups:
            small = features.matrix(group)
            if (shrinkage := group_precision(small, matrix, solution, target.cluster)) is not None:
                terms, matrices = terms + group, [*matrices, small]
                precisions.append(np.maximum(shrinkage, weak_precision(group, logit)))
        if len(matrices) > 1:
            matrix, precision = np.concatenate(matrices), np.concatenate(precisions)
            solution = solve(matrix, target, precision)
        coefficients = scale * solution.coefficients[None]
        if count := self.folds.max():
            coefficients = scale * without_folds(matrix, solution, precision, self.folds[rows], count + 1)
        coefficients[:, 0] += offset
        margin = _OVERSHOOT * float(np.ptp(values[self._among])) * (len(np.unique(values[self._among])) > 2)
        bounds = float(values[self._among].min()) - margin, float(values[self._among].max()) + margin
        return Regression([list(term) for term in terms], coefficients, len(selected), bounds)

    def _groups(self, terms: list[Term], contrasts: list[Factor]) -> list[list[Term]]:
        """Lines in all classes, and curves and products in those that matter, for the baseline and the effect."""
        mains = {factor.label: factor for factor in self.mains if factor.shape == LINEAR}
        groups: list[list[Term]] = []
        baseline: list[Term] = [()]
        effect: list[Term] = [(arm,) for arm in contrasts]
        for roots, among in [(baseline, terms), (effect, [*filter(has_treatment, terms)])]:
            factors = [factor for term in among for factor in covariate_part(term)]
            active = list(dict.fromkeys(mains.get(factor.label, factor) for factor in factors))
            curves: list[Term] = [
                (Factor(line.label, shape, NORMAL, knot),)
                for line in [factor for factor in active if factor.shape == LINEAR][:_MOST_CURVED]
                for shape, knot in [(FALLING, -1.0), (RISING, 0.0), (FALLING, 0.0), (RISING, 1.0)]
            ]
            products = [times((one,), other) for one, other in combinations(active[:_MOST_CROSSED], 2)]
            lines: list[Term] = [(factor,) for factor in self.mains]
            for parts in (lines, curves, products):
                groups.append([root + part for root in roots for part in parts if root + part not in terms])
        return [group for group in groups if 0 < len(group) <= _LARGEST_GROUP]


def arm_factors(levels: int) -> list[Factor]:
    """For a treatment coded 0, 1, ... or, with no `levels`, for a dose of mean zero."""
    indicators = [Factor(TREATMENT, EQUAL, knot=float(level)) for level in range(levels)]
    return indicators + [Factor(TREATMENT, LINEAR, knot=levels / 4)] * (levels <= 2)


def _contrasts(arms: list[Factor]) -> list[Factor]:
    """The factors that, with the intercept, tell all treatments apart."""
    return arms[-1:] if arms and arms[-1].shape == LINEAR else arms[1:]


def _standard(values: Floats, used: Mask) -> tuple[Floats, float, float]:
    offset = float(np.median(values[used]))
    centred = np.where(used, values - offset, 0.0)
    largest = float(np.abs(centred).max()) or 1.0  # so that squares cannot overflow
    scale = largest * (float((centred[used] / largest).std()) or 1.0)
    return centred / scale, offset, scale


def deal_folds(units: NDArray[Any], strata: Floats, count: int, generator: np.random.Generator) -> Indices:
    """Folds from 0. Rows, or whole clusters, are dealt out in order of their stratum, so every fold gets its share."""
    means = np.bincount(units, strata) / np.maximum(np.bincount(units), 1)
    order = np.lexsort([generator.random(len(means)), means, np.bincount(units) == 0])
    return (np.argsort(order) % count)[units]
