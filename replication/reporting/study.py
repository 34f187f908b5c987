"""A user's table as one sample for each outcome, with the design that they stated."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.inputs.columns import is_text
from replication.inputs.covariates import read_covariates
from replication.inputs.instruments import read_instruments
from replication.inputs.missing_codes import once_blanked, refuse_codes
from replication.inputs.names import choose_columns, find_column
from replication.inputs.ordered_text import in_its_order
from replication.inputs.rows import RowDesign, finite_vector, read_rows
from replication.inputs.screening import describe_covariates
from replication.inputs.table import cluster_labels, complete_rows, split_table
from replication.inputs.treatment import is_binary
from replication.panels.panel import Panel, read_panel
from replication.reporting.choice import (
    Treatment,
    find_arm,
    label_of,
    propensity_columns,
    read_chances,
    read_treatment,
)
from replication.reporting.panel_shape import refuse_panel
from replication.reporting.request import Request

_DESIGN = ("instrument", "strata", "weights", "propensity", "unit", "time")
"""The roles that every row must have. Like the outcomes, they are covariates only if the user says so."""


class Study(NamedTuple):
    outcome: str
    y: Floats
    treatment: Treatment
    covariates: pd.DataFrame
    table: pd.DataFrame
    """All the file's columns, in the sample's rows."""
    names: dict[str, list[str]]
    """By role."""
    rows: RowDesign
    """The weights and the clusters."""
    instruments: pd.DataFrame | None
    chances: Floats | None
    """The stated propensities, as rows by arms."""
    panel: Panel | None
    notes: list[str]

    def columns(self, role: str) -> Any:
        """A table, with dates and times in their order. None if no column has this role."""
        if not self.names[role]:
            return None
        columns = self.table[self.names[role]].items()
        if role in ("clusters", "strata", "unit"):
            return pd.DataFrame(
                {name: cluster_labels(column, name) for name, column in columns}, self.table.index
            )
        return pd.DataFrame(
            {name: in_its_order(column) if is_text(column) else column for name, column in columns}
        )

    def column(self, role: str) -> Any:
        return self.columns(role).iloc[:, 0] if self.names[role] else None

    def without(self, covariates: Any) -> Study:
        return self._replace(covariates=self.covariates.drop(columns=list(covariates), errors="ignore"))


def roles_of(request: Request) -> dict[str, list[str]]:
    """The columns that each option names."""
    roles = ("outcome", "treatment", "clusters", *_DESIGN, "controls", "placebo", "by", "rule_on")
    given = {role: getattr(request, role) or [] for role in roles}
    given["propensity"] = propensity_columns(request.propensity)
    return {role: [names] if isinstance(names, str) else names for role, names in given.items()}


def read_studies(frame: pd.DataFrame, request: Request) -> tuple[list[Study], list[Study], list[str]]:
    """Those of the outcomes, those of the placebo outcomes, and notes on the data."""
    names = {
        role: [*dict.fromkeys(find_column(frame, name, role) for name in given)]
        for role, given in roles_of(request).items()
    }
    _check_roles(names)
    (treatment,) = names["treatment"]
    if request.unit is None and not request.cross_section:
        others = frame.drop(columns=[treatment, *names["outcome"]])
        refuse_panel(others, frame[treatment], next(iter(names["clusters"]), None))
    frame, notes = _without_arms(frame, treatment, request.drop_arm)
    needed = [(role, name) for role in _DESIGN for name in names[role]]
    rows, remarks = complete_rows(
        [(role, name, frame[name]) for role, name in needed], request.drop_incomplete
    )
    frame, taken = frame[rows], [treatment, *names["outcome"]]
    if request.covariates is None:
        taken += [*names["clusters"], *(name for _, name in needed)]
    else:
        _refuse_as_covariates(choose_columns(frame, request.covariates, request.exclude), names)

    studies = [_read_study(frame, outcome, names, taken, request) for outcome in names["outcome"]]
    # What was computed from one outcome is no covariate for another.
    shared = [name for name in studies[0].covariates if all(name in study.covariates for study in studies)]
    studies = [study.without(study.covariates.columns.difference(shared)) for study in studies]
    lenient = request._replace(drop_incomplete=True)
    placebos = [
        _read_study(studies[0].table, name, names, [*taken, name], lenient) for name in names["placebo"]
    ]
    placebos = [study.without(study.covariates.columns.difference(shared)) for study in placebos]
    notes = [
        describe_covariates(shared),
        *notes,
        *remarks,
        *(note for study in studies for note in study.notes),
    ]
    return studies, placebos, [*dict.fromkeys(notes)]


def _check_roles(names: dict[str, list[str]]) -> None:
    for role in ("outcome", "treatment"):
        for other, columns in names.items():
            if other != role and (shared := [name for name in columns if name in names[role]]):
                raise ValueError(f"--{other.replace('_', '-')} cannot use the {role}, {shared[0]!r}")
    if names["unit"] and names["unit"] == names["time"]:
        raise ValueError("--unit and --time must be two different columns")


def _refuse_as_covariates(chosen: pd.DataFrame, names: dict[str, list[str]]) -> None:
    for role in ("outcome", "treatment", "instrument"):
        if shared := [name for name in names[role] if name in chosen]:
            raise ValueError(f"--covariates cannot use the {role}, {shared[0]!r}")


def _without_arms(frame: pd.DataFrame, name: str, unwanted: list[str]) -> tuple[pd.DataFrame, list[str]]:
    if not unwanted:
        return frame, []
    places, levels = pd.factorize(frame[name], sort=True)
    arms = [*map(label_of, levels.tolist())]
    dropped = [find_arm(arm, arms, "--drop-arm") for arm in unwanted]
    if len(set(arms) - set(dropped)) < 2:
        raise ValueError(f"--drop-arm must leave at least two arms of {name!r}")
    gone = np.isin(places, [*map(arms.index, dropped)])
    return frame[~gone], [
        f"Rows left out with {' and '.join(map(repr, dropped))} of {name!r}: {gone.sum():,}."
    ]


def _read_study(
    frame: pd.DataFrame, outcome: str, names: dict[str, list[str]], taken: list[str], request: Request
) -> Study:
    roles = {role: next(iter(names[role]), None) for role in ("treatment", "clusters")}
    # So that a recoding of the instrument is no covariate.
    roles["instrument"] = next(iter(frame[names["instrument"]].select_dtypes("number")), None)
    sample, _, notes = split_table(
        frame,
        {"outcome": outcome} | roles,
        request.covariates,
        [*request.exclude, *taken],
        request.drop_incomplete,
        once_blanked(request.missing),
        binary=False,
    )
    if len(names["outcome"]) > 1:
        notes = [note.replace("the outcome", f"the outcome {outcome!r}") for note in notes]
        notes = [note.replace("Rows left out", f"For {outcome}, rows left out") for note in notes]
    table = frame.loc[sample.covariates.index]
    treatment = read_treatment(sample, names["treatment"][0], request)
    rows = read_rows(len(table), _weights(table, names["weights"]), sample.clusters, None)
    instruments, chances, assigned = None, None, treatment
    if names["instrument"]:
        instruments = _instruments(table[names["instrument"]], rows, request)
        z = instruments.iloc[:, 0].to_numpy()
        arms = ["0", "1"] * (instruments.shape[1] == 1 and is_binary(z))
        assigned = Treatment(" with ".join(names["instrument"]), z, arms, True, "")
    if request.propensity:
        chances = read_chances(request, table, assigned, rows)
    study = Study(
        outcome,
        sample.outcome,
        treatment,
        sample.covariates,
        table,
        names,
        rows,
        instruments,
        chances,
        None,
        notes,
    )
    return _as_panel(study, request.covariates is not None) if request.unit else study


def _instruments(columns: pd.DataFrame, rows: RowDesign, request: Request) -> pd.DataFrame:
    """Categories become indicators."""
    no_covariates = read_covariates(np.zeros((len(columns), 1)))
    found = pd.DataFrame(read_instruments(columns, no_covariates, rows.used), columns.index)
    for name, column in found.items() if "none" not in request.missing else ():
        refuse_codes(column.to_numpy(), "instrument", name, {})
    return found


def _weights(table: pd.DataFrame, names: list[str]) -> Floats | None:
    if not names:
        return None
    weights = finite_vector(table[names[0]], f"the weight {names[0]!r}", len(table))
    if (weights < 0).any() or not weights.any():
        raise ValueError(
            f"the weights {names[0]!r} must be positive or zero, but row {table.index[weights.argmin()]} has "
            f"{weights.min():g}" + ", like all others" * (not weights.any())
        )
    return weights


def _as_panel(study: Study, chosen: bool) -> Study:
    """Unless the covariates were `chosen`, without those that would leave the treated no similar control."""
    panel = read_panel(study.column("unit"), study.column("time"), study.treatment.values, study.rows)
    units, periods = np.nonzero(panel.row >= 0)
    seen = study.covariates.iloc[panel.row[units, periods], : 0 if chosen else None]
    cells = panel.cohort[units] * len(panel.periods) + periods
    timing = [name for name, column in seen.items() if column.groupby(cells).nunique(dropna=False).max() == 1]
    naming = [name for name, column in seen.items() if name not in timing and _names_units(column, units)]
    reasons = {"follow from the period and the start of treatment": timing, "only name units": naming}
    notes = [
        f"Columns left out because they {why}: {', '.join(names)}." for why, names in reasons.items() if names
    ]
    return study.without([*timing, *naming])._replace(panel=panel, notes=study.notes + notes)


def _names_units(column: pd.Series, units: Indices) -> bool:
    """A second label for each unit, or one unit's dummy."""
    if column.groupby(units).nunique(dropna=False).max() > 1:
        return False
    sizes = column.groupby(units).first().value_counts()
    sizes = sizes[sizes > 0]
    return bool((sizes == 1).sum() >= len(sizes) - 1 and (len(sizes) == 2 or column.dtype.kind not in "fM"))
