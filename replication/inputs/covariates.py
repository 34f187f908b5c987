"""A user's table as named numeric columns, read the same way at fitting and at prediction."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from sklearn.utils import check_array

from replication.arrays import Floats
from replication.inputs.columns import (
    NUMBERS,
    TEXT,
    as_doubles,
    as_numbers,
    from_arrow,
    is_arrow,
    is_category,
    kind_of,
    plain,
    refuse_numbers_as_text,
)

MOST_CATEGORIES = 2_000
MOST_DENSE_COLUMNS = 2_000
MOST_DENSE_CELLS = 100_000_000


class Source(NamedTuple):
    """One column of the user's table. Text is an unordered category."""

    name: Hashable
    kind: str | None = NUMBERS
    """None if it is not known."""
    categories: list[Any] | None = None
    codes: Floats | None = None
    """The categories' places, if they are ordered."""

    @property
    def indicated(self) -> list[Any]:
        """The categories that get an indicator. Of two, the first would only mirror the second."""
        if self.categories is None or self.codes is not None:
            return []
        return self.categories[1:] if len(self.categories) == 2 else self.categories

    @property
    def names(self) -> list[Hashable]:
        return [f"{self.name}={category}" for category in self.indicated] or [self.name]


class Layout(NamedTuple):
    """How a table was read at fitting."""

    sources: list[Source]
    labelled: bool
    whole_categories: bool = False
    """Whether an unordered category of three or more levels is one column of level numbers, or indicators."""

    def is_whole(self, source: Source) -> bool:
        return self.whole_categories and len(source.indicated) > 1

    @property
    def names(self) -> list[Hashable]:
        return [
            name
            for source in self.sources
            for name in ([source.name] if self.is_whole(source) else source.names)
        ]

    @property
    def unordered(self) -> list[bool]:
        """For each of `names`, whether it holds level numbers."""
        return [*map(self.is_whole, self.sources)] if self.whole_categories else [False] * len(self.names)

    def columns(self, table: Any, argument: str = "X") -> list[NDArray[Any]]:
        """One array for each of `names`, from a result of `as_table`."""
        return self.expanded(self.encoded(table, argument))

    def expanded(self, encoded: list[NDArray[Any]]) -> list[NDArray[Any]]:
        columns = []
        for source, numbers in zip(self.sources, encoded, strict=True):
            if source.indicated and not self.is_whole(source):
                levels = range(len(source.categories or ()))[-len(source.indicated) :]
                columns += [indicator(numbers, level) for level in levels]
            else:
                columns.append(numbers)
        return columns

    def encoded(self, table: Any, argument: str = "X") -> list[NDArray[Any]]:
        """One array for each source. An unordered category is given by its levels' numbers."""
        given = [source.name for source in self.sources]
        if self.labelled and isinstance(table, pd.DataFrame) and list(table.columns) != given:
            raise ValueError(f"{argument} has the columns {list(table.columns)}, but fit was given {given}")
        if table.shape[1] != len(given):
            raise ValueError(f"{argument} has {table.shape[1]} columns, but fit was given {len(given)}")
        if not isinstance(table, pd.DataFrame):
            if all(source.kind in (NUMBERS, None) and source.categories is None for source in self.sources):
                return list(table.T)
            table = pd.DataFrame(table)
        return [
            _encoded(plain(column), source, argument)
            for source, (_, column) in zip(self.sources, table.items(), strict=True)
        ]


class Covariates(NamedTuple):
    table: Any
    """As `as_table` gives it."""
    layout: Layout
    encoded: list[NDArray[Any]]
    """For each source, the table's rows, and then any further rows that are certified with them."""

    @property
    def columns(self) -> list[NDArray[Any]]:
        """One array for each of the layout's names."""
        return self.layout.expanded(self.encoded)

    def with_whole_categories(self, whole: bool = True) -> Covariates:
        return self._replace(layout=self.layout._replace(whole_categories=whole))

    def possible_copies(self, target: Floats) -> Iterator[tuple[Hashable, NDArray[Any]]]:
        """The named columns, less the indicators that cannot copy `target`: those of no level at its extremes."""
        for source, numbers in zip(self.layout.sources, self.encoded, strict=True):
            if len(source.indicated) < 2:
                yield source.names[0], numbers
            elif len(observed := np.flatnonzero(~np.isnan(numbers[: len(target)]))):
                for level in numbers[observed[[target[observed].argmax(), target[observed].argmin()]]]:
                    yield source.names[int(level)], indicator(numbers, level)

    def as_frame(self) -> pd.DataFrame:
        """The table's own rows as doubles, for methods that do arithmetic on them. Missing values stay missing."""
        indicated = self.with_whole_categories(False)
        rows, names = len(self.table), list(map(str, indicated.layout.names))
        matrix = np.array([as_doubles(column[:rows]) for column in indicated.columns]).T
        numbers = pd.DataFrame(matrix, getattr(self.table, "index", None), names)
        if (infinite := np.isinf(numbers).any()).any():
            raise ValueError(f"column {infinite.idxmax()!r} has infinite values. Make them finite or missing")
        return numbers


