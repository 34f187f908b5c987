"""A user's covariates and treatment as numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replication.classes.columns import as_table, describe_sources, numeric_columns
from replication.forest.inputs import finite_vector

MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
_EXAMINED_ROWS = 20_000
_COPY_CORRELATION = 0.9995
_TREATMENT_WORDS = {"0": 0.0, "false": 0.0, "no": 0.0, "1": 1.0, "true": 1.0, "yes": 1.0}
# With any currency sign, grouping or percent sign.
_NUMBER_LIKE = r"[\s$€£¥(+−-]*[.,]?\d[\d\s.,'’]*([eE][+-]?\d+)?[\s%)$€£¥]*"


def as_frame(X: Any) -> pd.DataFrame:
    table = as_table(X)
    if isinstance(table, pd.DataFrame):
        return table.rename(columns=str)
    return pd.DataFrame(table, columns=[f"x{index}" for index in range(table.shape[1])])


def is_text(column: pd.Series) -> bool:
    return column.dtype.name != "category" and pd.api.types.infer_dtype(column).startswith(
        ("string", "mixed")
    )


def numeric_covariates(frame: pd.DataFrame) -> pd.DataFrame:
    """Text and categories become indicators. Missing values stay missing."""
    frame = frame.copy(deep=False)
    for name in frame.columns:
        if is_text(frame[name]):
            refuse_numbers_as_text(frame[name])
            frame[name] = frame[name].astype("str").astype("category")
    sources = describe_sources(frame)
    names = [name for source in sources for name in source.names]
    if len(names) > MAX_COLUMNS or len(names) * len(frame) > MAX_CELLS:
        raise ValueError(
            f"the covariates make {len(frame):,} rows by {len(names):,} columns, counting each category. "
            f"The limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
    numbers = pd.DataFrame(np.array(numeric_columns(frame, sources), dtype=np.float64).T, frame.index, names)
    if (infinite := np.isinf(numbers).any()).any():
        raise ValueError(f"column {infinite.idxmax()!r} has infinite values. Make them finite or missing")
    return numbers


def mostly_matches(column: pd.Series, pattern: str) -> bool:
    """Whether more than half of the observed values do."""
    counts = column.value_counts(sort=False)
    return bool(counts[counts.index.astype("str").str.fullmatch(pattern)].sum() > counts.sum() / 2)


def refuse_numbers_as_text(column: pd.Series) -> None:
    if mostly_matches(column, _NUMBER_LIKE):
        text = column.dropna().astype("str")
        unreadable = text[pd.to_numeric(text, errors="coerce").isna()]
        example = (unreadable if len(unreadable) else text).iloc[0]
        raise ValueError(
            f"column {column.name!r} has numbers stored as text: it holds {example!r}. "
            "Make each value a plain number or missing, or leave the column out"
        )


def binary_treatment(values: Any, name: str, rows: int) -> NDArray[np.float64]:
    """From 0/1, true/false or yes/no."""
    if np.ndim(values) == 1 and not pd.api.types.is_numeric_dtype(column := pd.Series(values)):
        text = column.astype("str").str.strip().str.lower().str.removesuffix(".0")
        values = text.map(_TREATMENT_WORDS)
        if (unknown := values.isna() & column.notna()).any():
            raise ValueError(
                f"{name} must be 0/1, true/false or yes/no, but holds {column[unknown].iloc[0]!r}"
            )
    treatment = finite_vector(values, name, rows)
    if len(other := np.setdiff1d(treatment, [0, 1])):
        raise ValueError(f"{name} must be 0/1, true/false or yes/no, but holds {other[0]:g}")
    if treatment.min() == treatment.max():
        raise ValueError(f"{name} is {treatment[0]:g} in every row, so there is only one treatment arm")
    return treatment


def copies_of(target: NDArray[np.float64], covariates: pd.DataFrame) -> list[str]:
    """The covariates that order their observed rows as the target does, or in reverse, up to rounding."""
    examined = slice(None, None, len(target) // _EXAMINED_ROWS + 1)
    return [
        name for name, column in covariates.items() if _is_copy(column.to_numpy()[examined], target[examined])
    ]


def _is_copy(column: NDArray[np.float64], target: NDArray[np.float64]) -> bool:
    observed = ~np.isnan(column)
    if observed.sum() <= max(10, len(column) / 2):
        return False
    ranks = pd.DataFrame({"column": column[observed], "target": target[observed]}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > _COPY_CORRELATION)
