"""Individual effects among compliers, learned without dividing by a first stage.

Let d(x) be the instrument's effect on the treatment, and θ the LATE. Then v = d(x)·z̃ is the part of the treatment that
the instrument moves, and ỹ − θ·(w̃ − v) has the slope τ(x) in v. So τ is learned as any effect of a dose is, and rows
count in proportion to d(x)² (Syrgkanis et al. 2019).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers, one_blas_thread
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.inference.estimate import CRITICAL_VALUE, Estimate
from replication.inference.fixed_effects import net_of_strata
from replication.inference.instruments import LocalEffect
from replication.learners.effects import Nuisances
from replication.learners.ensemble import RIDGE
from replication.learners.forests import row_precision, trusted_share
from replication.learners.kernel import kernel
from replication.learners.outcome import OutcomeModel, learn_outcome
from replication.learners.problem import DOSE, Learner
from replication.learners.selection import Style
from replication.learners.splines import regressions
from replication.learners.treatment import Indexes, Treatment
from replication.stack.fitted import FOREST, FittedStack, stack_parts
from replication.stack.parts import as_part

_LEARNERS: dict[str, Learner] = {"splines": partial(regressions, Style()), "kernel": kernel, **RIDGE}
_PRIOR_WEIGHTS = {"splines": 0.35, "kernel": 0.2, "ridge": 0.15, FOREST: 0.3}
"""These, and the full cost of a spline's terms, did best on seeds 10 to 21 of `benchmarks/instruments.py`'s first two
designs. Its reported figures use other seeds."""


class Compliance(NamedTuple):
    """d(x) over its root mean square: `level`, plus `slope` times the first stage's `model` of it."""

    model: OutcomeModel
    level: float
    slope: float


class Shrinkage(NamedTuple):
    """Draws effects to the LATE where the instrument is weaker than usual, and keeps them possible."""

    late: float
    spread: float
    """The standard deviation of the effects that were found."""
    unseen: float
    """That of the effects that an instrument of this strength would miss."""
    largest: float
    """The range of the outcome, over the least step in the treatment."""

    def __call__(self, effects: Floats, errors: Floats, compliance: Floats) -> Floats:
        """The effects and their standard errors. Where d(x) is typical, the stack has shrunk them enough."""
        noise, information = (self.unseen / (math.hypot(self.spread, self.unseen) or 1.0)) ** 2, compliance**2
        lost = np.maximum(1 - information / np.maximum(noise + (1 - noise) * information, 1e-300), 0)
        departures = effects - self.late
        doubts = np.sqrt(lost) * np.hypot(departures, self.spread)
        errors = np.minimum(np.hypot(np.hypot(errors, self.unseen), doubts), self.largest)
        return np.array([(effects - lost * departures).clip(-self.largest, self.largest), errors])


class ComplierEffects(NamedTuple):
    stack: FittedStack
    indexes: Indexes
    compliance: Compliance
    shrinkage: Shrinkage
    held_out: Floats
    """The training rows' effects and their standard errors."""

    def predict(
        self, training: TrainingSet, positions: Positions, forest: Floats, workers: Workers
    ) -> Floats:
        """The effects and their standard errors, given the `forest`'s effects."""
        scales, extended = self.indexes.read(training, positions)
        model, level, slope = self.compliance
        compliance = level + slope * model.effect(scales, extended) if slope else np.full(len(forest), level)
        effects, errors = self.stack.predict(scales, extended, forest, workers)
        return self.shrinkage(effects, errors, compliance)


