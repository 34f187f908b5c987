"""Recognising a panel that the user has not called one: a unit and a period that together name each row."""

import re
import shlex

import numpy as np
import pandas as pd

from replication.arrays import Indices
from replication.inputs.columns import is_text
from replication.panels.panel import MOST_PERIODS

_TIME_WORDS = re.compile(
    r"t|yr|qtr|\w*(year|date)|wave|period|time|month|quarter|round|week|day|visit|season"
)
_BIRTH = re.compile(r"birth|born|dob|yob", re.IGNORECASE)  # siblings' years differ, but are no periods
_FIRST_YEAR, _LAST_YEAR = 1800, 2100
_JUDGED_UNITS = 500
_FEWEST_DUE, _MOST_REPEATED = 10, 0.05
"""Unrelated columns would repeat so many pairs of unit and period, and a panel repeats at most this share of them."""
_FEWEST_STARTS = 10


def refuse_panel(frame: pd.DataFrame, treatment: pd.Series, clusters: str | None) -> None:
    """`frame` has the columns that may be the unit or the period."""
    coded = {
        name: pd.factorize(column)[0]
        for name, column in frame.items()
        if column.dtype.kind != "f" or _whole(column)
    }
    sizes = {name: int(codes.max()) + 1 for name, codes in coded.items()}
    periods = [name for name in coded if 2 <= sizes[name] <= MOST_PERIODS and not _BIRTH.search(name)]
    timely = {name: _is_timely(frame[name]) for name in periods}
    for time in sorted(periods, key=lambda name: (not timely[name], is_text(frame[name]))):
        for unit in sorted(coded, key=lambda name: name != clusters):
            if (
                unit != time
                and 2 * sizes[unit] * sizes[time] > len(frame)
                and _name_each_row(coded[unit], coded[time])
                and (timely[time] or _starts_and_stays(treatment, coded[unit], frame[time]))
            ):
                group, period = shlex.quote(unit), shlex.quote(time)
                raise ValueError(
                    f"this is a panel: the same {sizes[unit]:,} values of {unit!r} recur over {sizes[time]:,} of "
                    f"{time!r}, and comparing its rows as they are would take lasting differences for effects. For "
                    f"difference in differences, which needs a treatment that starts and stays on, pass --unit {group} "
                    f"--time {period}. To go on without them, pass --cross-section --clusters "
                    f"{shlex.quote(clusters or unit)}, and for fixed effects add --strata {group} {period}"
                )


def _whole(column: pd.Series) -> bool:
    return not (column % 1).any()


def _is_timely(column: pd.Series) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(column.name)).lower())
    values = pd.Series(column.dropna().unique())
    if column.dtype.kind == "M" or any(map(_TIME_WORDS.fullmatch, words)):
        return True
    years = values.astype("str").str.extract(r"^(\d{4})(?:$|\D)")[0].astype("float64")
    return bool(years.between(_FIRST_YEAR, _LAST_YEAR).all())


def _name_each_row(unit: Indices, time: Indices) -> bool:
    judged = (unit >= 0) & (unit < _JUDGED_UNITS) & (time >= 0)
    unit, time = unit[judged], time[judged]

    def pairs(codes: Indices) -> float:
        counts = np.unique(codes, return_counts=True)[1]
        return float(counts @ (counts - 1) / 2)

    due = pairs(unit) * pairs(time) / max(len(unit) * (len(unit) - 1) / 2, 1)
    return due >= _FEWEST_DUE and pairs(unit * MOST_PERIODS + time) <= _MOST_REPEATED * due


def _starts_and_stays(treatment: pd.Series, unit: Indices, time: pd.Series) -> bool:
    """Along this column, some units change their treatment once and in one direction, and others never."""
    order = np.lexsort([pd.to_numeric(time.astype(object), errors="coerce"), unit])
    steps = np.diff(pd.factorize(treatment)[0][order])[np.diff(unit[order]) == 0]
    changes = steps[steps != 0]
    return bool(_FEWEST_STARTS <= len(changes) <= unit.max() and np.ptp(changes) == 0)
