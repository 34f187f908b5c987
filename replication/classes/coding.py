"""Columns coded as positions among their certified values, one row of positions for each split class.

Position 0 is a missing value. The k-th lowest certified value, in the class's canonical direction, has
position 2k, and any other value has the odd position between its neighbours. So strictly monotone encodings
give a new row the same position, whether or not the row was certified.
"""

import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.classes.certificates import (
    MISSING,
    Certificate,
    certify,
    label_certificates,
    levels_and_ranks,
    reverse_ranks,
)
from replication.compiled.jit import kernel
from replication.compiled.threads import Workers
from replication.inputs.columns import LARGEST_EXACT_INTEGER
from replication.stored.records import record

MOST_ROWS = 8_000_000
_TILE = 64
_CELLS_A_TASK = 500_000


@record("member")
class Member(NamedTuple):
    column: int
    name: Hashable
    levels: NDArray[Any]
    """The column's distinct certified values, ascending."""
    reversed: bool


Coding = list[list[Member]]


class ClassDisagreementWarning(UserWarning):
    """Columns that were equivalent on the certified rows are not equivalent on new ones."""


def _exact(column: NDArray[Any]) -> NDArray[Any]:
    """As doubles, unless they are integers that doubles would round."""
    if column.dtype.kind in "iu" and max(int(column.max()), -int(column.min())) > LARGEST_EXACT_INTEGER:
        return np.ascontiguousarray(column)
    return np.ascontiguousarray(column, dtype=np.float64)


def _levels_and_ranks(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    if not isinstance(column, np.ma.MaskedArray):
        return levels_and_ranks(_exact(column))
    ranks = np.full(len(column), MISSING, np.int32)
    levels, ranks[~np.ma.getmaskarray(column)] = levels_and_ranks(column.compressed())
    return levels, ranks


def _in_tasks(count: int, rows: int) -> list[range]:
    size = max(1, _CELLS_A_TASK // rows)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def fit_coding(
    columns: list[NDArray[Any]], names: list[Hashable], rows: int, by_class: bool, workers: Workers
) -> tuple[Coding, NDArray[np.int32]]:
    """Certify the columns, and give the positions of their first `rows` rows.

    By class, constant columns are left out and the rest are grouped, oriented and ordered by certificate.
    Otherwise each column stands alone, as it is.
    """
    if len(columns[0]) > MOST_ROWS:
        raise ValueError(f"X has {len(columns[0]):,} rows, and the limit is {MOST_ROWS:,}")
    positions = np.empty((len(columns), rows), np.int32)

    def code(column: int) -> tuple[Member, Certificate]:
        levels, ranks = _levels_and_ranks(columns[column])
        certificate = certify(ranks) if by_class else Certificate(b"", False)
        positions[column] = 2 * ((reverse_ranks(ranks) if certificate.reversed else ranks)[:rows] - MISSING)
        return Member(column, names[column], levels, certificate.reversed), certificate

    tasks = _in_tasks(len(columns), len(columns[0]))
    coded = [pair for part in workers.map(lambda task: [*map(code, task)], tasks, "Ranking") for pair in part]
    if not by_class:
        return [[member] for member, _ in coded], positions
    varying = [(member, certificate) for member, certificate in coded if certificate.key]
    labels = label_certificates(certificate for _, certificate in varying)
    coding: Coding = [[] for _ in set(labels)]
    for label, (member, _) in zip(labels, varying, strict=True):
        coding[label].append(member)
    return coding, positions[[members[0].column for members in coding]]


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
    values = _exact(column)
    common = np.result_type(member.levels, values)
    # Writable arrays only, so that the kernel is compiled once.
    levels, values = (np.require(array, common, ["C", "W"]) for array in (member.levels, values))
    _place(levels, values, member.reversed, positions)
    if isinstance(column, np.ma.MaskedArray):
        positions[np.ma.getmaskarray(column)] = 0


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

    parts = workers.map(lambda task: [*map(place, task)], _in_tasks(len(coding), rows), "Ranking")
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
