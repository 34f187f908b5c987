"""Parting the rows of a node between its children, eight at a time and without branches."""

from typing import Any

import numpy as np
from numba import int64

from replication.compiled.intrinsics import popcount
from replication.compiled.jit import inlined, step
from replication.compiled.lane_memory import Packed, gather, load, store
from replication.compiled.lanes import (
    WIDTH,
    as_bits,
    filled,
    larger,
    largest,
    permute,
    smaller,
    smallest,
    where,
)
from replication.engine.rows import Rows, eight_rows, within

_CHOSEN_FIRST = np.argsort(~np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1, kind="stable").astype(
    np.int32
)
"""For each mask, the order that brings its lanes to the front."""


@inlined
def _append(eight: Any, chosen: Any, target: Rows, count: int) -> int:
    bits = as_bits(chosen)
    store(target, count, permute(eight, load(_CHOSEN_FIRST, bits)))
    return count + int64(popcount(bits))


@step
def partition(codes: Packed, rows: Rows, column: int, code: int, spare: Rows) -> tuple[int, int, int]:
    """Move rows up to `code` to the front, keeping their order. Returns how many, and the codes beside the cut."""
    size = len(rows)
    following = load(rows, size)
    left, right = int64(0), size + WIDTH
    below, above = filled(0), filled(2**30)
    for place in range(0, size, WIDTH):
        eight, real = eight_rows(rows, place), within(rows, place)
        values = gather(codes, eight, column)
        left = _append(eight, real & (values < code + 1), spare, left)
        right = _append(eight, real & (values > code), spare, right)
        below = larger(below, where(values < code + 1, values, 0))
        above = smaller(above, where(values > code, values, 2**30))
    for place in range(0, left, WIDTH):
        store(rows, place, load(spare, place))
    for place in range(0, size - left, WIDTH):
        store(rows, left + place, load(spare, size + WIDTH + place))
    store(rows, size, following)
    return left, largest(below), smallest(above)
