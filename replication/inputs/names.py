"""Columns, by the names that a user types."""

from collections.abc import Sequence
from difflib import get_close_matches

import pandas as pd


def find_column(frame: pd.DataFrame, name: str, argument: str) -> str:
    """The column of that name, in any letter case if that is unambiguous."""
    if name in frame.columns:
        return name
    alike = [column for column in frame.columns if column.strip().casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    close = alike or get_close_matches(name, list(frame.columns)) or list(frame.columns[:20])
    raise ValueError(f"{argument}: there is no column {name!r}. The table has {', '.join(map(repr, close))}")


def choose_columns(
    frame: pd.DataFrame, covariates: Sequence[str] | None, exclude: Sequence[str]
) -> pd.DataFrame:
    """In the table's order, so that the order of the names changes nothing."""

    def named(names: Sequence[str], argument: str) -> set[str]:
        words = map(str, [names] if isinstance(names, str) else names)
        # One word may hold several names, with commas between them.
        parts = [part for word in words for part in ([word] if word in frame else word.split(",")) if part]
        return {find_column(frame, part, argument) for part in parts}

    wanted = set(frame.columns) if covariates is None else named(covariates, "covariates")
    return frame.loc[:, frame.columns.isin(wanted - named(exclude, "exclude"))]
