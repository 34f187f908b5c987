"""The base of the estimators that learn from a `TrainingSet`."""

from typing import Any

import numpy as np

from replication.arrays import Indices
from replication.classes.base import ClassReader
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.inputs.covariates import Covariates
from replication.inputs.options import checked_random_state
from replication.inputs.rows import RowDesign


class TrainingReader(ClassReader):
    random_state: Any

    def __dir__(self) -> list[str]:
        # A notebook's display reads every listed attribute, and this one takes a pass over the trees.
        return [name for name in object.__dir__(self) if name != "oob_prediction_"]

    def _training_set(
        self, covariates: Covariates, rows: RowDesign, by_class: bool, workers: Workers
    ) -> TrainingSet:
        seed = int(checked_random_state(self.random_state).randint(2**62, dtype=np.int64))
        positions = self._fit_positions(covariates.with_whole_categories(by_class), by_class, workers)
        unordered = np.array([members[0].renumbered is not None for members in self._coding], bool)
        incomplete = np.flatnonzero((positions.min(axis=1) == 0) & ~unordered)
        categories = tuple(np.flatnonzero(unordered).tolist())
        return TrainingSet(
            self._with_twins(positions, incomplete), incomplete, rows, by_class, seed, categories
        )

    def _with_twins(self, positions: Positions, incomplete: Indices) -> Positions:
        if not len(incomplete):
            return positions
        last = np.array([2 * len(self._coding[label][0].levels) + 2 for label in incomplete], np.int32)
        originals = positions[incomplete]
        return np.vstack([positions, np.where(originals == 0, last[:, None], originals)])
