"""The methods that every estimator of effects has. Each checks its arguments and calls a function of the record."""

from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Indices
from replication.inference import averages, groups, policies, rate
from replication.inference.assignment import TARGETS
from replication.inference.averages import for_each_arm
from replication.inference.design import with_intercept
from replication.inference.estimate import Estimate
from replication.inference.grouping import named_columns, read_subset
from replication.inference.guard import refuse_own_predictions
from replication.inference.instruments import warn_of_weakness
from replication.inference.placebo import PlaceboTest, placebo_test
from replication.inference.record import ScoreRecord
from replication.inference.sensitivity import Sensitivity, read_shares, sensitivity
from replication.inference.summary import summarise
from replication.inference.tables import estimate_frame, stacked
from replication.inference.variance import solve_average
from replication.inputs.options import one_of
from replication.rendering.summary import Summary


def read_target(record: ScoreRecord, target: str | None) -> str:
    if target is None:
        return record.target
    if one_of(target, "target", tuple(TARGETS)) in ("treated", "control") and not record.instrumented:
        record.first.assignment.require_binary(f"target={target!r}")
    return one_of(target, "target", tuple(record.targets))


class Analysis:
    def score_record(self) -> ScoreRecord:
        """A copy of the held-out predictions and weights from which every estimate, test and plot is computed."""
        raise NotImplementedError

    def average_effect(self, target: str | None = None, *, subset: Any = None) -> Any:
        """The doubly robust average effect. A target that the data cannot identify raises `NotIdentifiedError`.

        Parameters
        ----------
        target : "all", "treated", "control" or "overlap", optional
            The rows to average over: by default all, or those of `AutoDML`'s estimand. "overlap" weights each by
            its variance of treatment, and so stays usable when propensities are extreme. A dose or an instrument
            allows "all" and "overlap". With several arms, "treated" are the rows of each arm in turn.
        subset : true or false for each training row, optional
            It must depend on covariates alone, and not on the outcomes or on predictions made from them.

        Returns
        -------
        Estimate
            With several arms, a DataFrame of each one's `estimate`, `se`, `lower`, `upper` and `p`. An arm that
            alone is not identified is left out, with a warning. With an instrument, its `conf_int` inverts the
            Anderson-Rubin test.
        """
        record = self.score_record()
        target, chosen = read_target(record, target), None
        if subset is not None:
            chosen = read_subset(subset, record.rows)
            refuse_own_predictions(record, chosen, "subset", "Call group_effects() without by")
        found = for_each_arm(record, lambda arm: averages.average(record, arm, target, chosen))
        if None not in found:
            return estimate_frame(found, "arm")
        warn_of_weakness(found[None])
        return found[None]

    def best_linear_projection(self, A: Any = None, target: str | None = None) -> pd.DataFrame:
        """Regress the effects on an intercept and some columns. With an instrument, the fit is among compliers.

        Parameters
        ----------
        A : a covariate's name, a list of names, or a table with a row for each training row, optional
            Categories become indicators, and missing values get an indicator too.
        target : str, optional
            As in `average_effect`.

        Returns
        -------
        DataFrame
            Each coefficient's `estimate`, cluster-robust `se`, `t` and `p`, for each arm if there are several.
        """
        record = self.score_record()
        target = read_target(record, target)
        record.rows.check_aligned(A=A)
        design = with_intercept(named_columns(record, A, "A"), record.rows.used)
        return stacked(for_each_arm(record, lambda arm: averages.projection(record, arm, design, target)))

    def group_effects(
        self, by: Any = None, *, n_groups: int = 4, target: str | None = None
    ) -> groups.GroupEffects:
        """Doubly robust effects in groups of the training rows, with a test of equality and a profile of each.

        Parameters
        ----------
        by : a covariate's name, or one value for each training row, optional
            Each value makes a group, and so do missing ones. More than 12 numbers or dates are cut at quantiles.
            By default the groups are quantiles of the predicted effect: the estimator is fitted again on one, two
            and three quarters of the rows or clusters, and each fit ranks the next quarter.
        n_groups : int
            The number of quantiles.
        target : str, optional
            As in `average_effect`.

        Returns
        -------
        GroupEffects
        """
        record = self.score_record()
        return groups.group_effects(record, by, n_groups, read_target(record, target))

    def summary(self) -> Summary:
        """The sample, the average effects and the checks on them.

        Returns
        -------
        Summary
            Text that a notebook shows as tables, and whose `to_latex` exports them.
        """
        return summarise(self.score_record(), type(self).__name__)

    def sensitivity(
        self,
        outcome_share: float = 0.03,
        treatment_share: float = 0.03,
        *,
        benchmarks: Any = None,
        target: str | None = None,
    ) -> Sensitivity:
        """How far a confounder that is not among the covariates could move the average effect.

        Parameters
        ----------
        outcome_share, treatment_share : float
            The confounder's strength: the shares that it explains of the outcome's residual variance, and of the
            variance of the weights that would make the arms comparable.
        benchmarks : a covariate's name or a list of names, optional
            Each one's strength is measured by a fit without it and its other encodings. A list within the list is
            left out together.
        target : str, optional
            As in `average_effect`.

        Returns
        -------
        Sensitivity
        """
        record, stated = self.score_record(), read_shares(outcome_share, treatment_share)
        return sensitivity(self, record, stated, benchmarks, read_target(record, target))

    def placebo_test(self, outcome: Any, *, without: Any = None, target: str | None = None) -> PlaceboTest:
        """Repeat the analysis on an outcome that the treatment cannot have changed, such as an earlier year's.

        Parameters
        ----------
        outcome : a covariate's name, or one number for each training row
            A covariate is left out of this fit, along with its other encodings.
        without : a covariate's name or a list of names, optional
            Further covariates to leave out: those measured after the placebo outcome, or computed from it.
        target : str, optional
            As in `average_effect`.

        Returns
        -------
        PlaceboTest
        """
        record = self.score_record()
        return placebo_test(self, record, outcome, without, read_target(record, target))

    def first_stage(self) -> Estimate:
        """The instrument's doubly robust average effect on the treatment: if both are binary, the compliers' share."""
        record = self._instrumented_record("a first stage")
        return solve_average(averages.first_stage_moments(record, record.target))

    def reduced_form(self) -> Estimate:
        """The instrument's doubly robust average effect on the outcome. The LATE is this over the first stage."""
        record = self._instrumented_record("a reduced form")
        return solve_average(averages.identified_moments(record, None, record.target))

    def _instrumented_record(self, purpose: str) -> ScoreRecord:
        if not (record := self.score_record()).instrumented:
            raise ValueError(f"{purpose} needs an instrument")
        return record

    def scores(self) -> Any:
        """Each training row's doubly robust score, whose conditional mean is τ(x). NaN in rows of weight zero.

        With several arms, a DataFrame with a column for each.
        """
        record = self.score_record()
        found = for_each_arm(record, lambda arm: record.rows.spread(averages.row_scores(record, arm)))
        return found[None] if None in found else pd.DataFrame(found, record.rows.labels)

    def calibration_test(self) -> pd.DataFrame:
        """Regress the outcome on the mean and on the differential held-out prediction.

        Coefficients of one mean good calibration. The p-values are one-sided, against zero, so a small one for the
        differential prediction is evidence of heterogeneity.
        """
        record = self.score_record()
        return stacked(for_each_arm(record, lambda arm: averages.calibration(record, arm)))

    def rate(self, priorities: Any = None, target: str = "autoc", *, baseline: Any = None) -> rate.Rate:
        """The rank-weighted average effect of giving one binary treatment to the training rows in order of priority.

        Parameters
        ----------
        priorities : one number for each training row, optional
            They must come from other data. Without them, the estimator is fitted again on half of the rows or
            clusters, and its predictions are judged on the other half.
        target : "autoc" or "qini"
        baseline : one number for each training row, optional
            Other priorities. The result is then the paired difference.

        Returns
        -------
        Rate
            An `Estimate` with the targeting curve `toc`.
        """
        return rate.rate(
            self.score_record(), priorities, one_of(target, "target", ("autoc", "qini")), baseline
        )

    def select(self, k: int, X: Any = None) -> Indices:
        """The positions of the `k` rows of highest predicted effect, best first. Ties go to the earlier row.

        Without X, the training rows are ranked by their held-out predictions. If all predictions are equal there is
        no ranking, which raises `NotIdentifiedError`.
        """
        predictor = self.score_record().predictor("it cannot select rows")
        return rate.select(np.asarray(predictor.held_out() if X is None else predictor.new_rows(X)), k)

    def rewards(self, cost: Any = 0.0, *, minimise: bool = False) -> pd.DataFrame:
        """Each training row's doubly robust outcome under each action, for a `PolicyTree`.

        Parameters
        ----------
        cost : number, one for each row, or a dict of these by action
            In the units of the outcome. Without a dict, every action but the baseline has this cost.
        minimise : bool
            Whether a low outcome is the better one. The reward is then its negative, less the cost.

        Returns
        -------
        DataFrame
            A column for each arm, or "control" and "treated". NaN in rows of weight zero.
        """
        record = self.score_record()
        rewards = policies.net_rewards(record, cost, minimise)
        return pd.DataFrame(record.rows.spread(rewards.values), record.rows.labels, rewards.actions)

    def policy_value(
        self, policy: Any, X: Any = None, *, cost: Any = 0.0, minimise: bool = False
    ) -> policies.PolicyValue:
        """What a rule gains over giving everyone the same action, judged on rows that it was not learned from.

        Parameters
        ----------
        policy : an unfitted PolicyTree, or one action for each training row
            A tree is learned on half of the rows or clusters, and judged on the other half. Actions are judged on
            all rows, so they must be fixed beforehand or learned from other data. They are names of `rewards`'
            columns or, for one treatment, true and false.
        X : table, optional
            For a tree, the columns that it may use, with a row for each training row.
        cost, minimise
            As in `rewards`.

        Returns
        -------
        PolicyValue
        """
        return policies.policy_value(self.score_record(), policy, X, cost, minimise)
