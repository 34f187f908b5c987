"""A stable sort of a node's rows by rank, in linear time, for compiled code."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from replication.compiled.intrinsics import COMPARED_AT_ONCE, bit_length, count_below
from replication.compiled.jit import inlined, step

Rows = NDArray[np.uint32]
Entries = NDArray[np.uint64]
"""An entry holds a row's rank, its *key*, in the high half and the row's original place in the low half."""
Counts = NDArray[np.int32]
_DIGIT_BITS = 11
_SHORT = 64


class RadixSpace(NamedTuple):
    entries: Entries
    spare: Entries
    counts: Counts


def new_radix_space(rows: int) -> RadixSpace:
    return RadixSpace(
        np.empty(rows, np.uint64), np.empty(rows, np.uint64), np.empty(2**_DIGIT_BITS, np.int32)
    )


@inlined
def entry(key: int, place: int) -> int:
    return uint64(key) << uint64(32) | uint64(place)


@inlined
def key_of(packed: int) -> int:
    return packed >> uint64(32)


@inlined
def place_of(packed: int) -> int:
    return packed & uint64(0xFFFFFFFF)


@inlined
def fill_entries(ranks: NDArray[Any], rows: Rows, entries: Entries) -> None:
    for place in range(len(rows)):
        entries[place] = entry(ranks[rows[place]], place)


@step
def radix_sort(ranks: NDArray[Any], rows: Rows, highest: int, space: RadixSpace) -> None:
    """Fill `space.entries` for the rows, ascending. No rank exceeds `highest`, which is from 1 to 2**24."""
    size = len(rows)
    if size <= _SHORT:
        _sort_by_comparing(ranks, rows, space)
        return
    bits = bit_length(highest)
    passes = -(-bits // min(bit_length(size), _DIGIT_BITS))
    digit_bits = -(-bits // passes)
    source, target = (space.spare, space.entries) if passes & 1 else (space.entries, space.spare)
    fill_entries(ranks, rows, source)
    for digit in range(passes):
        _sort_by_digit(source[:size], target, space.counts[: 1 << digit_bits], digit * digit_bits)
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
def _sort_by_comparing(ranks: NDArray[Any], rows: Rows, space: RadixSpace) -> None:
    """A row's slot is the number of keys below its own. Its place breaks ties."""
    size, keys, slots = len(rows), space.counts, space.counts[2 * _SHORT :]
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
        space.entries[uint32(slots[place])] = entry(keys[place] // _SHORT, place)
