"""A user's data file as a table. What is ambiguous is an error that names the cause."""

import csv
import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from replication.inputs.columns import (
    LARGEST_EXACT_INTEGER,
    NUMBERS,
    as_doubles,
    as_numbers,
    is_text,
    kind_of,
)
from replication.inputs.files.cells import MOST_BYTES, Cells, refuse_faults
from replication.inputs.files.labels import with_labels
from replication.inputs.files.numbers import as_labels, look_alikes, typed_columns
from replication.inputs.files.statistical import read_labelled, read_parquet, read_r
from replication.inputs.missing_codes import blank_codes, describe_blanked, read_codes, refuse_codes
from replication.inputs.names import choose_columns, find_column
lazy from replication.inputs.files.delimited import COMPRESSIONS, cells_of, read_layout
lazy from replication.inputs.files.workbooks import read_workbook

DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}
FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"], "labelled"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".rds", ".rdata", ".rda"], "r"),
}
_ID_ROLES = ("clusters", "strata", "unit")
_NUMERIC_ROLES = ("outcome", "placebo", "weights", "propensity", "time")
_CHECKED_ROLES = ("outcome", "placebo", "treatment", "instrument")  # for codes of missing values
_FEWEST_SUMMED = 10  # fewer values may add up to the next by chance
_UNREADABLE = (ValueError, LookupError, EOFError, OSError, csv.Error, struct.error, pyarrow.ArrowException)
_NOT_UNPACKED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError)


class FileOptions(NamedTuple):
    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    sheet: str | None = None
    missing: Any = ()


def read_table(
    path: Path,
    options: FileOptions,
    roles: Mapping[str, str | Sequence[str] | None] = {},
    covariates: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    named_arms: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """The table, with its data rows numbered from 1, and notes on how it was read.

    Only the covariates and the columns with `roles` are interpreted, so a fault in another one stops nothing.
    With `named_arms`, a treatment of 0 and 1 keeps its value labels if they say which is the baseline.
    """
    with naming(path):
        cells = read_cells(path, options)
        frame = _filled_part(cells)
        role_of: dict[str, str] = {}  # a column's first role counts
        for role, given in roles.items():
            for name in [given] if isinstance(given, str) else given or ():
                role_of.setdefault(find_column(frame, name, role), role)
        used = list(dict.fromkeys([*choose_columns(frame, covariates, exclude), *role_of]))
        refuse_faults(cells.faults, used)
        return _interpreted(frame, cells, used, role_of, options, named_arms), cells.notes


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a file becomes a ValueError that names it."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not in the encoding {getattr(error, 'encoding', 'given')}. Save it as UTF-8, or pass "
            "--encoding (such as cp1252 or utf-16)"
        ) from None
    except (*_UNREADABLE, *_NOT_UNPACKED) as error:
        raise ValueError(f"{path}: {error}") from None


def format_of(path: Path) -> str:
    return FORMATS.get(path.suffix.lower(), "text")


def read_cells(path: Path, options: FileOptions) -> Cells:
    if not path.is_file():
        raise ValueError("there is no such file")
    if not path.stat().st_size:
        raise ValueError("it is empty")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES >> 30} GB. Save fewer rows or columns")
    if format_of(path) == "text":
        if path.suffix.lower() in COMPRESSIONS and format_of(path.with_suffix("")) != "text":
            raise ValueError("only text is read in compressed form. Unpack it first")
        return cells_of(read_layout(path, options.encoding))
    if format_of(path) == "workbook":
        return read_workbook(path, options.sheet)
    if format_of(path) == "parquet":
        return read_parquet(path)
    return (read_r if format_of(path) == "r" else read_labelled)(path, options.encoding)


def _filled_part(cells: Cells) -> pd.DataFrame:
    """Without row names, empty rows, and empty columns that have no name."""
    frame = cells.frame.drop(columns=[cells.row_names] if cells.row_names else [])
    if cells.row_names:
        cells.notes.append("The first column has no name and labels each row, so it was read as row names.")
    empty = np.ones(len(frame), bool)
    for name, column in frame.items():
        if empty.any():
            empty[empty] = _is_blank(column[empty])
        if name.startswith("unnamed ") and _is_blank(column).all():
            frame = frame.drop(columns=name)
    frame = frame[~empty] if empty.any() else frame
    if frame.empty:
        raise ValueError("it has no rows of data")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _is_blank(column: pd.Series) -> Any:
    return (as_labels(column, typed=True) if column.dtype == "str" else column).isna().to_numpy()


def _interpreted(
    frame: pd.DataFrame,
    cells: Cells,
    used: list[str],
    role_of: dict[str, str],
    options: FileOptions,
    named_arms: bool,
) -> pd.DataFrame:
    declared = read_codes(options.missing, frame).with_labels(cells.value_labels)
    # Words such as "refused" must go before a column can be numbers, and "-99.0" is -99 only after that.
    frame, blanked = blank_codes(frame, declared)
    ids = [name for name in used if role_of.get(name) in _ID_ROLES]
    text = [name for name in used if is_text(frame[name]) and name not in ids]
    for name in (name for name in ids if is_text(frame[name])):
        frame[name] = as_labels(frame[name], cells.typed)
        cells.notes += [f"Column {name!r} {remark}." for remark in look_alikes(frame[name])]
    typed = typed_columns(frame[text], options.decimal, cells.usual_decimal, cells.typed, cells.notes)
    frame, later = blank_codes(pd.DataFrame(dict(frame.items()) | typed, copy=False), declared)
    cells.notes += describe_blanked(blanked + later)
    plain = {name: _in_a_plain_type(frame[name]) for name in used if name not in ids}
    frame = pd.DataFrame(dict(frame.items()) | plain, copy=False)

    for name in (name for name in used if name in cells.value_labels and name not in ids):
        labels, role = cells.value_labels[name], role_of.get(name)
        if role in _CHECKED_ROLES and not declared.complete and kind_of(frame[name]) == NUMBERS:
            refuse_codes(as_doubles(as_numbers(frame[name], NUMBERS)), role, name, labels)
        arms = named_arms and role == "treatment"
        frame[name] = with_labels(frame[name], labels, name in cells.ordinal, role in _NUMERIC_ROLES, arms)
    return _without_totals(frame, cells.notes)


def _in_a_plain_type(column: pd.Series) -> pd.Series:
    """Dates as pandas' own, other numbers as doubles, and integers that those would round as labels."""
    if column.dtype.kind in "fM" or column.dtype in ("category", "str"):
        return column
    if pd.api.types.infer_dtype(column) == "date":
        return pd.to_datetime(column)
    if kind_of(column) != NUMBERS:
        return column
    numbers = as_doubles(as_numbers(column, NUMBERS))
    if np.nanmax(np.abs(numbers)) >= LARGEST_EXACT_INTEGER:
        return column.astype("str").astype("category")
    return pd.Series(numbers, column.index)


def _without_totals(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    sums = 0
    for _, column in frame.select_dtypes("floating").items():
        others, last = column.to_numpy(np.float64)[:-1], column.iloc[-1]
        if pd.notna(last) and np.count_nonzero(np.abs(others) > 0) > _FEWEST_SUMMED:
            if not np.isclose(last, np.nansum(others), rtol=1e-4, atol=0):
                return frame
            sums += 1
    if sums < 2:
        return frame
    notes.append("The last row holds the sums of the others, so it was left out.")
    return frame.iloc[:-1]
