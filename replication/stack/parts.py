"""The stack's regressions. Each is fitted several times, without one fold of the rows or clusters each time."""

from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Mask
from replication.compiled.threads import Workers, one_blas_thread
from replication.engine.training import TrainingSet
from replication.learners.effects import OutcomeModel, fit_outcome_model
from replication.learners.learner import Learner, deal_folds
from replication.learners.selection import Style
from replication.learners.terms import Term
from replication.streams import Stream

STYLES = {"splines": Style(0.7), "step functions": Style(0.5, smooth=False), "ridge": Style(np.inf)}
"""Terms cost less than in a single regression, because false ones differ from fit to fit and average out."""
FOLDS = 5
_MOST_REPEATS, _REPEATED_CELLS = 3, 150_000


class Members(NamedTuple):
    models: list[list[OutcomeModel]]
    """For each fold of each repeat, a model of each style."""
    held_out: Floats
    """Styles by training rows: the effects of the models that did not see the row."""


def fit_members(
    training: TrainingSet, y: Floats, w: Floats, confounders: list[Term], workers: Workers
) -> Members:
    generator = Stream.STACK.generator(training.seed)
    cells = int(training.rows.used.sum()) * max(training.classes, 25)
    repeats = int(np.clip(round(_REPEATED_CELLS / cells / 2), 1, _MOST_REPEATS))
    splits = [deal_folds(training.rows.units, w, FOLDS, generator) for _ in range(repeats)]
    masks = [folds == fold for folds in splits for fold in range(FOLDS)]
    tasks = list(zip(masks, generator.spawn(len(masks)), strict=True))

    def fit(task: tuple[Mask, np.random.Generator]) -> tuple[list[OutcomeModel], Floats]:
        part, queries = learner.without(*task), training.positions.compress(task[0], axis=1)
        models = [fit_outcome_model(part, y, w, confounders, style) for style in STYLES.values()]
        return models, np.array([model.baseline_and_effect(learner.scales, queries)[1] for model in models])

    with one_blas_thread():
        learner = Learner(training, w)
        fits = workers.map(fit, tasks, "Fitting regressions")
    held_out = np.zeros((len(STYLES), len(y)))
    for rows, (_, effects) in zip(masks, fits, strict=True):
        held_out[:, rows] += effects / repeats
    return Members([models for models, _ in fits], held_out)
