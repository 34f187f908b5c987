"""The best cut of one column: quickly from rank sums, or in the original forest's own arithmetic."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from replication.compiled.jit import inlined
from replication.compiled.sorting import Rows, key_of, place_of
from replication.rcompat.groups import NodeSummary, are_apart
from replication.rcompat.locality import ensure_ranks
from replication.rcompat.quicksort import quicksort
from replication.rcompat.scratch import Scratch
from replication.rcompat.stream import Stream, uniform
from replication.rcompat.training import Training


class Scan(NamedTuple):
    top: float  # the highest gain, or 0
    group: int  # the cut follows this group; -1 if the scan set no threshold
    new_tops: int  # each costs the original a random number that changes nothing
    certain: bool


@inlined
def quick_scan(data: Training, scratch: Scratch, node: NodeSummary, size: int, groups: int) -> Scan:
    """Scan the groups' tallies. The result is certain if no comparison fell within the node's tolerance."""
    mean = (node.total >> node.count_bits) * data.inverse[uint64(size)]
    top, top_group, new_tops, closest = 0.0, 0, 0, np.inf
    for group in range(groups - 1):
        left = left_size(scratch, node, group)
        excess = (scratch.group_tally[group] >> node.count_bits) - left * mean
        gain = excess * excess * (data.inverse[uint64(left)] + data.inverse[uint64(size - left)])
        distance = abs(gain - top)
        closest = distance if distance < closest else closest
        # Arithmetic in place of a branch, which the processor could not predict.
        higher = int64(gain > top)
        new_tops += higher
        top_group = max(top_group, group & -higher)
        top = gain if gain > top else top
    square_unit = node.unit * node.unit
    top *= square_unit
    return Scan(top, top_group, new_tops, are_apart(node, size, closest * square_unit, top))


@inlined
def original_scan(scratch: Scratch, stream: Stream, node: NodeSummary, size: int, groups: int) -> Scan:
    """Scan the sums that `accumulate` left, breaking ties at random."""
    top, top_group, ties = 0.0, -1, 1
    for group in range(groups - 1):
        gain = original_gain(scratch, size, left_size(scratch, node, group))
        if gain > top:
            top, top_group, ties = gain, group, 1
        if gain == top:
            ties += 1
            if uniform(stream) < 1 / ties:
                top_group = group
    return Scan(top, top_group, 0, True)


@inlined
def left_size(scratch: Scratch, node: NodeSummary, group: int) -> int:
    return scratch.group_tally[uint64(group)] & ((1 << node.count_bits) - 1)


@inlined
def original_gain(scratch: Scratch, size: int, left_count: int) -> float:
    left, right = scratch.left_sum[uint64(left_count)], scratch.right_sum[uint64(left_count)]
    total = scratch.right_sum[0]
    return (left * left / left_count + right * right / (size - left_count)) - total * total / size


@inlined
def accumulate(scratch: Scratch, size: int, mean: float) -> bool:
    """Fill `left_sum` and `right_sum` in the order of `entries`.

    Returns whether tied entries have equal outcomes, in which case their order made no difference.
    """
    left, right = 0.0, size * mean
    any_order, last_key, last_outcome = True, ~uint64(0), 0.0
    for count in range(size):
        scratch.left_sum[count], scratch.right_sum[count] = left, right
        entry = scratch.sorted.entries[count]
        key, outcome = key_of(entry), scratch.node_outcome[place_of(entry)]
        left += outcome
        right -= outcome
        any_order &= (key != last_key) | (outcome == last_outcome)
        last_key, last_outcome = key, outcome
    return any_order


@inlined
def sort_as_original(data: Training, scratch: Scratch, rows: Rows, ordering: int) -> None:
    ensure_ranks(data, scratch, rows, ordering)
    quicksort(scratch.table.ranks[ordering], rows, scratch.sorted.entries, scratch.sort_stack)


@inlined
def running_mean(scratch: Scratch, rows: Rows) -> float:
    mean = 0.0
    for place in range(len(rows)):
        mean = (place * mean + scratch.table.outcome[rows[place]]) / (place + 1)
    return mean
