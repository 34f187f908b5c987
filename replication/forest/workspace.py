"""What every tree reads, and the memory in which a thread grows its own."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.forest.labels import Observed, new_observed
from replication.forest.lane_memory import Table, new_table
from replication.forest.lanes import WIDTH
from replication.forest.large_nodes import BinSpace, new_bin_space
from replication.forest.rows import Data, Rows, new_arena
from replication.forest.small_nodes import SortSpace, new_sort_space


class Training(NamedTuple):
    codes: NDArray[Any]
    observations: NDArray[np.float64]
    """Both as in `Data`."""
    twins: NDArray[np.int32]
    """For each class, the column of `codes` that puts its missing values last instead, or -1."""
    candidate_counts: NDArray[np.float64]
    """The cumulative distribution of the number of classes drawn at a node."""
    shortlist: int
    """The most classes that a tree may offer at every node, besides those that it draws."""


class Workspace(NamedTuple):
    """The memory in which one thread grows its trees."""

    arena: Data
    seen: Observed
    labels: Table
    classes: NDArray[np.uint32]
    candidates: NDArray[np.int32]
    scores: NDArray[np.float32]
    spare_rows: Rows
    pending: NDArray[np.int64]
    """A stack of the right children that are still to be grown."""
    sorting: SortSpace
    binning: BinSpace


def new_workspace(training: Training) -> Workspace:
    rows, columns = training.codes.shape
    return Workspace(
        new_arena(training.codes, training.observations),
        new_observed(rows),
        new_table(rows + WIDTH),
        np.empty(len(training.twins), np.uint32),
        np.zeros(columns + WIDTH, np.int32),
        np.empty(columns + WIDTH, np.float32),
        np.empty(2 * (rows + WIDTH), np.uint32),
        np.empty((rows + 1, 8), np.int64),
        new_sort_space(),
        new_bin_space(rows),
    )
