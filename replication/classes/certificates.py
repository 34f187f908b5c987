"""Weak-rank certificates (Niu 2026, section 4).

Two columns offer the same threshold splits on every subset of the rows when they order the rows alike,
with the same ties and the same missing values, or when one is the other reversed. A column's certificate is
its vector of dense ranks in whichever direction sorts first, so such columns have equal certificates.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

MISSING = -1


class Certificate(NamedTuple):
    key: bytes
    """The canonical ranks, packed so that keys compare as the rank vectors do. Empty for a constant."""
    reversed: bool
    """Whether the canonical ranks fall as the column rises."""


def levels_and_ranks(column: ArrayLike) -> tuple[NDArray, NDArray[np.int32]]:
    """A column's distinct observed values, ascending, and each row's index among them (`MISSING` for NaN)."""
    values = np.ascontiguousarray(column)
    observed = values == values
    levels, observed_ranks = np.unique(values[observed], return_inverse=True)
    ranks = np.full(len(values), MISSING, dtype=np.int32)
    ranks[observed] = observed_ranks
    return levels, ranks


def dense_ranks(column: ArrayLike) -> NDArray[np.int32]:
    """Ascending ranks from 0 without gaps. Equal values share a rank, and NaN gets `MISSING`."""
    return levels_and_ranks(column)[1]


def reverse_ranks(ranks: NDArray[np.int32]) -> NDArray[np.int32]:
    """The dense ranks of the negated column."""
    return np.where(ranks == MISSING, ranks, ranks.max() - ranks)


def certify(ranks: NDArray[np.int32]) -> Certificate:
    """The certificate of a column, from its dense ranks."""
    if (ranks == ranks[:1]).all():
        return Certificate(b"", False)
    mirrored = reverse_ranks(ranks)
    first_difference = np.argmax(ranks != mirrored)
    flip = bool(mirrored[first_difference] < ranks[first_difference])
    canonical = mirrored if flip else ranks
    return Certificate((canonical - MISSING).astype(">u4").tobytes(), flip)


def label_certificates(certificates: Iterable[Certificate]) -> NDArray[np.intp]:
    """Number the distinct certificates from 0 in their sorted order, which no order of columns can affect."""
    keys = [certificate.key for certificate in certificates]
    label_of = {key: label for label, key in enumerate(sorted(set(keys)))}
    return np.array([label_of[key] for key in keys], dtype=np.intp)


def class_labels(matrix: ArrayLike) -> NDArray[np.intp]:
    """One label for each column, equal for columns of one split class. Constant columns share a label."""
    return label_certificates(certify(dense_ranks(column)) for column in np.asarray(matrix).T)
