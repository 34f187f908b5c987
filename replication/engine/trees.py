"""Grown trees as flat arrays, and what can be read off them without data."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats

COLUMN, THRESHOLD, LEFT, RIGHT = range(4)


class GrownTrees(NamedTuple):
    """Tree t has the splits from `starts[t]`, and one more leaf than splits, from `starts[t] + t`."""

    starts: NDArray[np.int64]
    splits: NDArray[np.int32]
    """A row goes left if its position in the column is at most the threshold. Within a tree the root is split
    0, and a child is the number of a later split or the complement (~) of the number of a leaf."""
    leaves: Floats
    """Each leaf's moments, as the forest's model defines them."""
    in_bag: NDArray[np.uint8]
    """Trees by rows, eight rows to a byte."""
    depths: Floats
    """The mean depth of the rows that fill each tree's leaves."""
    categories: NDArray[np.int32] = np.empty(0, np.int32)
    slot_starts: NDArray[np.int32] = np.zeros(1, np.int32)
    """Both as in `Categories`."""
    level_codes: NDArray[np.uint8] = np.empty((0, 0), np.uint8)
    """Trees by slots. In a category's column, a tree takes twice its level's code for a row's position."""


def empty_trees(count: int, splits: int, rows: int, leaf_width: int) -> GrownTrees:
    return GrownTrees(
        np.zeros(count + 1, np.int64),
        np.empty((splits, 4), np.int32),
        np.empty((splits + count, leaf_width)),
        np.zeros((count, (rows + 7) // 8), np.uint8),
        np.empty(count),
    )


def trimmed(trees: GrownTrees) -> GrownTrees:
    """A copy without the room that the trees did not use."""
    splits = trees.starts[-1]
    leaves = splits + len(trees.depths)
    return trees._replace(splits=trees.splits[:splits].copy(), leaves=trees.leaves[:leaves].copy())


def joined(batches: list[GrownTrees], rows: int) -> GrownTrees:
    """All the trees in one set of arrays. Empties `batches` as it goes, so as not to hold the forest twice."""
    count = sum(len(batch.depths) for batch in batches)
    forest = empty_trees(count, sum(len(batch.splits) for batch in batches), rows, batches[0].leaves.shape[1])
    stop, split_stop = count, len(forest.splits)
    while batches:
        batch = batches.pop()
        start, split_start = stop - len(batch.depths), split_stop - len(batch.splits)
        forest.starts[start : stop + 1] = batch.starts + split_start
        forest.splits[split_start:split_stop] = batch.splits
        forest.leaves[split_start + start : split_stop + stop] = batch.leaves
        forest.in_bag[start:stop] = batch.in_bag
        forest.depths[start:stop] = batch.depths
        stop, split_stop = start, split_start
    return forest


def split_frequencies(trees: GrownTrees, columns: int, max_depth: int) -> NDArray[np.int64]:
    """The number of splits by depth and column."""
    counts = np.zeros((max_depth, columns), np.int64)
    roots = level = trees.starts[:-1][np.diff(trees.starts) > 0]
    for depth in range(max_depth):
        counts[depth] = np.bincount(trees.splits[level, COLUMN], minlength=columns)
        children = trees.splits[level, LEFT:]
        parents, _ = np.nonzero(children >= 0)
        roots = roots[parents]
        level = roots + children[children >= 0]
    return counts


def count_in_bag(trees: GrownTrees, rows: int) -> NDArray[np.int64]:
    """How many trees drew each row."""
    by_bit = [(trees.in_bag >> bit & 1).sum(axis=0, dtype=np.int64) for bit in range(8)]
    return np.column_stack(by_bit).ravel()[:rows]
