"""The training data in the integer form that the split search reads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats, Mask
from replication.classes.certificates import levels_and_ranks

# An ordering with more levels is sorted in each node, because its bins would not stay in the cache.
MOST_BINS = 16_384
# An ordering is sparse if at most this share of the rows is off its most common rank.
_SPARSE_SHARE = 0.125
# Orderings that get no bit of their own share this one, which is always set.
_LAST_BIT = 63


class RankedTable(NamedTuple):
    ranks: NDArray[np.uint32]  # by ordering and row
    off_mode: NDArray[np.uint64]  # by row: the bits of the orderings in which it is not at the mode
    outcome: Floats  # by row, centred


class Training(NamedTuple):
    """Columns with equal ranks share an *ordering*, which is scanned once for all of them."""

    table: RankedTable
    ordering: NDArray[np.uint32]  # by column
    levels: Floats  # by column and rank: the distinct values, ascending
    level_count: NDArray[np.uint32]  # by ordering
    mode: NDArray[np.uint32]  # by ordering: the most common rank
    bit: NDArray[np.uint64]  # by ordering
    binary: np.uint64  # the bits of the orderings with two levels
    sparse: np.uint64  # and of the sparse ones among the rest
    unit: Floats  # by the bit length of a node's size: what its tallies count the outcome in
    inverse: Floats  # 1/k


def encode(matrix: Floats, centred_outcome: Floats) -> Training:
    ordering, levels, ranks = _orderings(matrix)
    level_count = ranks.max(axis=1) + np.uint32(1)
    mode = np.array([np.bincount(row).argmax() for row in ranks], dtype=np.uint32)
    bit, off_mode, binary, sparse = _masks(ranks != mode[:, None], level_count == 2)
    table = RankedTable(ranks, off_mode, centred_outcome)
    inverse = 1 / np.maximum(np.arange(len(matrix) + 1), 1)
    return Training(
        table, ordering, levels, level_count, mode, bit, binary, sparse, _units(centred_outcome), inverse
    )


def _orderings(
    matrix: Floats,
) -> tuple[NDArray[np.uint32], Floats, NDArray[np.uint32]]:
    numbered: dict[bytes, int] = {}
    ordering, distinct = np.empty(matrix.shape[1], np.uint32), []
    for column, values in enumerate(matrix.T):
        column_levels, column_ranks = levels_and_ranks(values)
        ordering[column] = numbered.setdefault(column_ranks.tobytes(), len(numbered))
        distinct.append(column_levels)
    levels = np.empty((len(distinct), max(map(len, distinct))))
    for row, column_levels in zip(levels, distinct, strict=True):
        row[: len(column_levels)] = column_levels
    return ordering, levels, np.array([np.frombuffer(key, np.uint32) for key in numbered])


def _masks(
    differs: Mask, two_levels: Mask
) -> tuple[NDArray[np.uint64], NDArray[np.uint64], np.uint64, np.uint64]:
    """Bits go to the sparsest orderings first. Those off their modes in the same rows, as w·x are, share one."""
    bit = np.full(len(differs), 1 << _LAST_BIT, dtype=np.uint64)
    off_mode = np.full(differs.shape[1], 1 << _LAST_BIT, dtype=np.uint64)
    binary = sparse = np.uint64(0)
    shares, patterns = differs.mean(axis=1), dict[tuple[bytes, bool], int]()
    for index in np.argsort(shares, kind="stable"):
        position = patterns.setdefault((differs[index].tobytes(), two_levels[index]), len(patterns))
        if position < _LAST_BIT:
            bit[index] = 1 << position
            off_mode |= differs[index] * bit[index]
            if two_levels[index]:
                binary |= bit[index]
            elif shares[index] <= _SPARSE_SHARE:
                sparse |= bit[index]
    return bit, off_mode, binary, sparse


def _units(outcome: Floats) -> Floats:
    """The finest in which a node's sum fits above its count in 63 bits, and converts to a double exactly."""
    count_bits = np.arange(len(outcome).bit_length() + 1)
    value_bits = np.minimum(62 - 2 * count_bits, 52 - count_bits)
    exponent = np.frexp(np.abs(outcome).max())[1]
    return np.ldexp(1.0, np.maximum(exponent - value_bits, -1000))
