"""Which rows form a group, and who they are."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Mask
from replication.errors import NotIdentifiedError
from replication.inference.record import ScoreRecord
from replication.inputs.columns import NUMBERS, TEXT, is_category, kind_of
from replication.inputs.rows import RowDesign, as_column
from replication.wording import as_written

MOST_GROUPS = 100
_MOST_VALUES = 12
"""A numeric column with more is cut at its quantiles."""
_BLOCKS, _FEWEST_BLOCK_UNITS = 4, 4
_MOST_PROFILED_LEVELS = 8


def read_subset(subset: Any, rows: RowDesign) -> Mask:
    """Among the used rows."""
    rows.check_aligned(subset=subset)
    column = as_column(subset, "subset", len(rows.weight))
    if not column.isin([0, 1]).all():
        raise ValueError("subset must be true or false in every row")
    if not (chosen := column.to_numpy(bool)[rows.used]).any():
        raise ValueError("subset holds no row")
    return chosen


def named_columns(record: ScoreRecord, given: Any, argument: str) -> Any:
    """The covariates of that name or those names. Anything else is returned as it is."""
    names = [given] if np.isscalar(given) else given
    if not isinstance(names, list | tuple) or len(names) == len(record.rows.weight):
        return given
    table = record.table()
    if unknown := [name for name in names if np.ndim(name) or name not in table]:
        raise ValueError(
            f"{argument} must name a covariate that varies, or have a value for each row, got {unknown[0]!r}"
        )
    return table[list(names)]


def read_column(record: ScoreRecord, given: Any, argument: str) -> pd.Series:
    """A value for each training row, or the covariate of that name."""
    if np.isscalar(given):
        return named_columns(record, given, argument)[given]
    record.rows.check_aligned(**{argument: given})
    name = getattr(given, "name", None) or "group"
    return as_column(given, argument, len(record.rows.weight)).rename(name).reset_index(drop=True)


def column_groups(column: pd.Series, used: Mask, count: int) -> pd.Categorical:
    """By value, or by `count` quantiles if there are many. Missing values form a group, and unused rows join none."""
    held = column[used]
    if not is_category(column) and kind_of(column) != TEXT and held.nunique() > _MOST_VALUES:
        held = _quantile_ranges(held.infer_objects(), count)
    elif kind_of(held) == NUMBERS and not is_category(held):
        held = held.convert_dtypes()
    labels = held.astype("category").cat.remove_unused_categories()
    if labels.hasnans:
        name = "(missing)" if "missing" in labels.cat.categories else "missing"
        labels = labels.cat.add_categories([name]).fillna(name)
    names = labels.cat.categories
    if not 2 <= len(names) <= MOST_GROUPS:
        raise NotIdentifiedError(
            f"there must be 2 to {MOST_GROUPS} groups, but {column.name!r} makes {len(names):,}"
        )
    codes = np.full(len(used), -1)
    codes[used] = labels.cat.codes
    return pd.Categorical.from_codes(codes, names)


def _quantile_ranges(column: pd.Series, count: int) -> pd.Series:
    """Each value as the range of its group. Ties stay together, so there may be fewer groups."""
    bins = (count * (column.rank() - 0.5) / column.count()) // 1
    ends = column.groupby(bins).agg(["min", "max"])
    for digits in range(3, 18):
        shown = ends.map(_short, digits=digits)
        if (shown["min"].to_numpy()[1:] != shown["max"].to_numpy()[:-1]).all():
            break
    names = shown["min"].where(ends["min"] == ends["max"], shown["min"] + " to " + shown["max"])
    return bins.map(names).astype(pd.CategoricalDtype(names.tolist()))


def _short(value: Any, digits: int) -> str:
    if not isinstance(value, float):
        return as_written(value)
    whole = len(f"{abs(value):.0f}")
    return np.format_float_positional(value, max(digits, whole), fractional=False, trim="-")


def require_blocks(rows: RowDesign, count: int) -> None:
    if (units := int(rows.units.max())) < count * _FEWEST_BLOCK_UNITS:
        raise NotIdentifiedError(
            f"too few {'clusters' if rows.clustered else 'rows'}: learning on some and judging on the others needs "
            f"{count * _FEWEST_BLOCK_UNITS}, but there are {units}"
        )


def dealt_blocks(rows: RowDesign, count: int, generator: np.random.Generator) -> Any:
    """Each row's block from 0, with clusters kept whole, and -1 in unused rows."""
    require_blocks(rows, count)
    return np.r_[-1, generator.permutation(int(rows.units.max())) % count][rows.units]


def predicted_groups(
    rows: RowDesign, predict: Callable[[Mask], Floats], count: int, generator: np.random.Generator
) -> list[pd.Categorical]:
    """For each column that `predict` learns from the rows it is given, the quantiles of the predicted effect.

    Each block of rows is ranked by a fit to the blocks before it, and the first is only learned from. Ranking each
    by all the others would tie the blocks' errors together, and find heterogeneity in noise (Wager 2024).
    """
    blocks, tie_breaks = dealt_blocks(rows, _BLOCKS, generator), generator.random(len(rows.weight))
    predictions = [
        predict(rows.used & (blocks < block)).reshape(len(blocks), -1) for block in range(1, _BLOCKS)
    ]
    codes = np.full((predictions[0].shape[1], len(blocks)), -1)
    for block, predicted in enumerate(predictions, start=1):
        members = np.flatnonzero(blocks == block)
        for arm_codes, effects in zip(codes, predicted[members].T, strict=True):
            order = members[np.lexsort([tie_breaks[members], effects])]
            weight = rows.weight[order]
            arm_codes[order] = count * (weight.cumsum() - weight / 2) / weight.sum()
    names = ["1 (lowest)", *map(str, range(2, count)), f"{count} (highest)"]
    return [pd.Categorical.from_codes(arm_codes, names) for arm_codes in codes]


def numeric_table(table: pd.DataFrame) -> pd.DataFrame:
    """The numeric columns, and indicators of the commonest categories."""
    columns: dict[str, pd.Series] = {}
    for name, column in table.items():
        if is_category(column):
            common = column.value_counts().index[:_MOST_PROFILED_LEVELS]
            levels = [level for level in column.cat.categories if level in common]
            for level in levels[len(levels) == 2 :]:
                columns[f"{name}={level}"] = (column == level).astype(float).mask(column.isna())
        elif kind_of(column) == NUMBERS:
            columns[str(name)] = column.astype(float)
    return pd.DataFrame(columns, table.index).replace([np.inf, -np.inf], np.nan)


def profile(table: pd.DataFrame, groups: pd.Categorical, weight: Floats) -> pd.DataFrame:
    """Covariates by groups: the means of numbers, and the shares of categories."""
    numbers = numeric_table(table)
    sums, masses = (part.mul(weight, axis=0).groupby(groups).sum() for part in (numbers, numbers.notna()))
    return (sums / masses).set_axis(sums.index.tolist()).T
