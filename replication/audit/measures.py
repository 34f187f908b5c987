"""How far two fits of the same rows disagree."""

import numpy as np
from numpy.typing import NDArray


def sign_changes(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The rows whose signs differ. Zero is a sign of its own."""
    return np.sign(first) != np.sign(second)
