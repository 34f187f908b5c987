"""A ridge regression among one comparison's controls, and the weights that it implies for them."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Indices
from replication.engine.training import TrainingSet
from replication.learners.terms import LINEAR, Features, Scales, main_effects

_PENALTIES = 4.0 ** np.arange(-1, 8)
"""In rows: from next to no shrinkage, to next to no covariates."""
_CURVE_SCALE = 0.4
"""Curves and products are shrunk about six times as much as lines."""
_BALANCE_SHARE = 0.05
"""Of the penalty that predicts best. In simulations it cut the bias by a fifth or more, for 2% to 4% more error."""
_MOST_CURVED, _MOST_CROSSED = 30, 8


class Adjustment(NamedTuple):
    weight: Floats
    """Of the controls. They sum to one."""
    control_fit: Floats
    """Held out."""
    treated_fit: Floats


def dictionary(training: TrainingSet) -> Floats:
    """Rows by terms: each covariate's normal scores or indicators and, unless they are many, curves and products."""
    scales = Scales(training)
    factors = main_effects(scales)
    lines = Features(scales, training.positions).matrix([(factor,) for factor in factors])
    lines -= lines.mean(axis=1, keepdims=True)
    numeric = [line for line, factor in zip(lines, factors, strict=True) if factor.shape == LINEAR]
    curves = [np.abs(line - knot) for line in numeric * (len(numeric) <= _MOST_CURVED) for knot in (-1, 0, 1)]
    products = [one * other for one, other in combinations(lines, 2)] if len(lines) <= _MOST_CROSSED else []
    return np.vstack([lines, *(_CURVE_SCALE * term for term in curves + products)]).T


def adjust(
    terms: Floats, change: Floats, weight: Floats, folds: Indices, treated: Floats, treated_weight: Floats
) -> Adjustment:
    """Regress the controls' `change` on their `terms`, with the penalty whose held-out loss is least.

    Its mean prediction for the `treated` units' terms is a weighted mean of the changes. Those weights are
    returned, but for a lighter penalty: they then undo most of the bias that shrinkage leaves, and a standard error
    grows as the regression extrapolates.
    """
    weight = weight / weight.sum()
    centre, level = weight @ terms, weight @ change
    data = np.column_stack([np.ones(len(terms)), terms - centre, change - level])
    rows = weight / (weight @ weight)  # they sum to the effective number of rows
    members = [folds == fold for fold in np.unique(folds)]
    products = np.array([data[member].T @ (data[member] * rows[member, None]) for member in members])
    whole, penalised = products.sum(axis=0), np.diag(np.r_[1e-12, np.ones(terms.shape[1])])

    def coefficients(products: Floats, penalty: float) -> Floats:
        return np.linalg.solve(products[..., :-1, :-1] + penalty * penalised, products[..., :-1, -1:])[..., 0]

    def held_out_loss(penalty: float) -> float:
        errors = np.column_stack([coefficients(whole - products, penalty), -np.ones(len(members))])
        return float(np.einsum("fi,fij,fj->", errors, products, errors))

    penalty = min(_PENALTIES, key=held_out_loss)
    control_fit = np.empty(len(terms))
    for member, slopes in zip(members, coefficients(whole - products, penalty)[:, 1:], strict=True):
        control_fit[member] = data[member, 1:-1] @ slopes
    gap = np.average(treated, axis=0, weights=treated_weight) - centre
    tilt = np.linalg.solve(whole[:-1, :-1] + _BALANCE_SHARE * penalty * penalised, np.r_[1, gap])
    return Adjustment(
        rows * (data[:, :-1] @ tilt), control_fit, (treated - centre) @ coefficients(whole, penalty)[1:]
    )