def learn_complier_effects(
    learned: Nuisances,
    y: Floats,
    w: Floats,
    late: LocalEffect,
    largest: float,
    grow: Callable[[Floats, Floats, Floats, tuple[int, ...]], Floats],
    workers: Workers,
) -> ComplierEffects:
    """`y` and `w` are less their expectations, and no effect exceeds `largest`.

    `grow` takes an outcome, a dose, a guess of its effects and their modifiers, and gives a forest's held-out effects.
    """
    rows, level = learned.training.rows, _level(late, largest)
    y, w = net_of_strata(rows, y, w, level.estimate)
    z = learned.centred(learned.outcomes[1])[1]
    with one_blas_thread():
        compliance, relative, typical = _compliance(learned, w, z)
        moved = typical * relative * z
        y = y - level.estimate * (w - moved)
        dose = _as_dose(learned.treatment, moved, row_precision(learned.training, y, workers))
        outcome = learn_outcome(dose, y, _LEARNERS, workers)
    unit = dose.unit
    parts = {name: as_part(fit, unit, False) for name, fit in outcome.parts.items()}
    forest = grow(y, moved, (outcome.means[1] - outcome.means[0]) / unit, outcome.modifiers)
    stack = stack_parts(dose, parts, _PRIOR_WEIGHTS, y, moved, forest, level)
    if math.isinf(late.conf_int()[0]):  # without a first stage, any pattern is noise or confounding
        flat = stack.blend._replace(weights=0 * stack.blend.weights)
        stack = stack._replace(blend=flat, held_out=np.full(len(y), level.estimate))
    compliers, departures = rows.weight * np.abs(relative), stack.held_out - level.estimate
    shift = float(np.average(departures, weights=compliers))
    stack = stack._replace(blend=stack.blend._replace(level=level.estimate - shift))
    spread = float(np.hypot.reduce((departures - shift) * np.sqrt(compliers / compliers.sum())))
    # The best of p covariates that do not matter seems to explain this much, so one that does can hide below it.
    unseen = level.se * math.sqrt(2 * math.log(learned.training.classes + 1))
    shrinkage = Shrinkage(level.estimate, spread, unseen, largest)
    held_out = shrinkage(stack.held_out - shift, np.asarray(stack.held_out_errors), relative)
    stack = stack._replace(held_out=np.empty(0), held_out_errors=None, folds=None)
    return ComplierEffects(stack, learned.treatment.indexes, compliance, shrinkage, held_out)


def largest_effect(y: Floats, w: Floats) -> float:
    return float(np.ptp(y) / np.diff(np.unique(w)).min())


def _level(late: LocalEffect, largest: float) -> Estimate:
    """The LATE as far as it is possible, with an error that reaches both ends of its interval."""
    estimate = float(np.clip(np.nan_to_num(late.estimate), -largest, largest))
    reach = np.abs(np.subtract(late.conf_int(), estimate)).max()
    return Estimate(estimate, float(min(reach / CRITICAL_VALUE, largest)))


def _compliance(learned: Nuisances, w: Floats, z: Floats) -> tuple[Compliance, Floats, float]:
    """The model of d(x), its held-out values, and their unit. It varies only as far as held-out rows confirm."""
    first, weight = learned.outcomes[1], learned.training.rows.weight
    guess, unit = learned.baseline_and_effect(first)[1], np.abs(z).max()
    masses = weight * (z / unit) ** 2
    mean = float(weight @ (w * z / unit) / masses.sum() / unit)
    centre = float(np.average(guess, weights=masses))
    share = trusted_share((guess - centre) * z, w - mean * z, weight)
    effects = mean + share * (guess - centre)
    model = learned._replace(outcomes=[first]).model
    if not (typical := float(np.hypot.reduce(effects * np.sqrt(masses / masses.sum())))):
        return Compliance(model, 1.0, 0.0), np.ones(len(z)), float(np.abs(w).max() / unit)
    return Compliance(model, (mean - share * centre) / typical, share / typical), effects / typical, typical


def _as_dose(instrument: Treatment, moved: Floats, precision: Floats) -> Treatment:
    """With the instrument's folds, and rows weighted by their precision."""
    inputs, largest = instrument.inputs.weighted(precision), np.abs(moved).max()
    unit = float(largest * (moved / largest)[inputs.training.rows.used].std())
    return instrument._replace(
        inputs=inputs, coded=moved / unit, origin=0.0, unit=unit, arms=DOSE, confounders=[]
    )
