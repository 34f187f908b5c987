"""What the simulations measure on their evaluation rows."""

import numpy as np
from numpy.typing import NDArray

Effects = NDArray[np.float64]


def sign_reversals(first: Effects, second: Effects, margin: float) -> float:
    """The share of rows with opposite signs and both magnitudes at least `margin`: the paper's SR."""
    return float(np.mean((first * second < 0) & (np.minimum(np.abs(first), np.abs(second)) >= margin)))


def regret(predicted: Effects, true: Effects) -> float:
    """The mean effect lost by treating where the prediction, not the truth, is positive."""
    return float(np.mean(np.abs(true) * ((predicted > 0) != (true > 0))))
