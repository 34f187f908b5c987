"""A tree's shortlist: the classes that split its root better than noise would.

Only the tree's growing rows are read, so it stays honest. With an empty shortlist it is the usual tree.
"""

import numpy as np
from numpy.typing import NDArray

from replication.compiled.jit import step
from replication.compiled.lane_memory import LaneTable
from replication.engine.model import RESPONSE


@step
def noise_gain(labels: LaneTable, size: int, classes: int) -> float:
    """A gain that the best of `classes` useless classes exceeds about one time in twenty.

    A fixed split's gain over Σr² is chi-squared with one degree of freedom. 2·log(classes) allows for the
    choice of a class, and 10 for that of a threshold and for the level (Miller and Siegmund 1982).
    """
    squares = 0.0
    for place in range(size):
        squares += float(labels[place, RESPONSE]) ** 2
    return squares * (2 * np.log(classes) + 10)


@step
def shortlist(
    classes: NDArray[np.uint32],
    twins: NDArray[np.int32],
    scores: NDArray[np.float32],
    floor: float,
    most: int,
) -> int:
    """Move the best classes that score above `floor` to the front, and count them.

    `scores` is by candidate, so a class with missing values has two. It is overwritten.
    """
    candidate = 0
    for place in range(len(classes)):
        last = candidate + (twins[classes[place]] >= 0)
        scores[place] = max(scores[candidate], scores[last])
        candidate = last + 1
    for place in range(most):
        top = place
        for other in range(place, len(classes)):
            if scores[other] > scores[top]:
                top = other
        if not scores[top] > floor:
            return place
        classes[place], classes[top] = classes[top], classes[place]
        scores[top] = scores[place]
    return most
