"""Blocks of dummies that are really one category."""

import numpy as np
from numpy.typing import NDArray

_GLANCED_ROWS = 64
_LEAST_EVIDENCE = 7.0
"""Independent dummies that should share this many rows share none about one time in a thousand."""


def dummy_blocks(marked: NDArray[np.bool_]) -> list[list[int]]:
    """Sets of dummies of which no two mark the same row, and not by chance. `marked` is dummies by rows.

    A dummy joins its neighbour's block if it can, and otherwise the first from which it is clearly apart.
    """
    blocks: list[list[int]] = []
    covered, shares, evidence = np.zeros_like(marked), np.zeros(len(marked)), np.zeros(len(marked))
    label = -1
    for dummy, column in enumerate(marked):
        rows = np.flatnonzero(column)
        apart = np.flatnonzero(~covered[: len(blocks), rows[:_GLANCED_ROWS]].any(axis=1))
        open_blocks = [*apart[apart == label], *apart[shares[apart] * len(rows) >= _LEAST_EVIDENCE]]
        label = next((block for block in open_blocks if not covered[block, rows].any()), len(blocks))
        if label == len(blocks):
            blocks.append([])
        blocks[label].append(dummy)
        covered[label, rows] = True
        evidence[label] += shares[label] * len(rows)
        shares[label] += len(rows) / len(column)
    return [block for label, block in enumerate(blocks) if evidence[label] >= _LEAST_EVIDENCE]
