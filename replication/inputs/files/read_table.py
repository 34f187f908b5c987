"""A user's data file as a table. What is ambiguous is an error that names the cause."""

import csv
import io
import struct
import zipfile
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.csv

from replication.inputs.columns import is_text
from replication.inputs.files.numbers import typed_columns

MAX_BYTES = 2**30
# In order of preference: a comma in a file of semicolons is a decimal mark, and a space may be anywhere.
_SEPARATORS = "\t;|, "
_SAMPLED_LINES = 200
_NUMBER = r"[+-]?[\d.,]*\d([eE][+-]?\d+)?"


def read_table(
    path: Path, encoding: str, decimal: str | None, sheet: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table, with its data rows numbered from 1, and notes on how it was read."""
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(
            f"{path} is larger than the limit of {MAX_BYTES >> 30} GB. Save fewer rows or columns"
        )
    suffix, notes = path.suffix.lower(), list[str]()
    try:
        if suffix in (".parquet", ".pq"):
            frame = _with_numbers(pd.read_parquet(path), decimal, notes)
        elif suffix == ".dta":
            frame = _with_numbers(pd.read_stata(path, convert_categoricals=False), decimal, notes)
        elif suffix in (".xlsx", ".xlsm"):
            frame = _with_numbers(_read_sheet(path, sheet, notes), decimal, notes)
        elif suffix in (".xls", ".ods", ".sav", ".rds", ".rdata", ".sas7bdat", ".gz", ".zip"):
            raise ValueError("this format is not read. Save it as .csv, .xlsx, .dta or .parquet")
        else:
            frame = _read_delimited(path.read_text(encoding), decimal, notes)
    except UnicodeError:
        raise ValueError(
            f"{path} is not in the encoding {encoding.removesuffix('-sig')}. Save it as UTF-8, or pass --encoding "
            "(such as cp1252 or utf-16)"
        ) from None
    except (
        ValueError,
        LookupError,
        csv.Error,
        zipfile.BadZipFile,
        struct.error,
        pyarrow.ArrowException,
    ) as error:
        raise ValueError(f"{path}: {error}") from None
    frame = frame.dropna(how="all")
    frame = frame.drop(
        columns=[name for name in frame if name.startswith("unnamed ") and frame[name].isna().all()]
    )
    if frame.empty:
        raise ValueError(f"{path} has no rows of data")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), notes


def _read_delimited(text: str, decimal: str | None, notes: list[str]) -> pd.DataFrame:
    if "\0" in text:
        raise ValueError("it is not plain text. If its encoding is UTF-16, pass --encoding utf-16")
    lines = io.StringIO(text)
    sample = list(islice(lines, _SAMPLED_LINES))
    separator = max(
        _SEPARATORS, key=lambda candidate: _regularity(list(csv.reader(sample, delimiter=candidate)))
    )
    place, header = _header(list(csv.reader(sample, delimiter=separator)), notes)
    lines.seek(0)
    next(islice(csv.reader(lines, delimiter=separator), place, None))  # leaves `lines` at the data

    def on_ragged(row: Any) -> str:
        return "error" if row.text.strip(f' \t"{separator}') else "skip"

    body = pyarrow.csv.read_csv(
        pyarrow.py_buffer((lines.read() + "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=header, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header, pyarrow.string())),
    )
    return typed_columns(body.to_pandas(), decimal, usual="." if separator == "," else None)


def _regularity(rows: list[list[str]]) -> float:
    """The share of filled rows that have the most common number of fields, if that is above one."""
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return count / widths.total() if width > 1 else 0


def _header(rows: Sequence[Sequence[str]], notes: list[str]) -> tuple[int, list[str]]:
    """The place and the names of the first row that is as wide as the data and mostly filled."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError("it is empty")
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    width = max(widths, key=lambda candidate: (widths[candidate], candidate))
    widest = max(count for row, count in zip(rows, filled, strict=True) if len(row) == width)
    place = next(i for i, row in enumerate(rows) if len(row) == width and filled[i] > widest / 2)
    names = pd.Series([cell.strip() for cell in rows[place]], dtype="str")
    if names.str.fullmatch(_NUMBER).sum() >= filled[place] / 2:
        raise ValueError(
            f"the first row with {width} fields, row {place + 1}, holds numbers and not column names. "
            "The table needs a header with a name for each column"
        )
    if (repeated := names[names.duplicated() & (names != "")]).size:
        raise ValueError(f"the header, row {place + 1}, has more than one column named {repeated.iloc[0]!r}")
    if any(filled[:place]):
        notes.append(f"The header is in row {place + 1}; the text above it was skipped.")
    return place, [name or f"unnamed {number}" for number, name in enumerate(names, start=1)]


def _read_sheet(path: Path, sheet: str | None, notes: list[str]) -> pd.DataFrame:
    grids = pd.read_excel(
        path, sheet and [sheet], header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    name, grid = max(grids.items(), key=lambda item: item[1].size)
    if len(grids) > 1:
        notes.append(f"The largest sheet, {name!r}, was read; --sheet names another.")
    place, names = _header(grid.head(_SAMPLED_LINES).astype("str").fillna("").to_numpy().tolist(), notes)
    cells = grid.iloc[place + 1 :].set_axis(names, axis=1)
    return cells.mask(cells == "").infer_objects()


def _with_numbers(frame: pd.DataFrame, decimal: str | None, notes: list[str]) -> pd.DataFrame:
    """Treat the text columns of a typed format as those of a CSV file are treated."""
    frame = frame.rename(columns=str)
    text = [name for name, column in frame.items() if is_text(column)]
    typed = typed_columns(frame[text], decimal, usual=".")
    for name, column in typed.items():
        if column.dtype.kind == "f" and frame[name].map(_is_numeral).any():
            notes.append(f"Column {name!r} has numbers stored as text, which were read as numbers.")
        frame[name] = column
    return frame


def _is_numeral(cell: object) -> bool:
    return isinstance(cell, str) and any(map(str.isdigit, cell))
