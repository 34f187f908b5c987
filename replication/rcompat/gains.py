"""The best cut of one column: quickly from rank sums, or in the original forest's own arithmetic."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.jit import inlined, step
from replication.rcompat.groups import Rows, Summary
from replication.rcompat.quicksort import entry, place_of, quicksort
from replication.rcompat.stream import Stream, uniform
from replication.rcompat.training import Scratch, Training


class Scan(NamedTuple):
    top: float  # the highest gain, or 0
    group: int  # the cut follows this group; -1 if the scan set no threshold
    new_tops: int  # each costs the original a random number that changes nothing
    certain: bool


@inlined
def quick_scan(data: Training, scratch: Scratch, node: Summary, size: int, groups: int) -> Scan:
    """Scan the groups' tallies. The result is certain if no comparison fell within the node's tolerance."""
    mean = (node.total >> data.count_bits) * data.inverse[uint64(size)]
    top, top_group, new_tops, closest = 0.0, 0, 0, np.inf
    for group in range(groups - 1):
        left = left_size(data, scratch, group)
        excess = (scratch.group_tally[group] >> data.count_bits) - left * mean
        gain = excess * excess * (data.inverse[uint64(left)] + data.inverse[uint64(size - left)])
        distance = abs(gain - top)
        closest = distance if distance < closest else closest
        # Arithmetic in place of a branch, which the processor could not predict.
        higher = int64(gain > top)
        new_tops += higher
        top_group = max(top_group, group & -higher)
        top = gain if gain > top else top
    square_unit = data.unit * data.unit
    return Scan(top * square_unit, top_group, new_tops, closest * square_unit > node.tolerance)


@inlined
def original_scan(data: Training, scratch: Scratch, stream: Stream, size: int, groups: int) -> Scan:
    """Scan the sums that `accumulate` left, breaking ties at random."""
    top, top_group, ties = 0.0, -1, 1
    for group in range(groups - 1):
        gain = original_gain(scratch, size, left_size(data, scratch, group))
        if gain > top:
            top, top_group, ties = gain, group, 1
        if gain == top:
            ties += 1
            if uniform(stream) < 1 / ties:
                top_group = group
    return Scan(top, top_group, 0, True)


@inlined
def left_size(data: Training, scratch: Scratch, group: int) -> int:
    return scratch.group_tally[uint64(group)] & ((1 << data.count_bits) - 1)


@inlined
def original_gain(scratch: Scratch, size: int, left_count: int) -> float:
    left, right = scratch.left_sum[uint64(left_count)], scratch.right_sum[uint64(left_count)]
    total = scratch.right_sum[0]
    return (left * left / left_count + right * right / (size - left_count)) - total * total / size


@inlined
def accumulate(
    data: Training, scratch: Scratch, rows: Rows, node: Summary, ordering: int, mean: float
) -> None:
    """Fill `left_sum` and `right_sum` in the original's order of additions."""
    if not node.constant_outcome:
        sort_places(data.ranks[ordering], rows, scratch.entries, scratch.sort_stack)
    left, right = 0.0, len(rows) * mean
    for count in range(len(rows)):
        scratch.left_sum[count], scratch.right_sum[count] = left, right
        place = uint64(0) if node.constant_outcome else place_of(scratch.entries[count])
        outcome = data.outcome[rows[place]]
        left += outcome
        right -= outcome


@step
def sort_places(ranks: Rows, rows: Rows, entries: NDArray[np.uint64], stack: NDArray[np.int64]) -> None:
    for place in range(len(rows)):
        entries[place] = entry(ranks[rows[place]], place)
    quicksort(entries, len(rows), stack)


@inlined
def running_mean(data: Training, rows: Rows) -> float:
    mean = 0.0
    for place in range(len(rows)):
        mean = (place * mean + data.outcome[rows[place]]) / (place + 1)
    return mean
