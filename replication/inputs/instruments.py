"""One instrument or a table of several, as named numbers."""

from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Mask
from replication.inputs.columns import (
    TEXT,
    from_arrow,
    is_arrow,
    is_category,
    kind_of,
    plain,
    refuse_numbers_as_text,
)
from replication.inputs.covariates import Covariates, as_table
from replication.inputs.rows import RowDesign, as_column, label_numbers
from replication.inputs.sample import refuse_copies
from replication.inputs.treatment import read_propensity, read_treatment

MOST_INSTRUMENTS = 500


def read_instruments(z: Any, covariates: Covariates, used: Mask) -> dict[str, Floats]:
    """A column of categories becomes an indicator for each but the first."""
    z = from_arrow(z) if is_arrow(z) else z
    if np.ndim(z) != 2:
        name = getattr(z, "name", None)
        column = as_column(z, "z", len(used)).rename("z" if name is None else name)
        found = _read_column(column, "z", used, MOST_INSTRUMENTS)
    else:
        table = as_table(z, "z") if isinstance(z, pd.DataFrame) else pd.DataFrame(z).add_prefix("z")
        if len(table) != len(used) or table.empty:
            raise ValueError(
                f"z must have a row for each of the {len(used):,} rows, but has shape {table.shape}"
            )
        found = {}
        for name, column in table.items():
            found |= _read_column(plain(column), f"column {name!r} of z", used, MOST_INSTRUMENTS - len(found))
    for values in found.values():
        refuse_copies(covariates, values, "instrument, which leaves no overlap")
    return found


def _read_column(column: pd.Series, label: str, used: Mask, room: int) -> dict[str, Floats]:
    unordered = not column.cat.ordered if is_category(column) else kind_of(column) == TEXT
    levels = column[used].dropna().unique() if unordered else []
    if len(levels) > 2 and not is_category(column):
        refuse_numbers_as_text(column)
    if max(len(levels) - 1, 1) > room:
        raise ValueError(f"with {label}, there are more than {MOST_INSTRUMENTS} instruments")
    if len(levels) > 1:
        label_numbers(column, label, len(used))
    try:
        if len(levels) <= 2:
            return {str(column.name): read_treatment(column, label, used)}
    except ValueError:  # two labels other than yes and no
        if len(levels) < 2:
            raise
    return {f"{column.name}={level}": (column == level).to_numpy(float) for level in levels[1:]}


def read_known_means(z_hat: Any, instruments: dict[str, Floats], rows: RowDesign) -> list[Floats | None]:
    """E[z | X] for each instrument, where it is known by design."""
    if z_hat is None:
        return [None] * len(instruments)
    shape = len(rows.weight), len(instruments)
    if len(instruments) > 1 and np.shape(z_hat) != shape:
        raise ValueError(
            f"z_hat must have a column for each instrument, so shape {shape}, got {np.shape(z_hat)}"
        )
    columns = np.asarray(z_hat).T if np.shape(z_hat) == shape else [z_hat]
    return [
        read_propensity(given, z, "z", rows) for given, z in zip(columns, instruments.values(), strict=True)
    ]
