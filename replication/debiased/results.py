"""What can be asked of a fitted `AutoDML`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.debiased.estimands import ESTIMANDS, Estimand
from replication.engine.training import TrainingSet
from replication.files import Columns
from replication.inference.analysis import Analysis
from replication.inference.estimate import Estimate
from replication.inference.groups import Identify
from replication.inference.instruments import describe_first_stage, judge_weakest_direction
from replication.inference.overlap import judge_overlap, require_variation
from replication.inference.residuals import Assignment, Residuals
from replication.inference.tables import estimate_frame, estimate_table
from replication.inference.variance import Moments, solve_average
from replication.inputs.rows import RowDesign
from replication.learners.effects import named_scores
from replication.rendering.summary import Summary
from replication.stored.records import record
from replication.wording import printable, significant


@record("debiased design")
class DebiasedDesign(NamedTuple):
    training: TrainingSet
    estimand: str
    w_hat: Floats
    """In the rows of positive weight, like the variance."""
    known_propensity: bool
    dose_variance: Floats | None


class DebiasedResults(Analysis):
    """Subsets, groups and projections are those of the fitted estimand, from its scores' mean over the repeats."""

    _targets = ("all",)
    estimand: str
    estimate_: float
    se_: float
    df_: float
    n_clusters_: int | None
    overlap_: dict[str, float]
    fold_table_: pd.DataFrame
    repeats_: pd.DataFrame
    balance_: pd.DataFrame
    groups_: Any

    @property
    def _estimand(self) -> Estimand:
        return ESTIMANDS[self._fitted.estimand if "_fitted" in vars(self) else self.estimand]

    def _sampled(self) -> tuple[RowDesign, int]:
        check_is_fitted(self)
        if "_fitted" not in vars(self):
            raise ValueError("this estimator was stored without its covariates. Fit it again")
        return super()._sampled()

    def _scores(self) -> Columns:
        shape = len(self.repeats_), -1
        numbers = self.fold_table_.drop(columns=["repeat", "fold"])
        return {str(name): column.to_numpy(float).reshape(shape) for name, column in numbers.items()}

    def _residuals(self) -> tuple[Residuals, Floats]:
        """As far as overlap is judged from them, and the balancing weights."""
        rows, scores, (training, _, w_hat, known, variance) = self._sampled()[0], self._scores(), self._fitted
        treatment, weight = scores["treatment"][0], rows.weight[rows.used] / rows.weight.sum()
        unused, covariates = 0 * weight, lambda: named_scores(training, self.groups_)
        residuals = Residuals(
            unused,
            treatment,
            w_hat,
            unused,
            weight,
            rows.cluster,
            rows.clustered,
            covariates,
            known,
            variance,
        )
        return residuals, self._estimand.balancing_weights(treatment, scores["alpha"].mean(axis=0))

    def _moments(self, target: str, subset: Mask | None) -> Moments:
        (rows, balancing), scores = self._residuals(), self._scores()
        if subset is not None:
            require_variation(rows, subset)
            judge_overlap(rows, self._estimand.target, balancing, subset)
        weight = rows.weight if subset is None else rows.weight * subset
        repeats = [
            {name: values[repeat] for name, values in scores.items()} for repeat in range(len(self.repeats_))
        ]
        totals, masses, reach = np.mean(
            [self._estimand.moments(one, rows.groups, weight)[:3] for one in repeats], 0
        )
        return Moments(totals, masses, reach, rows.groups)

    def _identified(self) -> dict[Any, Identify]:
        return {None: self._moments}

    def _average(self, target: str, subset: Mask | None) -> Estimate:
        check_is_fitted(self)
        return (
            Estimate(self.estimate_, self.se_, df=self.df_)
            if subset is None
            else super()._average(target, subset)
        )

    def _first_moments(self) -> Moments:
        rows, balancing = self._residuals()
        psi = self._scores()["uptake_psi"].mean(axis=0)
        return Moments(rows.weight * psi, rows.weight, rows.weight * balancing, rows.groups)

    def _projection(self, design: pd.DataFrame, target: str) -> pd.DataFrame:
        if self._estimand.instrumented:
            judge_weakest_direction(self._first_moments(), design)
        return super()._projection(design, target)

    def _assignment(self, target: str) -> Assignment:
        rows, balancing = self._residuals()
        return rows.assignment(target, balancing)

    def _held_out_effects(self) -> Floats:
        return np.empty((self._sampled()[0].used.sum(), 0))

    def _refitted_prediction(self, learning: Mask) -> Floats:
        raise ValueError("AutoDML predicts no individual effects, so group_effects needs by")

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as its lower and its upper end."""
        return self.average_effect().conf_int(level)

    def summary(self) -> Summary:
        """The estimate, its 95% interval, and the overlap and balance behind it."""
        (lower, upper), estimand = self.conf_int(), self._estimand
        rows = self.fold_table_[self.fold_table_["repeat"] == 1]
        gaps, overlap = self.balance_.abs(), self.overlap_
        treated = "" if estimand.dose else f", of which {rows['treatment'].sum():,} "
        treated += "with z = 1" if estimand.instrumented else "treated" * (not estimand.dose)
        clustered = f", in {self.n_clusters_:,} clusters" if self.n_clusters_ else ""
        expected, gap = (
            ("expected doses", "correlation")
            if estimand.dose
            else ("propensities", "standardised difference")
        )
        lack = "lie where the dose hardly varies" if estimand.dose else "lack a counterpart in the other arm"
        lines = [
            f"{estimand.label} {significant(self.estimate_, 4)} (standard error {significant(self.se_, 4)}), "
            f"95% interval {significant(lower, 4)} to {significant(upper, 4)}",
            f"Rows: {len(rows):,}{treated}{clustered}. Folds: {rows['fold'].nunique()}. Repeats: {len(self.repeats_)}.",
            f"Overlap: {expected} run from {overlap['lowest_propensity']:.3f} to "
            f"{overlap['highest_propensity']:.3f}, and {overlap['share_without_counterpart']:.1%} of the target rows "
            f"{lack}.",
            f"Balance: the largest {gap} is {gaps['before'].max():.3f} before weighting by alpha "
            f"and {gaps['after'].max():.3f} after ({gaps['after'].idxmax()}). "
            f"Alpha runs from {significant(rows['alpha'].min(), 3)} to {significant(rows['alpha'].max(), 3)}.",
        ]
        if estimand.instrumented:
            lines.append(f"First stage: {describe_first_stage(solve_average(self._first_moments()))}.")
        frame = estimate_frame({estimand.label: self.average_effect()}, "Estimand")
        return Summary(
            [*lines, estimate_table("Automatic debiased machine learning", frame)],
            "\n".join(map(printable, lines)),
        )
