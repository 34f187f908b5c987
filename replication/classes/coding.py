"""Columns coded as positions among their certified values, one row of positions for each split class.

Position 0 is a missing value. The k-th lowest certified value, in the class's canonical direction, has
position 2k, and any other value has the odd position between its neighbours. So strictly monotone encodings
give a new row the same position, whether or not the row was certified. The levels of an unordered category
are numbered in the order of their first rows, which their names cannot affect.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replication.classes.certificates import (
    MISSING,
    Certificate,
    certify,
    label_certificates,
    levels_and_ranks,
    reverse_ranks,
)
from replication.classes.coarsenings import find_coarsenings, images
from replication.compiled.threads import Workers
from replication.inputs.columns import LARGEST_EXACT_INTEGER
from replication.inputs.covariates import Covariates

MOST_ROWS = 8_000_000
_CELLS_A_TASK = 500_000
_CATEGORY_MARK = b"\xff"
"""No certificate of ranks starts with it."""


class Member(NamedTuple):
    column: int
    name: Hashable
    levels: NDArray[Any]
    """The column's distinct certified values, ascending."""
    reversed: bool
    renumbered: NDArray[np.int32] | None = None
    """For an unordered category, the position of a missing value and then of each of `levels`."""


Coding = list[list[Member]]


class Coarsening(NamedTuple):
    """A class that is left out, because a kept one offers all its splits."""

    members: list[Member]
    label: int
    """The number of the kept class."""
    images: NDArray[np.int32]
    """This class's position where the kept one is missing, and then at each of its certified values."""


class Coded(NamedTuple):
    coding: Coding
    coarsenings: list[Coarsening]
    positions: NDArray[np.int32]
    """Kept classes by the table's rows."""


class ClassDisagreementWarning(UserWarning):
    """A column that was redundant on the certified rows is not redundant on new ones."""


def exact(column: NDArray[Any]) -> NDArray[Any]:
    """As doubles, unless they are integers that doubles would round."""
    if column.dtype.kind in "iu" and max(int(column.max()), -int(column.min())) > LARGEST_EXACT_INTEGER:
        return np.ascontiguousarray(column)
    return np.ascontiguousarray(column, dtype=np.float64)


def _levels_and_ranks(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    if not isinstance(column, np.ma.MaskedArray):
        return levels_and_ranks(exact(column))
    ranks = np.full(len(column), MISSING, np.int32)
    levels, ranks[~np.ma.getmaskarray(column)] = levels_and_ranks(column.compressed())
    return levels, ranks


def in_tasks(count: int, rows: int) -> list[range]:
    size = max(1, _CELLS_A_TASK // rows)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _by_first_row(ranks: NDArray[np.int32]) -> NDArray[np.int32]:
    """`Member.renumbered`."""
    appearing = pd.unique(ranks[ranks != MISSING])
    return np.r_[0, 2 * np.argsort(appearing) + 2].astype(np.int32)


def fit_coding(covariates: Covariates, by_class: bool, workers: Workers) -> Coded:
    """Certify the columns, and give the positions of the table's rows.

    By class, constants and coarsenings are left out and the rest are grouped, oriented and ordered by certificate.
    Otherwise each column stands alone, as it is.
    """
    columns, names, unordered = covariates.columns, covariates.layout.names, covariates.layout.unordered
    rows, certified = len(covariates.table), len(columns[0])
    if certified > MOST_ROWS:
        raise ValueError(f"X has {certified:,} rows, and the limit is {MOST_ROWS:,}")
    positions = np.empty((len(columns), certified), np.int32)

    def code(column: int) -> tuple[Member, Certificate]:
        levels, ranks = _levels_and_ranks(columns[column])
        if unordered[column]:
            renumbered = _by_first_row(ranks)
            positions[column] = renumbered[ranks - MISSING]
            key = _CATEGORY_MARK + positions[column].astype(">u2").tobytes()
            return Member(column, names[column], levels, False, renumbered), Certificate(key, False)
        certificate = certify(ranks) if by_class else Certificate(b"", False)
        positions[column] = 2 * ((reverse_ranks(ranks) if certificate.reversed else ranks) - MISSING)
        return Member(column, names[column], levels, certificate.reversed), certificate

    tasks = in_tasks(len(columns), certified)
    coded = [pair for part in workers.map(lambda task: [*map(code, task)], tasks, "Ranking") for pair in part]
    if not by_class:
        return Coded([[member] for member, _ in coded], [], np.ascontiguousarray(positions[:, :rows]))
    classes = _grouped([(member, certificate) for member, certificate in coded if certificate.key])
    absorbers = find_coarsenings(positions, list(classes), unordered)
    kept = [first for first in classes if first not in absorbers]
    labels = {first: label for label, first in enumerate(kept)}
    coarsenings = [
        Coarsening(classes[coarse], labels[fine], images(positions[fine], positions[coarse]))
        for coarse, fine in sorted(absorbers.items())
    ]
    return Coded([classes[first] for first in kept], coarsenings, positions[kept, :rows])


def _grouped(coded: list[tuple[Member, Certificate]]) -> dict[int, list[Member]]:
    """The classes in their canonical order, each under its first column."""
    labels = label_certificates(certificate for _, certificate in coded)
    classes: Coding = [[] for _ in set(labels)]
    for label, (member, _) in zip(labels, coded, strict=True):
        classes[label].append(member)
    return {members[0].column: members for members in classes}
