"""The Mersenne Twister for compiled code, with a cheap way to skip draws."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from replication.compiled.jit import inlined, step
from replication.rcompat.generator import STATE_WORDS

# A stream is the twister's state words, then the position of the next one. Skips may run past the end.
Stream = NDArray[np.uint32]
_POSITION = STATE_WORDS
_LAG = 397


@contextmanager
def borrowed_stream(generator: np.random.RandomState) -> Iterator[Stream]:
    """Lend a generator's state to compiled code, and take it back advanced."""
    state: Any = generator.get_state()
    stream = np.append(state[1], state[2]).astype(np.uint32)
    yield stream
    position = int(stream[_POSITION])
    generator.set_state(("MT19937", stream[:STATE_WORDS], min(position, STATE_WORDS), state[3], state[4]))
    generator.randint(2**32, size=max(position - STATE_WORDS, 0), dtype=np.uint32)


@inlined
def skip(stream: Stream, draws: int) -> None:
    stream[_POSITION] += uint32(draws)


@inlined
def index_below(stream: Stream, limit: int) -> int:
    """⌊limit·u⌋. The product is exact in double precision for limits up to 2**21, so integers agree."""
    return (_next_word(stream) * uint64(limit)) >> uint64(32)


@inlined
def uniform(stream: Stream) -> float:
    return _next_word(stream) * 2.0**-32


@inlined
def _next_word(stream: Stream) -> int:
    if stream[_POSITION] >= STATE_WORDS:
        _catch_up(stream)
    position = stream[_POSITION]
    stream[_POSITION] = position + 1
    word = uint64(stream[position])
    word ^= word >> uint64(11)
    word ^= (word << uint64(7)) & uint64(0x9D2C5680)
    word ^= (word << uint64(15)) & uint64(0xEFC60000)
    return word ^ (word >> uint64(18))


@step
def _catch_up(stream: Stream) -> None:
    while stream[_POSITION] >= STATE_WORDS:
        stream[_POSITION] -= STATE_WORDS
        # Three loops in place of a modulus, so that they vectorise.
        for i in range(STATE_WORDS - _LAG):
            stream[i] = _twist(stream[i], stream[i + 1], stream[i + _LAG])
        for i in range(_LAG - 1):
            j = i + STATE_WORDS - _LAG
            stream[j] = _twist(stream[j], stream[j + 1], stream[i])
        stream[STATE_WORDS - 1] = _twist(stream[STATE_WORDS - 1], stream[0], stream[_LAG - 1])


@inlined
def _twist(word: int, following: int, lagged: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return lagged ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)
