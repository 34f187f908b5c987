"""A user's table, divided into outcome, treatment, clusters and screened covariates."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inputs.columns import is_text, refuse_numbers_as_text
from replication.inputs.covariates import as_frame
from replication.inputs.rows import as_column, finite_vector, shared_index
from replication.inputs.screening import screen
from replication.inputs.treatment import read_treatment


class Variables(NamedTuple):
    covariates: pd.DataFrame
    outcome: Floats
    treatment: Floats
    clusters: Any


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
        return {
            find_column(frame, str(name), argument) for name in ([names] if isinstance(names, str) else names)
        }

    wanted = set(frame.columns) if covariates is None else named(covariates, "covariates")
    return frame.loc[:, frame.columns.isin(wanted - named(exclude, "exclude"))]


def split_table(
    data: Any,
    roles: dict[str, Any],
    covariates: Sequence[str] | None,
    exclude: Sequence[str],
    drop_incomplete: bool,
) -> tuple[Variables, dict[str, str], list[str]]:
    """`roles` gives the outcome, the treatment and any clusters, by column name or by value.

    Returns the sample, the roles' names, and notes on what was left out.
    """
    frame = as_frame(data)
    shared_index(data=data, **roles)
    names, values = {}, pd.DataFrame(index=frame.index)
    for role, given in roles.items():
        if isinstance(given, str):
            names[role] = find_column(frame, given, role)
            values[role] = frame[names[role]]
        elif given is not None:
            if len(given) != len(frame):
                raise ValueError(f"{role} has {len(given):,} values, but the table has {len(frame):,} rows")
            names[role], values[role] = (
                str(getattr(given, "name", None) or role),
                as_column(given, role, len(frame)).array,
            )
    if not {"outcome", "treatment"} <= names.keys() or names["outcome"] == names["treatment"]:
        raise ValueError("the outcome and the treatment must be two different columns")
    candidates = choose_columns(frame, covariates, exclude)
    if covariates is None:
        taken = [names[role] for role, given in roles.items() if isinstance(given, str)]
        candidates = candidates.drop(columns=taken, errors="ignore")

    notes, incomplete = [], values.isna().any(axis=1).to_numpy()
    if incomplete.any():
        role = values.isna().any().idxmax()
        if not drop_incomplete or incomplete.all():
            raise ValueError(
                f"the {role} {names[role]!r} is missing in {values[role].isna().sum():,} of {len(frame):,} rows, "
                f"first in row {values[role].isna().idxmax()}. To leave such rows out, pass --drop-incomplete "
                "(in Python, drop_incomplete=True)"
            )
        notes.append(f"Rows left out for a missing {' or '.join(values.columns)}: {incomplete.sum():,}.")
        candidates, values = candidates[~incomplete], values[~incomplete]

    if is_text(values["outcome"]):
        refuse_numbers_as_text(values["outcome"].rename(names["outcome"]))
    outcome = finite_vector(values["outcome"], f"the outcome {names['outcome']!r}", len(values))
    if outcome.min() == outcome.max():
        raise ValueError(f"the outcome {names['outcome']!r} is {outcome[0]:g} in every row")
    every_row = np.ones(len(values), bool)
    treatment = read_treatment(
        values["treatment"], f"the treatment {names['treatment']!r}", every_row, binary=True
    )
    screened = screen(candidates, {"outcome": outcome, "treatment": treatment}, chosen=covariates is not None)
    clusters = values["clusters"].to_numpy() if "clusters" in values else None
    return Variables(screened.covariates, outcome, treatment, clusters), names, notes + screened.notes
