"""One grown forest, and what can be read from it."""

from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.engine.ensemble import leaf_sums, little_bags_variance, require_trees
from replication.engine.model import Solver
from replication.engine.routing import Positions
from replication.engine.training import Plan, TrainingSet
from replication.engine.trees import GrownTrees, count_in_bag, split_frequencies
from replication.inputs.options import share, whole_number


class FittedForest(NamedTuple):
    training: TrainingSet
    plan: Plan
    trees: GrownTrees
    offset: float
    scale: float
    """Predictions are `offset` plus `scale` times those for the standardised data."""

    def predict(
        self, model: type[Solver], positions: Positions, out_of_bag: bool, return_std: bool, workers: Workers
    ) -> Any:
        _, plan, trees, offset, scale = self
        if return_std and plan.group_size < 2:
            raise ValueError(
                "standard errors need grf's sampling: honest=True and ci_group_size of at least 2"
            )
        sums = leaf_sums(trees, positions, out_of_bag, workers)
        require_trees(sums[:, 0] > 0)
        standardised, gradients = model.solve(sums)
        predictions = offset + scale * standardised
        if not return_std:
            return predictions
        usable = len(trees.depths) - (count_in_bag(trees, len(sums))[:, None] if out_of_bag else 0)
        variance = little_bags_variance(
            trees, positions, out_of_bag, workers, gradients * usable, plan.group_size
        )
        require_trees(~np.isnan(variance))
        return predictions, scale * np.sqrt(variance)

    def split_shares(self, max_depth: int, decay: float) -> Floats:
        depths, training = whole_number(max_depth, "max_depth", 1), self.training
        decay = share(decay, "decay", 100, zero=True)
        counts = split_frequencies(self.trees, len(training.positions), depths)
        counts[:, training.incomplete] += counts[:, training.classes :]
        counts = counts[:, : training.classes]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return np.average(shares, axis=0, weights=np.arange(1.0, depths + 1) ** -decay)
