"""Average effects in groups of rows, and the test that they are equal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from replication.arrays import Indices, Mask
from replication.errors import NotIdentifiedError
from replication.inference.averages import first_stage_moments, for_each_arm, identified_moments
from replication.inference.estimate import Estimate
from replication.inference.grouping import MOST_GROUPS, column_groups, predicted_groups, profile, read_column
from replication.inference.guard import refuse_own_predictions
from replication.inference.instruments import WEAK, common_ratio_statistic, local_effect, strength
from replication.inference.record import ScoreRecord
from replication.inference.tables import estimate_frame, estimate_table, stacked, stated_p
from replication.inference.variance import Coefficients, Moments, solve_average, solve_projection
from replication.inputs.options import whole_number
from replication.rendering.summary import Summarised, Summary
from replication.rendering.tables import MISSING_CELL, Table
from replication.streams import Stream
from replication.wording import significant

PREDICTED = "predicted effect"
_MOST_SHOWN_COVARIATES = 25


@dataclass(frozen=True, repr=False, eq=False)
class GroupEffects(Summarised):
    """Average effects by group. It prints as a table, and `to_latex` exports it.

    With several arms, `table` and `profile` have a level for the arm, and `p_value` and `groups` an entry for each.

    Attributes
    ----------
    table : DataFrame
        Each group's `estimate`, `se`, 95% interval from `lower` to `upper`, `p` against zero, and `rows`. With an
        instrument, the intervals are Anderson and Rubin's, and `F` is the strength of each group's first stage.
    p_value : float
        Of the test that all groups have the same effect. NaN if there are too few clusters for it.
    profile : DataFrame
        Covariates by groups: the means of numbers, and the shares of categories.
    groups : Series
        Each training row's group. It is missing in rows that were only learned from.
    """

    table: pd.DataFrame
    p_value: Any
    profile: pd.DataFrame
    groups: Any

    def summary(self) -> Summary:
        """The effects with their test, and the profile."""
        by = self.table.index.names[-1]
        if isinstance(self.p_value, pd.Series):
            tests = "; ".join(f"{stated_p(p)} for {arm}" for arm, p in self.p_value.items())
            profiles = {str(arm): self.profile[arm] for arm in self.p_value.index}
        else:
            tests, profiles = stated_p(self.p_value), {"": self.profile}
        notes = f"Test of equal effects: {tests}."
        if "F" in self.table:
            notes += " Intervals and tests are Anderson and Rubin's."
            if np.isinf(self.table["lower"]).any():
                notes += " An interval is unbounded where the first stage may be zero."
            elif (self.table["F"] < WEAK).any():
                notes += f" Where F is below {WEAK}, the instrument is weak, and the estimate unreliable."
        if by == PREDICTED:
            notes += " Each row was ranked by a fit to other rows, and a quarter were only learned from."
        else:
            profiles = {"": next(iter(profiles.values()))}
        blocks = [estimate_table(f"Effects by {by}", self.table, notes)]
        if len(self.profile):
            panels = {heading: _profile_cells(means) for heading, means in profiles.items()}
            more = len(self.profile) - _MOST_SHOWN_COVARIATES
            notes = "Means and shares." + f" {more:,} further lines are left out." * (more > 0)
            blocks.append(Table(f"Who is in each group, by {by}", panels, notes))
        return Summary(blocks)


def _profile_cells(means: pd.DataFrame) -> pd.DataFrame:
    def shown(line: pd.Series) -> pd.Series:
        largest, spread = np.nan_to_num([line.abs().max(), line.max() - line.min()])
        decimals = len(significant(largest or 1, 3).partition(".")[2])
        if 1e-4 < largest <= 1:  # mostly shares
            decimals = 3
        elif 0 < spread < 10**-decimals:  # such as years
            decimals += 2
        return line.map(lambda mean: MISSING_CELL if math.isnan(mean) else f"{mean:z,.{decimals}f}")

    cells = means[:_MOST_SHOWN_COVARIATES].apply(shown, axis=1)
    return cells.rename(columns=str).rename_axis("Covariate").reset_index(allow_duplicates=True)


def group_effects(record: ScoreRecord, by: Any, count: int, target: str) -> GroupEffects:
    whole_number(count, "n_groups", 2, MOST_GROUPS)
    rows, arms = record.rows, list(record.contrasts)
    if by is None:
        refitted = record.predictor("group_effects needs by").refitted
        name = PREDICTED
        labels = predicted_groups(rows, refitted, count, Stream.GROUPS.generator(record.seed))
    else:
        column = read_column(record, by, "by")
        name, labels = column.name, [column_groups(column, rows.used, count)] * len(arms)
        if not np.isscalar(by):
            refuse_own_predictions(
                record, labels[0].codes[rows.used], "by", "Call group_effects() without by"
            )
    groups, covariates = dict(zip(arms, labels, strict=True)), record.table()
    solved = for_each_arm(
        record, lambda arm: _solve_groups(record, arm, target, groups[arm][rows.used], name)
    )
    p_values = {arm: p for arm, (_, p) in solved.items()}
    return GroupEffects(
        stacked({arm: table for arm, (table, _) in solved.items()}),
        p_values[None] if None in p_values else pd.Series(p_values, name="p").rename_axis("arm"),
        stacked({arm: profile(covariates, groups[arm], rows.weight) for arm in solved}, axis=1),
        stacked({arm: pd.Series(groups[arm], rows.labels, name=name) for arm in solved}, axis=1),
    )


def _solve_groups(
    record: ScoreRecord, arm: Any, target: str, groups: pd.Categorical, by: Any
) -> tuple[pd.DataFrame, float]:
    """The table of effects and the p-value of their equality. `groups` are those of the used rows."""
    members = groups.codes[:, None] == np.arange(len(groups.categories))
    moments = _joined(partial(identified_moments, record, arm, target), groups, by)
    dependent, further = _share_clusters(groups.codes, moments.cluster), {"rows": members.sum(axis=0)}
    if record.instrumented:
        first = _joined(partial(first_stage_moments, record, target), groups, by)
        stages = [strength(solve_average(first.within(subset))) for subset in members.T]
        if not record.first.symmetric or min(stages) < WEAK:
            effects, p = _ratios(moments, first, members, dependent)
            table = estimate_frame(dict(zip(groups.categories, effects, strict=True)), by)
            return table.assign(**further, F=stages), p
        moments = moments._replace(masses=first.totals)
    found = solve_projection(moments, members * 1.0)
    estimates = {
        name: Estimate(found.values[place], math.sqrt(found.covariance[place, place]), df=found.df[place])
        for place, name in enumerate(groups.categories)
    }
    return estimate_frame(estimates, by).assign(**further), equality_p_value(found, dependent)


def _joined(moments_of: Callable[[Mask], Moments], groups: pd.Categorical, by: Any) -> Moments:
    """Each row's moments within its own group."""
    totals, masses, alpha, inflation = sums = np.zeros((4, len(groups)))
    for code, name in enumerate(groups.categories):
        try:
            moments = moments_of(subset := groups.codes == code)
        except NotIdentifiedError as error:
            raise error.within(f"where {by} is {name}:") from None
        sums += [*moments[:3], moments.inflation * subset]
    return Moments(totals, masses, alpha, moments.cluster, inflation)


