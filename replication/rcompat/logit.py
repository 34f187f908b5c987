"""The logit of R's `nnet::multinom`: Nash's variable-metric method, stopped after 100 iterations.

The published samples depend on where it stops, so nothing here calls BLAS, whose rounding varies by machine.
"""

from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Mask

MAX_ITERATIONS = 100
_SATURATION = 15


class LogitFit(NamedTuple):
    probability: Floats
    deviance: float
    converged: bool


class _Point(NamedTuple):
    coefficients: Floats
    probability: Floats
    loss: float


def variable_metric_logit(matrix: Floats, treated: Mask) -> LogitFit:
    """Fit without an intercept, from zero."""
    columns = np.ascontiguousarray(matrix.T)
    identity = np.eye(len(columns))
    point = _evaluate(np.zeros(len(columns)), columns, treated)
    gradient = _times(columns, point.probability - treated)
    inverse_hessian, updates, iterations = identity, 0, 1
    while iterations < MAX_ITERATIONS:
        moved, succeeded = _line_search(point, -_times(inverse_hessian, gradient), gradient, columns, treated)
        step, point = moved.coefficients - point.coefficients, moved
        if not succeeded:
            if updates == 0:
                break
            inverse_hessian, updates = identity, 0
            continue
        previous, gradient = gradient, _times(columns, point.probability - treated)
        iterations += 1
        change = gradient - previous
        if np.sum(step * change) > 0 and updates < 2 * len(columns):
            inverse_hessian, updates = _bfgs_update(inverse_hessian, step, change), updates + 1
        else:
            inverse_hessian, updates = identity, 0
    return LogitFit(point.probability, 2 * point.loss, converged=iterations < MAX_ITERATIONS)


def _times(matrix: Floats, vector: Floats) -> Floats:
    return np.array([np.sum(row * vector) for row in matrix])


def _evaluate(coefficients: Floats, columns: Floats, treated: Mask) -> _Point:
    # Column by column, so that equal rows get equal probabilities.
    index = np.zeros(len(treated))
    for coefficient, column in zip(coefficients, columns, strict=True):
        index += coefficient * column
    probability = 1 / (1 + np.exp(-np.clip(index, -_SATURATION, _SATURATION)))
    probability[index < -_SATURATION] = 0
    probability[index > _SATURATION] = 1
    loss = -np.sum(np.log(1e-80 + np.where(treated, probability, 1 - probability)))
    return _Point(coefficients, probability, float(loss))


def _line_search(
    start: _Point,
    direction: Floats,
    gradient: Floats,
    columns: Floats,
    treated: Mask,
) -> tuple[_Point, bool]:
    """The point reached, and whether the step made enough progress to go on."""
    slope = np.sum(direction * gradient)
    length = 1.0
    while slope < 0:
        coefficients = start.coefficients + length * direction
        if np.array_equal(10 + coefficients, 10 + start.coefficients):
            break
        trial = _evaluate(coefficients, columns, treated)
        if trial.loss <= start.loss + 1e-4 * length * slope:
            return trial, trial.loss > 1e-4 and abs(trial.loss - start.loss) > 1e-8 * (abs(start.loss) + 1e-8)
        length *= 0.2
    return start, False


def _bfgs_update(inverse_hessian: Floats, step: Floats, change: Floats) -> Floats:
    curvature = np.sum(step * change)
    mapped = _times(inverse_hessian, change)
    stretch = 1 + np.sum(mapped * change) / curvature
    correction = stretch * np.outer(step, step) - np.outer(step, mapped) - np.outer(mapped, step)
    return inverse_hessian + correction / curvature
