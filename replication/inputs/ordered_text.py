"""Text that has an order of its own: dates, durations, and numbers with an open end such as "4+"."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from replication.inputs.columns import mostly_matches

_DATE = (
    r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3,9}[- ,]*\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
    r"([ T].*)?"
)
# Those that pandas does not guess: Stata's, and years of two digits.
_FORMATS = ["ISO8601", "%d%b%Y", "%d%b%Y %H:%M:%S", "%d%b%y", "%d-%b-%y", "%d %b %y"]
_FORMATS += [mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%y"), ("%m", "%d", "%y"))]
_HALF_A_CENTURY = pd.Timedelta(days=50 * 365)
_DURATION = (
    r"(?i)^(?P<minus>-)?(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?$"
)
_OPEN_ENDED = (
    r"^(?P<below><=?|≤|under |less than )?(?P<above>>=?|≥|over |more than )? *(?P<number>-?\d+(?:\.\d+)?)"
    r"(?P<less> or (?:less|fewer))?(?P<more> ?\+| (?:or|and) (?:more|over|older|above))?$"
)


def in_its_order(column: pd.Series) -> pd.Series:
    """A column of text as dates, as seconds or as an ordered category, if it is one, and otherwise as it is."""
    places, distinct = pd.factorize(column.astype("str"))
    levels = pd.Series(distinct, name=column.name).str.strip()
    if mostly_matches(levels, _DATE):
        ordered = _dates(levels)
    else:
        ordered = _seconds(levels) if mostly_matches(levels, _DURATION) else _open_ended(levels)
    if ordered is None:
        return column
    return pd.Series(ordered.array.take(places, allow_fill=True), column.index, name=column.name)


def _dates(levels: pd.Series) -> pd.Series | None:
    example = levels[levels.str.fullmatch(_DATE)].iloc[0]
    with warnings.catch_warnings(action="ignore"):  # that the day cannot be first
        day_first = (False,) if example[:4].isdigit() else (False, True)
        guesses = [guess_datetime_format(example, dayfirst=first) for first in day_first]
    readings = {
        form: pd.to_datetime(levels, format=form, errors="coerce", utc=True).dt.tz_localize(None)
        for form in dict.fromkeys(filter(None, [*guesses, *_FORMATS]))
        if pd.notna(pd.to_datetime(example, format=form, errors="coerce"))
    }
    whole = {form: dates for form, dates in readings.items() if dates.notna().all()}
    advice = "Write its dates like 2024-12-31, or leave it out"
    if not whole:
        best = max(readings.values(), key=pd.Series.count, default=None)
        if best is None:
            return None
        stray = levels[best.isna()].iloc[0]
        raise ValueError(
            f"column {levels.name!r} holds dates such as {example!r}, but also {stray!r}. {advice}"
        )
    (form, dates), *others = whole.items()
    if any(not other.rank().equals(dates.rank()) for _, other in others):
        raise ValueError(
            f"{example!r} in column {levels.name!r} could have the day or the month first. {advice}"
        )
    if "%y" in form and dates.max() - dates.min() > _HALF_A_CENTURY:
        raise ValueError(f"column {levels.name!r} has dates without a century, such as {example!r}. {advice}")
    return dates


def _seconds(levels: pd.Series) -> pd.Series:
    parts, advice = levels.str.extract(_DURATION), "Write all its values like 33:30:00, or leave it out"
    if (stray := parts["hours"].isna()).any():
        raise ValueError(
            f"column {levels.name!r} holds times such as {levels[~stray].iloc[0]!r}, but also "
            f"{levels[stray].iloc[0]!r}. {advice}"
        )
    if 0 < (short := parts["seconds"].isna()).sum() < len(levels):
        raise ValueError(
            f"beside {levels[~short].iloc[0]!r} in column {levels.name!r}, {levels[short].iloc[0]!r} could start "
            f"with hours or with minutes. {advice}"
        )
    days, hours, minutes, seconds = (
        parts[name].str.replace(",", ".").astype("float64").fillna(0)
        for name in ("days", "hours", "minutes", "seconds")
    )
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * (parts["half"].str.lower() == "p"))
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * np.where(parts["minus"].isna(), 1, -1)


def _open_ended(levels: pd.Series) -> pd.Series | None:
    if not levels.str.contains(r"\d").all():
        return None
    parts = levels.str.lower().str.extract(_OPEN_ENDED)
    number = parts["number"].astype("float64")
    top, bottom = (parts[ends].notna().any(axis=1) for ends in (["above", "more"], ["below", "less"]))
    at_the_ends = (number[top] == number.max()).all() and (number[bottom] == number.min()).all()
    if number.hasnans or not (top | bottom).any() or not at_the_ends:
        return None
    places = pd.Series(list(zip(number, top.astype(int) - bottom, strict=True)))
    names = levels.groupby(places).transform("first")
    return names.astype(pd.CategoricalDtype(names.iloc[np.argsort(places.to_numpy())].unique(), ordered=True))
