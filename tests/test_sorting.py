import numba
import numpy as np
import pytest

from replication.compiled.sorting import new_radix_space, radix_sort


@numba.njit
def sort(ranks, rows, highest, space):
    radix_sort(ranks, rows, highest, space)
    return space.entries


@pytest.mark.parametrize("level_count", [2, 16_385, 2**17, 2**17 + 1, 2**24 + 1])
def test_equals_a_stable_sort(level_count):
    rng = np.random.default_rng(level_count)
    for size in [*range(1, 140), 255, 256, 1023, 1024, 5000]:
        ranks = rng.integers(level_count, size=size).astype(np.uint32)
        ranks[0] = level_count - 1
        rows = rng.integers(size, size=size).astype(np.uint32)
        entries = sort(ranks, rows, level_count - 1, new_radix_space(size))
        assert np.array_equal(entries & 0xFFFFFFFF, np.argsort(ranks[rows], kind="stable"))
        assert np.array_equal(entries >> 32, np.sort(ranks[rows]))
