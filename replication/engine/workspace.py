"""What every tree reads, and the memory in which a thread grows its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.lane_memory import LaneTable, Packed, new_table
from replication.compiled.lanes import WIDTH
from replication.engine.categories import Categories
from replication.engine.gains import UNDISCOUNTED
from replication.engine.large_nodes import BinSpace, new_bin_space
from replication.engine.model import Observed, new_observed
from replication.engine.rows import Data, Rows, new_arena
from replication.engine.small_nodes import SortSpace, new_sort_space


class TreeInputs(NamedTuple):
    codes: Packed
    observations: Floats
    weighted: bool
    """All three as in `Data`."""
    twins: NDArray[np.int32]
    """For each class, the column of `codes` that puts its missing values last instead, or -1."""
    candidate_counts: Floats
    """The cumulative distribution of the number of classes drawn at a node."""
    shortlist: int
    """The most classes that a tree may offer at every node, besides those that it draws."""
    order: NDArray[np.uint32]
    """The classes, with the favoured ones first."""
    favoured: int
    """How many of them are offered at every node, unless the tree makes its own shortlist."""
    midpoint: bool
    """Whether a threshold lies halfway between its neighbours, or at the lower one."""
    categories: Categories


PENDING = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "first", "last", "depth", "parent", "moved", "span")]
)
"""A node that waits to be grown. Its fields are the variables of that name in `growth.py`."""


class Workspace(NamedTuple):
    """The memory in which one thread grows its trees."""

    arena: Data
    seen: Observed
    labels: LaneTable
    classes: NDArray[np.uint32]
    candidates: NDArray[np.int32]
    scores: NDArray[np.float32]
    discounts: NDArray[np.int32]
    """By column. Only a category is discounted."""
    spare_rows: Rows
    pending: NDArray[np.void]
    """A stack of the right children that are still to be grown."""
    sorting: SortSpace
    binning: BinSpace


def new_workspace(training: TreeInputs) -> Workspace:
    rows, columns, _ = training.codes.shape
    return Workspace(
        new_arena(training.codes, training.observations, training.weighted),
        new_observed(rows),
        new_table(rows + WIDTH),
        np.empty(len(training.twins), np.uint32),
        np.zeros(columns + WIDTH, np.int32),
        np.empty(columns + WIDTH, np.float32),
        np.full(columns, UNDISCOUNTED, np.int32),
        np.empty(2 * (rows + WIDTH), np.uint32),
        np.empty(rows + 1, PENDING),
        new_sort_space(),
        new_bin_space(rows),
    )
