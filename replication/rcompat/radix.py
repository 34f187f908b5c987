"""Sorting a node's rows by rank in linear time, with ties in their order."""

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from replication.intrinsics import COMPARED_AT_ONCE, bit_length, count_below
from replication.jit import inlined, step
from replication.rcompat.quicksort import Entries, Rows, entry, fill_entries, key_of

Counts = NDArray[np.int32]
DIGIT_BITS = 11
_SHORT = 64


@step
def radix_sort(
    ranks: Rows, rows: Rows, level_count: int, entries: Entries, spare: Entries, counts: Counts
) -> None:
    """Fill `entries` with the rows' ranks and places, ascending."""
    size = len(rows)
    if size <= _SHORT:
        _sort_by_comparing(ranks, rows, entries, counts)
        return
    bits = bit_length(level_count - 1)
    passes = -(-bits // min(bit_length(size), DIGIT_BITS))
    digit_bits = -(-bits // passes)
    source, target = (spare, entries) if passes & 1 else (entries, spare)
    fill_entries(ranks, rows, source)
    for digit in range(passes):
        _sort_by_digit(source[:size], target, counts[: 1 << digit_bits], digit * digit_bits)
        source, target = target, source


@inlined
def _sort_by_digit(source: Entries, target: Entries, counts: Counts, shift: int) -> None:
    mask = uint64(len(counts) - 1)
    for digit in range(len(counts)):
        counts[digit] = 0
    for place in range(len(source)):
        counts[key_of(source[place]) >> uint64(shift) & mask] += 1
    start = 0
    for digit in range(len(counts)):
        counts[digit], start = start, start + counts[digit]
    for place in range(len(source)):
        packed = source[place]
        digit = key_of(packed) >> uint64(shift) & mask
        slot = uint32(counts[digit])
        target[slot], counts[digit] = packed, slot + 1


@inlined
def _sort_by_comparing(ranks: Rows, rows: Rows, entries: Entries, space: Counts) -> None:
    """A row's slot is the number of keys below its own. Its place breaks ties."""
    size, keys, slots = len(rows), space, space[2 * _SHORT :]
    for place in range(size):
        keys[place] = ranks[rows[place]] * _SHORT + place
    for padding in range(COMPARED_AT_ONCE):
        keys[uint64(size + padding)] = 2**31 - 1
    for place in range(size):
        slots[place] = count_below(keys, 0, keys[place])
    for start in range(COMPARED_AT_ONCE, size, COMPARED_AT_ONCE):
        for place in range(size):
            slots[place] += count_below(keys, start, keys[place])
    for place in range(size):
        entries[uint32(slots[place])] = entry(keys[place] // _SHORT, place)
