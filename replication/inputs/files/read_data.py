"""`read_data`: a file, read and screened as the commands do it, for the estimators."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from replication.inputs.files.read_table import DECIMAL_MARKS, FileOptions, read_table
from replication.inputs.missing_codes import once_blanked
from replication.inputs.screening import usable_columns
from replication.inputs.table import divide_table


class FileData(NamedTuple):
    """A file's variables, whose index counts its data rows from 1.

    Attributes
    ----------
    X : DataFrame
        The covariates, as numbers, dates, text and categories.
    y, w, z, clusters : Series or None
        The outcome, the treatment, the instrument and the cluster ids.
    notes : list of str
        The covariates used, those left out, and how the file was read.
    """

    X: pd.DataFrame
    y: pd.Series | None
    w: pd.Series | None
    z: pd.Series | None
    clusters: pd.Series | None
    notes: list[str]


def read_data(
    file: str | Path,
    outcome: str | None = None,
    treatment: str | None = None,
    covariates: Sequence[str] | None = None,
    *,
    exclude: Sequence[str] = (),
    instrument: str | None = None,
    clusters: str | None = None,
    drop_incomplete: bool = False,
    missing: Sequence[Any] = (),
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> FileData:
    """Read a data file and screen its columns, as the commands do.

    Parameters
    ----------
    file : path
        Delimited text, which may be compressed, or a file of Stata, SPSS, SAS, R, Excel or Parquet.
    outcome, treatment, instrument, clusters : column name, optional
    covariates, exclude : column names
        By default the covariates are all other columns, less identifiers, constants and recodings of the outcome,
        the treatment or the instrument.
    drop_incomplete : bool
        Leave out rows with a missing outcome, treatment, instrument or cluster, which otherwise are an error.
    missing : list
        Codes for missing values, such as ``[-99, "income=999"]``. ``"none"`` says that there are no others.
    encoding : str, optional
        By default UTF-8, or what the format declares.
    decimal : "point" or "comma", optional
        Needed only if the numbers are ambiguous.
    sheet : str, optional
        By default a workbook's largest visible sheet.

    Returns
    -------
    FileData
        A named tuple of `X`, `y`, `w`, `z`, `clusters` and `notes`.
    """
    if decimal not in DECIMAL_MARKS:
        raise ValueError(f"decimal must be 'point' or 'comma', got {decimal!r}")
    roles = {"outcome": outcome, "treatment": treatment, "instrument": instrument, "clusters": clusters}
    options = FileOptions(encoding, DECIMAL_MARKS[decimal], sheet, missing)
    frame, notes = read_table(Path(file), options, roles, covariates, exclude)
    parts = divide_table(
        frame, roles, covariates, exclude, drop_incomplete, once_blanked(missing), binary=False
    )
    X, remarks, overview = usable_columns(parts.candidates, parts.targets, covariates is not None, parts.rows)
    values = parts.targets | {"clusters": parts.clusters}
    if parts.arms:
        values["treatment"] = pd.Categorical.from_codes(parts.targets["treatment"].astype(int), parts.arms)
    y, w, z, ids = (
        pd.Series(values[role], X.index, name=parts.names[role]) if role in parts.names else None
        for role in roles
    )
    return FileData(X, y, w, z, ids, list(dict.fromkeys([*overview, *notes, *parts.notes, *remarks])))
