"""A user's file, written again without some columns. The others are copied as they are stored, uninterpreted."""

import csv
import dataclasses
from collections.abc import Callable, Set
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import openpyxl
import pandas as pd
import pyarrow.parquet
import pyreadstat
from openpyxl.cell import WriteOnlyCell
from python_calamine import CellError
lazy import rdata

from replication.files import replacing
from replication.inputs.files.cells import refuse_faults
from replication.inputs.files.delimited import cells_of, read_layout
from replication.inputs.files.read_table import FileOptions, format_of, naming, read_cells
from replication.inputs.files.statistical import readstat, require_rdata
from replication.inputs.files.workbooks import read_sheet, uncomputed

Copier = Callable[[Path, FileOptions, Set[str], Path], None]
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_TEXT = {*_SEPARATORS, ".txt"}
_LONGEST_LABEL = 80


def copy_without(source: Path, options: FileOptions, dropped: Set[str], out: Path) -> None:
    copy = copier(source, out)
    with naming(source), replacing(out) as partial:
        copy(source, options, dropped, partial)


def copier(source: Path, out: Path) -> Copier:
    """Refuses an `out` that is the source, or whose format could not hold what the source does."""
    for written in (out, out.with_name(f".partial.{out.name}")):
        if written.exists() and source.exists() and written.samefile(source):
            raise ValueError(f"--out {out} would overwrite {source}. Name another file")
    if out.is_dir():
        raise ValueError(f"--out {out} is a folder. Name a file")
    kind, suffix = format_of(source), _suffix(source)
    own: dict[str, Copier] = {}
    if kind == "text":
        own = dict.fromkeys([*sorted(_TEXT), suffix], _copy_text)
    elif kind == "workbook":
        own = {".xlsx": _copy_sheet}
    elif kind == "parquet":
        own = {".parquet": _copy_parquet, suffix: _copy_parquet}
    elif suffix in (".dta", ".sav", ".zsav", ".rds"):
        own = {suffix: _copy_r if kind == "r" else _copy_labelled}
    copiers = own | {".csv": own.get(".csv", _copy_to_csv)}
    if _suffix(out) not in copiers or (kind != "text" and _is_packed(out) and _suffix(out) != ".csv"):
        raise ValueError(f"--out must end in {' or '.join(copiers)}, to keep the values of {source.name}")
    return copiers[_suffix(out)]


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip")


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if _is_packed(path) else path).suffix.lower()


def _write_text(frame: pd.DataFrame, out: Path, **dialect: Any) -> None:
    member = {"method": "zip", "archive_name": out.stem.removeprefix(".partial.")}
    compression = member if out.suffix.lower() == ".zip" else "infer"
    frame.to_csv(out, compression=compression, lineterminator="\n", **dialect)


def _copy_text(source: Path, options: FileOptions, dropped: Set[str], out: Path) -> None:
    layout = read_layout(source, options.encoding)
    frame = cells_of(layout).frame
    written = dict(zip(frame, layout.header.written, strict=True))
    has_row_names = layout.header.written[0] is None  # as R writes them, with no field in the header
    if has_row_names:
        frame = frame.set_index(frame.columns[0])
    frame = frame[[name for name in frame if name not in dropped and written[name] is not None]]
    separator = layout.separator
    if _suffix(out) != _suffix(source):
        separator = _SEPARATORS.get(_suffix(out), separator)
    _write_text(
        frame,
        out,
        sep=separator,
        header=[written[name] for name in frame],
        index=has_row_names,
        index_label=False,
        # Between spaces, an empty field shows only by its quotes.
        quoting=csv.QUOTE_ALL if separator == " " else csv.QUOTE_MINIMAL,
        encoding=options.encoding or ("utf-8-sig" if layout.marked else "utf-8"),
    )


def _copy_to_csv(source: Path, options: FileOptions, dropped: Set[str], out: Path) -> None:
    cells = read_cells(source, options)
    frame = cells.frame.drop(columns=list(dropped))
    refuse_faults(cells.faults, frame.columns)
    if labelled := [name for name in frame if cells.value_labels.get(name)]:
        raise ValueError(f"column {labelled[0]!r} has value labels, which a CSV file cannot keep")
    for name in frame.select_dtypes("floating"):
        numbers = frame[name].astype("float64")
        whole = ((numbers % 1 == 0) & (numbers.abs() < 2**63) | numbers.isna()).all()
        frame[name] = numbers.astype("Int64") if whole else numbers
    _write_text(frame, out, index=False)


