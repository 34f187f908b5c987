"""Growing trees. A node is a range of the tree's growing rows and a range of its estimating rows."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.forest.labels import Rule, observe
from replication.forest.lane_memory import keep_rolled
from replication.forest.partition import partition
from replication.forest.rows import Data, Rows, is_scattered, move_together
from replication.forest.sampling import Design, Sample, draw_sample
from replication.forest.search import UNSCREENED, choose_split
from replication.forest.shortlist import noise_gain, shortlist
from replication.forest.trees import COLUMN, LEFT, RIGHT, THRESHOLD, Trees
from replication.forest.workspace import Training, Workspace
from replication.jit import inlined, kernel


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
    side, kept = LEFT, UNSCREENED if training.shortlist else 0
    whole = Data(training.codes, training.observations, sample.copies)
    # The rows copied to the arena on the way to this node, and the size of the stretch in which its own lie.
    moved, span = int64(0), len(training.codes)
    while True:
        rows, held_out = sample.growing[start:stop], sample.estimating[first:last]
        data, size = work.arena if moved else whole, len(rows) + len(held_out)
        if is_scattered(data, span, size) and moved + size <= len(work.arena.codes):
            move_together(data, rows, work.arena, moved)
            move_together(data, held_out, work.arena, moved + len(rows))
            data, moved, span = work.arena, moved + size, size
        column, code = -1, 0
        if len(rows) > 1 and len(held_out) != 1:
            column, code = choose_split(training, data, rule, rows, kept, sample, work)
        if kept == UNSCREENED:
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
