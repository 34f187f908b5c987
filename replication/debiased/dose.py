"""The outcome and Riesz stages for a dose, whose effect need not be a straight line."""

from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import one_blas_thread
from replication.debiased.crossfit import cross_fit
from replication.debiased.outcomes import fold_learner

_KNOT_SHARES = [0.03, 0.15, 0.35, 0.6, 0.85, 0.97]
_RIDGE = 0.01
"""In rows. It only steadies curves that are nearly collinear."""
_STEP = 0.25
"""Of a central difference, in standard deviations of the dose given X."""


def _bends(values: Floats) -> tuple[Floats, Floats]:
    """Rounded corners at some quantiles, which go on straight in the tails, and their slopes."""
    knots = np.unique(np.quantile(values, _KNOT_SHARES))
    widths = np.maximum(np.gradient(knots), 0.05) if len(knots) > 1 else 1.0
    corners = np.hypot(values[:, None] - knots, widths)
    return corners, (values[:, None] - knots) / corners


def dose_curves(dose: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Standardised curves in the dose, in its expectation and in their difference, and their slopes in the dose."""
    level, shift = expected[:, None], (dose - expected)[:, None]
    spread, (level_bends, _) = shift.std(), _bends(expected)
    bend = np.hypot(shift, spread)
    pairs = [
        _bends(dose),
        _bends(dose - expected),
        (np.hstack([level, level_bends]), np.zeros((len(dose), 1 + level_bends.shape[1]))),
        (np.hstack([shift, level * shift, level * bend]), np.hstack([level**0, level, level * shift / bend])),
    ]
    curves, slopes = (np.hstack(parts) for parts in zip(*pairs, strict=True))
    varied = curves.std(axis=0) > 1e-9
    scale = curves.std(axis=0)[varied]
    return (curves - curves.mean(axis=0))[:, varied] / scale, slopes[:, varied] / scale


def fit_dose_curves(errors: Floats, curves: Floats, slopes: Floats, folds: Indices, weight: Floats) -> Floats:
    """The held-out fit of a straight-line model's errors on the curves, and then that fit's slope."""
    design = np.column_stack([np.ones(len(errors)), curves])

    def predict_fold(held_out: Mask) -> list[Floats]:
        weighted = design[~held_out].T * weight[~held_out]
        gram = weighted @ design[~held_out] + _RIDGE * np.eye(design.shape[1])
        coefficients = np.linalg.solve(gram, weighted @ errors[~held_out])
        return [design[held_out] @ coefficients, slopes[held_out] @ coefficients[1:]]

    with one_blas_thread():
        return np.array(cross_fit(predict_fold, folds))


def predict_along_dose(
    model: Any,
    covariates: pd.DataFrame,
    dose: Floats,
    spread: float,
    outcome: Floats,
    folds: Indices,
    generator: np.random.Generator,
    weight: Floats | None,
) -> Floats:
    """A user's model of the outcome on the covariates and the dose: its held-out fit, and then its slope."""
    table = covariates.assign(**{max(covariates.columns, key=len) + " dose": dose})
    table, learn = fold_learner(model, table, outcome, generator, weight)
    step = np.zeros(table.shape[1])
    step[covariates.shape[1]] = _STEP * spread

    def predict_fold(held_out: Mask) -> list[Floats]:
        predict = learn(~held_out)
        low, level, high = (predict(table[held_out] + side * step) for side in (-1, 0, 1))
        return [level, (high - low) / (2 * _STEP * spread)]

    return np.array(cross_fit(predict_fold, folds))
