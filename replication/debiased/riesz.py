"""The Lasso Riesz representer of Chernozhukov, Newey and Singh (2022).

It minimises ½ρᵀGρ − Mᵀρ + λ Σ ℓⱼ Dⱼ |ρⱼ|, where G = E[b bᵀ] and M = E[m], m being the functional applied
to the dictionary. The loadings D depend on ρ, so the two are updated in turn.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.jit import kernel

Array = NDArray[np.float64]
_LOADING_UPDATES = 10
_LOADING_FLOOR = 0.2
_INTERCEPT_LOADING = 0.1
_NEGLIGIBLE = 1e-6
_SWEEP_TOLERANCE = 1e-5


class RieszFit(NamedTuple):
    coefficients: Array
    converged: bool  # whether the last coordinate descent did


def lasso_riesz(basis: Array, functional: Array, start: Array, max_sweeps: int) -> RieszFit:
    """Fit α = basis @ ρ. The first column of `basis` is the intercept, and `start` sets the first loadings."""
    size, width = basis.shape
    gram, target = _moments(basis, functional)
    penalty = np.full(width, 0.5 * NormalDist().inv_cdf(1 - 0.1 / (2 * width)) / np.sqrt(size))
    penalty[0] *= _INTERCEPT_LOADING
    coefficients = start
    for _ in range(_LOADING_UPDATES):
        moment_errors = basis * (basis @ coefficients)[:, None] - functional
        loadings = _LOADING_FLOOR + np.sqrt(np.mean(moment_errors**2, axis=0))
        previous, coefficients = coefficients, np.zeros(width)
        converged = _coordinate_descent(gram, target, penalty * loadings, max_sweeps, coefficients)
        coefficients[np.abs(coefficients) < _NEGLIGIBLE] = 0
        if np.linalg.norm(coefficients - previous) <= _NEGLIGIBLE:
            break
    return RieszFit(coefficients, converged)


def unpenalised_riesz(basis: Array, functional: Array) -> Array:
    """The solution of Gρ = M; the shortest one if columns are collinear."""
    return np.linalg.lstsq(*_moments(basis, functional))[0].astype(np.float64)


def _moments(basis: Array, functional: Array) -> tuple[Array, Array]:
    return basis.T @ basis / len(basis), functional.mean(axis=0)


@kernel
def _coordinate_descent(gram: Array, target: Array, penalty: Array, max_sweeps: int, rho: Array) -> bool:
    for _ in range(max_sweeps):
        moved = 0.0
        for j in range(len(rho)):
            previous, rho[j] = rho[j], 0.0
            residual = target[j]
            for k in range(len(rho)):
                residual -= gram[j, k] * rho[k]
            if abs(residual) > penalty[j] and gram[j, j] > 0:
                rho[j] = (residual - np.sign(residual) * penalty[j]) / gram[j, j]
            moved += abs(rho[j] - previous)
        if moved < _SWEEP_TOLERANCE:
            return True
    return False
