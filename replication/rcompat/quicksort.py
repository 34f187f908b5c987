"""Singleton's quicksort with Peto's moving pivot. Its order among ties fixes the order of the forest's sums."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.compiled.jit import inlined, step
from replication.compiled.sorting import Entries, Rows, fill_entries, key_of

STACK_SIZE = 128
_SHORT_RANGE = 10


@step
def quicksort(ranks: Rows, rows: Rows, entries: Entries, stack: NDArray[np.int64]) -> None:
    """Fill `entries` with the rows' ranks and places, ascending."""
    fill_entries(ranks, rows, entries)
    fraction = 0.375
    first_partition = True
    low, high, pushed = int64(0), len(rows) - 1, 0
    while True:
        if high - low > _SHORT_RANGE or low == 0 < high:
            if first_partition or high - low <= _SHORT_RANGE:
                fraction += 0.0390625 if fraction < 0.5898437 else -0.21875
            first_partition = False
            left_end, right_start = _partition(entries, low, high, low + int((high - low) * fraction))
            if left_end - low <= high - right_start:
                stack[pushed], stack[pushed + 1] = right_start, high
                high = left_end
            else:
                stack[pushed], stack[pushed + 1] = low, left_end
                low = right_start
            pushed += 2
        else:
            _insertion_sort(entries, low, high)
            if pushed == 0:
                return
            pushed -= 2
            low, high = stack[pushed], stack[pushed + 1]


@inlined
def _partition(entries: Entries, low: int, high: int, middle: int) -> tuple[int, int]:
    if _key(entries, low) > _key(entries, middle):
        _swap(entries, low, middle)
    if _key(entries, high) < _key(entries, middle):
        _swap(entries, high, middle)
        if _key(entries, low) > _key(entries, middle):
            _swap(entries, low, middle)
    pivot = _key(entries, middle)
    while True:
        high -= 1
        while _key(entries, high) > pivot:
            high -= 1
        low += 1
        while _key(entries, low) < pivot:
            low += 1
        if low > high:
            return high, low
        _swap(entries, low, high)


@inlined
def _insertion_sort(entries: Entries, low: int, high: int) -> None:
    for start in range(low + 1, high + 1):
        i = start
        while i > low and _key(entries, i - 1) > _key(entries, i):
            _swap(entries, i - 1, i)
            i -= 1


@inlined
def _key(entries: Entries, i: int) -> int:
    return key_of(entries[uint64(i)])


@inlined
def _swap(entries: Entries, i: int, j: int) -> None:
    entries[uint64(i)], entries[uint64(j)] = entries[uint64(j)], entries[uint64(i)]
