"""Which split classes offer no split that another does not.

Class B coarsens class A if they are missing together and B is a weakly monotone function of A or, if A is an
unordered category, the indicator of one of its levels. Such an indicator may also be zero where A is missing. Classes
are given as positions (see `coding.py`).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Indices

Positions = NDArray[np.int32]
_GLANCES = (32, 512, 8192)
"""The numbers of rows on which a pair is tried before it is checked on all."""


def find_coarsenings(
    positions: Positions, columns: Sequence[int], unordered: Sequence[bool]
) -> dict[int, int]:
    """For each of `columns` that coarsens another, the first that it coarsens and that coarsens none itself.

    `positions` is columns by rows, and `columns` must belong to different classes.
    """
    missing_together = defaultdict(list)
    for column in sorted(columns):
        missing_together[np.packbits(positions[column] == 0).tobytes()].append(column)
    absorbers: dict[int, int] = {}
    complete = missing_together.get(np.packbits(np.zeros(positions.shape[1], bool)).tobytes(), [])
    for alike in missing_together.values():
        ordered = np.array([column for column in alike if not unordered[column]], np.intp)
        absorbers |= _level_indicators(positions, ordered, [column for column in alike if unordered[column]])
        absorbers |= _monotone_functions(positions, ordered[~np.isin(ordered, list(absorbers))])
    # A category of two levels is itself an indicator.
    gapped = [
        one
        for one in sorted({*columns} - {*complete, *absorbers})
        if unordered[one] or positions[one].max() == 4
    ]
    indicators = np.array([column for column in complete if not unordered[column]], np.intp)
    return _level_indicators(positions, indicators, gapped) | absorbers


def images(fine: Positions, coarse: Positions) -> Positions:
    """For each code of `fine` (half its position), the position of `coarse` in one of the rows that hold it."""
    found = np.zeros(fine.max() // 2 + 1, np.int32)
    found[fine >> 1] = coarse
    return found


def _monotone_functions(positions: Positions, columns: Indices) -> dict[int, int]:
    """Finer columns go first, so that each need only be compared with those that are kept."""
    if len(columns) < 2:
        return {}
    highest = np.array([positions[column].max() for column in columns])
    rises, falls = _signatures(positions, columns)
    kept, absorbers = np.zeros(len(columns), bool), {}
    for place in np.argsort(-highest):
        finer = np.flatnonzero(kept & (highest > highest[place]))
        up, down = ~rises[finer], ~falls[finer]
        along = (rises[place] & up | falls[place] & down) == 0
        against = (rises[place] & down | falls[place] & up) == 0
        absorber = next(_refinements(positions, columns[place], columns[finer[along | against]]), None)
        if absorber is None:
            kept[place] = True
        else:
            absorbers[int(columns[place])] = absorber
    return absorbers


def _signatures(positions: Positions, columns: Indices) -> NDArray[np.uint64]:
    """For each column, as bits, whether it rises and whether it falls from each of 64 observed rows to another."""
    rows = np.random.default_rng(0).choice(np.flatnonzero(positions[columns[0]]), 65)
    steps = np.diff(positions[np.ix_(columns, rows)])
    return np.packbits([steps > 0, steps < 0], axis=-1).view(np.uint64)[..., 0]


def _refinements(positions: Positions, column: int, suspects: Indices) -> Iterator[int]:
    """The suspects of which the column is a weakly monotone function."""
    coarse = positions[column]
    for count in _GLANCES:
        if len(suspects) > 1 and count < 4 * len(coarse):
            rows = _telling_rows(coarse, count)
            starts = np.flatnonzero(np.diff(coarse[rows], prepend=0))
            seen = positions[np.ix_(suspects, rows)]
            low, high = np.minimum.reduceat(seen, starts, axis=1), np.maximum.reduceat(seen, starts, axis=1)
            suspects = suspects[
                (high[:, :-1] < low[:, 1:]).all(axis=1) | (low[:, :-1] > high[:, 1:]).all(axis=1)
            ]
    for suspect in suspects:
        found = images(positions[suspect], coarse)
        steps = np.diff(found[1:])
        if ((steps >= 0).all() or (steps <= 0).all()) and (found[positions[suspect] >> 1] == coarse).all():
            yield int(suspect)


def _telling_rows(coarse: Positions, count: int) -> Indices:
    """Observed rows in ascending order: some from all over, and neighbours that differ, which tell trends apart."""
    changes = np.flatnonzero(coarse[1:] != coarse[:-1])
    before = changes[:: 1 + 4 * len(changes) // count]
    spread = np.arange(0, len(coarse), 1 + 2 * len(coarse) // count)
    rows = np.concatenate([spread, before, before + 1, [np.argmax(coarse == 2), np.argmax(coarse)]])
    rows = rows[coarse[rows] > 0]
    return rows[np.argsort(coarse[rows])]


def _level_indicators(positions: Positions, columns: Indices, categories: list[int]) -> dict[int, int]:
    sizes = {category: np.bincount(positions[category]) for category in categories}
    absorbers: dict[int, int] = {}
    for column in columns if categories else ():
        highest = positions[column].max()
        if highest == 2:  # it only marks the missing rows
            absorbers[int(column)] = categories[0]
        for side in (2, 4) if highest == 4 else ():
            marked = np.flatnonzero(positions[column] == side)
            for category in categories:
                level = positions[category, marked[0]]
                if sizes[category][level] == len(marked) and (positions[category, marked] == level).all():
                    absorbers.setdefault(int(column), category)
    return absorbers
