"""What the regression forest and the causal forest have in common."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from replication.classes.coder import ClassCoder
from replication.forest.budget import candidate_budget, count_distribution
from replication.forest.ensemble import grow_forest, leaf_sums, little_bags_variance
from replication.forest.inputs import Vector, one_of, sample_weights, sampling_units, share, whole_number
from replication.forest.labels import Rule
from replication.forest.routing import Positions
from replication.forest.sampling import Design
from replication.forest.trees import Trees, split_frequencies
from replication.forest.weights import forest_weights
from replication.forest.workspace import Training
from replication.threads import Workers


class Plan(NamedTuple):
    """Checked settings for one forest. Without `bootstrap` the rules are grf's, and with it Breiman's."""

    trees: int
    causal: bool
    bootstrap: bool
    sample_fraction: float
    growing_fraction: float
    """1 if the forest is not honest."""
    group_size: int
    min_node_size: int
    alpha: float
    shortlist: int = 0


class BaseForest(ClassCoder):
    """A subclass says how a prediction and its gradient follow from the sum of a row's leaves."""

    n_estimators: Any
    max_features: Any
    min_node_size: int
    sampling: str
    honest: bool
    max_samples: Any
    honest_fraction: float
    alpha: Any
    ci_group_size: int
    n_jobs: int | None
    random_state: Any
    verbose: bool | None

    def _solve(self, sums: NDArray[np.float64]) -> tuple[Vector, NDArray[np.float64]]:
        """Predictions, and their gradients in the leaf moments, for the standardised data."""
        raise NotImplementedError

    @property
    def _workers(self) -> Workers:
        return Workers(effective_n_jobs(self.n_jobs), self.verbose)

    def _grf_plan(self, causal: bool) -> Plan:
        group_size = whole_number(self.ci_group_size, "ci_group_size", 1)
        trees = whole_number(2000 if self.n_estimators is None else self.n_estimators, "n_estimators", 1)
        fraction = share(0.5 if self.max_samples is None else self.max_samples, "max_samples")
        if group_size > 1 and fraction > 0.5:
            raise ValueError(
                f"max_samples above 0.5 needs ci_group_size=1 (no standard errors), got {fraction}"
            )
        return Plan(
            math.ceil(trees / group_size) * group_size,
            causal,
            False,
            fraction,
            share(self.honest_fraction, "honest_fraction", 0.99) if self.honest else 1.0,
            group_size,
            whole_number(self.min_node_size, "min_node_size", 1),
            share(0.05 if self.alpha is None else self.alpha, "alpha", 0.25, zero=True),
        )

    def _read(self, plan: Plan, X: Any, sample_weight: Any, clusters: Any, certify: Any) -> int:
        """Forget any earlier fit, code X, and count its rows."""
        self._trees: dict[str, Any] = {}
        self._out_of_bag: Vector | None = None
        self._by_class = one_of(self.sampling, "sampling", ("classes", "columns")) == "classes"
        one_of(self.honest, "honest", (True, False))
        positions = self._fit_positions(X, certify, self._by_class, self._workers)
        self.max_features_ = candidate_budget(self.max_features, len(self.groups_), not plan.bootstrap)
        self._poisson = not plan.bootstrap and self.max_features != "all"
        self._incomplete = np.flatnonzero(positions.min(axis=1) == 0)
        self._training = self._with_twins(positions)
        self._weight = sample_weights(sample_weight, positions.shape[1])
        self._units = sampling_units(clusters, self._weight)
        self._clustered = clusters is not None
        self._seed = int(check_random_state(self.random_state).randint(2**62, dtype=np.int64))
        return positions.shape[1]

    def _with_twins(self, positions: Positions) -> Positions:
        """Append a twin of each incomplete class, in which missing values come last instead of first.

        A split on the twin sends them right, so the engine needs no other rule for missing values.
        """
        if not len(self._incomplete):
            return positions
        last = np.array([2 * len(self._coding[label][0][2]) + 2 for label in self._incomplete], np.int32)
        originals = positions[self._incomplete]
        return np.vstack([positions, np.where(originals == 0, last[:, None], originals)])

    def _design(self, plan: Plan, stream: int) -> Design:
        units = int(self._units.max())
        pooled = units // 2 if plan.group_size > 1 else units
        if plan.group_size > 1:
            drawn = math.ceil(2 * plan.sample_fraction * pooled - 1e-9)
        else:
            drawn = math.floor(plan.sample_fraction * units + 1e-9)
        growing = math.ceil(plan.growing_fraction * drawn - 1e-9)
        if growing < 1 or (plan.growing_fraction < 1 and growing == drawn):
            kind = "clusters" if self._clustered else "rows"
            raise ValueError(
                f"too few {kind}: with {units} sample{'s' * (units > 1)}, a tree would draw {drawn}, of which "
                f"{growing} would choose its splits. Add {kind} or raise max_samples"
            )
        return Design(
            self._seed + stream, self._units, plan.bootstrap, plan.group_size, pooled, drawn, growing
        )

    def _grow(self, plan: Plan, outcome: Vector, treatment: Vector | None = None, stream: int = 0) -> Trees:
        """A forest on the coded rows. Forests with different `stream`s are independent."""
        classes = len(self.groups_)
        twins = np.full(classes, -1, np.int32)
        twins[self._incomplete] = classes + np.arange(len(self._incomplete))
        narrow = self._training.max(initial=0) < 2**17
        codes = np.empty(self._training.shape[::-1], np.uint16 if narrow else np.int32)
        np.right_shift(self._training.T, 1, out=codes, casting="unsafe")
        observations = [outcome, np.zeros(len(outcome)) if treatment is None else treatment, self._weight]
        if (self._weight == 1).all():
            observations = observations[: 1 + plan.causal]
        training = Training(
            codes,
            np.column_stack(observations),
            twins,
            count_distribution(self.max_features_, classes, self._poisson),
            min(plan.shortlist, classes),
        )
        # grf cuts at the last value on the left. A class has no left of its own, so it is cut halfway.
        rule = Rule(plan.causal, plan.min_node_size, plan.alpha, plan.bootstrap or self._by_class)
        return grow_forest(training, rule, self._design(plan, stream), plan.trees, self._workers)

    def _keep(self, plan: Plan, trees: Trees, offset: float, scale: float) -> None:
        """Predictions are `offset` plus `scale` times those for the standardised data."""
        self._plan, self._offset, self._scale = plan._asdict(), offset, scale
        self._trees = trees._asdict()
        self.mean_depth_ = float(trees.depths.mean())

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "_trees", None))

    def _queries(self, X: Any) -> Positions:
        check_is_fitted(self)
        return self._training if X is None else self._with_twins(self._positions(X, self._workers))

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """Predictions for the rows of X or, without X, for the training rows out of bag.

        With `return_std`, a pair of the predictions and their standard errors, by the bootstrap of little bags.
        """
        positions, trees, group_size = self._queries(X), Trees(**self._trees), self._plan["group_size"]
        if return_std and group_size < 2:
            raise ValueError(
                "standard errors need grf's sampling: honest=True and ci_group_size of at least 2"
            )
        sums = leaf_sums(trees, positions, X is None, self._workers)
        require_trees(sums[:, 0] > 0)
        standardised, gradients = self._solve(sums)
        predictions = self._offset + self._scale * standardised
        if not return_std:
            return predictions
        usable = len(trees.depths) - (count_in_bag(trees, len(sums))[:, None] if X is None else 0)
        variance = little_bags_variance(
            trees, positions, X is None, self._workers, gradients * usable, group_size
        )
        require_trees(~np.isnan(variance))
        return predictions, self._scale * np.sqrt(variance)

    @property
    def oob_prediction_(self) -> Vector:
        """For each training row, the prediction of the trees that did not draw it. Computed on first use."""
        check_is_fitted(self)
        if self._out_of_bag is None:
            self._out_of_bag = self.predict()
        return self._out_of_bag

    def weights(self, X: Any = None) -> sparse.csr_array:
        """The forest weights: rows of X (or training rows, out of bag) by training rows. Each row sums to one.

        They include sample weights and bootstrap multiplicities.
        """
        queries = self._queries(X)
        plan = Plan(**self._plan)
        weights = forest_weights(
            Trees(**self._trees),
            self._design(plan, 0),
            self._training,
            self._weight,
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
        classes, depths = len(self.groups_), whole_number(max_depth, "max_depth", 1)
        counts = split_frequencies(Trees(**self._trees), len(self._training), depths)
        counts[:, self._incomplete] += counts[:, classes:]
        counts = counts[:, :classes]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        values = np.average(shares, axis=0, weights=np.arange(1.0, depths + 1) ** -decay)
        return pd.Series(values, [", ".join(map(str, group)) for group in self.groups_], name="importance")


def count_in_bag(trees: Trees, rows: int) -> NDArray[np.int64]:
    """How many trees drew each row."""
    by_bit = [(trees.in_bag >> bit & 1).sum(axis=0, dtype=np.int64) for bit in range(8)]
    return np.column_stack(by_bit).ravel()[:rows]


def require_trees(predicted: NDArray[np.bool_]) -> None:
    if not predicted.all():
        raise ValueError(
            f"{(~predicted).sum():,} rows were drawn by too many trees to be predicted out of bag. "
            "Raise n_estimators or lower max_samples"
        )


def standardise(values: Vector, weight: Vector) -> tuple[Vector, float, float]:
    """Values within ±1 of zero, with the offset and the scale that restore them. A constant becomes zero."""
    offset = float(np.sort(values[weight > 0])[(weight > 0).sum() // 2])
    centred = np.where(weight > 0, values - offset, 0.0)
    scale = 2.0 ** math.frexp(np.abs(centred).max())[1]
    return centred / scale, offset, scale
