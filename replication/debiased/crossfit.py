"""Cross-fitting: each row's outcomes under both treatments, from a model that never saw the row."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from replication.arrays import Floats, Mask


class Predictions(NamedTuple):
    m0: Floats
    m1: Floats


def held_out_masks(folds: NDArray[Any]) -> Iterator[Mask]:
    """Each fold's rows, in the order of the folds' labels."""
    return (folds == fold for fold in np.unique(folds))


def cross_fit(predict_fold: Callable[[Mask], ArrayLike], folds: NDArray[Any]) -> Predictions:
    """Given a fold's rows, `predict_fold` learns from the others and returns the fold's m0, then its m1."""
    predicted = np.empty((2, len(folds)))
    for held_out in held_out_masks(folds):
        predicted[:, held_out] = np.reshape(predict_fold(held_out), (2, -1))
    return Predictions(*predicted)
