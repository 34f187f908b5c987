"""The regression forest: its response is the outcome, and its prediction a weighted mean."""

from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.compiled.lane_memory import LaneTable, four_columns, gather, keep_rolled, load, store
from replication.compiled.lanes import WIDTH, doubles, filled, lane, smaller, total, where
from replication.engine.model import COUNT, FULL_SCALE, Observed, store_response
from replication.engine.rows import Data, Rows, eight_rows, eight_weights, weight_of, within

OUTCOME = 0
_LEAST_CENTRED_SHARE = 1e-9
"""Of a sum of squares. Anything less is cancellation."""


class RowLimits(NamedTuple):
    """Each child keeps `least_count` of the node's `drawn` rows."""

    drawn: int
    least_count: int
    least_rows: int

    def admit_children(self, sums: LaneTable, left: int, right: int) -> Any:
        left_count = four_columns(sums, left, 0)[COUNT]
        right_count = filled(self.drawn) - four_columns(sums, right, 0)[COUNT]
        return smaller(left_count, right_count) >= self.least_count


class RegressionModel(NamedTuple):
    min_node_size: int
    alpha: float
    trees_count_equally: bool
    """As in Breiman's forest. In grf's, a tree counts by the mean weight of its leaf."""

    @property
    def leaf_width(self) -> int:
        return 2

    def relabel(self, rows: Rows, data: Data, seen: Observed, labels: LaneTable) -> bool:
        """False if the node is too small or its outcome is constant."""
        origin = data.observations[rows[0], OUTCOME]
        counts = filled(0)
        masses = totals = squares = doubles(counts)
        for place in range(0, len(rows), WIDTH):
            eight = eight_rows(rows, place)
            times = where(within(rows, place), gather(data.copies, eight, 0), 0)
            y, g = gather(data.observations, eight, OUTCOME) - origin, eight_weights(data, eight, times)
            store(seen.y, place, y)
            store(seen.g, place, g)
            store(seen.times, place, times)
            counts, masses, totals, squares = counts + times, masses + g, totals + g * y, squares + g * y * y
        mass, y_total, y_squares = total(masses), total(totals), total(squares)
        if total(counts) <= self.min_node_size or y_squares == 0.0:
            return False

        mean = y_total / mass
        # By Cauchy-Schwarz, the root is at least Σ|g·r|.
        scale = FULL_SCALE / np.sqrt(mass * max(y_squares - y_total * mean, _LEAST_CENTRED_SHARE * y_squares))
        mass_scale = np.floor(FULL_SCALE / mass)
        for place in range(0, len(rows), WIDTH):
            y, g = load(seen.y, place), load(seen.g, place)
            store_response(labels, place, (g * y - g * mean) * scale, g * mass_scale, load(seen.times, place))
        return True

    def split_limits(self, totals: Any) -> RowLimits:
        count = lane(totals, COUNT)
        return RowLimits(count, max(1, int(np.ceil(self.alpha * count))), 1)

    def fill_leaf(self, rows: Rows, data: Data, leaf: Floats) -> int:
        """The means of g and g·y."""
        count = 0
        mass = y_total = 0.0
        for place in range(len(rows)):
            keep_rolled()
            row = rows[place]
            g = weight_of(data, row) * data.copies[row]
            count += data.copies[row]
            mass += g
            y_total += g * data.observations[row, OUTCOME]
        divisor = mass if self.trees_count_equally else count
        leaf[0], leaf[1] = mass / divisor, y_total / divisor
        return count

    @staticmethod
    def solve(sums: Floats) -> tuple[Floats, Floats]:
        mass, y_total = sums.T
        mean = y_total / mass
        return mean, np.column_stack([-mean / mass, 1 / mass])
