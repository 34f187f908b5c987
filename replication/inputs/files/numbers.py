"""Columns of text as numbers, under a decimal mark that the whole file must agree on. Labels stay text."""

from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from replication.arrays import Indices
from replication.inputs.columns import LARGEST_EXACT_INTEGER

TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
SPREADSHEET_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
# Among words, only these spellings: Nan is a province.
_MISSING_WORDS = [".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"]
_MISSING_AMONG_WORDS = [*_MISSING_WORDS, *SPREADSHEET_ERRORS]
_LETTERED_CODES = [f".{letter}" for letter in ascii_lowercase]  # Stata's and SAS's
MISSING_AMONG_NUMBERS = {"", *map(str.lower, _MISSING_AMONG_WORDS), *_LETTERED_CODES}
_ARROW_MISSING = pyarrow.array(sorted(MISSING_AMONG_NUMBERS))
_GROUPING = {".": "[, ']", ",": "[. ']"}  # what may separate thousands, by decimal mark
_PLAIN_SIGNS = str.maketrans("−’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "-'  ")


class _Text(NamedTuple):
    """A column by its distinct values, so that each is examined once."""

    places: Indices
    labels: pd.Series
    folded: pd.Series  # in lower case, and missing wherever a number would be
    marks: list[str]  # the decimal marks under which all are numbers


def typed_columns(
    text: pd.DataFrame, decimal: str | None, usual: str | None, typed: bool, notes: list[str]
) -> dict[str, pd.Series]:
    """Numbers where a whole column holds them, and otherwise text without outer spaces.

    Without `decimal`, the mark is the one that the values prove, or the `usual` one for this kind of file.
    """
    columns = {name: _examined(column) for name, column in text.items()}
    decimal = decimal or _decimal_mark(columns, usual)
    read = {}
    for name, column in columns.items():
        remarks = list[str]()
        if decimal in column.marks and column.folded.count():
            values = _numbers(column, decimal, typed, remarks)
        elif column.folded.count() and column.folded.dropna().isin(list(TRUTH)).all():
            values = column.folded.map(TRUTH).astype("boolean")
        else:
            values = _words(column, typed, remarks)
        if values.hasnans and (errors := sorted({*column.labels[values.isna()]} & {*SPREADSHEET_ERRORS})):
            remarks.append(f"holds the error {errors[0]}, which was read as missing")
        notes += [f"Column {name!r} {remark}." for remark in remarks]
        read[name] = pd.Series(values.array.take(column.places), text.index, name=name)
    return read


def as_labels(column: pd.Series, typed: bool) -> pd.Series:
    """Text as it is, but for outer spaces and missing values."""
    labels = column.astype("str").str.strip()
    return labels.mask(labels.isin([""] if typed else ["", *_MISSING_AMONG_WORDS]))


def _examined(column: pd.Series) -> _Text:
    places, distinct = column.array.astype("str", copy=False).fillna("").factorize()
    labels = pd.Series(distinct).str.strip()
    labels = labels if labels.str.isascii().all() else labels.str.normalize("NFC")
    folded = _folded(labels)
    # Arrow is called directly: in a wide table, pandas would spend longer on each pattern than on the values.
    missing = pyarrow.compute.is_in(pyarrow.array(folded), _ARROW_MISSING)
    observed = pyarrow.array(folded).filter(pyarrow.compute.invert(missing))
    marks = [mark for mark in ".," if _reads_as(observed, mark)]
    return _Text(places, labels, folded.mask(np.asarray(missing)) if np.any(missing) else folded, marks)


def _reads_as(values: pyarrow.Array, decimal: str) -> bool:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({_GROUPING[decimal]}[0-9]{{3}})+)"
    number = rf"^[+-]?(({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"
    return bool(np.all(pyarrow.compute.match_substring_regex(values, number)))


def _numbers(column: _Text, decimal: str, typed: bool, remarks: list[str]) -> pd.Series:
    """Doubles, unless they would lose what tells codes apart."""
    plain = column.folded.str.replace(rf"^\+|{_GROUPING[decimal]}", "", regex=True)
    pointed = plain if decimal == "." else plain.str.replace(",", ".")
    numbers = pointed.array.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
    ascending = np.sort(numbers)
    repeated = ascending[1:][ascending[1:] == ascending[:-1]]
    too_long = np.nanmax(np.abs(numbers)) >= LARGEST_EXACT_INTEGER
    if not (too_long or typed or len(repeated)):
        return pd.Series(numbers)
    spellings = plain[np.isin(numbers, repeated)].drop_duplicates()
    alike = pd.Series(numbers[spellings.index], spellings.index)
    alike = alike[alike.duplicated(keep=False)]
    padded = (plain if typed else plain[alike.index]).str.match("0[0-9]").any()
    if (too_long or padded) and plain.dropna().str.fullmatch("[0-9]+").all():
        cause = "many digits" if too_long else "leading zeros"
        remarks.append(f"holds codes with {cause}, which were kept as labels")
        return plain.astype("category")
    if len(alike := alike[alike % 1 != 0]):  # 1.1 and 1.10 may be two codes, but hardly 1 and 1.0
        first, second = column.labels[alike.index[alike == alike.iloc[0]]][:2]
        remarks.append(f"holds both {first!r} and {second!r}, which were read as the same number")
    elif typed:
        remarks.append("has numbers stored as text, which were read as numbers")
    return pd.Series(numbers)


def _words(column: _Text, typed: bool, remarks: list[str]) -> pd.Series:
    labels = as_labels(column.labels, typed)
    if not typed and (column.folded.count() == 0 or column.folded.dropna().str.match(r"\W*\d").mean() > 0.5):
        labels = labels.mask(column.folded.isna())  # dates, or numbers with an open end
    remarks += look_alikes(labels)
    blanked_na = not typed and (column.labels == "NA").any()
    if blanked_na and labels.count() and labels.dropna().str.fullmatch("[A-Z]{2}").all():
        remarks.append("holds 'NA', which was read as missing and not as a code")
    return labels


def look_alikes(labels: pd.Series) -> list[str]:
    """A remark on labels that differ only in letter case, or in the kind of a space or an apostrophe."""
    distinct = labels.dropna().drop_duplicates()
    folded = _folded(distinct)
    if not len(twins := folded[folded.duplicated()]):
        return []
    first, second = distinct[folded == twins.iloc[0]].iloc[:2]
    return [f"holds both {first!r} and {second!r}, which were kept apart"]


def _folded(labels: pd.Series) -> pd.Series:
    lower = labels.str.lower()
    return lower if labels.str.isascii().all() else lower.str.translate(_PLAIN_SIGNS)


def _decimal_mark(columns: dict[str, _Text], usual: str | None) -> str:
    proofs = {column.marks[0]: name for name, column in columns.items() if len(column.marks) == 1}
    if len(proofs) == 2:
        raise ValueError(
            f"column {proofs['.']!r} has decimal points and column {proofs[',']!r} decimal commas. Use one of them"
        )
    if proofs:
        return next(iter(proofs))
    for name, column in columns.items():
        doubtful = column.folded[column.folded.str.contains("," if usual else "[.,]")]
        if column.marks and len(doubtful):
            raise ValueError(
                f"{doubtful.iloc[0]!r} in column {name!r} could have a decimal mark or a thousands separator. "
                "Pass --decimal point or --decimal comma"
            )
    return "."
