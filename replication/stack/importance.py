"""What drives the effect: how much worse the stack predicts held-out rows when one class is shuffled."""

import numpy as np

from replication.arrays import Floats
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.learners.terms import Scales
from replication.stack.fitted import FittedStack
from replication.streams import Stream

_FEWEST_ROWS, _MOST_ROWS, _MOST_WORK = 2_000, 20_000, 2e7


def loss_shares(
    stack: FittedStack, training: TrainingSet, scales: Scales, positions: Positions, y: Floats, w: Floats
) -> Floats:
    """Each class's share of the rise in Σ(y − τ·w)², for centred y and w. The forest's small part is held fixed."""
    generator, used = Stream.IMPORTANCE.generator(training.seed), np.flatnonzero(training.rows.used)
    rows = generator.permutation(used)[
        : int(np.clip(_MOST_WORK / (training.classes + 1) ** 2, _FEWEST_ROWS, _MOST_ROWS))
    ]
    rises, unit = np.zeros(training.classes), np.abs(y[rows]).max() or 1.0
    for fold, models in enumerate(stack.models):
        own = rows[np.asarray(stack.folds)[rows] == fold]
        seen, errors = positions.take(own, axis=1), (y - stack.held_out * w)[own] / unit

        def effects(queries: Positions, models: list = models) -> Floats:
            pairs = zip(stack.blend.weights, models, strict=False)
            return sum(
                (weight * model.effect(scales, queries) for weight, model in pairs if weight),
                np.zeros(queries.shape[1]),
            )

        before = effects(seen)
        for label in range(training.classes):
            shuffled = seen.copy()
            shuffled[label] = np.roll(seen[label], 1)  # the rows are in random order
            rises[label] += training.rows.weight[own] @ (
                (errors - (effects(shuffled) - before) * w[own] / unit) ** 2 - errors**2
            )
    return rises.clip(0) / (rises.clip(0).sum() or 1.0)
