"""The positions of new rows in the certified classes, and warnings where they break what was certified."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replication.classes.coding import ClassDisagreementWarning, Coarsening, Coding, Member, exact, in_tasks
from replication.compiled.jit import kernel
from replication.compiled.threads import Workers

_TILE = 64


@kernel
def _place(levels: NDArray[Any], values: NDArray[Any], reverse: bool, positions: NDArray[np.int32]) -> None:
    """Binary searches without branches, a tile at a time, so that they wait for memory together."""
    for start in range(0, len(values), _TILE):
        tile, found = values[start : start + _TILE], positions[start : start + _TILE]
        for index in range(len(tile)):
            found[index] = 0
        span = len(levels)
        while span > 1:
            half = span >> 1
            for index in range(len(tile)):
                found[index] += half * (levels[np.uint32(found[index] + half)] <= tile[index])
            span -= half
        for index in range(len(tile)):
            value, position = tile[index], 1
            if len(levels):
                level = levels[np.uint32(found[index])]
                position = 2 * found[index] + 1 + (value >= level) + (value > level)
            found[index] = (2 * len(levels) + 2 - position if reverse else position) * (value == value)


def _place_member(member: Member, column: NDArray[Any], positions: NDArray[np.int32]) -> None:
    values = exact(column)
    common = np.result_type(member.levels, values)
    # Writable arrays only, so that the kernel is compiled once.
    levels, values = (np.require(array, common, ["C", "W"]) for array in (member.levels, values))
    _place(levels, values, member.reversed, positions)
    if isinstance(column, np.ma.MaskedArray):
        positions[np.ma.getmaskarray(column)] = 0
    if member.renumbered is not None:
        positions[:] = member.renumbered[positions >> 1]


def place_rows(coding: Coding, columns: list[NDArray[Any]], workers: Workers) -> NDArray[np.int32]:
    """The positions of new rows, classes by rows.

    Where the members of a class disagree, the row takes the lower median of their observed positions, which no
    order of the columns can affect, and a warning says so.
    """
    rows = len(columns[0])
    positions = np.empty((len(coding), rows), np.int32)

    def place(label: int) -> int:
        members = coding[label]
        votes = (
            positions[label : label + 1] if len(members) == 1 else np.empty((len(members), rows), np.int32)
        )
        for member, vote in zip(members, votes, strict=True):
            _place_member(member, columns[member.column], vote)
        if len(members) == 1:
            return 0
        disputed = np.flatnonzero((votes != votes[0]).any(axis=0))
        ordered = np.sort(votes[:, disputed], axis=0)
        middle = (len(members) - 1 + (ordered == 0).sum(axis=0)) // 2
        positions[label] = votes[0]
        positions[label, disputed] = ordered[middle, np.arange(len(disputed))]
        return len(disputed)

    parts = workers.map(lambda task: [*map(place, task)], in_tasks(len(coding), rows), "Ranking")
    for members, disputed in zip(coding, (count for part in parts for count in part), strict=True):
        if disputed:
            warnings.warn(
                f"columns {[member.name for member in members]} ordered the rows alike at fit, but disagree "
                f"about {disputed:,} of {rows:,} new rows, which take their median rank. To tell these columns "
                "apart, pass the new rows to fit as certify=",
                ClassDisagreementWarning,
                stacklevel=2,
            )
    return positions


def check_coarsenings(
    coding: Coding,
    coarsenings: Sequence[Coarsening],
    columns: list[NDArray[Any]],
    positions: NDArray[np.int32],
) -> None:
    """Warn of new rows in which a column that was left out tells more than the one that absorbed it."""
    coarse = np.empty(positions.shape[1], np.int32)
    for members, label, images in coarsenings:
        fine, absorber = positions[label], coding[label][0]
        # A value between two certified ones may have any image between theirs.
        beyond = [1, images.max() + 1] if images[1] <= images[-1] else [images.max() + 1, 1]
        padded = np.r_[beyond[0], images[1:], beyond[1]]
        ends = padded[fine >> 1], padded[(fine + 1) >> 1]
        lowest, highest = np.minimum(*ends), np.maximum(*ends)
        for member in members:
            _place_member(member, columns[member.column], coarse)
            broken = np.where(fine == 0, coarse != images[0], (coarse < lowest) | (coarse > highest)).sum()
            if broken:
                warnings.warn(
                    f"column {member.name!r} was a coarsening of {absorber.name!r} at fit, and so is not used, but "
                    f"{broken:,} of {len(fine):,} new rows break that relation. To use both columns, pass the new "
                    "rows to fit as certify=",
                    ClassDisagreementWarning,
                    stacklevel=2,
                )