def _copy_parquet(source: Path, options: FileOptions, dropped: Set[str], out: Path) -> None:
    table = pyarrow.parquet.read_table(source)
    kept = [name for name in table.column_names if name not in dropped]
    pyarrow.parquet.write_table(table.select(kept), out)


def _copy_sheet(source: Path, options: FileOptions, dropped: Set[str], out: Path) -> None:
    sheet = read_sheet(source, options.sheet)
    refuse_faults(uncomputed(source, sheet), set(sheet.header.names) - dropped)
    workbook = openpyxl.Workbook(write_only=True)
    copy = workbook.create_sheet(sheet.name)

    def cell_of(value: Any) -> Any:
        if isinstance(value, CellError):
            return value.value
        if not isinstance(value, str | float):
            return value
        # Left to itself, openpyxl takes "=1+1" for a formula, and rounds numbers to 16 digits.
        cell = WriteOnlyCell(copy, str(value))
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    kept = [place for place, name in enumerate(sheet.header.names) if name not in dropped]
    for row in [[name or None for name in sheet.header.written], *sheet.body]:
        copy.append([cell_of(row[place]) for place in kept])
    workbook.save(out)


def _copy_labelled(source: Path, options: FileOptions, dropped: Set[str], out: Path) -> None:
    as_stored = {"user_missing": True, "disable_datetime_conversion": True}
    frame, about = readstat(source, encoding=options.encoding, **as_stored)
    frame = frame.drop(columns=list(dropped))

    def kept(by_column: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in by_column.items() if name in frame and value}

    common: dict[str, Any] = {
        "file_label": about.file_label or "",
        "column_labels": kept(about.column_names_to_labels),
        "variable_value_labels": kept(about.variable_value_labels),
        "variable_format": kept(about.original_variable_types),
    }
    try:
        if out.suffix.lower() == ".dta":
            _write_stata(frame, out, about.readstat_variable_types, **common)
        else:
            pyreadstat.write_sav(
                frame,
                out,
                compress=out.suffix.lower() == ".zsav",
                note=about.notes or None,
                missing_ranges=kept(about.missing_ranges),
                variable_measure=kept(about.variable_measure),
                variable_display_width=kept(about.variable_display_width),
                **common,
            )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"it cannot be written again ({error})") from None
    # The writer chooses its own storage types, so see that it has changed nothing.
    copy, about_copy = readstat(out, **as_stored)
    for name, column in frame.items():
        old, new = (file.variable_value_labels.get(name, {}) for file in (about, about_copy))
        if old != new or not ((column == copy[name]) | (column.isna() & copy[name].isna())).all():
            raise ValueError(f"column {name!r} cannot be written again without a change")


def _write_stata(frame: pd.DataFrame, out: Path, types: dict[str, str], **about: Any) -> None:
    for name, label in about["column_labels"].items():
        if len(label) > _LONGEST_LABEL:
            raise ValueError(
                f"column {name!r} has a label over Stata's {_LONGEST_LABEL} characters. Shorten it"
            )
    # The writer guesses the type of a column with gaps from its first 100 rows, but knows a categorical's.
    gapped = dict.fromkeys(frame.columns[frame.dtypes == "object"], "category")
    codes = {name: list(ascii_lowercase) for name in frame if types[name] != "string"}  # .a to .z
    pyreadstat.write_dta(frame.astype(gapped), out, version=14, missing_user_values=codes, **about)


def _copy_r(source: Path, options: FileOptions, dropped: Set[str], out: Path) -> None:
    """Edits R's own serialised object, so that classes and attributes that we do not know survive."""
    require_rdata()
    content = rdata.parser.parse_file(source)
    table = _without_references(content.object)
    attribute = table.attributes
    while attribute.tag.value.value != b"names":
        attribute = attribute.value[1]
    names = attribute.value[0]
    kept = [place for place, name in enumerate(read_cells(source, options).frame) if name not in dropped]
    table.value, names.value = ([part.value[place] for place in kept] for part in (table, names))
    rdata.unparser.unparse_file(out, dataclasses.replace(content, object=table))


def _without_references(item: Any) -> Any:
    """R writes a symbol once and then points to it, perhaps in a column that is to go."""
    if isinstance(item, list | tuple):
        return type(item)(map(_without_references, item))
    if not hasattr(item, "referenced_object") or item.info.type.name == "CHAR":
        return item
    item = item.referenced_object or item
    parts = {part: _without_references(getattr(item, part)) for part in ("value", "attributes", "tag")}
    return dataclasses.replace(item, **parts)
