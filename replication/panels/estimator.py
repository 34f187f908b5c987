"""Difference in differences as an estimator."""

import math
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.compiled.threads import one_blas_thread
from replication.engine.training import TrainingSet
from replication.errors import NotIdentifiedError
from replication.forest.reader import TrainingReader
from replication.inference.design import with_intercept
from replication.inference.estimate import Estimate
from replication.inference.grouping import (
    MOST_GROUPS,
    column_groups,
    named_columns,
    predicted_groups,
    read_column,
)
from replication.inference.groups import PREDICTED, GroupEffects
from replication.inference.record import ScoreRecord
from replication.inference.tables import estimate_frame, estimate_table
from replication.inputs.covariates import as_frame
from replication.inputs.options import one_of, whole_number
from replication.inputs.rows import label_numbers, read_rows
from replication.inputs.sample import read_sample
from replication.panels import events, heterogeneity
from replication.panels.cells import Cell, compare, gather_cohort
from replication.panels.panel import Panel, counted, read_panel
from replication.panels.pooling import Sampling, pool
from replication.rendering.summary import Summary
from replication.stack.estimator import CausalStack
from replication.streams import Stream
from replication.wording import as_written

_COMPARISONS = {"not_yet_treated": "not yet treated", "never_treated": "never treated"}
_MOST_NAMED_COHORTS = 6


class PanelFit(NamedTuple):
    training: TrainingSet
    """Of the long table."""
    sampling: Sampling
    periods: list[Any]
    cells: list[Cell]
    description: str
    notes: list[str]


