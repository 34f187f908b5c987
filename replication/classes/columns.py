"""A user's table as named numeric columns, read the same way at fitting and at prediction."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MOST_CATEGORIES = 2_000


class Source(NamedTuple):
    """One column of the user's table. An unordered categorical becomes an indicator for each category."""

    name: Hashable
    categories: list[Any] | None = None
    ordered: bool = False

    @property
    def indicated(self) -> list[Any]:
        """The categories that get an indicator. Of two, the first would only mirror the second."""
        if self.categories is None or self.ordered:
            return []
        return self.categories[1:] if len(self.categories) == 2 else self.categories

    @property
    def names(self) -> list[Hashable]:
        return [f"{self.name}={category}" for category in self.indicated] or [self.name]


def as_table(X: Any, argument: str = "X") -> Any:
    """A DataFrame as it is, and anything else as a numeric matrix."""
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):
        X = pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    if not isinstance(X, pd.DataFrame):
        from sklearn.utils import check_array  # slow to import, and `replication classes` does without

        return check_array(X, ensure_all_finite=False, input_name=argument)
    if X.empty:
        raise ValueError(f"{argument} needs at least one row and one column, but has shape {X.shape}")
    if repeated := [name for name, count in Counter(X.columns).items() if count > 1]:
        raise ValueError(f"{argument} has more than one column named {repeated[0]!r}")
    return X


def describe_sources(table: Any) -> list[Source]:
    if not isinstance(table, pd.DataFrame):
        return [Source(f"x{index}") for index in range(table.shape[1])]
    sources = []
    for name, dtype in table.dtypes.items():
        if not isinstance(dtype, pd.CategoricalDtype):
            sources.append(Source(name))
        elif dtype.ordered or len(dtype.categories) <= MOST_CATEGORIES:
            sources.append(Source(name, dtype.categories.tolist(), bool(dtype.ordered)))
        else:
            raise ValueError(
                f"column {name!r} has {len(dtype.categories):,} categories, and the limit is "
                f"{MOST_CATEGORIES:,}. If it identifies rows or clusters, leave it out of X"
            )
    return sources


def numeric_columns(table: Any, sources: list[Source]) -> list[NDArray[Any]]:
    """One array for each of the sources' `names`, with NaN where a value is missing."""
    if not isinstance(table, pd.DataFrame):
        if all(source.categories is None for source in sources):
            return list(table.T)
        table = pd.DataFrame(table)
    columns = []
    for source, (_, series) in zip(sources, table.items(), strict=True):
        if source.categories is None:
            columns.append(_numbers(series, source.name))
            continue
        codes = _category_codes(series, source)
        first = len(source.categories) - len(source.indicated)
        indicators = [
            np.where(np.isnan(codes), np.nan, codes == code).astype(np.float32)
            for code in range(first, len(source.categories))
        ]
        columns += indicators or [codes]
    return columns


def _category_codes(series: pd.Series, source: Source) -> NDArray[np.float64]:
    codes = pd.Index(source.categories).get_indexer(series)
    unknown = (codes < 0) & series.notna().to_numpy()
    if unknown.any():
        raise ValueError(
            f"column {source.name!r} holds {series[unknown].tolist()[0]!r}, which was not among its categories "
            f"at fit ({unknown.sum():,} rows have such values)"
        )
    return np.where(codes < 0, np.nan, codes)


def _numbers(series: pd.Series, name: Hashable) -> NDArray[Any]:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    if series.dtype == object:
        series = series.convert_dtypes()
    kind = series.dtype.kind
    if kind in "mM":
        origin = pd.Timestamp(0, tz=series.dt.tz) if kind == "M" else pd.Timedelta(0)
        return ((series - origin) / pd.Timedelta(seconds=1)).to_numpy()
    if kind in "iu" and not series.hasnans:
        return series.to_numpy()
    if kind in "biuf" or series.isna().all():
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    raise ValueError(
        f"column {name!r} is not numeric: it holds {series.dropna().tolist()[0]!r}. Convert it with "
        "pandas.to_numeric, or with .astype('category') if it names categories"
    )
