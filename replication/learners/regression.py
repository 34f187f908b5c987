"""Ridge regressions and logits. Matrices are terms by rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from replication.arrays import Floats, Indices
from replication.inference.variance import within_cluster_correlation
from replication.learners.terms import Term, covariate_part, has_treatment

_NEWTON_STEPS, _NEWTON_TOLERANCE = 30, 1e-3
_LEAST_ERROR_VARIANCE = 1e-8
_FEW_ROWS = 20
_LOGIT_PRECISION, _BASELINE_PRECISION, _EFFECT_PRECISION = 0.1, 1.0, 2.0


class Target(NamedTuple):
    """What is regressed."""

    values: Floats
    """0 and 1 for a logit, and otherwise of variance one."""
    logit: bool
    weight: Floats
    cluster: Indices | None


class Solution(NamedTuple):
    """A fit, and the least-squares problem that approximates the likelihood near it."""

    coefficients: Floats
    fitted: Floats
    """For a logit, the log odds."""
    residual: Floats
    information: Floats
    """Each row's weight over the variance of its `residual`."""


def weak_precision(terms: list[Term], logit: bool) -> Floats:
    """A prior that only keeps huge coefficients from cancelling. Where the data cannot tell whether a term belongs
    to the effect or to the baseline, it favours the baseline. The intercept and the mean effect are left free."""
    usual = _LOGIT_PRECISION if logit else _BASELINE_PRECISION
    return np.array(
        [
            (_EFFECT_PRECISION if has_treatment(term) else usual) if covariate_part(term) else 1e-6
            for term in terms
        ]
    )


def solve(matrix: Floats, target: Target, precision: Floats, least_curvature: float = 1e-9) -> Solution:
    values, logit, weight, _ = target
    coefficients: Any
    if logit:
        coefficients = _fit_logit(matrix, values, weight, precision)
        index = coefficients @ matrix
        chance = special.expit(index)
        curvature = np.maximum(chance * (1 - chance), least_curvature)
        return Solution(coefficients, index, (values - chance) / curvature, weight * curvature)
    products, score, variance = gram(matrix, weight), matrix @ (weight * values), 1e-3
    for _ in range(2):  # the prior counts against the error variance, which the first pass finds
        coefficients = np.linalg.solve(
            products + np.diag(variance * precision + 1e-10 * products.diagonal()), score
        )
        index = coefficients @ matrix
        spare = max(len(values) - int((precision <= _EFFECT_PRECISION).sum()), len(values) / 2)
        variance = max(weight @ (values - index) ** 2 / spare, _LEAST_ERROR_VARIANCE)
    return Solution(coefficients, index, values - index, weight / variance)


def gram(matrix: Floats, weight: Floats) -> Floats:
    scaled = matrix * np.sqrt(weight)
    return scaled @ scaled.T


def _fit_logit(matrix: Floats, values: Floats, weight: Floats, precision: Floats) -> Floats:
    """Newton's method, with steps halved until the penalised likelihood rises. The first term is the intercept."""

    def loss(coefficients: Floats) -> tuple[Any, Floats]:
        index = coefficients @ matrix
        return weight @ (np.logaddexp(0, index) - values * index) + precision @ coefficients**2 / 2, index

    coefficients = np.zeros(len(matrix))
    coefficients[0] = special.logit((weight @ values + 0.01) / (weight.sum() + 0.02))
    lowest, index = loss(coefficients)
    for _ in range(_NEWTON_STEPS):
        chance = special.expit(index)
        gradient = matrix @ (weight * (values - chance)) - precision * coefficients
        step = np.linalg.solve(gram(matrix, weight * chance * (1 - chance)) + np.diag(precision), gradient)
        if step @ gradient < _NEWTON_TOLERANCE:
            return coefficients + step
        while (tried := loss(coefficients + step))[0] > lowest and step @ gradient > _NEWTON_TOLERANCE:
            step /= 2
        coefficients, (lowest, index) = coefficients + step, tried
    return coefficients


def noise_ratios(whitened: Floats, solution: Solution, cluster: Indices | None) -> Floats:
    """How much more each term's score varies than it would with independent errors of one variance.

    `whitened` holds the terms, centred and multiplied by the root of each row's information.
    """
    errors = solution.residual * np.sqrt(solution.information)
    squares = whitened * whitened
    lengths = squares.sum(axis=1) + np.finfo(float).tiny
    ratios = np.maximum(squares @ (errors * errors) / lengths, 1)
    if cluster is not None:
        correlation = within_cluster_correlation(errors, cluster)
        totals = sparse.csc_array((np.ones(len(cluster)), cluster, np.arange(len(cluster) + 1))) @ whitened.T
        ratios *= np.maximum(1 - correlation + correlation * (totals * totals).sum(axis=0) / lengths, 1)
    # A term that rests on few independent rows has an uncertain variance, and heavier tails.
    return ratios * (1 + _FEW_ROWS * ratios / len(errors))


def whiten(matrix: Floats, information: Floats, out: Floats | None = None) -> Floats:
    whitened = np.subtract(matrix, (matrix @ information / information.sum())[:, None], out=out)
    whitened *= np.sqrt(information)
    return whitened


def group_precisions(
    groups: list[Floats], chosen: Floats, solution: Solution, cluster: Indices | None
) -> list[Floats | None]:
    """The prior precisions of each group's many small terms, by the method of moments. None if it seems to add nothing.

    `solution` is the fit of the `chosen` terms.
    """
    known = whiten(chosen, solution.information)
    products = known @ known.T
    inverse = np.linalg.inv(products + np.diag(1e-8 * products.diagonal() + 1e-8))
    precisions = []
    for group in groups:
        terms = whiten(group, solution.information)
        terms -= (terms @ known.T @ inverse) @ known
        precisions.append(_precision(terms, solution, cluster))
    return precisions


def _precision(whitened: Floats, solution: Solution, cluster: Indices | None) -> Floats | None:
    ratios = noise_ratios(whitened, solution, cluster)
    whitened /= np.sqrt(ratios)[:, None]
    scores, information = (
        whitened @ (solution.residual * np.sqrt(solution.information)),
        whitened @ whitened.T,
    )
    scores /= np.sqrt(ratios)
    size = np.linalg.norm(information)
    excess = scores @ scores - information.trace()
    return ratios * size * size / excess if excess > size > 1 else None
