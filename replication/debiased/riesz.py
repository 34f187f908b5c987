"""The Lasso Riesz representer of Chernozhukov, Newey and Singh (2022).

It minimises ½ρᵀGρ − Mᵀρ + λ Σ ℓⱼ Dⱼ |ρⱼ|, where G = E[b bᵀ] and M = E[m], m being the functional applied
to the dictionary. The loadings D depend on ρ, so the two are updated in turn.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats, Indices
from replication.compiled.jit import kernel

_LOADING_UPDATES = 10
_LOADING_FLOOR = 0.2
_INTERCEPT_LOADING = 0.1
_NEGLIGIBLE = 1e-6
_SWEEP_TOLERANCE = 1e-5
_BLOCK = 256


class RieszFit(NamedTuple):
    coefficients: Floats
    converged: bool  # whether the last coordinate descent did


class RieszProblem(NamedTuple):
    basis: Floats  # each row's dictionary b; the first term is the intercept
    functional: Floats  # each row's m
    gram: Floats  # G
    target: Floats  # M
    cluster: Indices | None = None

    def restricted(self, terms: NDArray[Any]) -> RieszProblem:
        basis, functional = (matrix.take(terms, axis=1) for matrix in (self.basis, self.functional))
        return RieszProblem(
            basis, functional, self.gram[np.ix_(terms, terms)], self.target[terms], self.cluster
        )


def lasso_riesz(
    problem: RieszProblem, start: Floats, max_sweeps: int, level: float | None = None
) -> RieszFit:
    """Fit α = basis @ ρ. `start` sets the first loadings.

    A term enters when its imbalance passes `level` standard errors. By default that is the authors' choice.
    """
    size, width = problem.basis.shape
    penalty = np.full(width, (level or 0.5 * noise_level(width)) / np.sqrt(size))
    penalty[0] *= _INTERCEPT_LOADING
    coefficients = start
    for _ in range(_LOADING_UPDATES):
        loadings = _LOADING_FLOOR + np.sqrt(_squared_errors(problem, coefficients) / size)
        previous, coefficients = coefficients, np.zeros(width)
        converged = _coordinate_descent(
            problem.gram, problem.target.copy(), penalty * loadings, max_sweeps, coefficients
        )
        coefficients[np.abs(coefficients) < _NEGLIGIBLE] = 0
        if np.linalg.norm(coefficients - previous) <= _NEGLIGIBLE:
            break
    return RieszFit(coefficients, converged)


def noise_level(terms: int) -> float:
    """What the largest of so many standard normal errors exceeds one time in ten."""
    return NormalDist().inv_cdf(1 - 0.1 / (2 * terms))


def unpenalised_riesz(problem: RieszProblem) -> Floats:
    """The solution of Gρ = M; the shortest one if columns are collinear."""
    return np.linalg.lstsq(problem.gram, problem.target)[0].astype(np.float64)


def _squared_errors(problem: RieszProblem, coefficients: Floats) -> Floats:
    """Σ (b·α − m)² for each term, in blocks of rows that fit in the cache."""
    if problem.cluster is not None:  # the errors of a cluster are added up first
        errors = problem.basis * (problem.basis @ coefficients)[:, None] - problem.functional
        return np.array([(np.bincount(problem.cluster, column) ** 2).sum() for column in errors.T])
    sums = np.zeros(len(coefficients))
    for start in range(0, len(problem.basis), _BLOCK):
        basis, functional = problem.basis[start : start + _BLOCK], problem.functional[start : start + _BLOCK]
        errors = basis * (basis @ coefficients)[:, None] - functional
        sums += np.einsum("ij,ij->j", errors, errors)
    return sums


@kernel
def _coordinate_descent(gram: Floats, target: Floats, penalty: Floats, max_sweeps: int, rho: Floats) -> bool:
    """From ρ = 0. `target` becomes M − Gρ, so that a coefficient that stays at zero costs nothing."""
    for _ in range(max_sweeps):
        moved = 0.0
        for j in range(len(rho)):
            gradient, updated = target[j] + gram[j, j] * rho[j], 0.0
            if abs(gradient) > penalty[j] and gram[j, j] > 0:
                updated = (gradient - np.sign(gradient) * penalty[j]) / gram[j, j]
            change, rho[j] = updated - rho[j], updated
            if change != 0:
                moved += abs(change)
                for k in range(len(rho)):
                    target[k] -= gram[j, k] * change
        if moved < _SWEEP_TOLERANCE:
            return True
    return False
