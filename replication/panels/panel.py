"""A long table as units by periods, with the period in which each unit is first treated."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.errors import NotIdentifiedError
from replication.inputs.columns import TEXT, is_category, kind_of
from replication.inputs.rows import RowDesign, as_column, label_numbers
from replication.wording import as_written

MOST_PERIODS, MOST_COMPARED = 1_000, 200_000_000
"""The second is units times cohorts times periods, each of which takes about 20 bytes."""


class Panel(NamedTuple):
    row: Indices
    """Units by periods: the row of the long table, or -1 if there is none of positive weight."""
    cohort: Indices
    """Each unit's first period with treatment. If it has none, the number of periods."""
    periods: list[Any]
    notes: list[str]

    @property
    def cohorts(self) -> list[int]:
        return [int(first) for first in np.unique(self.cohort) if first < len(self.periods)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def read_panel(unit: Any, time: Any, w: Floats, rows: RowDesign) -> Panel:
    used = np.flatnonzero(rows.used)
    units, names = pd.factorize(_labels(unit, "unit", len(w)).iloc[used])
    times, periods = _periods(_labels(time, "time", len(w)).iloc[used])
    count = len(periods)
    if not 2 <= count <= MOST_PERIODS:
        raise ValueError(f"time must have 2 to {MOST_PERIODS:,} periods, but has {count:,}")

    def place(position: Any) -> str:
        return f"unit {names.tolist()[units[position]]!r} in period {as_written(periods[times[position]])}"

    if (repeated := pd.Index(units * count + times).duplicated()).any():
        raise ValueError(
            f"a unit may have one row in each period, but there are more for {place(repeated.argmax())}. "
            f"Drop or average the {counted(repeated.sum(), 'repeated row')}"
        )
    treated = w[used] == 1
    cohort, start = np.full((2, len(names)), count)
    np.minimum.at(cohort, units[treated], times[treated])
    np.minimum.at(start, units, times)
    if (stopped := ~treated & (times > cohort[units])).any():
        raise ValueError(
            f"w must stay 1 once a unit is treated, but it switches off for {place(stopped.argmax())}. For the "
            "effect of ever having been treated, set w to 1 from each unit's first treated period on"
        )
    clusters = rows.units[used]
    if (
        rows.clustered
        and (moved := clusters != clusters[np.unique(units, return_index=True)[1]][units]).any()
    ):
        raise ValueError(
            f"clusters must hold whole units, but the cluster changes for {place(moved.argmax())}"
        )
    kept = cohort > start
    if not (cohort[kept] < count).any():
        raise NotIdentifiedError(
            "no unit is seen both before and after its treatment starts",
            "w must be 0 until a unit is treated, and 1 from then on",
        )
    if (size := len(names) * len(np.unique(cohort[cohort < count])) * count) > MOST_COMPARED:
        raise ValueError(
            f"units times cohorts times periods must be at most {MOST_COMPARED:,}, but is {size:,}. Use longer periods"
        )
    row = np.full((len(names), count), -1)
    row[units, times] = used
    notes = [f"Left out: {counted((~kept).sum(), 'unit')} treated from the start."] * (not kept.all())
    if gaps := (row[kept] < 0).any(axis=1).sum():
        notes.append(
            f"The panel is unbalanced: periods are missing for {gaps:,} of {kept.sum():,} units. Each comparison "
            "uses the units that are seen in both of its periods."
        )
    return Panel(row[kept], cohort[kept], periods, notes)


def _labels(values: Any, name: str, rows: int) -> pd.Series:
    label_numbers(values, name, rows)  # refuses missing ones
    return as_column(values, name, rows)


def _periods(time: pd.Series) -> tuple[Indices, list[Any]]:
    """Each row's place among the periods, and the periods in order."""
    if not (is_category(time) and time.cat.ordered):
        time = time.astype(object).infer_objects() if is_category(time) else time
        time = _from_text(time.astype("str")) if kind_of(time) == TEXT else time
    places, periods = pd.factorize(time, sort=True)
    return places, pd.Series(periods).convert_dtypes().tolist()


def _from_text(time: pd.Series) -> pd.Series:
    """Only what has one order: the alphabet would put "after" before "before", and 10 before 9."""
    if (numbers := pd.to_numeric(time, errors="coerce")).notna().all():
        return numbers
    if time.str.fullmatch(r"\d{4}[- ]?[Qq][1-4]").all():
        return time.str[:4] + "Q" + time.str[-1]
    if (dates := pd.to_datetime(time, errors="coerce", format="ISO8601")).notna().all():
        return dates
    raise ValueError(
        f"time holds text such as {time[dates.isna()].iloc[0]!r}, whose order is not clear. Make it numbers, dates "
        "or an ordered category"
    )
