"""The estimators that can be audited. Each holds all that it can fixed, besides the columns and the seed."""

import shlex
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor

from replication.arrays import Floats, Indices
from replication.auditing.external import Command, EconML, check_command, describe, is_econml, with_full_paths
from replication.debiased.estimator import AutoDML
from replication.debiased.outcomes import predict_by_arm
from replication.engine.candidates import candidate_budget
from replication.forest.budget import forest_access_index
from replication.forest.causal import CausalForest
from replication.forest.regression import RegressionForest
from replication.inference.averages import score_moments
from replication.inference.estimate import Estimate
from replication.inference.variance import solve_average
from replication.inputs.rows import finite_vector, label_numbers
from replication.inputs.table import Variables

_NODE_SIZE = 5


class Fitted(NamedTuple):
    effect: Estimate
    row_effects: Floats


class Task(NamedTuple):
    """What every fit of an audit shares."""

    sample: Variables
    names: dict[str, str]
    """Of the outcome, the treatment and any clusters."""
    estimand: str
    trees: int | None
    seed: int
    threads: int

    @property
    def groups(self) -> Indices | None:
        """Each row's cluster, as a number."""
        clusters = self.sample.clusters
        return None if clusters is None else label_numbers(clusters, "clusters", len(clusters))


class AuditedLearner:
    """Subclasses are made from the user's `estimator` and a `Task`."""

    description: str
    held_fixed = "rows"
    default_trees: int | None = None
    most_rows: int | None = None
    sets_mtry = False
    prefer = "processes"
    """joblib's hint. A user's code may hold the interpreter, or seed a global generator."""
    class_sampled: Fitted | None = None

    def design(self, width: int, budget_columns: int) -> dict[str, float]:
        return {"columns": width, "mtry": np.nan, "access_depth_index": np.nan}

    def fit(self, columns: pd.DataFrame, mtry: float, seed: int, threads: int) -> Fitted:
        raise NotImplementedError


class OwnForest(AuditedLearner):
    most_rows, sets_mtry, prefer = 10_000, True, "threads"
    grf: bool
    rows_a_tree: float

    def design(self, width: int, budget_columns: int) -> dict[str, float]:
        budget = min(candidate_budget(None, budget_columns, self.grf), width)
        index = forest_access_index(budget, width, self.rows_a_tree, _NODE_SIZE, causal=self.grf)
        return {"columns": width, "mtry": budget, "access_depth_index": index}


class CrossFitted(AuditedLearner):
    """Auto-DML's contrasts, with the folds and α of one class-sampled fit."""

    held_fixed, default_trees = "folds and Riesz representer", 500

    def __init__(self, _: Any, task: Task) -> None:
        self.task, sample = task, task.sample
        forest = RegressionForest(n_estimators=task.trees, n_jobs=task.threads, verbose=False)
        model = AutoDML(
            estimand=task.estimand, outcome_model=forest, n_jobs=task.threads, random_state=task.seed
        )
        self.folds = model.fit(*sample[:3], clusters=sample.clusters).fold_table_["fold"].to_numpy()
        record = model.score_record()
        self.assignment, self.scores = record.first.assignment, record.first.scores(record.target)
        self.class_sampled = Fitted(Estimate(model.estimate_, model.se_), self.scores.effect)
        self.rows_a_tree = len(self.folds) * (1 - 1 / model.n_folds) / 2  # the mean over both arms' forests

    def _cross_fit(self, model: Any, columns: pd.DataFrame, seed: int) -> Fitted:
        outcome, treatment = self.task.sample[1:3]
        m0, m1 = predict_by_arm(model, columns, treatment, outcome, self.folds, np.random.default_rng(seed))
        scores = self.scores._replace(effect=m1 - m0, residual=outcome - np.where(treatment == 1, m1, m0))
        return Fitted(
            solve_average(score_moments(self.assignment, [scores], np.ones(len(outcome), bool))),
            scores.effect,
        )


class DebiasedLearner(CrossFitted, OwnForest):
    description, grf = "Auto-DML with this package's random forest", False

    def fit(self, columns: pd.DataFrame, mtry: float, seed: int, threads: int) -> Fitted:
        forest = RegressionForest(
            n_estimators=self.task.trees, sampling="columns", max_features=mtry, n_jobs=threads, verbose=False
        )
        return self._cross_fit(forest, columns, seed)


