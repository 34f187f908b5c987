"""What a learner is given, and what it gives back.

A learner is a function from a `Problem` and some sets of rows to one `Model` for each set, which has seen the values
of those rows alone.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.learners.inputs import Inputs
from replication.learners.terms import Scales, Term

NO_TREATMENT, DOSE = 1, 0
"""The number of arms, where there are not several."""
_BLOCK_ROWS = 4_096
_OVERSHOOT = 0.1
"""Of the range of what is regressed: how far outside it a prediction may lie."""


class Problem(NamedTuple):
    """Regress `values` on X and a treatment. Arrays have an entry for each training row."""

    inputs: Inputs
    values: Floats
    treatment: Floats
    """The arm's number from 0, or a dose of mean zero and variance one."""
    arms: int = NO_TREATMENT
    logit: bool = False
    """Whether to predict the log odds of values that are 0 and 1."""
    confounders: Sequence[Term] = ()
    """Terms that predict the treatment."""
    among: Mask | None = None
    """The rows to learn from, if not all."""

    @property
    def treatments(self) -> list[float]:
        """Those at which models are asked for predictions."""
        return [*map(float, range(self.arms or 2))]

    def at_own_treatment(self, predicted: Floats) -> Floats:
        """From predictions at each of the `treatments`, in the last axis but one."""
        if self.arms == DOSE:
            return predicted[..., 0, :] + self.treatment * (predicted[..., 1, :] - predicted[..., 0, :])
        return predicted[..., self.treatment.astype(int), np.arange(len(self.treatment))]

    def standardised(self, rows: Mask) -> tuple[Floats, float, float]:
        """The values, which are zero in the other rows, with the offset and the scale that restore them."""
        if self.logit:
            return self.values * rows, 0.0, 1.0
        offset = float(np.median(self.values[rows]))
        centred = np.where(rows, self.values - offset, 0.0)
        largest = float(np.abs(centred).max()) or 1.0  # so that squares cannot overflow
        scale = largest * (float((centred[rows] / largest).std()) or 1.0)
        scale *= np.sign(centred[np.argmax(centred != 0)]) or 1.0  # so that −y gives the same model, reversed
        return centred / scale, offset, scale

    def bounds(self, rows: Mask) -> tuple[float, float]:
        """Of predictions."""
        values = self.values[rows]
        lowest, highest = float(values.min()), float(values.max())
        margin = _OVERSHOOT * (highest - lowest) * bool(((values > lowest) & (values < highest)).any())
        return lowest - margin, highest + margin


class Model(Protocol):
    @property
    def bounds(self) -> tuple[float, float]:
        """To which predictions for an arm are held."""

    def predict(self, scales: Scales, positions: Positions, treatments: list[float]) -> Floats:
        """Treatments by rows."""


Learner = Callable[[Problem, list[Mask], np.random.Generator, Workers], Sequence[Model]]


def in_blocks(predict: Callable[[Positions], Floats], positions: Positions) -> Floats:
    """To stay in the cache. A model should add by einsum, whose order does not depend on the rows beside a row."""
    starts = range(0, max(positions.shape[1], 1), _BLOCK_ROWS)
    return np.hstack([predict(positions[:, start : start + _BLOCK_ROWS]) for start in starts])


def rounded(standardised: Floats) -> Floats:
    """So that the units of the values decide no tie, and steer no training."""
    return np.round(standardised * 2**16) / 2**16


def deal_folds(units: NDArray[Any], arms: Floats, count: int, generator: np.random.Generator) -> Indices:
    """Folds from 0. Rows, or whole clusters, are dealt out in order of their arm, so every fold gets its share."""
    means = np.bincount(units, arms) / np.maximum(np.bincount(units), 1)
    order = np.lexsort([generator.random(len(means)), means, np.bincount(units) == 0])
    return (np.argsort(order) % count)[units]
