"""Automatic debiased machine learning as an estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from replication.arrays import Floats, Indices, Mask
from replication.debiased.diagnostics import measure_balance
from replication.debiased.estimands import ESTIMANDS, Estimand
from replication.debiased.outcomes import check_folds, random_folds
from replication.debiased.representer import standardised
from replication.debiased.results import DebiasedDesign, DebiasedResults
from replication.debiased.stages import CrossFitting
from replication.engine.candidates import candidate_budget
from replication.engine.training import Plan, TrainingSet
from replication.forest.reader import TrainingReader
from replication.inference.estimate import Estimate
from replication.inference.overlap import judge_overlap
from replication.inference.variance import solve_average
from replication.inputs.covariates import Covariates
from replication.inputs.options import checked_workers, one_of, whole_number
from replication.inputs.rows import read_rows
from replication.inputs.sample import read_sample, refuse_copies
from replication.inputs.treatment import read_propensity, read_treatment

_FEWEST_DOSES = 6
_RESIDUAL_NODE_SIZE, _MOST_DRAWN_ROWS = 20, 20_000


class AutoDML(TrainingReader, DebiasedResults):
    """Estimate E[m(γ)] by the cross-fitted mean of ψ = m(γ) + α(W, X)·(Y − γ(W, X)).

    γ is the outcome regression, and m(γ) is γ(1, X) − γ(0, X) for the ATE, W·γ(0, X) for the ATET and ∂γ/∂w for
    the average derivative. The LATE is an instrument's ATE on the outcome over that on the treatment. α is learned
    by the Lasso of Chernozhukov, Newey and Singh (2022) on (1, w, x, w·x), and refitted without the penalty. x holds
    bounded functions of the covariates' canonical ranks, so by default no redundant column moves any result.

    Parameters
    ----------
    estimand : "atet", "ate", "late" or "derivative"
    outcome_model : scikit-learn regressor, optional
        Cloned and fitted in each arm, or with the dose as a further column. By default a regression on terms that
        it chooses itself, with a class-sampled forest on its errors.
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
        Each covariate's standardised difference between the arms, before and after weighting by α. For a dose,
        its correlation with the dose and with α.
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
        z: Any = None,
        *,
        w_hat: Any = None,
        sample_weight: Any = None,
        folds: Any = None,
        clusters: Any = None,
    ) -> Self:
        """Estimate the effect of `w` on `y`. An estimand that the data cannot identify is refused.

        Parameters
        ----------
        X : table
            May hold text, categories and missing values.
        y, w : one value for each row
            w is binary for the ATE and the ATET, a dose for the derivative, and either for the LATE.
        z : one value for each row
            The LATE's binary instrument. A weak one is refused, as by `InstrumentalForest`.
        w_hat : number, or one for each row, optional
            A propensity that is known by design: for the LATE, that of z. α is then made of its inverses.
        sample_weight : one number for each row, optional
        folds : one label for each row, or a column of labels for each repeat, optional
            Overrides `n_folds` and `n_repeats`.
        clusters : one label for each row, optional
            They are kept whole in the folds, and the interval allows for them.
        """
        self.__dict__.pop("estimate_", None)
        estimand = ESTIMANDS[one_of(self.estimand, "estimand", tuple(ESTIMANDS))]
        self._check_outcome_model(weighted=sample_weight is not None)
        covariates, rows, y, w = read_sample(
            X,
            y,
            w,
            sample_weight=sample_weight,
            clusters=clusters,
            binary=not (estimand.dose or estimand.instrumented),
            dense=True,
            z=z,
            folds=folds,
            w_hat=w_hat,
        )
        frame, used = covariates.as_frame(), rows.used
        assigned = _assigned(estimand, covariates, w, z, used)
        w_hat = read_propensity(w_hat, assigned, "w", rows)
        if all(column.nunique(dropna=False) == 1 for _, column in frame.items()):
            raise ValueError("every column of X is constant, so there is nothing to adjust for")
        workers = checked_workers(self.n_jobs)
        whole = self._training_set(covariates, rows, True, workers)
        groups = rows.cluster if rows.clustered else None
        design = read_rows(used.sum(), rows.weight[used], groups, None)
        training = whole._replace(positions=whole.positions.compress(used, axis=1), rows=design)
        frame, assigned, known = frame[used], assigned[used], None if w_hat is None else w_hat[used]

        generator, plan = np.random.default_rng(training.seed), self._plan(training)
        splits = self._splits(folds, used, (assigned > assigned.mean()) * 1.0, groups, generator)
        stages = CrossFitting(
            estimand,
            training,
            self.groups_,
            frame,
            assigned,
            known,
            self.outcome_model,
            plan,
            workers,
            generator,
        )
        uptake = w[used] if estimand.instrumented else None
        repeats = [
            stages.scores(y[used], uptake, np.unique(split, return_inverse=True)[1]) for split in splits
        ]
        balancing = np.mean(
            [estimand.balancing_weights(assigned, scores["alpha"]) for scores, _ in repeats], axis=0
        )
        residuals = repeats[0][1]
        self.overlap_ = {
            "lowest_propensity": float(residuals.w_hat.min()),
            "highest_propensity": float(residuals.w_hat.max()),
            "share_without_counterpart": judge_overlap(residuals, estimand.target, balancing),
        }
        self.balance_ = measure_balance(
            standardised(frame), assigned, design.weight, balancing, estimand.dose
        )
        self.n_clusters_ = None if groups is None else int(groups.max() + 1)
        self.fold_table_ = pd.concat(
            pd.DataFrame({"repeat": repeat, "fold": split} | scores, frame.index)
            for repeat, (split, (scores, _)) in enumerate(zip(splits, repeats, strict=True), start=1)
        )
        self._fitted = DebiasedDesign(
            whole, self.estimand, residuals.w_hat, known is not None, residuals.dose_variance
        )
        self._pool([solve_average(estimand.moments(scores, groups, design.weight)) for scores, _ in repeats])
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "estimate_" in vars(self)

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


def _assigned(estimand: Estimand, covariates: Covariates, w: Floats, z: Any, used: Mask) -> Floats:
    """The variable that is as good as random given X."""
    if (z is None) == estimand.instrumented:
        raise ValueError("estimand='late' needs an instrument z, and no other estimand takes one")
    if estimand.dose and (values := len(np.unique(w[used]))) < _FEWEST_DOSES:
        raise ValueError(
            f"a derivative needs a dose of at least {_FEWEST_DOSES} values, but w has {values}. Use estimand='ate' "
            "for two, or MultiArmForest"
        )
    if z is None:
        return w
    z = read_treatment(z, "z", used, binary=True)
    refuse_copies(covariates, z, "instrument, which leaves no overlap")
    return z
