"""Slow, plain versions of the forests' rules in double precision, for the engine to be checked against."""

import numpy as np

from replication.engine.sampling import draw_sample, new_sample


def tree_sample(forest, tree):
    """The growing rows, repeated as often as they were drawn, and the rows that fill the leaves."""
    design = forest._fitted.training.design(forest._fitted.plan)
    sample = new_sample(design)
    growing, estimating = draw_sample(design, tree, sample)
    rows = sample.growing[:growing].astype(int)
    rows = np.repeat(rows, sample.copies[rows])
    return rows, sample.estimating[:estimating].astype(int) if estimating else rows


def tree_splits(forest, tree):
    trees = forest._fitted.trees
    return trees.splits[trees.starts[tree] : trees.starts[tree + 1]]


def tree_positions(forest, tree, positions):
    """With each category's levels in the tree's own order."""
    trees, positions = forest._fitted.trees, positions.copy()
    for column, start in zip(trees.categories, trees.slot_starts, strict=False):
        positions[column] = 2 * trees.level_codes[tree, start + positions[column] // 2].astype(int)
    return positions


def leaf_of(forest, tree, positions):
    splits, leaves = tree_splits(forest, tree), []
    for row in tree_positions(forest, tree, positions).T:
        node = 0 if len(splits) else ~0
        while node >= 0:
            column, threshold, left, right = splits[node]
            node = left if row[column] <= threshold else right
        leaves.append(~node)
    return np.array(leaves)


def gains(lefts, y, w, g, min_node_size, alpha):
    """The gain of each split, as a share of the node's sum of squares, or 0 if it is not admissible.

    `lefts` is splits by rows, and true where a row goes left. `w` is None in a regression.
    """
    if len(y) <= min_node_size or np.ptp(y) == 0 or not len(lefts):
        return np.zeros(len(lefts))
    response = y - np.average(y, weights=g)
    admissible = np.ones(len(lefts), bool)
    if w is not None:
        w = w - np.average(w, weights=g)
        response = w * (response - w * (g * w * response).sum() / max((g * w * w).sum(), 1e-300))
    total = np.zeros(len(lefts))
    for child in (lefts * 1.0, 1.0 - lefts):
        mass = np.maximum(child @ g, 1e-300)
        total += (child @ (g * response)) ** 2 / mass
        if w is None:
            admissible &= child.sum(axis=1) >= max(1, np.ceil(alpha * len(y)))
        else:
            admissible &= (child @ (w < 0) >= min_node_size) & (child @ (w >= 0) >= min_node_size)
            admissible &= child @ (g * w * w) - (child @ (g * w)) ** 2 / mass >= alpha * (g * w * w).sum()
    return np.where(admissible, total / max((g * response**2).sum(), 1e-300), 0)


def every_split(X):
    """Every way to cut the rows at a threshold of a column, with missing values on either side."""
    lefts = []
    for column in X.T:
        missing = np.isnan(column)
        below = column <= np.unique(column[~missing])[:, None]
        lefts += [below, below | missing] if missing.any() else [below]
    return np.concatenate(lefts)


def honest_predictions(x, y, growing, estimating, queries, min_node_size, alpha):
    """grf's honest regression tree on one column: grow it all, then prune upward. None if it is empty."""
    lefts = every_split(x[growing, None])
    gain = gains(lefts, y[growing], None, np.ones(len(growing)), min_node_size, alpha)
    if not gain.any():
        return np.full(len(queries), y[estimating].mean()) if len(estimating) else None
    threshold = x[growing][lefts[gain.argmax()]].max()
    left, right = (
        honest_predictions(
            x, y, growing[side[growing]], estimating[side[estimating]], queries, min_node_size, alpha
        )
        for side in (x <= threshold, x > threshold)
    )
    if left is None or right is None:
        return right if left is None else left
    return np.where(queries <= threshold, left, right)


def tree_weights(forest, positions, out_of_bag):
    """Trees by queries by training rows: the times a row fills the query's leaf, over the leaf's size."""
    rows, trees = forest._fitted.training.positions.shape[1], forest._fitted.plan.trees
    weights = np.zeros((trees, positions.shape[1], rows))
    for tree in range(trees):
        growing, filling = tree_sample(forest, tree)
        together = leaf_of(forest, tree, positions)[:, None] == leaf_of(
            forest, tree, forest._fitted.training.positions
        )
        counts = together * np.bincount(filling, minlength=rows)
        weights[tree] = counts / counts.sum(axis=1, keepdims=True)
        if out_of_bag:
            weights[tree, np.union1d(growing, filling)] = 0
    return weights
