"""Averages, projections, groups and a summary, for any estimator that can state its moments."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.classes.restoring import restored_table
from replication.inference.averages import coefficient_table
from replication.inference.design import with_intercept
from replication.inference.grouping import (
    MOST_GROUPS,
    column_groups,
    numeric_table,
    predicted_groups,
    profile,
    read_subset,
)
from replication.inference.groups import PREDICTED, GroupEffects, Identify, solve_groups
from replication.inference.residuals import Assignment
from replication.inference.tables import estimate_frame, estimate_table, stacked
from replication.inference.variance import solve_average
from replication.inputs.options import one_of, whole_number
from replication.inputs.rows import RowDesign, as_column
from replication.rendering.summary import Summary
from replication.rendering.tables import Table
from replication.wording import significant

_GROUP_STREAM = 5
CLEAR_GAP = 0.02
"""Of the predictions' range. Groups that lie so far apart were not told apart by noise."""
TARGETS = {
    "all": "all rows",
    "treated": "the treated",
    "control": "the controls",
    "overlap": "overlap-weighted",
}


class Analysis:
    _targets: ClassVar[tuple[str, ...]] = tuple(TARGETS)
    _effect_name: ClassVar[str] = "Average effect"
    oob_prediction_: Any
    _fitted: Any
    _coding: Any
    _coarsenings: Any
    _layout: Any

    def _sampled(self) -> tuple[RowDesign, int]:
        """The training rows' weights and clusters, and the fit's seed."""
        check_is_fitted(self)
        return self._fitted.training.rows, self._fitted.training.seed

    def _identified(self) -> dict[Any, Identify]:
        """Each arm's effect against the baseline or, under the key None, that of the only treatment."""
        raise NotImplementedError

    def _refitted_prediction(self, learning: Mask) -> Floats:
        """For every training row, the effect that the `learning` rows alone predict. Arms have a column each."""
        raise NotImplementedError

    def _assignment(self, target: str) -> Assignment:
        raise NotImplementedError

    def _held_out_effects(self) -> Floats:
        """The used rows by arms."""
        used = self._sampled()[0].used
        return np.asarray(self.oob_prediction_).reshape(len(used), -1)[used]

    def _training_table(self) -> pd.DataFrame:
        """The covariates given to `fit`, less the constant ones."""
        check_is_fitted(self)
        return restored_table(self._coding, self._coarsenings, self._layout, self._fitted.training.positions)

    def _balance(self, target: str) -> pd.DataFrame:
        """Each arm's standardised differences from the baseline, before and after weighting."""
        rows, (names, arm, _, inverses) = (
            self._sampled()[0],
            self._assignment(one_of(target, "target", self._targets)),
        )
        table, weight = self._training_table()[rows.used], rows.weight[rows.used]
        arms, deviations = pd.Categorical.from_codes(arm, range(len(names))), numeric_table(table).std()
        before, after = (profile(table, arms, weights) for weights in (weight, weight * inverses))
        gaps = {
            key: pd.DataFrame({"before": before[place] - before[0], "after": after[place] - after[0]})
            for place, key in enumerate(self._identified(), start=1)
        }
        return stacked({key: gap.div(deviations, axis=0).dropna() for key, gap in gaps.items()})

    def _column(self, given: Any, argument: str) -> pd.Series:
        """A value for each training row, or the covariate of that name."""
        rows = self._sampled()[0]
        if np.isscalar(given):
            table = self._training_table()
            if given not in table:
                raise ValueError(
                    f"{argument} must name a covariate that varies, or have a value for each row, got {given!r}"
                )
            return table[given]
        rows.check_aligned(**{argument: given})
        name = getattr(given, "name", None)
        return as_column(given, argument, len(rows.weight)).rename(name or "group").reset_index(drop=True)

    def _average(self, target: str, subset: Mask | None) -> Any:
        found = {arm: solve_average(identify(target, subset)) for arm, identify in self._identified().items()}
        return found[None] if None in found else estimate_frame(found, "arm")

    def _projection(self, design: pd.DataFrame, target: str) -> pd.DataFrame:
        effects = self._identified().items()
        return stacked({arm: coefficient_table(identify(target, None), design) for arm, identify in effects})

    def average_effect(self, target: str = "all", *, subset: Any = None) -> Any:
        """The doubly robust average effect. A target that the data cannot identify is refused.

        Parameters
        ----------
        target : "all", "treated", "control" or "overlap"
            The rows to average over. "overlap" weights each by its variance of treatment, and so stays usable when
            propensities are extreme. An instrument allows "all" and "overlap", and several arms only "all".
        subset : true or false for each training row, optional
            It must depend on covariates alone, and not on the outcomes or on predictions made from them.

        Returns
        -------
        Estimate
            With several arms, a DataFrame of each one's `estimate`, `se`, `lower`, `upper` and `p`.
        """
        one_of(target, "target", self._targets)
        return self._average(target, None if subset is None else self._subset(subset))

    def _subset(self, subset: Any) -> Mask:
        chosen = read_subset(subset, self._sampled()[0])
        self._refuse_own_predictions(chosen, "subset")
        return chosen

    def _refuse_own_predictions(self, codes: Any, argument: str) -> None:
        """Groups of the used rows that are ranges of the held-out predictions were made from these."""
        for predicted in self._held_out_effects().T:
            ranges = pd.Series(predicted).groupby(codes).agg(["min", "max"]).sort_values("min").to_numpy()
            gaps = ranges[1:, 0] - ranges[:-1, 1]
            tight = len(gaps) and 0 < gaps.min() < CLEAR_GAP * np.ptp(predicted)
            if tight and not self._follow_a_covariate(codes):
                raise ValueError(
                    f"{argument} follows this estimator's own predictions for its training rows, and would find "
                    "heterogeneity in noise. Call group_effects() without by"
                )

    def _follow_a_covariate(self, codes: Any) -> bool:
        """Whether one covariate's values, or ranges of them, make the groups. A strong modifier orders them too."""
        for _, column in self._training_table()[self._sampled()[0].used].items():
            numbers = pd.factorize(column, sort=True)[0]
            by_value = pd.Series(codes).groupby(numbers).agg(["min", "max"])
            few_runs = (by_value["min"].diff() != 0).sum() <= 2 * len(np.unique(codes))
            if (by_value["min"] == by_value["max"]).all() and (few_runs or column.dtype == "category"):
                return True
        return False

    def best_linear_projection(self, A: Any = None, target: str = "all") -> pd.DataFrame:
        """Regress the effects on an intercept and some columns. With an instrument, the fit is among compliers.

        Parameters
        ----------
        A : table, optional
            A row for each training row. Categories become indicators, and missing values get an indicator too.
        target : "all" or "overlap"

        Returns
        -------
        DataFrame
            Each coefficient's `estimate`, cluster-robust `se`, `t` and `p`, for each arm if there are several.
        """
        one_of(target, "target", tuple(name for name in self._targets if name in ("all", "overlap")))
        rows, _ = self._sampled()
        rows.check_aligned(A=A)
        return self._projection(with_intercept(A, rows.used), target)

    def group_effects(self, by: Any = None, *, n_groups: int = 4, target: str = "all") -> GroupEffects:
        """Doubly robust effects in groups of the training rows, with a test of equality and a profile of each.

        Parameters
        ----------
        by : a covariate's name, or one value for each training row, optional
            Each value makes a group, and so do missing ones. More than 12 numbers or dates are cut at quantiles.
            By default the groups are quantiles of the predicted effect: the estimator is fitted again on one, two
            and three quarters of the rows or clusters, and each fit ranks the next quarter.
        n_groups : int
            The number of quantiles.
        target : str
            As in `average_effect`.

        Returns
        -------
        GroupEffects
        """
        one_of(target, "target", self._targets)
        if whole_number(n_groups, "n_groups", 2) > MOST_GROUPS:
            raise ValueError(f"n_groups must be at most {MOST_GROUPS}, got {n_groups}")
        (rows, seed), effects = self._sampled(), self._identified()
        if by is None:
            generator = np.random.default_rng([seed, _GROUP_STREAM])
            name, groups = PREDICTED, predicted_groups(rows, self._refitted_prediction, n_groups, generator)
        else:
            column = self._column(by, "by")
            name, groups = column.name, [column_groups(column, rows.used, n_groups)] * len(effects)
            if not isinstance(by, str):
                self._refuse_own_predictions(groups[0].codes[rows.used], "by")
        return grouped(
            effects, target, dict(zip(effects, groups, strict=True)), name, rows, self._training_table()
        )

    def _summarised_targets(self) -> tuple[str, ...]:
        return self._targets

    def _findings(self) -> list[str | Table]:
        """What the summary says after the averages."""
        return []

    def summary(self) -> Summary:
        """The sample, the average effects and the checks on them.

        Returns
        -------
        Summary
            Text that a notebook shows as tables, and whose `to_latex` exports them.
        """
        rows, averages, refusals = self._sampled()[0], {}, []
        for target in self._summarised_targets():
            try:
                averages[TARGETS[target]] = self.average_effect(target)
            except ValueError as error:
                refusals.append(f"Not estimated for {TARGETS[target]}: {error}.")
        blocks: list[str | Table] = [f"{type(self).__name__} on {describe_rows(rows)}."]
        if averages:
            several = isinstance(first := next(iter(averages.values())), pd.DataFrame)
            frame = first if several else estimate_frame(averages, "Target")
            notes = "Doubly robust." + " Standard errors allow for clusters." * rows.clustered
            blocks.append(estimate_table(self._effect_name, frame, notes))
        return Summary([*blocks, *refusals, self._spread(), *self._findings()])

    def _spread(self) -> Table:
        arms, quantiles = self._identified(), np.quantile(self._held_out_effects(), [0.1, 0.5, 0.9], axis=0)
        lines = [
            ["effect" if arm is None else str(arm), *(significant(value, 3) for value in values)]
            for arm, values in zip(arms, quantiles.T, strict=True)
        ]
        cells = pd.DataFrame(lines, columns=["", "10%", "Median", "90%"])
        return Table("Predicted effects", {"": cells}, "Held out. Part of their spread is noise.")


def describe_rows(rows: RowDesign) -> str:
    return f"{rows.used.sum():,} rows" + f" in {rows.units.max():,} clusters" * rows.clustered


def grouped(
    effects: dict[Any, Identify],
    target: str,
    groups: dict[Any, pd.Categorical],
    by: Any,
    rows: RowDesign,
    covariates: pd.DataFrame,
) -> GroupEffects:
    solved = {arm: solve_groups(effects[arm], target, groups[arm][rows.used], by) for arm in effects}
    p_values = {arm: p for arm, (_, p) in solved.items()}
    return GroupEffects(
        stacked({arm: table for arm, (table, _) in solved.items()}),
        p_values[None] if None in p_values else pd.Series(p_values, name="p").rename_axis("arm"),
        stacked({arm: profile(covariates, labels, rows.weight) for arm, labels in groups.items()}, axis=1),
        stacked({arm: pd.Series(labels, rows.labels, name=by) for arm, labels in groups.items()}, axis=1),
    )
