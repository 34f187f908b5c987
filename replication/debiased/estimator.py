"""Automatic debiased machine learning as an estimator."""

from copy import copy, deepcopy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from replication.arrays import Floats, Indices, Mask
from replication.debiased.outcomes import check_folds, random_folds
from replication.debiased.results import LABELS, Report, report
from replication.debiased.stages import CrossFitting
from replication.engine.candidates import candidate_budget
from replication.engine.training import Plan, TrainingSet
from replication.forest.reader import TrainingReader
from replication.inference.analysis import Analysis
from replication.inference.estimate import Estimate
from replication.inference.instrument_summary import instrument_blocks
from replication.inference.instruments import warn_of_weakness
from replication.inference.record import Contrast, ScoreRecord
from replication.inference.summary import describe_strata
from replication.inputs.covariates import Covariates
from replication.inputs.instruments import read_instruments
from replication.inputs.options import one_of, tree_count, whole_number
from replication.inputs.sample import read_sample
from replication.inputs.treatment import read_propensity, read_treatment
from replication.learners.effects import named_scores
from replication.rendering.summary import Summary

_FEWEST_DOSES, _MOST_REPEATS = 3, 1_000
_RESIDUAL_NODE_SIZE, _MOST_DRAWN_ROWS = 20, 20_000


class DebiasedFit(NamedTuple):
    training: TrainingSet
    splits: list[Contrast]
    target: str
    instruments: dict[str, Floats] | None = None


def _reported(field: str) -> Any:
    def read(model: AutoDML) -> Any:
        check_is_fitted(model)
        return copy(getattr(model._report, field))

    return property(read)


