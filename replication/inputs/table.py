"""A user's table, divided into outcome, treatment, instrument, clusters and screened covariates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inputs.columns import is_category, is_text, refuse_numbers_as_text
from replication.inputs.covariates import as_frame
from replication.inputs.missing_codes import blank_codes, describe_blanked, read_codes, refuse_codes
from replication.inputs.names import choose_columns, find_column
from replication.inputs.rows import as_column, finite_vector, shared_index
from replication.inputs.screening import usable_columns
from replication.inputs.treatment import read_treatment


class Variables(NamedTuple):
    covariates: pd.DataFrame
    outcome: Floats
    treatment: Floats
    clusters: Any
    arms: list[Any] | None = None
    """The names of a treatment's arms, if it has named ones. `treatment` then holds their places."""
    overview: Sequence[str] = ()
    """Sentences on the covariates used and those left out."""


class Divided(NamedTuple):
    names: dict[str, str]  # by role
    candidates: pd.DataFrame  # for covariates, in all rows
    rows: Any  # the complete ones, which the targets and clusters have
    targets: dict[str, Floats]  # by role
    arms: list[Any] | None
    clusters: Any
    notes: list[str]


def split_table(
    data: Any,
    roles: dict[str, Any],
    covariates: Sequence[str] | None,
    exclude: Sequence[str],
    drop_incomplete: bool,
    missing: Any = (),
    binary: bool = True,
) -> tuple[Variables, dict[str, str], list[str]]:
    """`roles` gives the outcome, the treatment and any instrument or clusters, by column name or by value.

    Unless the treatment must be `binary`, it may be a dose or have named arms, and there need be no covariate.
    Returns the sample, the roles' names, and notes on what was left out.
    """
    if roles.get("outcome") is None or roles.get("treatment") is None:
        raise ValueError("the outcome and the treatment must be two different columns")
    parts = divide_table(data, roles, covariates, exclude, drop_incomplete, missing, binary)
    screened = usable_columns(
        parts.candidates, parts.targets, covariates is not None, parts.rows, required=binary, dense=True
    )
    sample = Variables(
        screened.covariates,
        parts.targets["outcome"],
        parts.targets["treatment"],
        parts.clusters,
        parts.arms,
        screened.overview,
    )
    return sample, parts.names, parts.notes + screened.notes


def divide_table(
    data: Any,
    roles: dict[str, Any],
    covariates: Sequence[str] | None,
    exclude: Sequence[str],
    drop_incomplete: bool,
    missing: Any,
    binary: bool,
) -> Divided:
    """All that comes before screening, for any set of roles."""
    frame = as_frame(data)
    shared_index(data=data, **roles)
    declared = read_codes(missing, frame)
    frame, blanked = blank_codes(frame, declared)
    names, values = _role_columns(frame, roles)
    if "outcome" in names and names["outcome"] == names.get("treatment"):
        raise ValueError("the outcome and the treatment must be two different columns")
    candidates = choose_columns(frame, covariates, exclude)
    if covariates is None:
        taken = [names[role] for role, given in roles.items() if isinstance(given, str)]
        candidates = candidates.drop(columns=taken, errors="ignore")
    rows, notes = complete_rows([(role, name, values[role]) for role, name in names.items()], drop_incomplete)
    values = values[rows]

    targets, arms = {}, None
    for role in (role for role in names if role != "clusters"):
        column = values[role].rename(names[role])
        if role == "outcome":
            targets[role] = _outcome(column, names[role])
        elif role == "treatment" and not binary and _has_named_arms(column):
            places, levels = pd.factorize(column, sort=True)
            targets[role], arms = places.astype(np.float64), list(levels)
        else:
            name, every_row = f"the {role} {names[role]!r}", np.ones(len(column), bool)
            targets[role] = read_treatment(column, name, every_row, binary and role == "treatment")
        if not declared.complete:
            refuse_codes(targets[role], role, names[role], {})
    clusters = cluster_labels(values["clusters"], names["clusters"]) if "clusters" in names else None
    return Divided(names, candidates, rows, targets, arms, clusters, describe_blanked(blanked) + notes)


def _role_columns(frame: pd.DataFrame, roles: dict[str, Any]) -> tuple[dict[str, str], pd.DataFrame]:
    """Each role's name and values."""
    names, values = {}, pd.DataFrame(index=frame.index)
    for role, given in roles.items():
        if isinstance(given, str):
            names[role] = find_column(frame, given, role)
            values[role] = frame[names[role]]
        elif given is not None:
            if len(given) != len(frame):
                raise ValueError(f"{role} has {len(given):,} values, but the table has {len(frame):,} rows")
            names[role] = str(getattr(given, "name", None) or role)
            values[role] = as_column(given, role, len(frame)).array
    return names, values


def complete_rows(needed: list[tuple[str, str, pd.Series]], drop_incomplete: bool) -> tuple[Any, list[str]]:
    """The rows that have all these columns, each given with its role and its name."""
    lacking = [(role, name, column.isna()) for role, name, column in needed if column.hasnans]
    if not lacking:
        return slice(None), []
    incomplete = np.any([absent for *_, absent in lacking], axis=0)
    role, name, absent = lacking[0]
    if not drop_incomplete or incomplete.all():
        raise ValueError(
            f"the {role} {name!r} is missing in {absent.sum():,} of {len(absent):,} rows, "
            f"first in row {absent.idxmax()}. To leave such rows out, pass --drop-incomplete "
            "(in Python, drop_incomplete=True)"
        )
    roles = " or ".join(dict.fromkeys(role for role, *_ in lacking))
    return ~incomplete, [f"Rows left out for a missing {roles}: {incomplete.sum():,}."]


def cluster_labels(column: pd.Series, name: str) -> Any:
    """Ids that were rounded before they reached us may have merged, which no reading can undo."""
    labels = column.to_numpy()
    if labels.dtype.kind == "f":
        rounded = np.abs(labels) > 2.0 ** (np.finfo(labels.dtype).nmant + 1)
    else:
        rounded = is_text(column) and column.astype("str").str.fullmatch(r"\d[.,]\d{1,5}E\+\d\d").to_numpy()
    if np.any(rounded):
        raise ValueError(
            f"the clusters {name!r} have ids such as {labels[rounded][0]}, which were rounded when they were "
            "stored as floating-point numbers, so clusters may have merged. Store the ids as text"
        )
    return labels


def _outcome(column: pd.Series, name: str) -> Floats:
    if is_text(column):
        refuse_numbers_as_text(column)
    outcome = finite_vector(column, f"the outcome {name!r}", len(column))
    if outcome.min() == outcome.max():
        raise ValueError(f"the outcome {name!r} is {outcome[0]:g} in every row")
    return outcome


def _has_named_arms(column: pd.Series) -> bool:
    if is_text(column):
        refuse_numbers_as_text(column)
    elif not is_category(column):
        return False
    words = {str(level).strip().lower() for level in column.unique()}
    return not words <= {"yes", "no", "true", "false", "0", "1"}
