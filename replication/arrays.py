"""Names for the kinds of array that every layer passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def sign_changes(first: Floats, second: Floats) -> Mask:
    """The rows whose signs differ. Zero is a sign of its own."""
    return np.sign(first) != np.sign(second)
