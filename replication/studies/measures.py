"""What the simulations measure on their evaluation rows."""

import numpy as np

from replication.arrays import Floats


def sign_reversals(first: Floats, second: Floats, margin: float) -> float:
    """The share of rows with opposite signs and both magnitudes at least `margin`: the paper's SR."""
    return float(np.mean((first * second < 0) & (np.minimum(np.abs(first), np.abs(second)) >= margin)))


def regret(predicted: Floats, true: Floats) -> float:
    """The mean effect lost by treating where the prediction, not the truth, is positive."""
    return float(np.mean(np.abs(true) * ((predicted > 0) != (true > 0))))
