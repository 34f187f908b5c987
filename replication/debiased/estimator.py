"""Automatic debiased machine learning as an estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Indices
from replication.debiased.diagnostics import measure_balance, measure_overlap
from replication.debiased.outcomes import check_folds, predict_by_arm, random_folds
from replication.debiased.representer import held_out_alpha, standardised
from replication.debiased.scores import ESTIMANDS, score_table
from replication.forest.budget import candidate_budget
from replication.forest.regression import RegressionForest
from replication.inference.estimate import Estimate
from replication.inputs.options import checked_random_state, checked_workers, one_of, whole_number
from replication.inputs.sample import read_sample
from replication.stored.estimator import StoredEstimator
from replication.wording import significant


class AutoDML(StoredEstimator):
    """Estimate E[m(γ)] by the cross-fitted mean of ψ = m(γ) + α(W, X)·(Y − γ(W, X)).

    γ is the outcome regression, and m(γ) is γ(1, X) − γ(0, X) for the ATE or W·γ(0, X) for the ATET. α is learned
    by the Lasso of Chernozhukov, Newey and Singh (2022) on (1, w, x, w·x), with no propensity to invert. x holds
    the covariates with squares, products and splines. The selected terms are refitted without the penalty.

    With the default forest, γ is exactly invariant to redundant encodings of a covariate. α is not, and should not
    be: a linear dictionary gains from a square.

    Parameters
    ----------
    estimand : "atet" or "ate"
    outcome_model : scikit-learn regressor, optional
        Cloned and fitted in each arm. By default a class-sampled `RegressionForest`.
    n_estimators, max_features
        Those of the default forest. It is offered two thirds of the classes, as Breiman's third leaves bias.
    n_folds : int
    n_repeats : int
        Splits into folds. The estimate is their median, and its variance includes their spread.
    n_jobs : int
        Threads for the forests, by default one for each core. Results do not depend on it.
    random_state : int, optional
        Seeds the folds, and an outcome model that has no seed of its own.

    Attributes
    ----------
    estimate_, se_ : float
    fold_table_ : DataFrame
        Each row's fold, predictions, α and ψ, for each repeat.
    repeats_ : DataFrame
        Each repeat's estimate and standard error.
    overlap_ : dict
    balance_ : DataFrame
        Each covariate's standardised difference between the arms, before and after weighting by α.
    """

    def __init__(
        self,
        *,
        estimand: str = "atet",
        outcome_model: Any = None,
        n_estimators: int = 500,
        max_features: int | float | str | None = 2 / 3,
        n_folds: int = 5,
        n_repeats: int = 1,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.estimand = estimand
        self.outcome_model = outcome_model
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.n_folds = n_folds
        self.n_repeats = n_repeats
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, w: Any, *, folds: Any = None, clusters: Any = None) -> Self:
        """Estimate the effect of binary `w` on `y`. X may hold text, categories and missing values.

        `folds` gives each row a fold label, or a column of labels for each repeat, and overrides `n_folds` and
        `n_repeats`. `clusters` are kept whole in the folds, and the standard error allows for them.
        """
        estimand = one_of(self.estimand, "estimand", tuple(ESTIMANDS))
        model = self._model()
        sample = read_sample(X, y, w, clusters=clusters, binary=True, dense=True, folds=folds)
        covariates, outcome, treatment = sample.covariates.as_frame(), sample.y, sample.w
        if all(column.nunique(dropna=False) == 1 for _, column in covariates.items()):
            raise ValueError("every column of X is constant, so there is nothing to adjust for")
        groups = sample.rows.cluster if sample.rows.clustered else None
        generator = np.random.default_rng(checked_random_state(self.random_state).randint(2**31))
        splits = self._splits(folds, treatment, groups, generator)
        self.overlap_ = measure_overlap(
            estimand, covariates, treatment, self.n_jobs, int(generator.integers(2**31))
        )

        scaled, tables, effects = standardised(covariates), [], []
        for repeat, split in enumerate(splits, start=1):
            alpha = held_out_alpha(estimand, treatment, scaled, split)
            predictions = predict_by_arm(model, covariates, treatment, outcome, split, generator)
            scores = score_table(treatment, outcome, predictions, alpha, estimand)
            effects.append(ESTIMANDS[estimand](scores, groups))
            tables.append(pd.DataFrame({"repeat": repeat, "fold": split} | scores, covariates.index))
        self.fold_table_ = pd.concat(tables)
        estimates, errors = np.array([[effect.estimate, effect.se] for effect in effects]).T
        self.repeats_ = pd.DataFrame(
            {"estimate": estimates, "se": errors}, pd.RangeIndex(1, len(effects) + 1, name="repeat")
        )
        mean_alpha = np.mean([table["alpha"] for table in tables], axis=0)
        self.balance_ = measure_balance(estimand, scaled, treatment, mean_alpha)
        self.n_clusters_ = None if groups is None else int(groups.max() + 1)
        self.estimate_ = float(np.median(estimates))
        self.se_ = float(np.sqrt(np.median(errors**2 + (estimates - self.estimate_) ** 2)))
        return self

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as its lower and its upper end."""
        check_is_fitted(self, "estimate_")
        return Estimate(self.estimate_, self.se_).conf_int(level)

    def summary(self) -> str:
        """The estimate, its 95% interval, and the overlap and balance behind it."""
        lower, upper = self.conf_int()
        rows = self.fold_table_[self.fold_table_["repeat"] == 1]
        gaps, overlap = self.balance_.abs(), self.overlap_
        clustered = f", in {self.n_clusters_:,} clusters" if self.n_clusters_ else ""
        lines = [
            f"{self.estimand.upper()} {significant(self.estimate_, 4)} (standard error {significant(self.se_, 4)}), "
            f"95% interval {significant(lower, 4)} to {significant(upper, 4)}",
            f"Rows: {len(rows):,}, of which {rows['treatment'].sum():,} treated{clustered}. "
            f"Folds: {rows['fold'].nunique()}. Repeats: {len(self.repeats_)}.",
            f"Overlap: propensities run from {overlap['lowest_propensity']:.3f} to "
            f"{overlap['highest_propensity']:.3f}, and {overlap['share_without_counterpart']:.1%} of the target rows "
            "lack a counterpart in the other arm.",
            f"Balance: the largest standardised difference is {gaps['before'].max():.3f} before weighting by alpha "
            f"and {gaps['after'].max():.3f} after ({gaps['after'].idxmax()}). "
            f"Alpha runs from {significant(rows['alpha'].min(), 3)} to {significant(rows['alpha'].max(), 3)}.",
        ]
        return "\n".join(lines)

    def _model(self) -> Any:
        whole_number(self.n_estimators, "n_estimators", 1)
        candidate_budget(self.max_features, 1, grf=False)
        checked_workers(self.n_jobs)
        if self.outcome_model is None:
            return RegressionForest(
                n_estimators=self.n_estimators, max_features=self.max_features, n_jobs=self.n_jobs
            )
        if not isinstance(self.outcome_model, BaseEstimator) or hasattr(self.outcome_model, "predict_proba"):
            raise ValueError(f"outcome_model must be a scikit-learn regressor, got {self.outcome_model!r}")
        return self.outcome_model

    def _splits(
        self,
        folds: Any,
        treatment: Floats,
        groups: Indices | None,
        generator: np.random.Generator,
    ) -> list[NDArray[Any]]:
        count, repeats = (
            whole_number(self.n_folds, "n_folds", 2),
            whole_number(self.n_repeats, "n_repeats", 1),
        )
        if folds is None:
            splits = [random_folds(treatment, groups, count, generator) for _ in range(repeats)]
        elif np.shape(folds)[:1] != treatment.shape or pd.isna(np.asarray(folds)).any():
            raise ValueError(f"folds must have a label for each of the {len(treatment):,} rows")
        else:
            splits = list(np.asarray(folds).reshape(len(treatment), -1).T)
        for split in splits:
            check_folds(split, treatment, groups)
        return splits
