"""From positions back to the user's own names and units."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replication.classes.coding import Coarsening, Coding, Member
from replication.inputs.columns import DATES, DURATIONS, ZONED_DATES
from replication.inputs.covariates import Layout, Source


def source_of(member: Member, layout: Layout) -> tuple[Source, Any]:
    """The user's column behind a member, and the category that it indicates, if any."""
    origins: list[tuple[Source, Any]] = []
    for source in layout.sources:
        levels = [] if layout.is_whole(source) else source.indicated
        origins += [(source, level) for level in levels or [None]]
    return origins[member.column]


def in_users_units(source: Source, numbers: NDArray[Any]) -> pd.Index:
    """Encoded values, none of them missing, as the categories, dates or numbers that they stand for."""
    if source.categories is not None:
        ordered = source.codes is not None
        places = numbers if source.codes is None else np.searchsorted(source.codes, numbers)
        return pd.CategoricalIndex(pd.Categorical.from_codes(places.astype(int), source.categories, ordered))
    if source.kind in (DATES, ZONED_DATES):
        return pd.to_datetime(numbers, unit="s", utc=source.kind == ZONED_DATES)
    return pd.to_timedelta(numbers, unit="s") if source.kind == DURATIONS else pd.Index(numbers)


def _restored_source(member: Member, layout: Layout) -> Source:
    """An indicator of one among several categories stays a column of its own."""
    source, indicated = source_of(member, layout)
    return Source(member.name) if indicated is not None and len(source.indicated) > 1 else source


def encodings(
    coding: Coding, coarsenings: Sequence[Coarsening], layout: Layout
) -> dict[Hashable, list[Hashable]]:
    """For each column of the `restored_table`, the columns of its kept class and of that class's coarsenings."""
    families = [list(members) for members in coding]
    for members, label, _ in coarsenings:
        families[label] += members
    names = [[_restored_source(member, layout).name for member in family] for family in families]
    return {name: family for family in names for name in family}


def restored_table(
    coding: Coding, coarsenings: Sequence[Coarsening], layout: Layout, positions: NDArray[np.int32]
) -> pd.DataFrame:
    """The certified rows at these positions, without the columns that were constant."""
    classes = [*zip(coding, positions, strict=False)]
    classes += [(members, images[positions[label] >> 1]) for members, label, images in coarsenings]
    placed = sorted(
        ((member, at) for members, at in classes for member in members), key=lambda pair: pair[0].column
    )
    columns: dict[Hashable, pd.Series] = {}
    for member, at in placed:
        source = _restored_source(member, layout)
        ranks = (at >> 1) - 1
        if member.renumbered is not None:
            ranks = np.argsort(member.renumbered)[at >> 1] - 1
        elif member.reversed:
            ranks = np.where(at > 0, len(member.levels) - 1 - ranks, -1)
        levels = pd.Series(in_users_units(source, member.levels))
        if levels.dtype.kind in "iu":  # too large for the doubles that a missing value would make of them
            levels = levels.convert_dtypes()
        columns[source.name] = levels.reindex(ranks).reset_index(drop=True)
    return pd.DataFrame(columns, pd.RangeIndex(positions.shape[1]))