class RegressorLearner(CrossFitted):
    def __init__(self, regressor: Any, task: Task) -> None:
        super().__init__(regressor, task)
        self.description = f"Auto-DML with {describe(regressor)}"
        # A seed of the user's would make all fits of a variant the same.
        unseeded = {name: None for name in regressor.get_params() if name.endswith("random_state")}
        self.regressor = clone(regressor).set_params(**unseeded)

    def fit(self, columns: pd.DataFrame, mtry: float, seed: int, threads: int) -> Fitted:
        return self._cross_fit(self.regressor, columns, seed)


class CausalLearner(OwnForest):
    """A causal forest's out-of-bag effects, with the nuisance estimates of one class-sampled fit."""

    description, held_fixed = "this package's causal forest", "nuisance estimates"
    default_trees, grf = 2000, True

    def __init__(self, _: Any, task: Task) -> None:
        self.task, sample = task, task.sample
        model = self._forest(random_state=task.seed, n_jobs=task.threads)
        model.fit(*sample[:3], clusters=sample.clusters)
        self.fixed = {"y_hat": model.y_hat_, "w_hat": model.w_hat_, "clusters": sample.clusters}
        self.class_sampled = self._summarise(model)
        self.rows_a_tree = len(sample.outcome) / 2

    def _forest(self, **options: Any) -> CausalForest:
        return CausalForest(
            rules="grf", n_estimators=self.task.trees or self.default_trees, verbose=False, **options
        )

    def fit(self, columns: pd.DataFrame, mtry: float, seed: int, threads: int) -> Fitted:
        forest = self._forest(sampling="columns", max_features=mtry, random_state=seed, n_jobs=threads)
        return self._summarise(forest.fit(columns, *self.task.sample[1:3], **self.fixed))

    def _summarise(self, forest: CausalForest) -> Fitted:
        average = forest.average_effect("all" if self.task.estimand == "ate" else "treated")
        return Fitted(average, forest.oob_prediction_)


class FunctionLearner(AuditedLearner):
    """The average is the plain mean of the target rows' effects, and has no standard error."""

    def __init__(self, estimator: Any, task: Task) -> None:
        self.task, self.function = task, estimator
        if is_econml(estimator):
            self.function = EconML(estimator, task.groups)
            self.description = self.function.description
        elif callable(estimator):
            name = getattr(estimator, "__name__", type(estimator).__name__)
            self.description = f"the function {name}, which sets its own mtry"
        else:
            words, (_, outcome, treatment, clusters) = [*map(str, estimator)], task.sample[:4]
            values = {"outcome": outcome, "treatment": treatment.astype(int), "clusters": clusters}
            roles = pd.DataFrame({name: values[role] for role, name in task.names.items()})
            self.function = Command(with_full_paths(words), roles, task.names.get("clusters", ""))
            self.prefer = "threads"
            self.description = f"the command {shlex.join(words)!r}, which sets its own mtry"

    def fit(self, columns: pd.DataFrame, mtry: float, seed: int, threads: int) -> Fitted:
        outcome, treatment = self.task.sample[1:3]
        returned = self.function(columns.copy(), outcome.copy(), treatment.copy(), seed)
        effects = finite_vector(np.squeeze(returned), "the estimator's result", len(outcome))
        target = effects if self.task.estimand == "ate" else effects[treatment == 1]
        return Fitted(Estimate(float(target.mean()), np.nan), effects)


def learner_kind(estimator: Any) -> Any:
    """The subclass of `AuditedLearner` for a user's `estimator`."""
    if isinstance(estimator, str) and estimator in ("dml", "causal-forest"):
        return DebiasedLearner if estimator == "dml" else CausalLearner
    if isinstance(estimator, list | tuple):
        check_command(estimator)
        return FunctionLearner
    if is_econml(estimator) or (callable(estimator) and not isinstance(estimator, type)):
        return FunctionLearner
    if isinstance(estimator, BaseEstimator) and is_regressor(estimator):
        return RegressorLearner
    raise ValueError(
        "estimator must be 'dml', 'causal-forest', a scikit-learn regressor, an EconML estimator, a function "
        f"(X, y, w, seed) -> effects or a command as a list of words, got {estimator!r}"
    )
