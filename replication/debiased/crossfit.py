"""Cross-fitting: each row's outcomes under both treatments, from a model that never saw the row."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Predictions(NamedTuple):
    m0: NDArray[np.float64]
    m1: NDArray[np.float64]


def held_out_masks(folds: NDArray[Any]) -> Iterator[NDArray[np.bool_]]:
    """Each fold's rows, in the order of the folds' labels."""
    return (folds == fold for fold in np.unique(folds))


def cross_fit(
    fit: Callable[[NDArray[np.float64], NDArray[np.float64]], Any],
    stack: NDArray[np.float64],
    treatment: NDArray[np.float64],
    outcome: NDArray[np.float64],
    folds: NDArray[Any],
) -> Predictions:
    """`stack` holds the model's inputs for every row untreated, then treated. `fit` returns a fitted model."""
    by_arm = stack.reshape(2, len(outcome), -1)
    observed = np.where(treatment[:, None] == 1, by_arm[1], by_arm[0])
    predicted = np.empty((2, len(outcome)))
    for held_out in held_out_masks(folds):
        model = fit(observed[~held_out], outcome[~held_out])
        predicted[:, held_out] = np.reshape(model.predict(stack[np.tile(held_out, 2)]), (2, -1))
        del model  # or two forests would be in memory at once
    return Predictions(*predicted)
