"""One column of a user's data, from any library: what kind of values it holds, and those values as numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy import pyarrow

NUMBERS = "numbers"
TEXT = "text"
DATES = "dates"
ZONED_DATES = "dates with a time zone"
DURATIONS = "durations"
LARGEST_EXACT_INTEGER = 2**53
"""Doubles tell all integers apart up to here."""

_INFERRED_KINDS = {
    **dict.fromkeys(
        ["integer", "integer-na", "floating", "mixed-integer-float", "decimal", "boolean"], NUMBERS
    ),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], DATES),
    **dict.fromkeys(["time", "timedelta", "timedelta64"], DURATIONS),
}
# With any currency sign, grouping or percent sign.
_NUMBER_LIKE = r"[\s$€£¥(+−-]*[.,]?\d[\d\s.,'’]*([eE][+-]?\d+)?[\s%)$€£¥]*"


def is_arrow(values: Any) -> bool:
    """Whether these are the data of Polars, Arrow or another library that speaks Arrow."""
    speaks_arrow = hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")
    return speaks_arrow and not isinstance(values, pd.Series | pd.DataFrame)


def with_exact_integers(data: Any) -> pd.DataFrame | pd.Series:
    """An Arrow table or column in pandas, which by default rounds integers with a missing value to doubles."""
    exact = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
    return data.to_pandas(types_mapper=exact.get)


def from_arrow(values: Any) -> pd.DataFrame | pd.Series:
    is_table = hasattr(values, "columns")
    data = pyarrow.table(values) if is_table else pyarrow.chunked_array(values)
    converted = with_exact_integers(data)
    if not is_table:
        return _in_sorted_order(converted)
    for place, (_, column) in enumerate(converted.items()):
        if is_category(column):
            converted.isetitem(place, _in_sorted_order(column))
    return converted


def _in_sorted_order(column: pd.Series) -> pd.Series:
    """Arrow lists unordered categories as they first appear, and pandas sorts them."""
    if is_category(column) and not column.cat.ordered:
        return column.cat.reorder_categories(column.cat.categories.sort_values())
    return column


def plain(column: pd.Series) -> pd.Series:
    """The column in a type that pandas' own methods know, if it is an Arrow dictionary."""
    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "index_type"):
        return from_arrow(column.array.__arrow_array__()).set_axis(column.index).rename(column.name)
    return column


def is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def kind_of(column: pd.Series) -> str | None:
    """What the values are, whatever type holds them. None if all are missing."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in column {column.name!r}")
    observed = column.dropna() if column.hasnans else column
    if observed.empty:
        return None
    if is_category(column):
        observed = pd.Series(observed.cat.remove_unused_categories().cat.categories)
    kind = _INFERRED_KINDS.get(pd.api.types.infer_dtype(observed), TEXT)
    if kind == TEXT and observed.dtype == object and observed.map(pd.api.types.is_number).all():
        return NUMBERS  # a mixture of types
    return ZONED_DATES if kind == DATES and getattr(observed.iloc[0], "tzinfo", None) else kind


def is_text(column: pd.Series) -> bool:
    return not is_category(column) and kind_of(column) == TEXT


def as_numbers(column: pd.Series, kind: str | None) -> NDArray[Any]:
    """Numbers as they are, and times in seconds. NaN is missing; integers that doubles would round are masked."""
    if kind is None:
        return np.full(len(column), np.nan)
    if is_category(column):
        column = column.astype(object)
    if kind != NUMBERS:
        return _seconds(column, kind)
    if column.dtype == object:
        column = column.convert_dtypes()
    if column.dtype.kind in "iu":
        if not column.hasnans:
            return column.to_numpy()
        if max(int(column.max()), -int(column.min())) > LARGEST_EXACT_INTEGER:
            return np.ma.masked_array(column.fillna(0).to_numpy(), column.isna().to_numpy())
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def as_doubles(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """One of `as_numbers`' results, with NaN for all that is missing."""
    return np.ma.filled(numbers.astype(np.float64, copy=False), np.nan)


def _seconds(column: pd.Series, kind: str) -> NDArray[np.float64]:
    inferred = pd.api.types.infer_dtype(column.dropna())
    if kind == DURATIONS:
        elapsed = pd.to_timedelta(column.astype("str") if inferred == "time" else column)
    else:
        dates = pd.PeriodIndex(column).to_timestamp() if inferred == "period" else column
        elapsed = pd.Series(pd.to_datetime(dates, utc=True)) - pd.Timestamp(0, unit="s", tz="UTC")
    return (elapsed / pd.Timedelta(seconds=1)).to_numpy(dtype=np.float64, na_value=np.nan)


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
            f"column {column.name!r} has numbers stored as text: it holds {example!r}. Make each value a plain "
            "number or missing, make the column categorical if these are codes, or leave it out"
        )
