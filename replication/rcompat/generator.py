"""R's default random numbers, carried by NumPy's Mersenne Twister."""

import numpy as np
from numpy.typing import NDArray

STATE_WORDS = 624
_DISCARDED_WORDS = 51


def r_generator(seed: int) -> np.random.RandomState:
    """The generator in the state that R's `set.seed(seed)` leaves."""
    if not -(2**31) < seed < 2**31:
        raise ValueError(f"R's seeds lie strictly between -2**31 and 2**31; got {seed}.")
    words = [int(seed)]
    for _ in range(_DISCARDED_WORDS + STATE_WORDS):
        words.append((69069 * words[-1] + 1) % 2**32)
    generator = np.random.RandomState()
    generator.set_state(("MT19937", np.array(words[-STATE_WORDS:], dtype=np.uint32), STATE_WORDS, 0, 0.0))
    return generator


def r_permutation(size: int, generator: np.random.RandomState) -> NDArray[np.int64]:
    """R's `sample(size) - 1`."""
    pool = list(range(size))
    permutation = []
    for remaining in range(size, 0, -1):
        pick = _index_below(remaining, generator)
        permutation.append(pool[pick])
        pool[pick] = pool[remaining - 1]
    return np.array(permutation, dtype=np.int64)


def _index_below(limit: int, generator: np.random.RandomState) -> int:
    bits = (limit - 1).bit_length()
    while True:
        index = 0
        for _ in range(bits // 16 + 1):
            index = index << 16 | int(generator.randint(2**32, dtype=np.uint32)) >> 16
        index &= (1 << bits) - 1
        if index < limit:
            return index
