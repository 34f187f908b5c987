"""Regressions on terms that they choose themselves.

A few large terms are selected. Groups of many small ones, such as a line in every covariate, are then added with as
much shrinkage as they call for.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.learners.inputs import MOST_CELLS, Searched
from replication.learners.problem import NO_TREATMENT, Problem, in_blocks, rounded
from replication.learners.regression import Target, group_precisions, solve, weak_precision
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
    times,
)

_LARGEST_GROUP, _MOST_CURVED, _MOST_CROSSED = 1_000, 16, 8
_MOST_TRIAL_ROWS = 12_000
_THREADED_ROWS = 3_000
"""With fewer, the work is mostly the interpreter's, and threads only wait for each other."""


class Regression(NamedTuple):
    terms: list[list[Factor]]
    coefficients: Floats
    """In the units of what was regressed."""
    chosen: int
    """How many of the terms, from the first, were selected one by one."""
    bounds: tuple[float, float]

    @property
    def selected(self) -> list[Term]:
        return [tuple(term) for term in self.terms[: self.chosen]]

    def predict(self, scales: Scales, positions: Positions, treatments: list[float]) -> Floats:
        terms = [tuple(term) for term in self.terms]
        place = {part: number for number, part in enumerate(dict.fromkeys(map(covariate_part, terms)))}
        arms = Features(scales, np.empty((0, len(treatments)), np.int32), np.array(treatments))
        factors = arms.matrix([term[: has_treatment(term)] for term in terms])
        slopes = np.zeros((len(place), len(treatments)))
        np.add.at(
            slopes, [place[covariate_part(term)] for term in terms], factors * self.coefficients[:, None]
        )
        return in_blocks(
            lambda block: np.einsum("pt,pr->tr", slopes, Features(scales, block).matrix([*place])), positions
        )


def mean_regression(fits: Sequence[Any]) -> Regression:
    """Of several. Its `selected` terms are the first's form of those whose classes at least half of them chose."""

    def classes(term: Term) -> frozenset[int]:
        return frozenset(factor.label for factor in term)

    votes = Counter(chosen for fit in fits for chosen in {*map(classes, fit.selected)})
    agreed: dict[frozenset[int], list[Term]] = {}
    for fit in fits:
        common = [
            term
            for term in fit.selected
            if classes(term) not in agreed and 2 * votes[classes(term)] >= len(fits)
        ]
        for term in common:
            agreed.setdefault(classes(term), []).append(term)
    coefficients = defaultdict(float, {term: 0.0 for terms in agreed.values() for term in terms})
    chosen = len(coefficients)
    for fit in fits:
        for term, coefficient in zip(fit.terms, fit.coefficients, strict=True):
            coefficients[tuple(term)] += coefficient / len(fits)
    return Regression([*map(list, coefficients)], np.array([*coefficients.values()]), chosen, fits[0].bounds)


def regressions(
    style: Style, problem: Problem, learning: list[Mask], generator: np.random.Generator, workers: Workers
) -> list[Regression]:
    """With a `style`, a learner."""
    workers = workers if len(problem.values) > _THREADED_ROWS else workers._replace(threads=1)
    # Here and not in the threads, each of which would build it.
    search = problem.inputs.searched if style.penalty < np.inf else None
    return workers.map(
        lambda fit: _regress(style, problem, search, learning[fit], fit / len(learning)),
        range(len(learning)),
        "Fitting regressions",
    )


