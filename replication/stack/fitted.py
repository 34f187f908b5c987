"""A fitted stack: its parts' models, their blend, and the standard errors of its effects."""

from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Indices
from replication.compiled.threads import Workers, one_blas_thread
from replication.engine.routing import Positions
from replication.inference.estimate import Estimate
from replication.learners.effects import Nuisances
from replication.learners.forests import row_precision
from replication.learners.outcome import Outcome, OutcomeModel
from replication.learners.terms import Scales
from replication.learners.treatment import Treatment
from replication.stack.blend import Blend, fit_blend
from replication.stack.parts import PROGNOSIS, Part, fit_parts

FOREST = "forest"
_PRIOR_WEIGHTS = {"effect splines": 0.08, "kernel": 0.2, FOREST: 0.02, PROGNOSIS: np.nan}
"""The outcome's learners share the rest, by their held-out loss in the outcome, which is far less noisy."""
_SHRINKING = ("ridge", "network", "kernel")
"""They shrink all of a function a little, alike in every fold. That bias grows with the noise, which the level's error
measures."""
ERROR_FACTORS = {"spread": 1.7, "disagreement": 0.4, "shrinkage": 18.7}
"""On the variances that make up a standard error. `benchmarks/calibration.py` finds them."""
_LEAST_WEIGHT = 0.5
_TYPICAL_ROWS, _BLOCK_ROWS = 2_000, 32_768


class FittedStack(NamedTuple):
    models: list[list[OutcomeModel]]
    """For each fold, those of all parts but the forest, which comes last."""
    blend: Blend
    held_out: Floats
    parts: list[str]
    gap_weights: Floats
    spread_weights: Floats
    """How much each part's distance from the blend, and its movement between folds, count in a standard error."""
    least_error: float = 0.0
    """What every standard error includes: that of the level, and the bias from shrinkage."""
    held_out_errors: Floats | None = None
    folds: Indices | None = None

    def members(self, scales: Scales, positions: Positions) -> Floats:
        """Effects by fold, part and row."""
        return np.array([[model.effect(scales, positions) for model in fold] for fold in self.models])

    def spread(self, members: Floats) -> Floats:
        """How far the blend moves from one fold to another."""
        blended = (members * self.spread_weights[:, None]).sum(axis=1)
        return np.hypot.reduce(blended - blended.mean(axis=0)) / np.sqrt(len(blended) - 1)

    def errors(self, parts: Floats, spread: Floats) -> Floats:
        blend = self.blend
        gaps = np.sqrt(self.gap_weights)[:, None] * (parts - blend(parts))
        return np.hypot(np.hypot.reduce([*gaps, spread]), self.least_error)

    def predict(self, scales: Scales, positions: Positions, forest: Floats, workers: Workers) -> Floats:
        """The effects and their standard errors, given the `forest`'s effects."""

        def predict_block(start: int) -> Floats:
            members = self.members(scales, positions[:, start : start + _BLOCK_ROWS])
            parts = np.vstack([members.mean(axis=0), forest[start : start + _BLOCK_ROWS]])
            return np.array([self.blend(parts), self.errors(parts, self.spread(members))])

        return np.hstack(workers.map(predict_block, range(0, len(forest), _BLOCK_ROWS), "Predicting"))


def fit_stack(
    learned: Nuisances,
    outcome: Outcome,
    y: Floats,
    w: Floats,
    forest: Floats,
    level: Estimate,
    workers: Workers,
) -> FittedStack:
    """`y` and `w` are centred, `forest` are out-of-bag effects, and `level` is the overlap-weighted average effect."""
    with one_blas_thread():
        precision = row_precision(learned.training, outcome.residual, workers)
        parts = fit_parts(learned, outcome, y, w, precision, workers)
    shares = dict(
        zip(outcome.parts, outcome.weights * (1 - np.nansum([*_PRIOR_WEIGHTS.values()])), strict=True)
    )
    return stack_parts(learned.treatment, parts, shares | _PRIOR_WEIGHTS, y, w, forest, level, precision)


def stack_parts(
    treatment: Treatment,
    parts: dict[str, Part],
    prior_weights: dict[str, float],
    y: Floats,
    w: Floats,
    forest: Floats,
    level: Estimate,
    precision: Floats | float = 1.0,
) -> FittedStack:
    """Blend any parts and a forest, by a loss in which rows count by their `precision`.

    The other arguments are those of `fit_stack`.
    """
    rows, inputs = treatment.inputs.training.rows, treatment.inputs
    with one_blas_thread():
        names, held_out = [*parts, FOREST], np.array([*(part.held_out for part in parts.values()), forest])
        prior = np.array([prior_weights[name] for name in names])
        blend = fit_blend(rows, y, w, held_out, prior, level.estimate, precision)
    # A stack that finds nothing is judged by its prior weights, or it would claim to be sure that there is nothing.
    counted = np.where(np.isnan(prior), 0, blend.weights)
    counted = counted + np.nan_to_num(prior) * max(_LEAST_WEIGHT - counted.sum(), 0)
    shrinking = counted[np.isin(names, _SHRINKING)].sum()
    models = [[*fold] for fold in zip(*(part.models for part in parts.values()), strict=True)]
    stack = FittedStack(
        models,
        blend,
        blend(held_out),
        names,
        gap_weights=ERROR_FACTORS["disagreement"] * counted**2 / (counted @ counted),
        spread_weights=np.sqrt(ERROR_FACTORS["spread"]) * blend.weights[:-1],
        least_error=float(level.se * np.sqrt(1 + ERROR_FACTORS["shrinkage"] * shrinking)),
        folds=treatment.folds.astype(np.int8),
    )
    some = np.flatnonzero(rows.used)[:: rows.used.sum() // _TYPICAL_ROWS + 1]
    spread = stack.spread(stack.members(inputs.scales, inputs.training.positions.take(some, axis=1)))
    return stack._replace(
        held_out_errors=stack.errors(held_out, np.full(len(y), np.hypot.reduce(spread) / np.sqrt(len(some))))
    )
