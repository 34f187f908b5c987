"""Weak-rank certificates (Niu 2026, section 4).

Two columns offer the same threshold splits on every subset of the rows when they order the rows alike,
with the same ties and the same missing values, or when one is the other reversed. A column's certificate is
its vector of dense ranks in whichever direction sorts first, so such columns have equal certificates.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from replication.arrays import Indices

MISSING = -1
_BLOCK = 16_384


class Certificate(NamedTuple):
    key: bytes
    """The canonical ranks, packed so that keys compare as the rank vectors do. Empty for a constant."""
    reversed: bool
    """Whether the canonical ranks fall as the column rises."""


def levels_and_ranks(column: ArrayLike) -> tuple[NDArray, NDArray[np.int32]]:
    """A column's distinct observed values, ascending, and each row's index among them (`MISSING` for NaN)."""
    values = np.ascontiguousarray(column)
    order, ascending = _sorted(values)
    observed = np.count_nonzero(values == values)
    is_new = np.ones(observed, dtype=bool)
    is_new[1:] = ascending[1:observed] != ascending[:observed][:-1]
    ranks = np.full(len(values), MISSING, dtype=np.int32)
    ranks[order[:observed]] = np.cumsum(is_new, dtype=np.int32) - 1
    return ascending[:observed][is_new], ranks


def _sorted(values: NDArray) -> tuple[NDArray[np.int64], NDArray]:
    """`argsort` and `sort`, faster: numpy sorts integers that hold a value's leading bits and then its row."""
    row_bits = (1 << len(values).bit_length()) - 1
    keys = values.astype(np.float64).view(np.int64)
    for start in range(0, len(keys), _BLOCK):  # so that temporaries stay in the cache
        block = keys[start : start + _BLOCK]
        block ^= (block >> 63) & np.iinfo(np.int64).max  # negative doubles order backwards as integers
        block &= ~row_bits
        block |= np.arange(start, start + len(block))
    keys.sort()
    keys &= row_bits
    ascending = values.take(keys)
    if not (ascending[1:] >= ascending[:-1]).all():
        # NaN, and values that differ only in their last bits. A stable sort is quick when so little is left.
        order = np.argsort(ascending, kind="stable")
        keys, ascending = keys.take(order), ascending.take(order)
    return keys, ascending


def dense_ranks(column: ArrayLike) -> NDArray[np.int32]:
    """Ascending ranks from 0 without gaps. Equal values share a rank, and NaN gets `MISSING`."""
    return levels_and_ranks(column)[1]


def reverse_ranks(ranks: NDArray[np.int32]) -> NDArray[np.int32]:
    """The dense ranks of the negated column."""
    mirrored = ranks.max() - ranks
    mirrored[ranks == MISSING] = MISSING
    return mirrored


def certify(ranks: NDArray[np.int32]) -> Certificate:
    """The certificate of a column, from its dense ranks."""
    if (ranks == ranks[:1]).all():
        return Certificate(b"", False)
    mirrored = reverse_ranks(ranks)
    first_difference = np.argmax(ranks != mirrored)
    flip = bool(mirrored[first_difference] < ranks[first_difference])
    canonical = mirrored if flip else ranks
    return Certificate((canonical - MISSING).astype(">u4").tobytes(), flip)


def label_certificates(certificates: Iterable[Certificate]) -> Indices:
    """Number the distinct certificates from 0 in their sorted order, which no order of columns can affect."""
    keys = [certificate.key for certificate in certificates]
    label_of = {key: label for label, key in enumerate(sorted(set(keys)))}
    return np.array([label_of[key] for key in keys], dtype=np.intp)