class AutoDML(TrainingReader, Analysis):
    """Estimate E[m(γ)] by the cross-fitted mean of ψ = m(γ) + α(W, X)·(Y − γ(W, X)).

    γ is the outcome regression, and m(γ) is γ(1, X) − γ(0, X) for the ATE, W·γ(0, X) for the ATET and ∂γ/∂w for
    the average derivative. The LATE is an instrument's ATE on the outcome over that on the treatment. α is learned
    by the Lasso of Chernozhukov, Newey and Singh (2022) on (1, w, x, w·x), and refitted without the penalty. x holds
    bounded functions of the covariates' canonical ranks, so by default no redundant column moves any result.

    Parameters
    ----------
    estimand : "atet", "ate", "late" or "derivative"
        It sets the default `target` of the methods, and what the attributes describe.
    outcome_model : scikit-learn regressor, optional
        Cloned and fitted in each arm, or with the dose as a further column. By default the ensemble that the
        forests use, with a class-sampled forest on its errors.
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

    _report: Report
    estimate_, se_, df_ = _reported("estimate"), _reported("se"), _reported("df")
    fold_table_, repeats_, n_clusters_ = (
        _reported("fold_table"),
        _reported("repeats"),
        _reported("n_clusters"),
    )
    overlap_, balance_ = _reported("overlap"), _reported("balance")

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
        z_hat: Any = None,
        sample_weight: Any = None,
        folds: Any = None,
        clusters: Any = None,
        strata: Any = None,
        controls: Any = None,
    ) -> Self:
        """Estimate the effect of `w` on `y`. An estimand that the data cannot identify is refused.

        Parameters
        ----------
        X : table
            May hold text, categories and missing values.
        y, w : one value for each row
            w is binary for the ATE and the ATET, a dose for the derivative, and either for the LATE.
        z : one value for each row
            The LATE's binary instrument. The interval is then Anderson and Rubin's, which holds if it is weak.
        w_hat, z_hat : number, or one for each row, optional
            The propensity of w or, for the LATE, of z, if it is known by design. α then starts from its inverses.
        sample_weight : one number for each row, optional
        folds : one label for each row, or a column of labels for each repeat, optional
            Overrides `n_folds` and `n_repeats`.
        clusters : one label for each row, optional
            They are kept whole in the folds, and the interval allows for them.
        strata, controls : optional
            As in `CausalForest.fit`.
        """
        self.__dict__.pop("_report", None)
        estimand = one_of(self.estimand, "estimand", tuple(LABELS))
        self._check_outcome_model(weighted=sample_weight is not None)
        covariates, rows, y, w = read_sample(
            X,
            y,
            w,
            sample_weight=sample_weight,
            clusters=clusters,
            strata=strata,
            controls=controls,
            binary=estimand in ("ate", "atet"),
            dense=True,
            z=z,
            folds=folds,
            w_hat=w_hat,
            z_hat=z_hat,
        )
        frame, used = covariates.as_frame(), rows.used
        name, assigned = _assigned(estimand, covariates, w, z, used)
        if (z_hat if z is None else w_hat) is not None:
            raise ValueError(
                "with an instrument, pass its propensity as z_hat, and no w_hat. Without one, pass no z_hat"
            )
        known = (
            read_propensity(w_hat, w, "w", rows) if z is None else read_propensity(z_hat, assigned, "z", rows)
        )
        if all(column.nunique(dropna=False) == 1 for _, column in frame.items()):
            raise ValueError("every column of X is constant, so there is nothing to adjust for")
        whole = self._with_strata(
            self._read(covariates, rows), y, assigned, "treatment" if z is None else "instrument"
        )
        if folds is not None:  # they need not keep small strata whole
            whole = whole._replace(rows=whole.rows._replace(units=rows.units, clustered=rows.clustered))
        groups = whole.rows.cluster if whole.rows.clustered else None
        training = whole._replace(
            positions=whole.positions.compress(used, axis=1), rows=whole.rows.compressed()
        )
        frame, assigned, known = frame[used], assigned[used], None if known is None else known[used]

        generator, plan = np.random.default_rng(training.seed), self._plan(training)
        splits = self._splits(folds, used, (assigned > assigned.mean()).astype(float), groups, generator)
        target = "treated" if estimand == "atet" else "all"
        named = partial(named_scores, training, [members[0].name for members in self._coding])
        stages = CrossFitting(
            estimand == "derivative",
            target,
            training,
            named,
            frame,
            assigned,
            known,
            self.outcome_model,
            plan,
            self._workers,
            generator,
        )
        uptake = None if z is None else w[used]
        contrasts = [
            stages.contrast(y[used], uptake, np.unique(split, return_inverse=True)[1]) for split in splits
        ]
        self._fitted = DebiasedFit(whole, contrasts, target, None if z is None else {name: assigned})
        self._report = report(
            self._record({None: contrasts}, target=target), estimand, frame, y[used], w[used], splits
        )
        warn_of_weakness(self._report.effect)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_report" in vars(self)

    def score_record(self) -> ScoreRecord:
        check_is_fitted(self)
        if "_fitted" not in vars(self):
            raise ValueError("this estimator was stored without its covariates. Fit it again")
        _, splits, target, instruments = self._fitted
        return self._record({None: splits}, target=target, instruments=deepcopy(instruments))

    def average_effect(self, target: str | None = None, *, subset: Any = None) -> Estimate:
        """As in `CausalForest`. The estimand itself is the median over repeats, and all else uses their mean scores."""
        check_is_fitted(self)
        if subset is None and target in (None, "treated" if self._report.estimand == "atet" else "all"):
            return self._report.effect
        return super().average_effect(target, subset=subset)

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as its lower and its upper end."""
        return self.average_effect().conf_int(level)

    def summary(self) -> Summary:
        """The estimate, its 95% interval, and the overlap and balance behind it."""
        check_is_fitted(self)
        if "_fitted" not in vars(self):
            return self._report.summary([])
        record = self.score_record()
        instrument = instrument_blocks(record, self._report.effect) if record.instrumented else []
        return self._report.summary(describe_strata(record), instrument)

    def _plan(self, training: TrainingSet) -> Plan:
        """Breiman's forest, with leaves and draws that suit errors which are mostly noise."""
        fraction = min(1.0, 2 * _MOST_DRAWN_ROWS / len(training.rows.weight))
        candidates = candidate_budget(self.max_features, training.classes, grf=False)
        return Plan(
            int(self.n_estimators), True, fraction, 1.0, 1, _RESIDUAL_NODE_SIZE, 0.05, candidates, False
        )

    def _check_outcome_model(self, weighted: bool) -> None:
        tree_count(self.n_estimators)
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
            whole_number(self.n_repeats, "n_repeats", 1, _MOST_REPEATS),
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


def _assigned(estimand: str, covariates: Covariates, w: Floats, z: Any, used: Mask) -> tuple[str, Floats]:
    """The variable that is as good as random given X, after its name."""
    if (z is None) == (estimand == "late"):
        raise ValueError("estimand='late' needs an instrument z, and no other estimand takes one")
    if estimand == "derivative" and (values := len(np.unique(w[used]))) < _FEWEST_DOSES:
        raise ValueError(
            f"a derivative needs a dose of at least {_FEWEST_DOSES} values, but w has {values}. Use estimand='ate'"
        )
    if z is None:
        return "w", w
    (name, z), *others = read_instruments(z, covariates, used).items()
    if others:
        raise ValueError("AutoDML takes one binary instrument as z. For several, use InstrumentalForest")
    return name, read_treatment(z, "z", used, binary=True)
