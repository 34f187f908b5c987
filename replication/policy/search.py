"""Growing a policy tree: each node takes the root of the best tree that looks two levels ahead."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import Workers
from replication.policy.sweep import SPLIT_COST, Whole, raise_to_best_split

MOST_STEPS = 6e10
"""Of the search for two levels. A core takes about a quarter of an hour for so many."""


class PolicyNode(NamedTuple):
    action: int
    """The best one for all of the node's rows."""
    rows: int
    children: list[PolicyNode]
    """None, or the left and the right one."""
    label: int = -1
    threshold: int = 0
    """Rows go left if their position in the class `label` is at most this."""
    missing_left: bool = True

    def goes_left(self, positions: NDArray[np.int32]) -> Mask:
        own = positions[self.label]
        return np.where(own == 0, self.missing_left, own <= self.threshold)


class Candidate(NamedTuple):
    """One order of a node's rows. A class with missing values gives two."""

    label: int
    missing_left: bool
    codes: NDArray[np.int32]
    """From 0 without gaps."""

    @property
    def height(self) -> int:
        return int(self.codes.max()).bit_length()


def whole_rewards(rewards: Floats) -> Whole:
    """Actions by rows, as multiples of four whose sums fit in 62 bits. Trees that are equally good then tie exactly."""
    bounded = np.ldexp(rewards, -math.frexp(np.abs(rewards).max())[1])
    gains = bounded - bounded.min(axis=1, keepdims=True)
    scaled = np.ldexp(gains, 58 - math.frexp(gains.max(axis=1).sum())[1])
    return np.ascontiguousarray(4 * np.rint(scaled).astype(np.int64).T)


def grow(positions: NDArray[np.int32], rewards: Whole, depth: int, workers: Workers) -> PolicyNode:
    totals = rewards.sum(axis=1)
    leaf = PolicyNode(int(totals.argmax()), rewards.shape[1], [])
    candidates = _candidates(positions) if depth else []
    if not candidates:
        return leaf
    rivals = candidates if depth > 1 else []
    _check_size(rivals, *rewards.shape)
    found = workers.map(lambda root: _best_cut(root, rivals, rewards), candidates, "Searching rules")
    best = max(range(len(found)), key=lambda place: found[place][0])
    if found[best][0] <= totals.max():
        return leaf
    label, missing_left, codes = candidates[best]
    left = codes <= found[best][1]
    if positions[label].all():  # a new row's missing value follows the majority
        missing_left = bool(2 * left.sum() >= len(left))
    children = [
        grow(positions.compress(side, axis=1), rewards.compress(side, axis=1), depth - 1, workers)
        for side in (left, ~left)
    ]
    return PolicyNode(
        leaf.action, leaf.rows, children, label, int(positions[label, left].max()), missing_left
    )


def _candidates(positions: NDArray[np.int32]) -> list[Candidate]:
    candidates = []
    for label, own in enumerate(positions):
        levels, codes = np.unique(own, return_inverse=True)
        if len(levels) > 1:
            candidates.append(Candidate(label, True, codes.astype(np.int32)))
        if len(levels) > 2 and levels[0] == 0:
            candidates.append(Candidate(label, False, ((codes - 1) % len(levels)).astype(np.int32)))
    return candidates


def _check_size(candidates: list[Candidate], actions: int, rows: int) -> None:
    steps = len(candidates) * sum(column.height for column in candidates) * rows * actions * (actions - 1)
    if steps > MOST_STEPS:
        raise ValueError(
            f"an exact search of {rows:,} rows, {len(candidates):,} columns (counting each category) and {actions} "
            f"actions takes {steps:.1e} steps, and the limit is {MOST_STEPS:.0e}. Use fewer columns, or depth=1"
        )


def _best_cut(root: Candidate, below: list[Candidate], rewards: Whole) -> tuple[int, int]:
    """The reward of the best tree whose root splits on `root`, and the highest code on its left."""
    order = np.argsort(root.codes, kind="stable")
    ends = np.bincount(root.codes).cumsum()[:-1]
    left = _best_subtrees(order, ends, below, rewards)
    right = _best_subtrees(order[::-1], len(order) - ends[::-1], below, rewards)[::-1]
    code = int((left + right).argmax())
    return int(left[code] + right[code]) - SPLIT_COST, code


def _best_subtrees(order: Indices, ends: Indices, below: list[Candidate], rewards: Whole) -> Whole:
    """For the rows in `order` up to each end, the reward of one action or of one split on a column `below`."""
    ordered = rewards.take(order, axis=1)
    totals = ordered.cumsum(axis=1).take(ends - 1, axis=1)
    values = totals.max(axis=0)
    for column in below:
        raise_to_best_split(column.codes[order], column.height, ordered, ends, totals, values)
    return values


def chosen_actions(node: PolicyNode, positions: NDArray[np.int32]) -> Indices:
    actions = np.full(positions.shape[1], node.action)
    if node.children:
        left = node.goes_left(positions)
        for child, side in zip(node.children, (left, ~left), strict=True):
            actions[side] = chosen_actions(child, positions.compress(side, axis=1))
    return actions
