"""What the engine asks of a kind of forest, and the labels in which it is answered.

Relabelling turns the rows of a node into eight numbers each, which a split search adds up. They are integers,
scaled so that their sums over the node just fit in 31 bits. Sums are then exact in any order, so splits that part
the rows alike tie exactly, and the units of the outcome make no difference.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.jit import declare_method, inlined
from replication.compiled.lane_memory import LaneTable, store_four_columns
from replication.compiled.lanes import WIDTH, filled, larger, rounded, rounded_up
from replication.engine.rows import Data, Rows

RESPONSE, MASS, COUNT, MAGNITUDE = range(4)
"""The first four labels. With g a row's weight and r its response: g·r, g, the times it was drawn, and |g·r|.
The other four are the model's own."""

FULL_SCALE = 2.0**30


class Observed(NamedTuple):
    """Room for a node's outcomes, treatments and weights, which are read more than once."""

    y: Floats
    w: Floats
    g: Floats
    times: NDArray[np.int32]


def new_observed(rows: int) -> Observed:
    y, w, g = np.empty((3, rows + WIDTH))
    return Observed(y, w, g, np.empty(rows + WIDTH, np.int32))


class Limits(Protocol):
    """Which splits of one node are admissible. A named tuple whose method is compiled."""

    @property
    def least_rows(self) -> int:
        """No admissible child has fewer."""

    def admit_children(self, sums: LaneTable, left: int, right: int) -> Any:
        """Whether the left children of the eight rows of `sums` from `left` on are large enough, and the right
        children of those from `right` on. A row of `sums` adds up the labels that a split sends left."""


class Model(Protocol):
    """A kind of forest: a named tuple of settings. The engine is compiled for each kind when it is first used."""

    @property
    def leaf_width(self) -> int:
        """The number of moments in a leaf."""

    def relabel(self, rows: Rows, data: Data, seen: Observed, labels: LaneTable) -> bool:
        """Compiled. Fill a row of `labels` for each of the node's rows. False if the node is a leaf."""

    def split_limits(self, totals: Any) -> Limits:
        """Compiled. `totals` are the eight labels' sums over the node."""

    def fill_leaf(self, rows: Rows, data: Data, leaf: Floats) -> int:
        """Compiled. Store the leaf's moments, of which the first is its weight, and count its rows."""


class Solver(Protocol):
    """The same kind of forest, when it predicts."""

    @staticmethod
    def solve(sums: Floats) -> tuple[Floats, Floats]:
        """From each query's sum of leaves to its prediction, and the prediction's gradient in those sums."""


for _method in (Model.relabel, Model.split_limits, Model.fill_leaf, Limits.admit_children):
    declare_method(_method)


@inlined
def store_response(labels: LaneTable, place: int, response: Any, mass: Any, count: Any) -> None:
    """Set the first four labels of eight rows. Σ|response| and Σ mass must be at most `FULL_SCALE`."""
    whole = rounded(response)
    store_four_columns(
        labels, place, RESPONSE, (whole, rounded_up(mass), count, larger(whole, filled(0) - whole))
    )
