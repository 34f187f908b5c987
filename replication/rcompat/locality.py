"""Keeping each node's rows close together in memory.

The random stream makes us visit a tree level by level, so in a long table a node's rows have left the cache
when its turn comes. Every few levels they are copied side by side, and the next levels read them in order.
"""

from typing import Any

from numba import uint64
from numpy.typing import NDArray

from replication.compiled.intrinsics import copy_into
from replication.compiled.jit import inlined, step
from replication.compiled.sorting import Rows
from replication.rcompat.scratch import Scratch
from replication.rcompat.training import RankedTable, Training

_CACHED_RANKS = 2**17
_LEVELS = 5


@inlined
def levels_between_packs(data: Training, mtry: int) -> int:
    """A small table is packed only at the root, and one of which the search reads little is packed seldom."""
    orderings, size = data.table.ranks.shape
    return size if orderings * size <= _CACHED_RANKS else max(_LEVELS, orderings // mtry)


@step
def pack_rows(data: Training, scratch: Scratch, source: RankedTable, stretches: NDArray[Any]) -> None:
    """Copy a level's rows of `source` to the front of the scratch table, and renumber them."""
    count = uint64(0)
    for node in range(len(stretches)):
        rows = scratch.rows[stretches[node, 0] :]
        for place in range(stretches[node, 1]):
            scratch.spare_rows[count], rows[place] = rows[place], count
            count += uint64(1)
    taken, table = scratch.spare_rows[:count], scratch.table
    # The last arguments are idle between nodes.
    for ordering in range(len(table.ranks)):
        if not data.binary & data.bit[ordering]:
            _take(source.ranks[ordering], taken, table.ranks[ordering], scratch.group_rank)
    _take(source.off_mode, taken, table.off_mode, scratch.node_off_mode)
    _take(source.outcome, taken, table.outcome, scratch.node_outcome)


@inlined
def _take(source: NDArray[Any], taken: Rows, target: NDArray[Any], spare: NDArray[Any]) -> None:
    for place in range(len(taken)):
        spare[place] = source[taken[place]]
    copy_into(target[: len(taken)], spare[: len(taken)])


@inlined
def ensure_ranks(data: Training, scratch: Scratch, rows: Rows, ordering: int) -> None:
    """Fill in the node's ranks of a binary ordering, which are not packed because its bit tells them."""
    ranks, bit, mode = scratch.table.ranks[ordering], data.bit[ordering], data.mode[ordering]
    if data.binary & bit:
        for place in range(len(rows)):
            ranks[rows[place]] = mode ^ (scratch.node_off_mode[place] & bit != 0)
