"""A node's rows: where their data lie, and how to bring those close together.

Rows are a slice of a longer array, which must go on for eight more places.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.intrinsics import copy_into, prefetch
from replication.compiled.jit import inlined, step
from replication.compiled.lane_memory import Packed, gather, load, new_packed
from replication.compiled.lanes import doubles, lane_numbers, where
from replication.compiled.sorting import Rows

_CACHE_BYTES = 500_000
_MOST_ARENA_BYTES = 64_000_000
_THINNING = 4
_FEWEST_MOVED = 64
_AHEAD = 24


class Data(NamedTuple):
    """What row numbers point into."""

    codes: Packed
    """Rows by columns: 0 for a missing value, otherwise the rank from 1."""
    observations: Floats
    """The model's variables and then, if `weighted`, the sample weight. Side by side, they share a cache line."""
    weighted: bool
    copies: NDArray[np.uint8]


@inlined
def within(rows: Rows, place: int) -> Any:
    """Which of the eight places from `place` on hold a row."""
    return lane_numbers() < len(rows) - place


@inlined
def eight_rows(rows: Rows, place: int) -> Any:
    """The rows from `place` on. Past the end, the first row is repeated."""
    return where(within(rows, place), load(rows, place), rows[0])


@inlined
def weight_of(data: Data, row: int) -> float:
    return data.observations[row, data.observations.shape[1] - 1] if data.weighted else 1.0


@inlined
def eight_weights(data: Data, eight: Any, times: Any) -> Any:
    """The sample weights of eight rows, each multiplied by its `times`."""
    if data.weighted:
        return gather(data.observations, eight, data.observations.shape[1] - 1) * doubles(times)
    return doubles(times)


def new_arena(codes: Packed, observations: Floats, weighted: bool) -> Data:
    """Room for the copies that `move_together` makes along one path down a tree."""
    rows = min(len(codes) // (_THINNING - 1), _MOST_ARENA_BYTES // (codes[0].nbytes + observations[0].nbytes))
    room = new_packed(*codes[:rows].shape)
    return Data(room, np.empty_like(observations[:rows]), weighted, np.empty(rows, np.uint8))


@inlined
def is_scattered(data: Data, span: int, count: int) -> bool:
    """Whether `count` rows among `span` lie so thinly, in so much memory, that it pays to copy them."""
    row_bytes = data.codes.strides[0] + data.observations.strides[0]
    return (span * row_bytes > _CACHE_BYTES) & (count * _THINNING <= span) & (count > _FEWEST_MOVED)


@step
def move_together(data: Data, rows: Rows, arena: Data, start: int) -> None:
    """Copy the rows' data to the arena from `start` on, and renumber the rows. Their order is kept."""
    for place in range(len(rows)):
        row, moved = rows[place], uint64(start + place)
        soon = rows[uint64(min(place + _AHEAD, len(rows) - 1))]
        prefetch(data.codes[soon])
        prefetch(data.observations[soon])
        copy_into(arena.codes[moved], data.codes[row])
        copy_into(arena.observations[moved], data.observations[row])
        arena.copies[moved], rows[place] = data.copies[row], moved
