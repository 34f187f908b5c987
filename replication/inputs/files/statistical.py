"""The formats of Stata, SPSS, SAS and R, and Parquet."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy import pyarrow.parquet
lazy import pyreadstat
lazy import rdata

from replication.inputs.columns import as_doubles, with_exact_integers
from replication.inputs.files.cells import IN_SECONDS, Cells, refuse_too_many

_MISSING_INTEGER64 = np.iinfo(np.int64).min


def readstat(path: Path, **options: Any) -> tuple[pd.DataFrame, Any]:
    """The data and the metadata of a Stata, SPSS or SAS file."""
    suffix = path.suffix.lower().replace("zsav", "sav").replace("xpt", "xport")
    try:
        return getattr(pyreadstat, f"read_{suffix[1:]}")(path, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"it is damaged, or is no {path.suffix} file ({error})") from None


def read_labelled(path: Path, encoding: str | None) -> Cells:
    if path.suffix.lower() == ".dta" and encoding is None:
        # pandas is many times faster and knows every kind of date, but does not say which column has which labels.
        with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
            frame, has_labels = reader.read(), bool(reader.value_labels())
        refuse_too_many(*frame.shape)
        labels = readstat(path, metadataonly=True)[1].variable_value_labels if has_labels else {}
        return Cells(frame, value_labels=labels)
    _, about = readstat(path, metadataonly=True, encoding=encoding)
    refuse_too_many(about.number_rows or 0, about.number_columns)
    frame, about = readstat(path, dates_as_pandas_datetime=True, encoding=encoding)
    # pyreadstat makes durations times of day, which wrap at 24 hours. The files store seconds, or Stata thousandths.
    if times := [name for name, column in frame.items() if pd.api.types.infer_dtype(column) == "time"]:
        stored, _ = readstat(path, usecols=times, disable_datetime_conversion=True, encoding=encoding)
        frame[times] = stored[times] / (1000 if path.suffix.lower() == ".dta" else 1)
    notes = [IN_SECONDS.format(name) for name in times]
    ordinal = {name for name, measure in about.variable_measure.items() if measure == "ordinal"}
    return Cells(frame, value_labels=about.variable_value_labels, ordinal=ordinal, notes=notes)


def read_parquet(path: Path) -> Cells:
    about = pyarrow.parquet.read_metadata(path)
    refuse_too_many(about.num_rows, about.num_columns)
    table = pyarrow.parquet.read_table(path)
    frame = with_exact_integers(table)
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "bytes":  # older programs' text, or binary ids
            frame[name] = column.str.decode("utf-8", "backslashreplace").astype("str")
    nested = [field.name for field in table.schema if pyarrow.types.is_nested(field.type)]
    faults = dict.fromkeys(nested, "holds lists or records, and not one value in each row")
    return Cells(frame.rename(columns=str), faults=faults)


class _Labelled(NamedTuple):
    values: Any
    labels: dict[Any, str]


def require_rdata() -> None:
    if find_spec("rdata") is None:
        raise ValueError("R's files need the extra 'r': pip install -e \".[r]\", or pip install rdata")


def read_r(path: Path, encoding: str | None) -> Cells:
    require_rdata()

    def data_frame(columns: dict[str, Any], attributes: Any) -> Cells:
        labelled = {name: column for name, column in columns.items() if isinstance(column, _Labelled)}
        nested = [name for name, column in columns.items() if isinstance(column, list | dict | Cells)]
        if nested:
            raise ValueError(f"column {str(nested[0])!r} is a list, and not one value in each row")
        plain = columns | {name: column.values for name, column in labelled.items()}
        frame = rdata.conversion.dataframe_constructor(plain, attributes).rename(columns=str)
        return Cells(frame, value_labels={str(name): column.labels for name, column in labelled.items()})

    constructors = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {
        "data.frame": data_frame,
        "Date": lambda days, _: pd.to_datetime(as_doubles(days), unit="D").array,
        "POSIXct": lambda seconds, _: pd.to_datetime(as_doubles(seconds), unit="s").array,
        "integer64": lambda bits, _: pd.arrays.IntegerArray(
            bits.view(np.int64), bits.view(np.int64) == _MISSING_INTEGER64
        ),
        "haven_labelled": _haven_labelled,
    }
    with warnings.catch_warnings(action="ignore"):  # about classes, such as tibbles', that change no value
        try:
            read = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
            content = read(path, constructor_dict=constructors, default_encoding=encoding or "utf-8")
        except (NotImplementedError, AssertionError) as error:
            raise ValueError(f"it is damaged, or holds more than a plain data frame ({error})") from None
    objects = [content] if read is rdata.read_rds else content.values()
    tables = [table for table in objects if isinstance(table, Cells)]
    if len(tables) != 1:
        raise ValueError(f"it holds {len(tables)} data frames. Save one with saveRDS")
    return tables[0]


def _haven_labelled(values: Any, attributes: Any) -> Any:
    if (labels := attributes.get("labels")) is None:
        return values
    names = next(iter(labels.coords.values())).to_numpy().tolist()
    return _Labelled(values, dict(zip(labels.to_numpy().tolist(), names, strict=True)))
