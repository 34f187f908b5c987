"""The average effect of a little more of a dose, whose response need not be a straight line.

A derivative exists only where the dose is continuous. So for a dose of few values the effect is that of the step to the
next value, per unit, and rows that are heaped at an end of a continuous dose's range are left out of the average.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.debiased.crossfit import cross_fit
from replication.debiased.outcomes import fold_learner
from replication.inference.balancing import Functional

_MOST_STEPPED_VALUES, _FEWEST_VALUE_ROWS, _HEAP_SHARE = 25, 20, 0.05
_ROWS_A_BEND, _MOST_BENDS = 600, 4
_STEP = 0.25
"""Of a central difference, in standard deviations of the dose given X."""


class Steps(NamedTuple):
    """Each row's effect is the outcome's change from a `low` dose to a `high` one, per unit."""

    low: Floats
    high: Floats
    share: Floats
    """1 in the rows that are averaged over."""
    label: str


def dose_steps(dose: Floats, spread: float) -> Steps:
    values, counts = np.unique(dose, return_counts=True)
    if len(values) <= _MOST_STEPPED_VALUES:
        gaps = np.diff(values)
        step = "one more unit" if np.allclose(gaps[: len(gaps) // 2 + 1], 1) else "the next dose, per unit"
        high = dose + np.r_[gaps, gaps[-1]][np.searchsorted(values, dose)]
        return Steps(
            dose, high, (dose < values[-1]) * 1.0, f"Average effect of {step}, below the highest dose"
        )
    heaps = [values[end] for end in (0, -1) if counts[end] > _HEAP_SHARE * len(dose)]
    where = f", where the dose is not {' or '.join(f'{heap:g}' for heap in heaps)}" * bool(heaps)
    return Steps(
        dose - _STEP * spread,
        dose + _STEP * spread,
        np.where(np.isin(dose, heaps), 0.0, 1.0),
        f"Average derivative{where}",
    )


def dose_functional(dose: Floats, expected: Floats, effect: Floats, steps: Steps) -> Functional:
    """A few smooth curves in the dose, its products with what its slope may follow, and a jump at each common value."""
    origin, unit, (values, counts) = dose.mean(), dose.std(), np.unique(dose, return_counts=True)
    stepped, bends = (
        len(values) <= _MOST_STEPPED_VALUES,
        int(np.clip(len(dose) // _ROWS_A_BEND, 2, _MOST_BENDS)),
    )
    knots = np.unique(np.quantile(dose[steps.share > 0], (np.arange(bends) + 0.5) / bends))
    jumps = values[counts >= _FEWEST_VALUE_ROWS] if stepped else np.unique(dose[steps.share == 0])
    modifiers = [
        (part - part.mean()) / part.std()
        for part in (expected / unit, effect * unit / (np.abs(effect * unit).max() or 1))
        if part.std() > 1e-6
    ]

    def curves(at: Floats, jumping: bool = True) -> Floats:
        line = (at - origin) / unit
        bent = [np.hypot((at - knot) / unit, 1.0) for knot in knots]
        return np.column_stack(
            [
                line,
                *bent,
                *(line * one for one in modifiers),
                *(np.isclose(at, jump, 0, 1e-9 * unit) * jumping for jump in jumps),
            ]
        )

    low, high = (steps.low, steps.high) if stepped else (dose - 1e-4 * unit, dose + 1e-4 * unit)
    return Functional(
        steps.share, curves(dose), (curves(high, stepped) - curves(low, stepped)) / (high - low)[:, None]
    )


def predict_along_dose(
    model: Any,
    covariates: pd.DataFrame,
    dose: Floats,
    steps: Steps,
    outcome: Floats,
    folds: Indices,
    generator: np.random.Generator,
    weight: Floats | None,
) -> Floats:
    """A user's model of the outcome on the covariates and the dose: its held-out fit, and then its slope."""
    name = max(covariates.columns, key=len) + " dose"
    table, learn = fold_learner(model, covariates.assign(**{name: dose}), outcome, generator, weight)

    def predict_fold(held_out: Mask) -> list[Floats]:
        predict = learn(~held_out)
        low, level, high = (
            predict(table.assign(**{name: at})[held_out]) for at in (steps.low, dose, steps.high)
        )
        return [level, (high - low) / (steps.high - steps.low)[held_out]]

    return np.array(cross_fit(predict_fold, folds))
