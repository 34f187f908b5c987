"""One sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from contextlib import closing
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import python_calamine as calamine
from numpy.typing import NDArray
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, to_excel
from python_calamine import CellError

from replication.inputs.files.cells import IN_SECONDS, Cells
from replication.inputs.files.header import SAMPLED_ROWS, Header, find_header, row_names


class Sheet(NamedTuple):
    name: str
    header: Header
    body: NDArray[np.object_]
    """The cells below the header, with merged ones filled, and times as durations."""
    notes: list[str]


def read_sheet(path: Path, wanted: str | None) -> Sheet:
    try:
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            sheet, notes = _chosen_sheet(workbook, wanted, merges=path.suffix.lower() != ".ods")
            grid = np.array(sheet.to_python(False, preserve_errors=True, empty_as_none=True), dtype=object)
    except calamine.CalamineError as error:
        if "limit" in str(error):
            raise ValueError(f"a sheet is too large, or has a distant stray cell ({error})") from None
        raise ValueError(f"it is damaged, has a password, or is no workbook ({error})") from None
    if not grid.size:
        raise ValueError(f"sheet {sheet.name!r} is empty")
    header = find_header([[_as_text(cell) for cell in row] for row in grid[:SAMPLED_ROWS]])
    for (top, left), (bottom, right) in [] if path.suffix.lower() == ".ods" else sheet.merged_cell_ranges:
        if header.first_data_row <= top < len(grid) and left < grid.shape[1]:
            grid[top : bottom + 1, left : right + 1] = grid[top, left]
    body = grid[header.first_data_row :]
    for cells in body.T:
        if {time, timedelta} & set(map(type, cells)) and not any(map(_is_real_date, cells)):
            cells[:] = [_as_duration(cell) for cell in cells]
    return Sheet(sheet.name, header, body, notes + header.notes)


def _is_real_date(cell: Any) -> bool:
    """From 24 hours up, a cell shown as h:mm arrives as a date just after the workbook's start, 1900 or 1904."""
    return isinstance(cell, date) and cell.year >= MAC_EPOCH.year + 4


def _as_duration(cell: Any) -> Any:
    start = MAC_EPOCH if isinstance(cell, date) and cell.year >= MAC_EPOCH.year else WINDOWS_EPOCH
    return timedelta(days=to_excel(cell, start)) if isinstance(cell, date | time) else cell


def read_workbook(path: Path, wanted: str | None) -> Cells:
    sheet = read_sheet(path, wanted)
    columns, notes = {}, list(sheet.notes)
    for name, cells in zip(sheet.header.names, sheet.body.T, strict=True):
        if errors := [cell.value for cell in cells if isinstance(cell, CellError)]:
            notes.append(f"Column {name!r} holds the error {errors[0]}, which was read as missing.")
        if timedelta in map(type, cells):
            cells = [cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in cells]
            notes.append(IN_SECONDS.format(name))
        column = pd.Series([None if isinstance(cell, CellError) or cell == "" else cell for cell in cells])
        has_text = column.dtype == object and any(isinstance(cell, str) for cell in column)
        columns[name] = column.map(_as_text).astype("str") if has_text else column
    frame = pd.DataFrame(columns)
    return Cells(frame, row_names=row_names(frame), faults=uncomputed(path, sheet), notes=notes)


def _chosen_sheet(
    workbook: calamine.CalamineWorkbook, wanted: str | None, merges: bool
) -> tuple[calamine.CalamineSheet, list[str]]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
    if not names:
        absent = "no visible sheet" if wanted is None else f"no sheet {wanted!r}"
        choices = ", ".join(repr(sheet.name) for sheet in sheets)
        raise ValueError(f"it has {absent}. --sheet can name {choices}")
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
    largest = max(loaded, key=lambda sheet: sheet.height * sheet.width)
    note = f"The largest sheet, {largest.name!r}, was read; --sheet names another."
    return largest, [note] if len(names) > 1 else []


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return "" if cell is None else cell.value if isinstance(cell, CellError) else str(cell)


def uncomputed(path: Path, sheet: Sheet) -> dict[str, str]:
    """A program that writes formulas leaves their values out, or zero, until a spreadsheet has opened the file."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return {}
    absent = np.equal(sheet.body, np.array(None))
    with zipfile.ZipFile(path) as archive:

        def holds(part: str, pattern: bytes) -> bool:
            return any(re.search(pattern, archive.read(name)) for name in archive.namelist() if part in name)

        if holds("workbook.xml", rb'fullCalcOnLoad="(1|true)"'):
            absent |= (absent | (sheet.body == 0)).all(axis=0)
        if not absent.any() or not holds("worksheets/", rb"<(\w+:)?f[ >]"):
            return {}
    # openpyxl is slow, but calamine does not show formulas.
    with closing(openpyxl.load_workbook(path, read_only=True)) as workbook:
        written = workbook[sheet.name]
        written.reset_dimensions()
        return {
            name: "holds formulas that were never computed. Open the file in a spreadsheet and save it"
            for gaps, row in zip(absent, written.iter_rows(sheet.header.first_data_row + 1), strict=False)
            for name, gap, cell in zip(sheet.header.names, gaps, row, strict=False)
            if gap and cell.data_type == "f"
        }
