"""Growing trees. A node is a range of the tree's growing rows and a range of its estimating rows."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.jit import borrowing_kernel, inlined
from replication.compiled.lane_memory import keep_rolled
from replication.engine.gains import UNDISCOUNTED
from replication.engine.model import Model
from replication.engine.partition import partition
from replication.engine.rows import Data, is_scattered, move_together
from replication.engine.sampling import SamplingDesign, TreeSample, draw_sample
from replication.engine.search import UNSCREENED, choose_split
from replication.engine.shortlist import noise_gain, shortlist
from replication.engine.trees import COLUMN, LEFT, RIGHT, THRESHOLD, GrownTrees
from replication.engine.workspace import TreeInputs, Workspace


@inlined
def _grow_tree(
    training: TreeInputs,
    model: Model,
    sample: TreeSample,
    growing: int,
    estimating: int,
    work: Workspace,
    tree_splits: NDArray[np.int32],
    tree_leaves: Floats,
) -> tuple[int, float]:
    """Grow a tree on a drawn sample. Returns its number of splits and the mean depth of the rows in its leaves.

    A split with no estimating row on one side would be pruned, so that side is never grown.
    """
    honest = estimating > 0
    for place in range(len(work.classes)):
        work.classes[place] = training.order[place]
    for place in range(len(work.scores)):
        work.scores[place] = 0
    splits = leaves = waiting = filled_rows = total_depth = 0
    # The node holds the growing rows from `start` to `stop`, and the estimating rows from `first` to `last`.
    start, stop, first, last, depth, parent = 0, growing, 0, estimating, 0, -1
    side, kept = LEFT, UNSCREENED if training.shortlist else training.favoured
    whole = Data(training.codes, training.observations, training.weighted, sample.copies)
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
            column, code = choose_split(training, data, model, rows, kept, sample, work)
        if kept == UNSCREENED:
            floor = noise_gain(work.labels, len(rows), len(work.classes))
            kept = shortlist(work.classes, training.twins, work.scores, floor, training.shortlist)
            continue

        if column < 0:
            members = held_out if honest else rows
            count = model.fill_leaf(members, data, tree_leaves[leaves])
            filled_rows += count
            total_depth += count * depth
            if parent >= 0:
                tree_splits[parent, side] = ~leaves
            leaves += 1
            if waiting == 0:
                return splits, total_depth / filled_rows
            waiting -= 1
            node = work.pending[waiting]
            start, stop, first, last = node.start, node.stop, node.first, node.last
            depth, parent, side, moved, span = node.depth, node.parent, RIGHT, node.moved, node.span
            continue

        left, below, above = partition(data.codes, rows, column, code, work.spare_rows)
        # A position is twice a code, so the sum of two codes lies halfway. Missing values, code 0, have no midpoint.
        threshold = below + above if training.midpoint and below > 0 else 2 * below
        held_left = 0
        if honest:
            held_left, _, _ = partition(data.codes, held_out, column, threshold >> 1, work.spare_rows)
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
            node.start, node.stop, node.first, node.last = start + left, stop, first + held_left, last
            node.depth, node.parent, node.moved, node.span = depth, parent, moved, span
            waiting += 1
            stop, last = start + left, first + held_left


@borrowing_kernel
def grow_trees(
    training: TreeInputs,
    model: Model,
    design: SamplingDesign,
    first_tree: int,
    sample: TreeSample,
    work: Workspace,
    level_codes: NDArray[np.uint8],
    discounts: Floats,
    out: GrownTrees,
) -> None:
    """Fill `out` with the trees numbered from `first_tree`. The categories' columns of the codes are overwritten."""
    categories = training.categories
    for tree in range(len(out.depths)):
        growing, estimating = draw_sample(design, first_tree + tree, sample)
        for byte in range(out.in_bag.shape[1]):
            bits = 0
            for bit in range(8):
                bits |= (sample.copies[uint64(8 * byte + bit)] > 0) << bit
            out.in_bag[tree, byte] = bits
        for which in range(len(categories.columns)):
            column = uint64(categories.columns[which])
            work.discounts[column] = UNDISCOUNTED * discounts[tree, which]
            for row in range(len(training.codes)):
                keep_rolled()
                training.codes[row, column, 0] = level_codes[tree, uint64(categories.slots[which, row])]
        start = out.starts[tree]
        splits, out.depths[tree] = _grow_tree(
            training, model, sample, growing, estimating, work, out.splits[start:], out.leaves[start + tree :]
        )
        out.starts[tree + 1] = start + splits
