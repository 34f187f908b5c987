"""The base of the estimators that learn from a `TrainingSet`."""

from copy import deepcopy
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Indices
from replication.classes.base import ClassReader
from replication.classes.restoring import encodings, restored_table
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.inference.record import Contrast, ScoreRecord
from replication.inputs.covariates import Covariates
from replication.inputs.options import checked_random_state, checked_workers, one_of
from replication.inputs.rows import RowDesign
from replication.learners.effects import named_scores
from replication.learners.strata import with_strata


class TrainingReader(ClassReader):
    """`fit` ends by setting `_fitted`, to a record whose `training` is the result of `_read`."""

    random_state: Any
    _fitted: Any

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    @property
    def _workers(self) -> Workers:
        return checked_workers(getattr(self, "n_jobs", 1), getattr(self, "verbose", False))

    def __dir__(self) -> list[str]:
        # A notebook's display reads every listed attribute, and this one takes a pass over the trees.
        return [name for name in object.__dir__(self) if name != "oob_prediction_"]

    def _read(self, covariates: Covariates, rows: RowDesign) -> TrainingSet:
        """Forget any earlier fit, and code the covariates."""
        self.__dict__.pop("_fitted", None)
        self._out_of_bag: Floats | None = None
        by_class = (
            one_of(getattr(self, "sampling", "classes"), "sampling", ("classes", "columns")) == "classes"
        )
        seed = int(checked_random_state(self.random_state).randint(2**62, dtype=np.int64))
        positions = self._fit_positions(covariates.with_whole_categories(by_class), by_class, self._workers)
        unordered = np.array([members[0].renumbered is not None for members in self._coding], bool)
        incomplete = np.flatnonzero((positions.min(axis=1) == 0) & ~unordered)
        categories = tuple(np.flatnonzero(unordered).tolist())
        return TrainingSet(
            self._with_twins(positions, incomplete), incomplete, rows, by_class, seed, categories
        )

    def _with_strata(
        self, training: TrainingSet, y: Floats, arms: Floats, role: str = "treatment"
    ) -> TrainingSet:
        return with_strata(training, [members[0].name for members in self._coding], y, arms, role)

    def _with_twins(self, positions: Positions, incomplete: Indices) -> Positions:
        if not len(incomplete):
            return positions
        last = np.array([2 * len(self._coding[label][0].levels) + 2 for label in incomplete], np.int32)
        originals = positions[incomplete]
        return np.vstack([positions, np.where(originals == 0, last[:, None], originals)])

    def _queries(self, X: Any) -> Positions:
        """Of the rows of X or, without it, of the training rows."""
        check_is_fitted(self)
        training = self._fitted.training
        return (
            training.positions
            if X is None
            else self._with_twins(self._positions(X, self._workers), training.incomplete)
        )

    def _by_class(self, values: Floats) -> pd.Series:
        return pd.Series(values, [", ".join(map(str, group)) for group in self.groups_], name="importance")

    def _record(self, contrasts: dict[Any, list[Contrast]], **fields: Any) -> ScoreRecord:
        """`fields` are the further ones of `ScoreRecord`."""
        training, coding = self._fitted.training, self._coding
        table = partial(restored_table, coding, self._coarsenings, self._layout, training.positions)
        covariates = partial(named_scores, training, [members[0].name for members in coding])
        fields["encodings"] = partial(encodings, coding, self._coarsenings, self._layout)
        return ScoreRecord(
            deepcopy(contrasts), deepcopy(training.rows), training.seed, cache(table), covariates, **fields
        )
