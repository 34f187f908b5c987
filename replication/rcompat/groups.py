"""A node's rows, summarised once and then grouped by rank without a sort."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.intrinsics import trailing_zeros
from replication.jit import inlined
from replication.rcompat.training import Scratch, Training

Rows = NDArray[np.uint32]
_ONE: Any = np.uint64(1)


class Summary(NamedTuple):
    total: int  # of the rows' tallies
    varying: int  # an ordering outside this mask is constant in the node
    rare_count: int
    constant_outcome: bool
    tolerance: float  # gains further apart than this compare the same way in the original's arithmetic


@inlined
def summarise(data: Training, scratch: Scratch, rows: Rows) -> Summary:
    total, rare_count = 0, uint64(0)
    lowest = highest = data.tally[rows[0]]
    some_off, all_off = uint64(0), ~uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        tally, off_mode = data.tally[row], data.off_mode[row]
        scratch.node_tally[place] = tally
        total += tally
        lowest, highest = min(lowest, tally), max(highest, tally)
        some_off |= off_mode
        all_off &= off_mode
        scratch.rare_rows[rare_count] = row
        rare_count += uint64(off_mode & data.sparse != 0)
    return Summary(
        total,
        some_off & ~(all_off & data.binary),
        int64(rare_count),
        lowest == highest and _has_one_outcome(data, rows),
        _tolerance(len(rows), lowest >> data.count_bits, highest >> data.count_bits, data.unit),
    )


@inlined
def _has_one_outcome(data: Training, rows: Rows) -> bool:
    same = True
    for place in range(len(rows)):
        same &= data.outcome[rows[place]] == data.outcome[rows[0]]
    return same


@inlined
def _tolerance(size: int, lowest: int, highest: int, unit: float) -> float:
    """Twice the most by which a gain from tallies can differ from the original's. See docs/paper-forest.md."""
    reach = (max(-lowest, highest) + 1.0) * size
    rounding = 32 * 2.0**-53 * reach * reach
    whole_units = size * (highest - lowest + 2.0) / 2
    return 2 * (rounding + whole_units) * unit * unit + 1e-290


@inlined
def group_by_rank(data: Training, scratch: Scratch, rows: Rows, node: Summary, ordering: int) -> int:
    """Fill `group_rank` and `group_tally`, and return the number of groups."""
    ranks = data.ranks[ordering]
    if data.sparse & data.bit[ordering]:
        rest = node.total
        for place in range(node.rare_count):
            row = scratch.rare_rows[place]
            rest -= data.tally[row]
            _add_to_bin(scratch, ranks[row], data.tally[row])
        if rest:
            _add_to_bin(scratch, data.mode[ordering], rest)
    elif data.binary & data.bit[ordering]:
        return _group_in_two(scratch, rows, ranks, node.total)
    elif data.level_count[ordering] <= 64:
        occupied = uint64(0)
        for place in range(len(rows)):
            rank = ranks[rows[place]]
            scratch.bins[rank] += scratch.node_tally[place]
            occupied |= _ONE << uint64(rank & 63)
        return int64(_drain_word(scratch, occupied, uint64(0), uint64(0), 0)[0])
    else:
        for place in range(len(rows)):
            _add_to_bin(scratch, ranks[rows[place]], scratch.node_tally[place])
    return _drain_bins(scratch, data.level_count[ordering])


@inlined
def _group_in_two(scratch: Scratch, rows: Rows, ranks: Rows, total: int) -> int:
    upper = 0
    for place in range(len(rows)):
        upper += scratch.node_tally[place] * ranks[rows[place]]
    scratch.group_rank[0], scratch.group_rank[1] = 0, 1
    scratch.group_tally[0], scratch.group_tally[1] = total - upper, total
    return 2


@inlined
def _add_to_bin(scratch: Scratch, rank: int, tally: int) -> None:
    word = uint64(rank) >> uint64(6)
    scratch.bins[rank] += tally
    scratch.occupied[word] |= _ONE << uint64(rank & 63)
    scratch.occupied_words[word >> uint64(6)] |= _ONE << (word & uint64(63))


@inlined
def _drain_bins(scratch: Scratch, level_count: int) -> int:
    groups, running = uint64(0), 0
    for block in range(((level_count - 1) >> 12) + 1):
        words, scratch.occupied_words[block] = scratch.occupied_words[block], 0
        while words:
            word = uint64(block * 64) + trailing_zeros(words)
            words &= words - _ONE
            occupied, scratch.occupied[word] = scratch.occupied[word], 0
            groups, running = _drain_word(scratch, occupied, word << uint64(6), groups, running)
    return int64(groups)


@inlined
def _drain_word(
    scratch: Scratch, occupied: int, first_rank: int, groups: int, running: int
) -> tuple[int, int]:
    while occupied:
        rank = first_rank + trailing_zeros(occupied)
        occupied &= occupied - _ONE
        running += scratch.bins[rank]
        scratch.bins[rank] = 0
        scratch.group_rank[groups] = rank
        scratch.group_tally[groups] = running
        groups += _ONE
    return groups, running
