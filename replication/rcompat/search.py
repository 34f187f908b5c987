"""The original forest's choice of a split, with its random numbers, at a fraction of its cost.

The order of additions matters only where two gains lie within rounding of each other. So gains come from
rank sums, and the original's sort and arithmetic are redone only for comparisons that close.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from replication.compiled.jit import inlined
from replication.compiled.sorting import Rows
from replication.rcompat.gains import (
    accumulate,
    left_size,
    original_gain,
    original_scan,
    quick_scan,
    running_mean,
    sort_as_original,
)
from replication.rcompat.groups import NodeSummary, are_apart, group_by_rank, needs_sort, summarise
from replication.rcompat.scratch import Scratch
from replication.rcompat.stream import Stream, index_below, skip, uniform
from replication.rcompat.training import Training


class Cut(NamedTuple):
    """The midpoint between two ranks of a column, or zero if the column is -1."""

    column: int
    lower: int
    upper: int


class Top(NamedTuple):
    """A column's highest gain."""

    gain: float
    ordering: int
    # The rows left of the cut, from which the original's gain can be redone; 0 if `gain` is the original's.
    left_count: int


@inlined
def search(
    data: Training, scratch: Scratch, stream: Stream, rows: Rows, node_id: int, mtry: int
) -> tuple[int, Cut, int]:
    """The chosen column (-1 for none), its cut, and the last column drawn.

    The pending cut survives from column to column, so a column without gain can be chosen with another's cut.
    """
    node = summarise(data, scratch, rows)
    mean = np.nan  # the running mean is slow, and most nodes never need it
    if node.constant_outcome:
        mean = running_mean(scratch, rows)
        scratch.sorted.entries[: len(rows)] = 0  # any order will do
        accumulate(scratch, len(rows), mean)
    for column in range(len(scratch.undrawn)):
        scratch.undrawn[column] = column
    best, ties = Top(0.0, -1, 0), 1
    pending = chosen_cut = Cut(-1, 0, 0)
    chosen = column = -1
    for drawn in range(mtry):
        column = _draw_column(scratch, stream, len(scratch.undrawn) - drawn)
        if not node.varying & data.bit[data.ordering[uint64(column)]]:
            continue
        top, pending, mean = _scan_column(data, scratch, stream, rows, node, node_id, column, pending, mean)
        if top.ordering < 0:
            continue
        if top.ordering == best.ordering:
            top = best
        elif not are_apart(node, len(rows), abs(top.gain - best.gain), max(top.gain, best.gain)):
            top, mean = _as_original(data, scratch, rows, top, mean)
            best, mean = _as_original(data, scratch, rows, best, mean)
        if top.gain > best.gain:
            best, ties, chosen, chosen_cut = top, 2, column, pending
            skip(stream, 1)
        elif top.gain == best.gain:
            ties += 1
            if uniform(stream) < 1 / ties:
                chosen, chosen_cut = column, pending
    return chosen, chosen_cut, column


@inlined
def _draw_column(scratch: Scratch, stream: Stream, remaining: int) -> int:
    pick = index_below(stream, remaining)
    column = int64(scratch.undrawn[pick])
    scratch.undrawn[pick] = scratch.undrawn[uint64(remaining - 1)]
    return column


@inlined
def _scan_column(
    data: Training,
    scratch: Scratch,
    stream: Stream,
    rows: Rows,
    node: NodeSummary,
    node_id: int,
    column: int,
    pending: Cut,
    mean: float,
) -> tuple[Top, Cut, float]:
    """The column's top (with ordering -1 if it is constant), the pending cut after it, and the node's mean."""
    ordering = data.ordering[uint64(column)]
    saved = scratch.scanned_cut[ordering]
    if scratch.scanned_node[ordering] != node_id:
        groups = group_by_rank(data, scratch, rows, node, ordering)
        if groups == 1:
            return Top(0.0, -1, 0), pending, mean
        scan = quick_scan(data, scratch, node, len(rows), 0 if node.constant_outcome else groups)
        if node.constant_outcome or not scan.certain:
            if not node.constant_outcome:
                mean = _known_mean(scratch, rows, mean)
                any_order = needs_sort(data, ordering) and accumulate(scratch, len(rows), mean)
                if not any_order:
                    sort_as_original(data, scratch, rows, int64(ordering))
                    accumulate(scratch, len(rows), mean)
            scan = original_scan(scratch, stream, node, len(rows), groups)
            if scan.group >= 0:
                lower, upper = scratch.group_rank[scan.group], scratch.group_rank[scan.group + 1]
                pending = Cut(column, int64(lower), int64(upper))
            return Top(scan.top, int64(ordering), 0), pending, mean
        scratch.scanned_node[ordering], scratch.scanned_gain[ordering] = node_id, scan.top
        saved[0], saved[1] = (
            scratch.group_rank[uint64(scan.group)],
            scratch.group_rank[uint64(scan.group + 1)],
        )
        saved[2], saved[3] = left_size(scratch, node, scan.group), scan.new_tops
    skip(stream, saved[3])
    top = Top(scratch.scanned_gain[ordering], int64(ordering), int64(saved[2]))
    return top, Cut(column, int64(saved[0]), int64(saved[1])), mean


@inlined
def _as_original(data: Training, scratch: Scratch, rows: Rows, top: Top, mean: float) -> tuple[Top, float]:
    if top.left_count == 0:
        return top, mean
    mean = _known_mean(scratch, rows, mean)
    sort_as_original(data, scratch, rows, top.ordering)
    accumulate(scratch, len(rows), mean)
    return Top(original_gain(scratch, len(rows), top.left_count), top.ordering, 0), mean


@inlined
def _known_mean(scratch: Scratch, rows: Rows, mean: float) -> float:
    return running_mean(scratch, rows) if np.isnan(mean) else mean
