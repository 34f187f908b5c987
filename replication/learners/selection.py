"""Choosing a regression's terms, in rounds: screen many candidates roughly, then add and drop a few exactly.

This is Friedman's (1991) adaptive splines, with steps besides hinges and a plug-in penalty for a stopping rule.
"""

import math
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.learners.regression import Target, solve, weak_precision
from replication.learners.screening import Screen, sharpened
from replication.learners.stepwise import stepwise
from replication.learners.terms import EQUAL, LINEAR, Factor, Term, covariate_part, has_treatment

_MOST_ROUNDS, _PAIRS_A_ROUND, _PARENTS_A_ROUND = 12, 24, 60
_FEWEST_ROUNDS, _ROWS_A_ROUND = 4, 300
"""Few rows support few terms, and later rounds would only shuffle them."""
_KNOT_COST, _TREATMENT_COST, _FACTOR_COST = 3.0, 2.0, 1.5
_MOST_FACTORS = 3
_PRODUCT_ROUNDS, _PRODUCTS_A_ROUND = (1, 4), 3
_LEAST_CURVATURE = 0.05
"""Of that at the mean. Without it, a term that separates the arms would seem to have no rows behind it."""


class Style(NamedTuple):
    penalty: float = 1.0
    """The factor on every term's cost."""
    smooth: bool = True
    """Without lines and hinges, each term is a leaf of a small tree."""


def select_terms(
    screen: Screen,
    target: Target,
    arms: list[Factor],
    fixed: list[Term],
    style: Style,
    baseline_only: set[int],
) -> list[Term]:
    """The `fixed` terms, the first being the intercept, and then those that repay their cost.

    `arms` are the factors of the treatment by which terms may be multiplied, unless they use a class that is
    `baseline_only`.
    """
    features, terms = screen.features, list(fixed)
    roots: list[Term] = [(), *((arm,) for arm in arms)]
    matrix = features.matrix(terms)
    skipped: set[tuple[Term, Factor]] = set()
    for number in range(int(np.clip(features.rows // _ROWS_A_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS))):
        precision = weak_precision(terms, target.logit)
        solution = solve(matrix, target, precision, _LEAST_CURVATURE * target.values.var())
        coefficients, _, residual, information = solution
        found = screen.extensions(
            _parents(roots, terms, number), residual, information, _PAIRS_A_ROUND, skipped, style.smooth
        )
        pool = [*terms, *(term for group in found.values() for term in group)]
        if number in _PRODUCT_ROUNDS and style.smooth:
            for root in dict.fromkeys([(), roots[-1]]):
                pool += screen.products(root, residual, information, _PRODUCTS_A_ROUND)
        for term, row, coefficient in zip(terms, matrix, coefficients, strict=True):
            pool += sharpened(features, term, residual + coefficient * row, information)
            pool += [root + covariate_part(term) for root in roots if covariate_part(term)]
        pool = [
            term
            for term in dict.fromkeys(pool)
            if not (has_treatment(term) and term[-1].label in baseline_only)
        ]
        costs = style.penalty * _costs(pool, terms, len(screen.mains))
        kept = stepwise(
            features.matrix(pool),
            solution,
            target.cluster,
            weak_precision(pool, target.logit),
            costs,
            len(fixed),
        )
        chosen = [term for term, keep in zip(pool, kept, strict=True) if keep]
        if chosen == terms and number:
            break
        terms, matrix = chosen, features.matrix(chosen)
        skipped = {pair for pair, group in found.items() if set(group[1:]).isdisjoint(terms)}
    return terms


def _parents(roots: list[Term], terms: list[Term], number: int) -> list[Term]:
    shorter = [term[:place] + term[place + 1 :] for term in terms for place in range(len(term))]
    parents = [
        term for term in dict.fromkeys(terms + shorter) if 0 < len(covariate_part(term)) < _MOST_FACTORS
    ]
    if len(parents) > _PARENTS_A_ROUND:  # they take turns
        parents = (parents * 2)[number * _PARENTS_A_ROUND % len(parents) :][:_PARENTS_A_ROUND]
    return roots + parents


def _costs(pool: list[Term], terms: list[Term], mains: int) -> Floats:
    """About the largest gain that a useless term of each kind would show, given the choices behind it.

    A class that other terms already use was one of few, and any other class one of many.
    """
    uses = Counter(label for term in terms for label in _own_cost(term)[0])
    known, novel, current = 2 * math.log(len(uses) + 1), 2 * math.log(mains + 2), set(terms)
    used, shared, costs = set(uses), {label for label, count in uses.items() if count > 1}, []
    for term in pool:
        labels, factors, cost = _own_cost(term)
        new = len(labels - (shared if term in current else used)) or 1
        costs.append(cost + new * novel + (factors - new) * known)
    return np.array(costs)


@lru_cache(4096)
def _own_cost(term: Term) -> tuple[frozenset[int], int, float]:
    """A term's classes, its number of factors in X, and the part of its cost that no other term affects."""
    factors = covariate_part(term)
    knots = sum(LINEAR < factor.shape < EQUAL for factor in factors)
    cost = _FACTOR_COST * len(factors) + _KNOT_COST * knots + _TREATMENT_COST * has_treatment(term)
    return frozenset(factor.label for factor in factors), len(factors), cost
