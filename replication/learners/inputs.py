"""The covariates as learners read them. Nothing here depends on an outcome, so all folds and learners share it."""

from copy import copy
from functools import cached_property

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.engine.training import TrainingSet
from replication.learners.screening import Screen
from replication.learners.terms import Features, Scales, main_effects
from replication.streams import Stream

MOST_CELLS = 12_000_000
_MOST_SEARCHED_ROWS = 24_000

type Searched = tuple[Indices, Floats, Screen]


class Inputs:
    """`w` tells the rarer arm, whose rows a sample keeps first."""

    def __init__(self, training: TrainingSet, w: Floats) -> None:
        self.training, self.scales, used = training, Scales(training), training.rows.used
        self.mains = self.of_x = main_effects(self.scales)
        self._uniforms = Stream.SAMPLE.generator(training.seed).random(len(w))
        high = w > w[used].mean()
        self._rarer = high if high[used].mean() < 0.5 else ~high

    def extended(self, training: TrainingSet) -> Inputs:
        """For the same rows with further classes, which are not `of_x` and cannot modify an effect."""
        other = copy(self)
        other.training, other.scales = training, self.scales.extended(training)
        other.mains = self.mains + main_effects(other.scales, self.training.classes)
        if "searched" in vars(self):
            rows, weight, screen = self.searched
            other.searched = (
                rows,
                weight,
                screen.extended(other.features(rows), other.mains[len(self.mains) :]),
            )
        return other

    def weighted(self, precision: Floats) -> Inputs:
        """For the same rows, each counted in proportion to its `precision` as well as its weight."""
        other, weight = copy(self), self.training.rows.weight * precision
        other.training = self.training._replace(
            rows=self.training.rows._replace(weight=weight / weight.mean())
        )
        rows, sampled, screen = self.searched
        other.searched = rows, sampled * precision[rows], screen
        return other

    def sample(self, among: Mask, most: int, turn: float = 0.0) -> tuple[Indices, Floats]:
        """About `most` rows at most, and weights that make up for the rest. Another `turn` below 1 takes others."""
        rarer, size = int((among & self._rarer).sum()), int(among.sum())
        from_rarer = min(rarer, max(most / 2, most - (size - rarer)))
        chance = np.where(
            self._rarer, from_rarer / max(rarer, 1), min((most - from_rarer) / max(size - rarer, 1), 1)
        )
        rows = np.flatnonzero(among & ((self._uniforms + turn) % 1 < chance))
        weight = self.training.rows.weight[rows] / chance[rows]
        return rows, weight / weight.mean()

    def features(self, rows: Indices, treatment: Floats | float = 0.0) -> Features:
        return Features(self.scales, self.training.positions.take(rows, axis=1), treatment)

    @cached_property
    def searched(self) -> Searched:
        """The rows on which terms are chosen, their weights, and their screen."""
        most = min(_MOST_SEARCHED_ROWS, 2 * MOST_CELLS // (len(self.mains) + 1))
        rows, weight = self.sample(self.training.rows.used, most)
        return rows, weight, Screen(self.features(rows), self.mains)
