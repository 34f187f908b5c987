"""A file's cells as its format stores them, before any is interpreted."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

MOST_BYTES = 2**30
MOST_CELLS = 200_000_000
IN_SECONDS = "Column {!r} holds times or durations, which were read as seconds."


@dataclass
class Cells:
    frame: pd.DataFrame
    typed: bool = True
    """Whether the format tells text from numbers and has missing values of its own."""
    usual_decimal: str | None = "."
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    ordinal: set[str] = field(default_factory=set)
    row_names: str | None = None
    """The column that only names the rows."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why a column cannot be used."""
    notes: list[str] = field(default_factory=list)


def refuse_faults(faults: dict[str, str], used: Container[str]) -> None:
    if faulty := [name for name in faults if name in used]:
        raise ValueError(f"column {faulty[0]!r} {faults[faulty[0]]}")


def refuse_too_many(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise ValueError(
            f"it has {rows:,} rows and {columns:,} columns, and the limit is {MOST_CELLS:,} cells. Save fewer of them"
        )
