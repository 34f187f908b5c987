"""Growing trees. A node is a range of the tree's growing rows and a range of its estimating rows."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.forest.gains import LEAST_GAIN, Split, summarise
from replication.forest.labels import (
    Observed,
    Rule,
    label_causal,
    label_regression,
    new_observed,
    observe,
)
from replication.forest.lanes import WIDTH, Table, filled, keep_rolled, load, new_table, store
from replication.forest.large_nodes import BinSpace, new_bin_space, search_by_bins
from replication.forest.partition import partition
from replication.forest.rows import Data, Rows, is_scattered, move_together, new_arena
from replication.forest.sampling import Design, Sample, draw_candidate_count, draw_sample, shuffle_front
from replication.forest.shortlist import noise_gain, shortlist
from replication.forest.small_nodes import (
    MOST_ROWS,
    SortSpace,
    best_lane,
    new_sort_space,
    search_by_sorting,
)
from replication.forest.trees import COLUMN, LEFT, RIGHT, THRESHOLD, Trees
from replication.jit import inlined, kernel

_UNSCREENED = -1


class Training(NamedTuple):
    codes: NDArray[Any]
    observations: NDArray[np.float64]
    twins: NDArray[np.int32]
    """For each class, the column of `codes` that puts its missing values last instead, or -1."""
    candidate_counts: NDArray[np.float64]
    """The cumulative distribution of the number of classes drawn at a node."""
    shortlist: int
    """The most classes that a tree may offer at every node, besides those that it draws."""


class Workspace(NamedTuple):
    """The memory in which one thread grows its trees."""

    arena: Data
    seen: Observed
    labels: Table
    classes: NDArray[np.uint32]
    candidates: NDArray[np.int32]
    scores: NDArray[np.float32]
    spare_rows: Rows
    pending: NDArray[np.int64]
    sorting: SortSpace
    binning: BinSpace


def new_workspace(training: Training) -> Workspace:
    rows, columns = training.codes.shape
    return Workspace(
        new_arena(training.codes, training.observations),
        new_observed(rows),
        new_table(rows + WIDTH),
        np.empty(len(training.twins), np.uint32),
        np.zeros(columns + WIDTH, np.int32),
        np.empty(columns + WIDTH, np.float32),
        np.empty(2 * (rows + WIDTH), np.uint32),
        np.empty((rows + 1, 8), np.int64),
        new_sort_space(),
        new_bin_space(rows, int(training.codes.max(initial=0)) + 1),
    )


@inlined
def _list_candidates(
    classes: NDArray[np.uint32], drawn: int, twins: NDArray[np.int32], columns: NDArray[np.int32]
) -> int:
    """List and count the columns of the first `drawn` classes. Unused lanes repeat the first, and so lose."""
    count = 0
    for place in range(drawn):
        keep_rolled()
        twin = twins[classes[place]]
        columns[uint64(count)], columns[uint64(count + 1)] = classes[place], twin
        count += 1 + (twin >= 0)
    store(columns, count, filled(classes[0]))
    return count


@inlined
def _best_split(
    codes: NDArray[Any], rows: Rows, rule: Rule, count: int, least_gain: np.float32, work: Workspace
) -> Split:
    """Score the listed candidates, and find the best admissible split. Its candidate is -1 if there is none."""
    node = summarise(work.labels, len(rows), rule)
    best = Split(least_gain, int64(-1), int64(0))
    for first in range(0, count, WIDTH):
        width = min(count - first, WIDTH)
        # Sorting costs the same however few lanes are in use.
        if len(rows) <= min(MOST_ROWS, 8 * (width + 1)):
            eight = load(work.candidates, first)
            gains, top_codes = search_by_sorting(codes, rows, work.labels, node, eight, work.sorting)
            best = best_lane(best, gains, top_codes, first)
            store(work.scores, first, gains)
        else:
            store(work.scores, first, filled(0.0))
            columns = work.candidates[first : first + width]
            best = search_by_bins(
                codes, rows, work.labels, node, columns, first, best, work.scores, work.binning
            )
    return best


@inlined
def _fill_leaf(rows: Rows, data: Data, honest: bool, leaf: Any) -> int:
    """Store the means of g and g·y, and for a causal forest of g·w, g·w·y and g·w². Returns the row count.

    Without honesty a regression leaf is divided by its weight instead, so that its trees count equally.
    """
    count = 0
    mass = y_total = w_total = products = squares = 0.0
    for place in range(len(rows)):
        keep_rolled()
        row = rows[place]
        y, w, g = observe(data.observations, row)
        g *= data.copies[row]
        count += data.copies[row]
        mass += g
        y_total += g * y
        w_total += g * w
        products += g * w * y
        squares += g * w * w
    divisor = count if honest or len(leaf) > 2 else mass
    leaf[0], leaf[1] = mass / divisor, y_total / divisor
    if len(leaf) > 2:
        leaf[2], leaf[3], leaf[4] = w_total / divisor, products / divisor, squares / divisor
    return count


@inlined
def _choose_split(
    training: Training, data: Data, rule: Rule, rows: Rows, kept: int, sample: Sample, work: Workspace
) -> tuple[int, int]:
    """The column and code at which to split a node. The column is -1 if the node is a leaf.

    The first `kept` classes are offered besides those drawn. If `kept` is `_UNSCREENED`, every class is scored
    and none is chosen.
    """
    if rule.causal:
        splittable = label_causal(rows, data, rule, work.seen, work.labels)
    else:
        splittable = label_regression(rows, data, rule, work.seen, work.labels)
    if not splittable:
        return -1, 0
    drawn = classes = len(work.classes)
    least_gain = np.float32(np.inf)
    if kept != _UNSCREENED:
        drawn = min(kept + draw_candidate_count(sample.stream, training.candidate_counts), classes)
        shuffle_front(sample.stream, work.classes, kept, drawn, classes)
        least_gain = LEAST_GAIN
    if drawn == 0:
        return -1, 0
    count = _list_candidates(work.classes, drawn, training.twins, work.candidates)
    best = _best_split(data.codes, rows, rule, count, least_gain, work)
    if best.candidate < 0:
        return -1, 0
    return work.candidates[best.candidate], best.code


@inlined
def _grow_tree(
    training: Training,
    rule: Rule,
    sample: Sample,
    growing: int,
    estimating: int,
    work: Workspace,
    tree_splits: NDArray[np.int32],
    tree_leaves: NDArray[np.float64],
) -> tuple[int, float]:
    """Grow a tree on a drawn sample. Returns its number of splits and the mean depth of the rows in its leaves.

    A split with no estimating row on one side would be pruned, so that side is never grown.
    """
    honest = estimating > 0
    for place in range(len(work.classes)):
        work.classes[place] = place
    for place in range(len(work.scores)):
        work.scores[place] = 0
    splits = leaves = waiting = filled_rows = total_depth = 0
    start, stop, first, last, depth, parent = 0, growing, 0, estimating, 0, -1
    side, kept = LEFT, _UNSCREENED if training.shortlist else 0
    whole = Data(training.codes, training.observations, sample.copies)
    moved, span = 0, len(training.codes)
    while True:
        rows, held_out = sample.growing[start:stop], sample.estimating[first:last]
        data, size = work.arena if moved else whole, len(rows) + len(held_out)
        if is_scattered(data, span, size) and moved + size <= len(work.arena.codes):
            move_together(data, rows, work.arena, moved)
            move_together(data, held_out, work.arena, moved + len(rows))
            data, moved, span = work.arena, moved + size, size
        column, code = -1, 0
        if len(rows) > 1 and len(held_out) != 1:
            column, code = _choose_split(training, data, rule, rows, kept, sample, work)
        if kept == _UNSCREENED:
            floor = noise_gain(work.labels, len(rows), len(work.classes))
            kept = shortlist(work.classes, training.twins, work.scores, floor, training.shortlist)
            continue

        if column < 0:
            members = held_out if honest else rows
            count = _fill_leaf(members, data, honest, tree_leaves[leaves])
            filled_rows += count
            total_depth += count * depth
            if parent >= 0:
                tree_splits[parent, side] = ~leaves
            leaves += 1
            if waiting == 0:
                return splits, total_depth / filled_rows
            waiting -= 1
            node = work.pending[waiting]
            start, stop, first, last, depth, parent = node[0], node[1], node[2], node[3], node[4], node[5]
            moved, span, side = node[6], node[7], RIGHT
            continue

        left, below, above = partition(data.codes, rows, column, code, work.spare_rows)
        # Positions are twice the codes. Code 0, a missing value, is no neighbour to meet halfway.
        threshold = below + above if rule.midpoint and below > 0 else 2 * below
        held_left = 0
        if honest:
            held_left = partition(data.codes, held_out, column, threshold >> 1, work.spare_rows)[0]
        if honest and held_left == 0:
            start += left
        elif honest and held_left == len(held_out):
            stop = start + left
        else:
            tree_splits[splits, COLUMN], tree_splits[splits, THRESHOLD] = column, threshold
            if parent >= 0:
                tree_splits[parent, side] = splits
            parent, side, depth = splits, LEFT, depth + 1
            splits += 1
            node = work.pending[waiting]
            node[0], node[1], node[2], node[3] = start + left, stop, first + held_left, last
            node[4], node[5], node[6], node[7] = depth, parent, moved, span
            waiting += 1
            stop, last = start + left, first + held_left


@kernel
def grow_trees(
    training: Training,
    rule: Rule,
    design: Design,
    first_tree: int,
    sample: Sample,
    work: Workspace,
    out: Trees,
) -> None:
    """Fill `out` with the trees numbered from `first_tree`."""
    for tree in range(len(out.depths)):
        growing, estimating = draw_sample(design, first_tree + tree, sample)
        for byte in range(out.in_bag.shape[1]):
            bits = 0
            for bit in range(8):
                bits |= (sample.copies[uint64(8 * byte + bit)] > 0) << bit
            out.in_bag[tree, byte] = bits
        start = out.starts[tree]
        splits, out.depths[tree] = _grow_tree(
            training, rule, sample, growing, estimating, work, out.splits[start:], out.leaves[start + tree :]
        )
        out.starts[tree + 1] = start + splits
