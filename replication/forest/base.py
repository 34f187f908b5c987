"""What all the forests have in common: their options, and what can be asked of the grown trees."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.engine.candidates import candidate_budget
from replication.engine.ensemble import leaf_sums, little_bags_variance, require_trees
from replication.engine.routing import Positions
from replication.engine.training import Plan, TrainingSet
from replication.engine.trees import GrownTrees, count_in_bag, split_frequencies
from replication.engine.weights import forest_weights
from replication.forest.reader import TrainingReader
from replication.inputs.covariates import Covariates
from replication.inputs.options import checked_workers, one_of, share, whole_number
from replication.inputs.rows import RowDesign
from replication.stored.records import record


@record("forest")
class FittedForest(NamedTuple):
    training: TrainingSet
    plan: Plan
    trees: GrownTrees
    offset: float
    scale: float
    """Predictions are `offset` plus `scale` times those for the standardised data."""


class BaseForest(TrainingReader):
    _model: ClassVar[Any]
    """The class of the forest's `Model`."""

    n_estimators: Any
    max_features: Any
    min_node_size: Any
    sampling: str
    honest: bool
    max_samples: Any
    honest_fraction: Any
    alpha: Any
    ci_group_size: int
    n_jobs: int | None
    verbose: bool | None

    @property
    def _workers(self) -> Workers:
        return checked_workers(self.n_jobs, self.verbose)

    def _read(self, covariates: Covariates, rows: RowDesign) -> TrainingSet:
        """Forget any earlier fit, and code the covariates."""
        self.__dict__.pop("_fitted", None)
        self._out_of_bag: Floats | None = None
        by_class = one_of(self.sampling, "sampling", ("classes", "columns")) == "classes"
        return self._training_set(covariates, rows, by_class, self._workers)

    def _plan(self, classes: int, bootstrap: bool = False) -> Plan:
        """The checked options, with Breiman's defaults if the forest draws a `bootstrap`, and otherwise grf's."""
        trees, fraction, alpha = (500, 1.0, 0.0) if bootstrap else (2000, 0.5, 0.05)
        trees = whole_number(trees if self.n_estimators is None else self.n_estimators, "n_estimators", 1)
        fraction = share(fraction if self.max_samples is None else self.max_samples, "max_samples")
        group_size = whole_number(self.ci_group_size, "ci_group_size", 1)
        growing_fraction = share(self.honest_fraction, "honest_fraction", 0.99)
        if bootstrap:
            group_size = 1
        if group_size > 1 and fraction > 0.5:
            raise ValueError(
                f"max_samples above 0.5 needs ci_group_size=1 (no standard errors), got {fraction}"
            )
        return Plan(
            trees=math.ceil(trees / group_size) * group_size,
            bootstrap=bootstrap,
            sample_fraction=fraction,
            growing_fraction=growing_fraction if one_of(self.honest, "honest", (True, False)) else 1.0,
            group_size=group_size,
            min_node_size=whole_number(
                5 if self.min_node_size is None else self.min_node_size, "min_node_size", 1
            ),
            alpha=share(alpha if self.alpha is None else self.alpha, "alpha", 0.25, zero=True),
            candidates=candidate_budget(self.max_features, classes, not bootstrap),
            poisson=not bootstrap and self.max_features != "all",
        )

    def _keep(self, fitted: FittedForest) -> None:
        self._fitted = fitted
        self.max_features_ = fitted.plan.candidates
        self.mean_depth_ = float(fitted.trees.depths.mean())

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def _queries(self, X: Any) -> Positions:
        check_is_fitted(self)
        training = self._fitted.training
        if X is None:
            return training.positions
        return self._with_twins(self._positions(X, self._workers), training.incomplete)

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """Predictions for the rows of X or, without X, for the training rows out of bag.

        With `return_std`, a pair of the predictions and their standard errors, by the bootstrap of little bags.
        """
        return self._predict(self._queries(X), X is None, one_of(return_std, "return_std", (True, False)))

    def _predict(self, positions: Positions, out_of_bag: bool, return_std: bool) -> Any:
        _, plan, trees, offset, scale = self._fitted
        if return_std and plan.group_size < 2:
            raise ValueError(
                "standard errors need grf's sampling: honest=True and ci_group_size of at least 2"
            )
        sums = leaf_sums(trees, positions, out_of_bag, self._workers)
        require_trees(sums[:, 0] > 0)
        standardised, gradients = self._model.solve(sums)
        predictions = offset + scale * standardised
        if not return_std:
            return predictions
        usable = len(trees.depths) - (count_in_bag(trees, len(sums))[:, None] if out_of_bag else 0)
        variance = little_bags_variance(
            trees, positions, out_of_bag, self._workers, gradients * usable, plan.group_size
        )
        require_trees(~np.isnan(variance))
        return predictions, scale * np.sqrt(variance)

    @property
    def oob_prediction_(self) -> Floats:
        """For each training row, the prediction of the trees that did not draw it. Computed on first use."""
        check_is_fitted(self)
        if self._out_of_bag is None:
            self._out_of_bag = self.predict()
        return self._out_of_bag.copy()

    def weights(self, X: Any = None) -> sparse.csr_array:
        """The forest weights: rows of X (or training rows, out of bag) by training rows. Each row sums to one.

        They include sample weights and bootstrap multiplicities.
        """
        queries = self._queries(X)
        training, plan, trees, _, _ = self._fitted
        weights = forest_weights(
            trees,
            training.design(plan),
            training.positions,
            training.rows.weight,
            plan.bootstrap,
            None if X is None else queries,
            self._workers,
        )
        totals = weights.sum(axis=1)
        require_trees(totals > 0)
        weights.data /= np.repeat(totals, np.diff(weights.indptr))
        return weights

    def importance(self, max_depth: int = 4, decay: float = 2.0) -> pd.Series:
        """Each class's share of the splits at each depth, averaged with weights depth^-decay, as in grf.

        In the order of `groups_`, and labelled with the names of each class's columns.
        """
        check_is_fitted(self)
        depths = whole_number(max_depth, "max_depth", 1)
        decay = share(decay, "decay", 100, zero=True)
        training = self._fitted.training
        counts = split_frequencies(self._fitted.trees, len(training.positions), depths)
        counts[:, training.incomplete] += counts[:, training.classes :]
        counts = counts[:, : training.classes]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        values = np.average(shares, axis=0, weights=np.arange(1.0, depths + 1) ** -decay)
        return pd.Series(values, [", ".join(map(str, group)) for group in self.groups_], name="importance")
