"""Automatic debiased machine learning as an estimator."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from replication.arrays import Floats, Indices, Mask
from replication.debiased.diagnostics import measure_balance
from replication.debiased.outcomes import check_folds, default_predictions, predict_by_arm, random_folds
from replication.debiased.representer import held_out_alpha, riesz_terms, standardised
from replication.debiased.scores import TARGETS, average_effect, balancing_weights, score_table
from replication.files import Columns
from replication.forest.budget import candidate_budget
from replication.forest.engine.training import Plan, TrainingSet
from replication.forest.reader import TrainingReader
from replication.inference.estimate import Estimate
from replication.inference.overlap import judge_overlap
from replication.inference.residuals import Residuals
from replication.inputs.options import checked_workers, one_of, whole_number
from replication.inputs.rows import read_rows
from replication.inputs.sample import read_sample
from replication.inputs.treatment import read_propensity
from replication.nuisance.effects import gathered, learn_nuisances
from replication.wording import significant

_RESIDUAL_NODE_SIZE, _MOST_DRAWN_ROWS = 20, 20_000


class AutoDML(TrainingReader):
    """Estimate E[m(γ)] by the cross-fitted mean of ψ = m(γ) + α(W, X)·(Y − γ(W, X)).

    γ is the outcome regression, and m(γ) is γ(1, X) − γ(0, X) for the ATE or W·γ(0, X) for the ATET. α is learned
    by the Lasso of Chernozhukov, Newey and Singh (2022) on (1, w, x, w·x), and refitted without the penalty. x holds
    bounded functions of the covariates' canonical ranks, so by default no redundant column moves any result.

    Parameters
    ----------
    estimand : "atet" or "ate"
    outcome_model : scikit-learn regressor, optional
        Cloned and fitted in each arm. By default a regression on terms that it chooses itself, with a class-sampled
        forest on its errors.
    n_estimators, max_features
        Those of the default model's forest.
    n_folds : int
    n_repeats : int
        Splits into folds. The estimate is their median, and its variance includes their spread.
    n_jobs : int
        Threads for the forests, by default one for each core. Results do not depend on it.
    random_state : int, optional
        Seeds the folds, and an outcome model that has no seed of its own.

    Attributes
    ----------
    estimate_, se_, df_ : float
        The estimate, its standard error, and the degrees of freedom of its interval.
    fold_table_ : DataFrame
        Each row's fold, predictions, α and ψ, for each repeat. Rows of weight zero are left out.
    repeats_ : DataFrame
        Each repeat's estimate and standard error.
    overlap_ : dict
        The range of the propensities, and the share of the target rows without a counterpart.
    balance_ : DataFrame
        Each covariate's standardised difference between the arms, before and after weighting by α.
    """

    def __init__(
        self,
        *,
        estimand: str = "atet",
        outcome_model: Any = None,
        n_estimators: int = 200,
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

    def fit(
        self,
        X: Any,
        y: Any,
        w: Any,
        *,
        w_hat: Any = None,
        sample_weight: Any = None,
        folds: Any = None,
        clusters: Any = None,
    ) -> Self:
        """Estimate the effect of binary `w` on `y`. An estimand that the data cannot identify is refused.

        Parameters
        ----------
        X : table
            May hold text, categories and missing values.
        y, w : one value for each row
        w_hat : number, or one for each row, optional
            A propensity that is known by design. α is then made of its inverses.
        sample_weight : one number for each row, optional
        folds : one label for each row, or a column of labels for each repeat, optional
            Overrides `n_folds` and `n_repeats`.
        clusters : one label for each row, optional
            They are kept whole in the folds, and the interval allows for them.
        """
        self.__dict__.pop("estimate_", None)
        one_of(self.estimand, "estimand", tuple(TARGETS))
        self._check_outcome_model(weighted=sample_weight is not None)
        covariates, rows, y, w = read_sample(
            X,
            y,
            w,
            sample_weight=sample_weight,
            clusters=clusters,
            binary=True,
            dense=True,
            folds=folds,
            w_hat=w_hat,
        )
        w_hat, frame, used = read_propensity(w_hat, w, "w", rows), covariates.as_frame(), rows.used
        if all(column.nunique(dropna=False) == 1 for _, column in frame.items()):
            raise ValueError("every column of X is constant, so there is nothing to adjust for")
        training = self._training_set(covariates, rows, True, checked_workers(self.n_jobs))
        groups = rows.cluster if rows.clustered else None
        design = read_rows(used.sum(), rows.weight[used], groups, None)
        training = training._replace(positions=training.positions.compress(used, axis=1), rows=design)
        frame, y, w, w_hat = frame[used], y[used], w[used], None if w_hat is None else w_hat[used]

        generator = np.random.default_rng(training.seed)
        splits = self._splits(folds, used, w, groups, generator)
        repeats = [self._cross_fit(training, frame, y, w, w_hat, split, generator) for split in splits]
        balancing = np.mean(
            [balancing_weights(self.estimand, w, scores["alpha"]) for scores, _ in repeats], axis=0
        )
        residuals = repeats[0][1]
        self.overlap_ = {
            "lowest_propensity": float(residuals.w_hat.min()),
            "highest_propensity": float(residuals.w_hat.max()),
            "share_without_counterpart": judge_overlap(residuals, TARGETS[self.estimand], balancing),
        }
        self.balance_ = measure_balance(standardised(frame), w, design.weight, balancing)
        self.n_clusters_ = None if groups is None else int(groups.max() + 1)
        self.fold_table_ = pd.concat(
            pd.DataFrame({"repeat": repeat, "fold": split} | scores, frame.index)
            for repeat, (split, (scores, _)) in enumerate(zip(splits, repeats, strict=True), start=1)
        )
        self._pool([average_effect(self.estimand, scores, groups, design.weight) for scores, _ in repeats])
        return self

    def _cross_fit(
        self,
        training: TrainingSet,
        frame: pd.DataFrame,
        y: Floats,
        w: Floats,
        w_hat: Floats | None,
        split: NDArray[Any],
        generator: np.random.Generator,
    ) -> tuple[Columns, Residuals]:
        folds, weight = np.unique(split, return_inverse=True)[1], training.rows.weight
        learned = learn_nuisances(training, y, w, w_hat, None, folds)
        rows = gathered(
            training, self.groups_, y - learned.y_hat, w, learned.w_hat, learned.effect, w_hat is not None
        )
        inverses = rows.balancing_weights(TARGETS[self.estimand])
        alpha = balancing_weights(self.estimand, w, inverses)
        if w_hat is None:
            with warnings.catch_warnings(
                action="ignore"
            ):  # refuse before the work; α's own balance is judged later
                judge_overlap(rows, TARGETS[self.estimand], inverses)
            alpha = held_out_alpha(
                self.estimand, w, riesz_terms(training, w, learned), alpha, folds, weight, rows.groups
            )
        if self.outcome_model is None:
            workers = checked_workers(self.n_jobs)
            predictions = default_predictions(training, self._plan(training), w, y, learned, folds, workers)
        else:
            weights = None if (weight == 1).all() else weight
            predictions = predict_by_arm(self.outcome_model, frame, w, y, folds, generator, weights)
        return score_table(w, y, predictions, alpha, self.estimand), rows

    def _plan(self, training: TrainingSet) -> Plan:
        """Breiman's forest, with leaves and draws that suit errors which are mostly noise."""
        fraction = min(1.0, 2 * _MOST_DRAWN_ROWS / len(training.rows.weight))
        candidates = candidate_budget(self.max_features, training.classes, grf=False)
        return Plan(
            int(self.n_estimators), True, fraction, 1.0, 1, _RESIDUAL_NODE_SIZE, 0.05, candidates, False
        )

    def _pool(self, effects: list[Estimate]) -> None:
        estimates, errors = np.array([[effect.estimate, effect.se] for effect in effects]).T
        index = pd.RangeIndex(1, len(effects) + 1, name="repeat")
        self.repeats_ = pd.DataFrame({"estimate": estimates, "se": errors}, index)
        self.estimate_ = float(np.median(estimates))
        self.se_ = float(np.sqrt(np.median(errors**2 + (estimates - self.estimate_) ** 2)))
        self.df_ = float(np.median([effect.df for effect in effects]))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as its lower and its upper end."""
        check_is_fitted(self, "estimate_")
        return Estimate(self.estimate_, self.se_, df=self.df_).conf_int(level)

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

    def _check_outcome_model(self, weighted: bool) -> None:
        whole_number(self.n_estimators, "n_estimators", 1)
        candidate_budget(self.max_features, 1, grf=False)
        model = self.outcome_model
        if model is not None and (not isinstance(model, BaseEstimator) or hasattr(model, "predict_proba")):
            raise ValueError(f"outcome_model must be a scikit-learn regressor, got {model!r}")
        if model is not None and weighted and not has_fit_parameter(model, "sample_weight"):
            raise ValueError(f"sample_weight needs an outcome_model whose fit takes it, got {model!r}")

    def _splits(
        self,
        folds: Any,
        used: Mask,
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
        elif np.shape(folds)[:1] != used.shape or pd.isna(np.asarray(folds)).any():
            raise ValueError(f"folds must have a label for each of the {len(used):,} rows")
        else:
            splits = list(np.asarray(folds).reshape(len(used), -1)[used].T)
        for split in splits:
            check_folds(split, treatment, groups)
        return splits
