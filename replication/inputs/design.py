"""What users say of their design: strata, and controls that enter on their own scale."""

from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inputs.columns import from_arrow, is_arrow
from replication.inputs.copies import copies_of
from replication.inputs.covariates import numeric_covariates
from replication.inputs.rows import MOST_FURTHER_LEVELS, RowDesign, Strata, label_numbers

_ROWS_A_CONTROL = 2


def with_design(rows: RowDesign, strata: Any, controls: Any, y: Floats, w: Floats) -> RowDesign:
    if strata is not None:
        rows = rows._replace(strata=_read_strata(_table(strata, "strata", len(y))))
    if controls is not None:
        rows = rows._replace(controls=_read_controls(_table(controls, "controls", len(y)), rows, y, w))
    return rows


def _table(given: Any, argument: str, rows: int) -> pd.DataFrame:
    given = from_arrow(given) if is_arrow(given) else given
    if np.ndim(given) not in (1, 2) or len(given) != rows:
        raise ValueError(f"{argument} must have a value, or a row of values, for each of the {rows:,} rows")
    table = pd.DataFrame(given)
    named = hasattr(given, "columns") or getattr(given, "name", None) is not None
    return table if named else table.add_prefix(argument)


def _read_strata(table: pd.DataFrame) -> list[Strata]:
    strata = [
        Strata(repr(name), label_numbers(column, f"column {name!r} of strata", len(table)), stated=True)
        for name, column in table.items()
    ]
    if (further := sum(sorted(one.codes.max() + 1 for one in strata)[:-1])) > MOST_FURTHER_LEVELS:
        raise ValueError(
            f"besides those of its finest column, strata has {further:,} levels. The limit is {MOST_FURTHER_LEVELS:,}"
        )
    return strata


def _read_controls(table: pd.DataFrame, rows: RowDesign, y: Floats, w: Floats) -> Floats:
    """Categories become indicators. A missing value becomes the mean, beside an indicator."""
    numbers = numeric_covariates(table)
    for role, values in {"outcome": y, "treatment": w}.items():
        if copies := copies_of(values, [*numbers.to_numpy().T]):
            raise ValueError(
                f"column {numbers.columns[copies[0]]!r} is a copy of the {role}. Leave it out of controls"
            )
    numbers = numbers / numbers[rows.used].abs().max()  # so that squares cannot overflow
    columns = (
        np.hstack([(numbers - numbers[rows.used].mean()).fillna(0), numbers.isna()]) * rows.used[:, None]
    )
    columns = columns[:, np.ptp(columns[rows.used], axis=0) > 0]
    if columns.shape[1] * _ROWS_A_CONTROL > rows.used.sum():
        raise ValueError(
            f"controls make {columns.shape[1]:,} columns, which is too many for {rows.used.sum():,} rows"
        )
    return (columns - columns[rows.used].mean(axis=0)) / columns[rows.used].std(axis=0)
