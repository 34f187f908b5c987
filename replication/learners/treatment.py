"""Learning who gets which treatment: the propensities of arms, or the expectation of a dose."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.learners.ensemble import cross_fit
from replication.learners.inputs import Inputs
from replication.learners.problem import DOSE, Problem, deal_folds, rounded
from replication.learners.regression import Target, solve
from replication.learners.selection import Style
from replication.learners.splines import Regression, mean_regression, regressions
from replication.learners.terms import Scales, Term
from replication.streams import Stream

_PENALTY = 1.2
"""A false term does more harm in a propensity, which is inverted, than in an outcome."""
_INDEX_LEVELS = 200
_FOLDS, _FEW_FOLDS, _MANY_ROWS = 5, 3, 15_000
_MOST_CALIBRATED_ROWS = 50_000


class Indexes(NamedTuple):
    """The learned log odds of each arm, or the expected dose, as further classes after those of X.

    Where treatment follows an index on which the outcome also depends, the treatment would otherwise stand in for that
    index, and confounding would pass for heterogeneity (Hahn, Murray and Carvalho 2020).
    """

    models: Sequence[Regression] = ()
    edges: Sequence[Floats] = ()
    positions: Sequence[Positions] = ()
    """Of the training rows."""

    def appended(self, training: TrainingSet) -> TrainingSet:
        positions = np.vstack([training.positions[: training.classes], *self.positions])
        return training._replace(positions=positions, incomplete=np.empty(0, np.intp))

    def read(self, training: TrainingSet, positions: Positions) -> tuple[Scales, Positions]:
        """What a model needs to predict for new rows."""
        scales = Scales(self.appended(training))
        values = [model.predict(scales, positions, [0.0])[0] for model in self.models]
        return scales, np.vstack(
            [positions[: training.classes], *map(_placed, self.edges, values, strict=True)]
        )


def _placed(edges: Floats, values: Floats) -> Positions:
    return 2 * np.searchsorted(edges, rounded(values)).astype(np.int32) + 2


class Treatment(NamedTuple):
    inputs: Inputs
    """With the `indexes`."""
    coded: Floats
    """The treatment is `origin` plus `unit` times this: an arm's number from 0, or a dose of variance one."""
    origin: float
    unit: float
    arms: int
    folds: Indices
    indexes: Indexes
    confounders: list[Term]
    """The terms that predict the treatment in most folds."""
    held_out: Floats
    """The expected coded dose, or each arm's log odds against the largest. Empty if the propensity is known."""

    def expectations(self) -> Floats:
        """Each arm's held-out propensity, or the expected dose.

        They must not lean on the predicted outcome, or α would be correlated with the rows' own errors.
        """
        tasks = zip(self.held_out, _tasks(self.coded, self.arms, self.inputs.training.rows.used), strict=True)
        found = np.array([self._calibrated(index, *task) for index, task in tasks])
        if self.arms == DOSE:
            used = self.coded[self.inputs.training.rows.used]
            return self.origin + self.unit * found.clip(used.min(), used.max())
        return special.softmax(
            np.insert(found, _largest(self.coded, self.inputs.training.rows.used), 0, axis=0), axis=0
        )

    def _calibrated(self, index: Floats, values: Floats, among: Mask) -> Floats:
        """With a level and a slope from the other folds, since held-out indexes are too wide or too narrow."""
        matrix, found = np.vstack([np.ones(len(index)), index - index[among].mean()]), np.empty(len(index))
        precision = np.array([1e-6, 1.0]) * self._design_effect
        for fold in range(self.folds.max() + 1):
            rows, weight = self.inputs.sample(among & (self.folds != fold), _MOST_CALIBRATED_ROWS)
            target = Target(values[rows], self.arms != DOSE, weight, None)
            found[self.folds == fold] = (
                solve(matrix[:, rows], target, precision).coefficients @ matrix[:, self.folds == fold]
            )
        return found

    @property
    def _design_effect(self) -> float:
        """How many rows tell as much of the treatment as one independent row."""
        rows = self.inputs.training.rows
        centred = self.coded[rows.used] - self.coded[rows.used].mean()
        return max(float((np.bincount(rows.cluster, centred) ** 2).sum() / (centred @ centred)), 1.0)


def learn_treatment(
    training: TrainingSet,
    w: Floats,
    known: bool,
    workers: Workers,
    folds: Indices | None,
    arms: int | None,
    select: bool,
) -> Treatment:
    """With a number of `arms`, w counts them from 0. Several get a logit each (Begg and Gray 1984)."""
    used, generator = training.rows.used, Stream.FOLDS.generator(training.seed)
    coded, origin, unit, arms = (w, 0.0, 1.0, arms) if arms else _coded(w, used)
    if folds is None:
        count = min(_FOLDS if used.sum() < _MANY_ROWS else _FEW_FOLDS, int(training.rows.units.max()))
        folds = deal_folds(training.rows.units, coded, count, generator)
    inputs, learner = Inputs(training, coded), partial(regressions, Style(_PENALTY if select else np.inf))
    confounders: list[Term] = []
    models, edges, positions, held_out = [], [], [], []
    for values, among in () if known else _tasks(coded, arms, used):
        fit = cross_fit(
            learner,
            Problem(inputs, values, 0 * values, logit=arms != DOSE, among=among),
            folds,
            generator,
            workers,
        )
        mean = mean_regression(fit.models)
        index = mean.predict(inputs.scales, training.positions, [0.0])[0]
        if len(mean.terms) > 1:
            edges.append(
                np.unique(np.quantile(rounded(index[used]), np.arange(1, _INDEX_LEVELS) / _INDEX_LEVELS))
            )
            models.append(mean)
            positions.append(_placed(edges[-1], index))
        confounders += filter(None, mean.selected)
        # An intercept alone differs between folds in a way that tells a row's own treatment.
        held_out.append(fit.held_out[0] if len(mean.terms) > 1 else index)
    indexes = Indexes(models, edges, positions)
    inputs = inputs.extended(indexes.appended(training)) if models else inputs
    return Treatment(
        inputs, coded, origin, unit, arms, folds, indexes, [*dict.fromkeys(confounders)], np.array(held_out)
    )


def _coded(w: Floats, used: Mask) -> tuple[Floats, float, float, int]:
    lowest, span = float(w[used].min()), float(np.ptp(w[used]))
    share = np.where(used, (w - lowest) / span, 0.0)
    if ((share == 0) | (share == 1)).all():
        return share, lowest, span, 2
    mean, deviation = share[used].mean(), share[used].std()
    return np.round((share - mean) / deviation * 2**30) / 2**30, lowest + span * mean, span * deviation, DOSE


def _largest(coded: Floats, used: Mask) -> int:
    return int(np.bincount(coded[used].astype(int)).argmax())


def _tasks(coded: Floats, arms: int, used: Mask) -> list[tuple[Floats, Mask]]:
    """What is regressed, and on which rows."""
    if arms == DOSE:
        return [(coded, used)]
    largest = _largest(coded, used)
    return [
        ((coded == arm) * 1.0, used & np.isin(coded, [arm, largest])) for arm in range(arms) if arm != largest
    ]
