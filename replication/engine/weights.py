"""A forest as weights on its training rows."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.engine.routing import Positions, find_leaves, new_walk, routable
from replication.engine.sampling import SamplingDesign, draw_sample, new_sample
from replication.engine.trees import GrownTrees

_ENTRIES_A_BATCH = 4_000_000


def forest_weights(
    trees: GrownTrees,
    design: SamplingDesign,
    training: Positions,
    sample_weight: Floats,
    by_leaf_weight: bool,
    queries: Positions | None,
    workers: Workers,
) -> sparse.csr_array:
    """Queries by training rows. Without queries, the training rows are weighted out of bag.

    In a tree, a row that fills the query's leaf gets its sample weight times the times it was drawn, over the
    leaf's row count (or its total weight, if `by_leaf_weight`). Rows of the result are not normalised.
    """
    rows, count = training.shape[1], len(trees.depths)
    targets = training if queries is None else queries
    batch_size = max(1, _ENTRIES_A_BATCH // (rows + targets.shape[1]))

    def leaves_of(tree: int, positions: Positions, out_of_bag: bool) -> NDArray[np.int32]:
        leaves = np.full(positions.shape[1], -1, np.int32)
        find_leaves(trees, tree, positions, out_of_bag, new_walk(), leaves)
        return leaves

    def weigh_batch(first: int) -> sparse.csr_array:
        """(queries by leaves) times (leaves by training rows)."""
        sample, own_targets = new_sample(design), routable(trees, targets)
        batch = range(first, min(first + batch_size, count))
        reached = np.empty((len(batch), targets.shape[1]), np.int32)
        filling, offset = [], 0
        for index, tree in enumerate(batch):
            growing, estimating = draw_sample(design, tree, sample)
            members = sample.estimating[:estimating] if estimating else sample.growing[:growing]
            leaves = leaves_of(tree, routable(trees, training.take(members, axis=1)), False)
            copies = sample.copies[members]
            mass = sample_weight[members] * copies
            sizes = np.bincount(leaves, mass if by_leaf_weight else copies)
            filling.append((mass / sizes[leaves], leaves + offset, members.astype(np.int32)))
            found = leaves_of(tree, own_targets, queries is None)
            reached[index] = np.where(found < 0, -1, found + offset)
            offset += len(sizes)
        shares, leaves, members = map(np.concatenate, zip(*filling, strict=True))
        usable = reached.T >= 0
        starts = np.concatenate([[0], usable.sum(axis=1).cumsum()]).astype(np.int32)
        by_query = sparse.csr_array((np.ones(starts[-1]), reached.T[usable], starts), (len(usable), offset))
        # A product's indices come unsorted. Turning it from columns to rows sorts them in linear time.
        return (by_query.tocsc() @ sparse.csc_array((shares, (leaves, members)), (offset, rows))).tocsr()

    total = None
    firsts = range(0, count, batch_size)
    for start in range(0, len(firsts), workers.threads):
        for part in workers.map(weigh_batch, firsts[start : start + workers.threads], "Weights"):
            total = part if total is None else total + part
    return total
