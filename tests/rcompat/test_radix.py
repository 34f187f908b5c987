import numba
import numpy as np
import pytest

from replication.rcompat.radix import DIGIT_BITS, radix_sort


@numba.njit
def sort(ranks, rows, level_count):
    entries, spare = np.empty(len(rows), np.uint64), np.empty(len(rows), np.uint64)
    radix_sort(ranks, rows, level_count, entries, spare, np.empty(2**DIGIT_BITS, np.int32))
    return entries


@pytest.mark.parametrize("level_count", [3, 16_385, 2**17, 2**17 + 1, 1_000_000])
def test_equals_a_stable_sort(level_count):
    rng = np.random.default_rng(level_count)
    for size in [*range(1, 140), 255, 256, 1023, 1024, 5000]:
        ranks = rng.integers(level_count, size=size).astype(np.uint32)
        ranks[0] = level_count - 1
        rows = rng.integers(size, size=size).astype(np.uint32)
        entries = sort(ranks, rows, level_count)
        assert np.array_equal(entries & 0xFFFFFFFF, np.argsort(ranks[rows], kind="stable"))
        assert np.array_equal(entries >> 32, np.sort(ranks[rows]))
