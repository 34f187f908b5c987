"""A node's rows, summarised once and then grouped by rank: in bins or, past `MOST_BINS`, by a radix sort."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from replication.compiled.intrinsics import bit_length, trailing_zeros
from replication.compiled.jit import inlined
from replication.compiled.sorting import Rows, key_of, place_of, radix_sort
from replication.rcompat.scratch import Scratch
from replication.rcompat.training import MOST_BINS, Training

_ONE: Any = np.uint64(1)


class NodeSummary(NamedTuple):
    """A row's *tally* is its outcome in whole units, shifted above a count of one.

    One addition then updates a sum and a count, exactly and in any order.
    """

    total: int  # of the rows' tallies
    count_bits: int
    unit: float
    varying: int  # an ordering outside this mask is constant in the node
    rare_count: int
    constant_outcome: bool
    rounding: float  # the most by which rounding moves a gain
    tolerance: float  # enough for `are_apart`, whatever the gains


@inlined
def summarise(data: Training, scratch: Scratch, rows: Rows) -> NodeSummary:
    count_bits = bit_length(len(rows))
    unit = data.unit[uint64(count_bits)]
    per_unit = 1 / unit
    total, rare_count = 0, uint64(0)
    lowest = highest = scratch.table.outcome[rows[0]]
    some_off, all_off = uint64(0), ~uint64(0)
    for place in range(len(rows)):
        outcome, off_mode = scratch.table.outcome[rows[place]], scratch.table.off_mode[rows[place]]
        tally = (int64(np.rint(outcome * per_unit)) << count_bits) + 1
        scratch.node_outcome[place], scratch.node_off_mode[place] = outcome, off_mode
        scratch.node_tally[place] = tally
        total += tally
        lowest = outcome if outcome < lowest else lowest
        highest = outcome if outcome > highest else highest
        some_off |= off_mode
        all_off &= off_mode
        scratch.rare_places[rare_count] = place
        rare_count += uint64(off_mode & data.sparse != 0)
    varying = some_off & ~(all_off & data.binary)
    largest_sum = (max(-lowest, highest) + unit) * len(rows)
    rounding = 32 * 2.0**-53 * largest_sum * largest_sum + 1e-290
    tolerance = 2 * (rounding + unit * largest_sum)
    return NodeSummary(
        total, count_bits, unit, varying, int64(rare_count), lowest == highest, rounding, tolerance
    )


@inlined
def are_apart(node: NodeSummary, size: int, distance: float, top: float) -> bool:
    """Whether gains up to `top`, this far apart, compare alike in the original. See docs/paper-forest.md."""
    if distance > node.tolerance:
        return True
    whole_units = node.unit * (np.sqrt(size * (top + node.rounding)) + node.unit * size)
    return distance > 2 * (node.rounding + whole_units)


@inlined
def group_by_rank(data: Training, scratch: Scratch, rows: Rows, node: NodeSummary, ordering: int) -> int:
    """Fill `group_rank` and `group_tally`, and return the number of groups."""
    if data.binary & data.bit[ordering]:
        return _group_in_two(scratch, len(rows), node.total, data.bit[ordering], data.mode[ordering])
    ranks = scratch.table.ranks[ordering]
    if needs_sort(data, ordering):
        return _group_by_sorting(scratch, rows, ranks, data.level_count[ordering])
    if data.sparse & data.bit[ordering]:
        rest = node.total
        for rare in range(node.rare_count):
            place = scratch.rare_places[rare]
            rest -= scratch.node_tally[place]
            _add_to_bin(scratch, ranks[rows[place]], scratch.node_tally[place])
        if rest:
            _add_to_bin(scratch, data.mode[ordering], rest)
    elif data.level_count[ordering] <= 64:
        occupied = uint64(0)
        for place in range(len(rows)):
            rank = ranks[rows[place]]
            scratch.bins[rank] += scratch.node_tally[place]
            occupied |= _ONE << uint64(rank & 63)
        return int64(_drain_word(scratch, occupied, uint64(0), uint64(0), int64(0))[0])
    else:
        for place in range(len(rows)):
            _add_to_bin(scratch, ranks[rows[place]], scratch.node_tally[place])
    return _drain_bins(scratch, data.level_count[ordering])


@inlined
def needs_sort(data: Training, ordering: int) -> bool:
    """If so, `group_by_rank` also leaves `entries` sorted."""
    return data.level_count[ordering] > MOST_BINS


@inlined
def _group_by_sorting(scratch: Scratch, rows: Rows, ranks: Rows, level_count: int) -> int:
    radix_sort(ranks, rows, level_count - 1, scratch.sorted)
    group, running, previous = uint64(0), 0, key_of(scratch.sorted.entries[0])
    for place in range(len(rows)):
        packed = scratch.sorted.entries[place]
        group += uint64(key_of(packed) != previous)
        previous = key_of(packed)
        running += scratch.node_tally[place_of(packed)]
        scratch.group_rank[group], scratch.group_tally[group] = previous, running
    return int64(group) + 1


@inlined
def _group_in_two(scratch: Scratch, size: int, total: int, bit: int, mode: int) -> int:
    off_mode = 0
    for place in range(size):
        off_mode += scratch.node_tally[place] & -int64(scratch.node_off_mode[place] & bit != 0)
    scratch.group_rank[0], scratch.group_rank[1] = 0, 1
    scratch.group_tally[0], scratch.group_tally[1] = off_mode if mode else total - off_mode, total
    return 2


@inlined
def _add_to_bin(scratch: Scratch, rank: int, tally: int) -> None:
    word = uint64(rank) >> uint64(6)
    scratch.bins[rank] += tally
    scratch.occupied[word] |= _ONE << uint64(rank & 63)
    scratch.occupied_words[word >> uint64(6)] |= _ONE << (word & uint64(63))


@inlined
def _drain_bins(scratch: Scratch, level_count: int) -> int:
    groups, running = uint64(0), int64(0)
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