class DifferenceInDifferences(TrainingReader):
    """Estimate the effect on the treated from a panel, assuming that their untreated trend is that of the controls.

    A cohort is the units first treated in period g. Its effect in period t is its mean of y(t) − y(g − 1), less that
    of untreated units with the same covariates in period g − 1 (Callaway and Sant'Anna 2021). No redundant column
    changes a result.

    Parameters
    ----------
    comparison : "not_yet_treated" or "never_treated"
        The controls: every unit that is untreated in both periods, or only those that are never treated.
    n_jobs : int
        Threads, by default one for each core. Results do not depend on it.
    random_state : int, optional
        Seeds the folds and the bands. Without covariates, the estimates do not depend on it.

    Attributes
    ----------
    notes_ : list of str
        What was left out or simplified, and why. `summary` prints them.
    """

    _fitted: PanelFit

    def __init__(
        self, *, comparison: str = "not_yet_treated", n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.comparison = comparison
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, w: Any, *, unit: Any, time: Any, sample_weight: Any = None, clusters: Any = None
    ) -> Self:
        """Estimate every cohort's effect in every period, from a table with a row for each unit and period.

        Parameters
        ----------
        X : table or None
            Covariates on which the trends may depend. Those of the period before a cohort's treatment are used.
        y : one number for each row
        w : one value for each row
            0 until the unit is treated, and 1 from then on.
        unit : one label for each row
        time : one value for each row
            Numbers, dates or an ordered category. Each distinct value is a period.
        sample_weight : one number for each row, optional
            A comparison takes each unit's weight from the period before the cohort's treatment.
        clusters : one label for each row, optional
            Groups of whole units, such as the states in which a law changed. By default, the units.
        """
        self.__dict__.pop("_fitted", None)
        one_of(self.comparison, "comparison", tuple(_COMPARISONS))
        X = np.zeros((np.size(y), 1)) if X is None else X
        covariates, rows, y, w = read_sample(
            X, y, w, sample_weight=sample_weight, clusters=clusters, binary=True, unit=unit, time=time
        )
        panel, units = read_panel(unit, time, w, rows), label_numbers(unit, "unit", len(y))
        if not rows.clustered:
            rows = read_rows(len(y), rows.weight, units, None)._replace(labels=rows.labels)
        training, cluster = self._read(covariates, rows), np.zeros(units.max() + 1, np.intp)
        cluster[units[rows.used]] = rows.cluster
        self._effects: CausalStack | None = None
        cells, notes = self._compare(panel, training, y)
        description = (
            f"DifferenceInDifferences on {len(panel.row):,} units"
            + f" in {len(np.unique(rows.units[panel.row.max(axis=1)])):,} clusters" * (clusters is not None)
            + f" and {len(panel.periods):,} periods, from {as_written(panel.periods[0])} to "
            f"{as_written(panel.periods[-1])}. The controls are the units {_COMPARISONS[self.comparison]}."
        )
        self._fitted = PanelFit(training, Sampling(units, cluster), panel.periods, cells, description, notes)
        return self

    def _compare(self, panel: Panel, training: TrainingSet, y: Floats) -> tuple[list[Cell], list[str]]:
        cells, notes, lacking, simple = [], list(panel.notes), [], []
        names, only_never = [group[0] for group in self.groups_], self.comparison == "never_treated"
        for first in panel.cohorts:
            name = as_written(panel.periods[first])
            if (cohort := gather_cohort(panel, training, y, first, only_never)) is None:
                lacking.append(name)
                continue
            try:
                with one_blas_thread():
                    found = compare(cohort, training.rows.weight, names, self._workers)
            except NotIdentifiedError as error:
                raise error.within(f"in the cohort of {name},") from None
            cells += found.cells
            simple += [name] * (bool(names) and not found.learned)
            if found.without_counterpart:
                notes.append(
                    f"Poor overlap: {found.without_counterpart:.0%} of the cohort of {name} have next to no similar "
                    "control, so their trend is extrapolated."
                )
                warnings.warn(notes[-1], stacklevel=3)
        if not cells:
            raise NotIdentifiedError(
                "there are no untreated units to compare with: an effect needs two or more units (or clusters) that "
                f"are {_COMPARISONS[self.comparison]}, and seen both before and after a cohort's treatment",
                "Try comparison='not_yet_treated'" * (only_never and len(panel.cohorts) > 1),
            )
        if lacking:
            notes.append(f"No effect is estimated for {_cohorts(lacking)}, for lack of units to compare.")
        if simple:
            notes.append(
                f"For {_cohorts(simple)}, units or clusters are few, so only a ridge regression adjusts for covariates."
            )
        possible = sum((panel.row[panel.cohort == first, first:] >= 0).sum() for first in panel.cohorts)
        if (
            compared := sum(len(cell.treated.rows) for cell in cells if cell.period >= cell.cohort)
        ) < possible:
            notes.append(
                f"The effects cover {compared:,} of the {possible:,} treated rows. The rest have no comparison."
            )
        return cells, notes

    @property
    def notes_(self) -> list[str]:
        check_is_fitted(self)
        return list(self._fitted.notes)

    @property
    def _after(self) -> tuple[list[Cell], Sampling]:
        check_is_fitted(self)
        return [cell for cell in self._fitted.cells if cell.period >= cell.cohort], self._fitted.sampling

    def average_effect(self, *, cohort: Any = None) -> Estimate:
        """The mean effect over the treated rows: each treated unit counts once for each period of its treatment.

        Parameters
        ----------
        cohort : a period, optional
            Average only over the units first treated then.
        """
        cells, sampling = self._after
        if cohort is not None:
            starts = [as_written(self._fitted.periods[cell.cohort]) for cell in cells]
            chosen = one_of(as_written(cohort), "cohort", tuple(dict.fromkeys(starts)))
            cells = [cell for cell, start in zip(cells, starts, strict=True) if start == chosen]
        if math.isnan((found := pool(cells, sampling).estimates[0]).se):
            raise NotIdentifiedError("too few treated units or clusters: a standard error needs at least two")
        return found

    def cohort_effects(self) -> pd.DataFrame:
        """Each cohort's effect in each period. Those before its treatment should be zero.

        Returns
        -------
        DataFrame
            By `cohort` and `period`: the `estimate`, `se`, 95% interval from `lower` to `upper`, `p`, and the numbers
            of `treated` units and of `controls`. A cohort that lies in one cluster has only its estimate.
            `table["estimate"].unstack()` lays it out as cohorts by periods.
        """
        check_is_fitted(self)
        _, sampling, periods, cells, *_ = self._fitted
        table = estimate_frame(
            {place: pool([cell], sampling).estimates[0] for place, cell in enumerate(cells)}
        )
        codes = [[cell.cohort for cell in cells], [cell.period for cell in cells]]
        index = pd.MultiIndex([periods, periods], codes, names=["cohort", "period"])
        return table.set_axis(index).assign(
            treated=[len(cell.treated.rows) for cell in cells],
            controls=[len(cell.controls.rows) for cell in cells],
        )

    def event_study(self, window: tuple[int, int] | None = None) -> events.EventStudy:
        """The effects by periods since treatment began, with a simultaneous band and a test of the pre-trends.

        Parameters
        ----------
        window : two whole numbers, optional
            The first and the last event time that the table, the band and the test include. By default, all.

        Returns
        -------
        EventStudy
        """
        check_is_fitted(self)
        return events.event_study(
            self._fitted.cells, self._fitted.sampling, self._fitted.training.seed, window
        )

    def summary(self) -> Summary:
        """The sample, the average effect, the event study, and what was left out."""
        check_is_fitted(self)
        average: Any
        try:
            frame = estimate_frame({"the treated rows": self.average_effect()}, "Target")
            average = estimate_table(
                "Average effect", frame, "Standard errors allow for dependence over time."
            )
        except NotIdentifiedError as error:
            average = f"No average effect: {error}."
        return Summary(
            [self._fitted.description, average, *self.event_study().summary().blocks, *self.notes_]
        )

    def _described(self) -> ScoreRecord:
        """The long table's rows and covariates. The scores are in the cells."""
        check_is_fitted(self)
        return self._record({})

    def group_effects(self, by: Any = None, *, n_groups: int = 4) -> GroupEffects:
        """The average effect in groups of the treated units, each against the controls of its own group.

        Parameters
        ----------
        by : a covariate's name, or one value for each row, optional
            Its value in the period before a cohort's treatment counts. Otherwise as in `CausalForest.group_effects`.
        n_groups : int
            The number of quantiles.

        Returns
        -------
        GroupEffects
            Its `rows` and its `profile` are those of the treated units.
        """
        record, count = self._described(), whole_number(n_groups, "n_groups", 2, MOST_GROUPS)
        if by is not None:
            column = read_column(record, by, "by")
            groups = column_groups(column, record.rows.used, count)
            return heterogeneity.group_effects(*self._after, record, groups, column.name)

        def refitted(learning: Mask) -> Floats:
            return self._fit_effects(record.rows.weight * learning).predict(record.table())

        groups = predicted_groups(record.rows, refitted, count, Stream.GROUPS.generator(record.seed))[0]
        return heterogeneity.group_effects(*self._after, record, groups, PREDICTED)

    def best_linear_projection(self, A: Any = None) -> pd.DataFrame:
        """Regress the treated rows' effects on an intercept and some columns, as they were before treatment.

        Parameters
        ----------
        A : a covariate's name, a list of names, or a table with a row for each row of the panel, optional

        Returns
        -------
        DataFrame
            Each coefficient's `estimate`, cluster-robust `se`, `t` and `p`.
        """
        record = self._described()
        record.rows.check_aligned(A=A)
        design = with_intercept(named_columns(record, A, "A"), record.rows.used)
        placed = pd.DataFrame(record.rows.spread(design.to_numpy()), columns=design.columns)
        return heterogeneity.projection(*self._after, placed)

    def _fit_effects(self, weight: Floats) -> CausalStack:
        if not self._coding:
            raise ValueError("effects are predicted from covariates, but fit was given none that vary")
        stack = CausalStack(n_jobs=self.n_jobs, random_state=self._fitted.training.seed % 2**32)
        return heterogeneity.fit_effects(*self._after, self._described().table(), weight, stack)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The effect on a treated unit that had these covariates before treatment, averaged over its treated periods.

        The first call fits a `CausalStack` to the units' changes, net of their predicted trends. With `return_std`,
        a pair of the effects and their standard errors.
        """
        check_is_fitted(self)
        if self._effects is None:
            self._effects = self._fit_effects(self._fitted.training.rows.weight)
        self._columns(X)
        table = as_frame(X).set_axis([source.name for source in self._layout.sources], axis=1)
        varying = [source.name for source in self._effects._forest._layout.sources]
        return self._effects.predict(table[varying], return_std)


def _cohorts(names: list[str]) -> str:
    if len(names) > _MOST_NAMED_COHORTS:
        return counted(len(names), "cohort")
    return f"the cohort{'s' * (len(names) > 1)} of {', '.join(names)}"