def read_covariates(X: Any, certify: Any = None, dense: bool = False) -> Covariates:
    """With `dense`, refuse at once a table that is too large for `Covariates.as_frame`."""
    table = as_table(X)
    further = None if certify is None else as_table(certify, "certify")
    layout = Layout(_describe(table, further), isinstance(table, pd.DataFrame))
    width = len(layout.names)
    if dense and (width > MOST_DENSE_COLUMNS or width * len(table) > MOST_DENSE_CELLS):
        raise ValueError(
            f"the covariates make {len(table):,} rows by {width:,} columns, counting each category. "
            f"The limits are {MOST_DENSE_COLUMNS:,} columns and {MOST_DENSE_CELLS:,} cells"
        )
    columns = layout.encoded(table)
    if further is not None:
        columns = [_joined(*pair) for pair in zip(columns, layout.encoded(further, "certify"), strict=True)]
    return Covariates(table, layout, columns)


def numeric_covariates(X: Any) -> pd.DataFrame:
    return read_covariates(X, dense=True).as_frame()


def as_table(X: Any, argument: str = "X") -> Any:
    """A DataFrame for anything with names, text or dates, and otherwise a numeric matrix."""
    if is_arrow(X) and hasattr(X, "columns"):
        X = from_arrow(X)
    elif isinstance(X, list | np.ndarray) and (mixed := _mixed_frame(X)) is not None:
        X = mixed
    if not isinstance(X, pd.DataFrame):
        return check_array(X, ensure_all_finite=False, input_name=argument)
    if X.empty:
        raise ValueError(f"{argument} needs at least one row and one column, but has shape {X.shape}")
    if repeated := [name for name, count in Counter(X.columns).items() if count > 1]:
        raise ValueError(f"{argument} has more than one column named {repeated[0]!r}")
    return X


def as_frame(X: Any) -> pd.DataFrame:
    """A table whose columns have text names."""
    table = as_table(X)
    return (
        table.rename(columns=str) if isinstance(table, pd.DataFrame) else pd.DataFrame(table).add_prefix("x")
    )


def _mixed_frame(cells: Any) -> pd.DataFrame | None:
    """Unnamed rows as a DataFrame, if they hold text or dates."""
    if isinstance(cells, list):
        cells = np.array(cells, dtype=object)
    if cells.ndim != 2 or cells.dtype.kind not in "OUTMm":
        return None
    frame = pd.DataFrame(cells).infer_objects()
    return frame if any(dtype.kind in "Mm" or dtype == "str" for dtype in frame.dtypes) else None


def _describe(table: Any, further: Any) -> list[Source]:
    if not isinstance(table, pd.DataFrame):
        return [Source(f"x{index}") for index in range(table.shape[1])]
    others = [] if further is None else [plain(column) for _, column in pd.DataFrame(further).items()]
    return [
        _source(plain(column), others[place : place + 1]) for place, (_, column) in enumerate(table.items())
    ]


def _source(column: pd.Series, certified: list[pd.Series]) -> Source:
    """Categories that no row holds play no part, except that an ordered one keeps its place in the order."""
    kind = kind_of(column)
    if kind is None or not (kind == TEXT or is_category(column)):
        return Source(column.name, kind)
    if not is_category(column):
        refuse_numbers_as_text(column)
    parts = [_as_category(part) for part in (column, *certified)]
    declared = parts[0].cat.categories
    held = [part.cat.remove_unused_categories().cat.categories for part in parts]
    if parts[0].cat.ordered:
        used = np.flatnonzero(declared.isin(held[0].append(held[1:])))
        beyond = np.r_[-1, used, len(declared)]
        codes = np.interp(np.arange(len(declared)), beyond, np.arange(-1.0, len(used) + 1))
        return Source(column.name, kind, declared.tolist(), codes)
    categories = held[0].append(held[1:]).unique()
    if len(categories) > MOST_CATEGORIES:
        raise ValueError(
            f"column {column.name!r} has {len(categories):,} categories, and the limit is "
            f"{MOST_CATEGORIES:,}. If it identifies rows or clusters, leave it out of X"
        )
    return Source(column.name, kind, categories.tolist())


def _as_category(column: pd.Series) -> pd.Series:
    if is_category(column):
        return column
    return (column.astype("str") if kind_of(column) == TEXT else column).astype("category")


def _encoded(column: pd.Series, source: Source, argument: str) -> NDArray[Any]:
    kind = kind_of(column)
    expected = source.kind or (NUMBERS if kind == TEXT and source.categories is None else kind)
    if kind not in (expected, None):
        raise ValueError(f"column {source.name!r} held {expected} at fit, but in {argument} it holds {kind}")
    if source.categories is None:
        return as_numbers(column, kind)
    found = _category_numbers(column, source)
    return np.where(found < 0, np.nan, found if source.codes is None else source.codes[found])


def indicator(numbers: Floats, level: float) -> NDArray[np.float32]:
    """Of one level of an encoded category. It is missing where the category is."""
    return np.where(np.isnan(numbers), np.float32(np.nan), numbers == level)


def _category_numbers(column: pd.Series, source: Source) -> NDArray[np.intp]:
    """Each row's place among the source's categories, or -1."""
    column = _as_category(column)
    places = pd.Index(source.categories, tupleize_cols=False).get_indexer(column.cat.categories)
    found = np.append(places, -1)[column.cat.codes]
    unseen = (found < 0) & column.notna().to_numpy()
    if unseen.any():
        warnings.warn(
            f"column {source.name!r} holds {column[unseen].tolist()[0]!r}, which no row held at fit. "
            f"The {unseen.sum():,} rows with such categories are treated as missing there",
            stacklevel=2,
        )
    return found


def _joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    if first.dtype.kind != second.dtype.kind:
        return np.concatenate([as_doubles(first), as_doubles(second)])
    masked = np.ma.isMaskedArray(first) or np.ma.isMaskedArray(second)
    return np.ma.concatenate([first, second]) if masked else np.concatenate([first, second])
