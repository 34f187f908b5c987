"""The independent streams of random numbers that follow from a fit's one seed."""

from enum import IntEnum, unique

import numpy as np


@unique
class Stream(IntEnum):
    """A number never changes, or stored models would give other answers."""

    EXPECTATION_FOREST = 1
    VARIANCE_FOREST = 2
    RATE = 3
    FOLDS = 4
    GROUPS = 5
    POLICY = 6
    STACK = 7
    SAMPLE = 8
    LEARNERS = 9
    IMPORTANCE = 10
    INSTRUMENTS = 15
    PANEL_FOLDS = 20
    BANDS = 21

    def generator(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, int(self)])