def _ratios(reduced: Moments, first: Moments, members: Mask, dependent: bool) -> tuple[list[Estimate], float]:
    """The effects among each group's compliers, and a test of their equality that withstands weak first stages."""
    effects: list[Estimate] = [local_effect(reduced.within(one), first.within(one)) for one in members.T]
    values, errors, df = np.array([[effect.estimate, effect.se, effect.df] for effect in effects]).T
    found = Coefficients(values, np.diag(errors.clip(max=1e150) ** 2), df)
    return effects, equality_p_value(
        found, dependent, common_ratio_statistic(reduced, first, members.astype(float))
    )


def _share_clusters(codes: Any, cluster: Indices | None) -> bool:
    return (
        cluster is not None and pd.Series(codes[codes >= 0]).groupby(cluster[codes >= 0]).nunique().max() > 1
    )


def equality_p_value(found: Coefficients, dependent: bool, statistic: float | None = None) -> float:
    """Wald's test, or that of another χ² `statistic`, with small-sample degrees of freedom: Welch's, or Hotelling's if
    groups share clusters."""
    count = len(found.values)
    if statistic is None:
        differences = np.diff(np.eye(count), axis=0)
        gaps, covariance = differences @ found.values, differences @ found.covariance @ differences.T
        statistic = float(gaps @ np.linalg.lstsq(covariance, gaps)[0])
    ratio = statistic / (count - 1)
    if dependent:
        typical = 1 / np.mean(1 / found.df)
        df = typical - count + 2
        return float(special.fdtrc(count - 1, df, ratio * df / typical)) if df >= 1 else math.nan
    precision = 1 / np.maximum(found.covariance.diagonal(), np.finfo(float).tiny * count)
    doubt = ((1 - precision / precision.sum()) ** 2 / found.df).sum() / (count**2 - 1)
    return float(special.fdtrc(count - 1, 1 / (3 * doubt), ratio / (1 + 2 * (count - 2) * doubt)))