def _regress(
    style: Style, problem: Problem, search: Searched | None, learning: Mask, turn: float
) -> Regression:
    """The terms that predict the treatment enter however little they seem to matter (Belloni, Chernozhukov and
    Hansen 2014)."""
    inputs, arms, (standard, offset, scale) = (
        problem.inputs,
        _arm_factors(problem.arms),
        problem.standardised(learning),
    )
    selected: list[Term] = [(), *((arm,) for arm in _contrasts(arms))]
    derived = {factor.label for factor in inputs.mains[len(inputs.of_x) :]}
    if search is not None:
        rows, weight, screen = search
        kept = np.flatnonzero(learning[rows])
        searched = _target(problem, rounded(standard), rows[kept], weight[kept] / weight[kept].mean())
        selected = select_terms(
            screen.among(kept, problem.treatment[rows[kept]]), searched, arms, selected, style, derived
        )
    terms = list(dict.fromkeys([*selected, *map(covariate_part, selected), *problem.confounders]))
    groups = _groups(inputs.of_x, terms, _contrasts(arms)) if style.smooth else []
    groups = [group for group in groups if len(group) <= min(_LARGEST_GROUP, int(learning.sum()))]

    rows, weight = inputs.sample(
        learning, min(_MOST_TRIAL_ROWS, MOST_CELLS // (len(terms) + sum(map(len, groups)))), turn
    )
    features, target = (
        inputs.features(rows, problem.treatment[rows]),
        _target(problem, standard, rows, weight),
    )
    matrix, precision = features.matrix(terms), weak_precision(terms, problem.logit)
    solution, matrices = solve(matrix, target, precision), [matrix]
    smalls = [features.matrix(group) for group in groups]
    for group, small, shrinkage in zip(
        groups, smalls, group_precisions(smalls, matrix, solution, target.cluster), strict=True
    ):
        if shrinkage is not None:
            terms, matrices = terms + group, [*matrices, small]
            precision = np.r_[precision, np.maximum(shrinkage, weak_precision(group, problem.logit))]
    if len(rows) < learning.sum():
        rows, weight = inputs.sample(learning, MOST_CELLS // len(terms), turn)
        matrix = inputs.features(rows, problem.treatment[rows]).matrix(terms)
        solution = solve(matrix, _target(problem, standard, rows, weight), precision)
    elif len(matrices) > 1:
        solution = solve(np.concatenate(matrices), target, precision)
    coefficients = scale * solution.coefficients
    coefficients[0] += offset
    return Regression([list(term) for term in terms], coefficients, len(selected), problem.bounds(learning))


def _target(problem: Problem, values: Floats, rows: Indices, weight: Floats) -> Target:
    design = problem.inputs.training.rows
    cluster = np.unique(design.units[rows], return_inverse=True)[1] if design.clustered else None
    return Target(values[rows], problem.logit, weight, cluster)


def _groups(mains: list[Factor], terms: list[Term], contrasts: list[Factor]) -> list[list[Term]]:
    """Lines in all classes, and curves and products in those that matter, for the baseline and the effect."""
    lines: list[Term] = [(factor,) for factor in mains]
    groups, held = [], set(terms)
    baseline: list[Term] = [()]
    effect: list[Term] = [(arm,) for arm in contrasts]
    for roots, among in [(baseline, terms), (effect, [*filter(has_treatment, terms)])]:
        for parts in (lines, *curves_and_products(mains, among)):
            groups.append([root + part for root in roots for part in parts if root + part not in held])
    return [group for group in groups if group]


def curves_and_products(mains: list[Factor], terms: list[Term]) -> tuple[list[Term], list[Term]]:
    """Of the classes that the first of these terms use."""
    lines = {factor.label: factor for factor in mains if factor.shape == LINEAR}
    active = list(
        dict.fromkeys(lines.get(factor.label, factor) for term in terms for factor in covariate_part(term))
    )
    curves: list[Term] = [
        (Factor(line.label, shape, NORMAL, knot),)
        for line in [factor for factor in active if factor.shape == LINEAR][:_MOST_CURVED]
        for shape, knot in [(FALLING, -1.0), (RISING, 0.0), (FALLING, 0.0), (RISING, 1.0)]
    ]
    return curves, [times((one,), other) for one, other in combinations(active[:_MOST_CROSSED], 2)]


def _arm_factors(arms: int) -> list[Factor]:
    indicators = [Factor(TREATMENT, EQUAL, knot=float(level)) for level in range(arms)]
    return (
        [] if arms == NO_TREATMENT else indicators + [Factor(TREATMENT, LINEAR, knot=arms / 4)] * (arms <= 2)
    )


def _contrasts(arms: list[Factor]) -> list[Factor]:
    """The factors that, with the intercept, tell all treatments apart."""
    return arms[-1:] if arms and arms[-1].shape == LINEAR else arms[1:]
