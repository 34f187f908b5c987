"""The two estimators that can be audited. Each holds everything but its forest's columns and seed fixed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.debiased.estimator import AutoDML
from replication.debiased.outcomes import predict_by_arm
from replication.debiased.scores import ESTIMANDS, score_table
from replication.forest.causal import CausalForest
from replication.forest.regression import RegressionForest
from replication.inference.estimate import Estimate
from replication.inputs.rows import label_numbers
from replication.inputs.table import Variables


class Fitted(NamedTuple):
    effect: Estimate
    row_effects: Floats


class DebiasedLearner:
    """Auto-DML's contrasts, with the folds and α of one class-sampled fit."""

    default_trees, grf = 500, False

    def __init__(self, sample: Variables, estimand: str, seed: int, **forest: Any) -> None:
        self.sample, self.estimand, self.forest = sample, estimand, forest
        model = AutoDML(estimand=estimand, max_features=None, random_state=seed, **forest)
        self.table = model.fit(*sample[:3], clusters=sample.clusters).fold_table_
        self.class_sampled = Fitted(Estimate(model.estimate_, model.se_), self.table["contrast"].to_numpy())
        self.rows_a_tree = len(self.table) * (1 - 1 / model.n_folds) / 2  # the mean over both arms' forests

    def fit(self, columns: Floats, budget: int, seed: int) -> Fitted:
        _, outcome, treatment, clusters = self.sample[:4]
        forest = RegressionForest(sampling="columns", max_features=budget, verbose=False, **self.forest)
        folds, alpha = self.table["fold"].to_numpy(), self.table["alpha"].to_numpy()
        generator = np.random.default_rng(seed)
        predictions = predict_by_arm(forest, pd.DataFrame(columns), treatment, outcome, folds, generator)
        scores = score_table(treatment, outcome, predictions, alpha, self.estimand)
        groups = None if clusters is None else label_numbers(clusters, "clusters", len(outcome))
        return Fitted(ESTIMANDS[self.estimand](scores, groups), scores["contrast"])


class CausalLearner:
    """A causal forest's out-of-bag effects, with the nuisance estimates of one class-sampled fit."""

    default_trees, grf = 2000, True

    def __init__(self, sample: Variables, estimand: str, seed: int, **forest: Any) -> None:
        self.sample, self.target, self.forest = sample, "all" if estimand == "ate" else "treated", forest
        model = CausalForest(random_state=seed, verbose=False, **forest).fit(
            *sample[:3], clusters=sample.clusters
        )
        self.fixed = {"y_hat": model.y_hat_, "w_hat": model.w_hat_, "clusters": sample.clusters}
        self.class_sampled = self._summarise(model)
        self.rows_a_tree = len(sample.outcome) * model.max_samples

    def fit(self, columns: Floats, budget: int, seed: int) -> Fitted:
        forest = CausalForest(
            sampling="columns", max_features=budget, random_state=seed, verbose=False, **self.forest
        )
        return self._summarise(forest.fit(columns, self.sample.outcome, self.sample.treatment, **self.fixed))

    def _summarise(self, forest: CausalForest) -> Fitted:
        average = forest.average_effect(self.target)
        return Fitted(average, forest.oob_prediction_)


LEARNERS: dict[str, type[DebiasedLearner | CausalLearner]] = {
    "dml": DebiasedLearner,
    "causal-forest": CausalLearner,
}
