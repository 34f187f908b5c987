"""The instrumental forest: the causal forest with an instrument z in the treatment's place (Athey et al. 2019)."""

from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.compiled.lane_memory import LaneTable, gather, keep_rolled, load, store
from replication.compiled.lanes import WIDTH
from replication.engine.model import Observed
from replication.engine.models.causal import (
    ROUNDING,
    BalanceLimits,
    Line,
    balance_limits,
    fit_line,
    label_influences,
)
from replication.engine.rows import Data, Rows, eight_rows, weight_of
from replication.errors import NotIdentifiedError

OUTCOME, TREATMENT, INSTRUMENT = range(3)
_LEAST_COVARIATION = 1e-10


class InstrumentalModel(NamedTuple):
    min_node_size: int
    alpha: float
    least_variance: float = 0.0
    """All as in `CausalModel`, for the instrument."""

    @property
    def leaf_width(self) -> int:
        return 6

    def relabel(self, rows: Rows, data: Data, seen: Observed, labels: LaneTable) -> bool:
        """The response is (z − z̄)·[(y − ȳ) − θ·(w − w̄)], where θ is the node's ratio of slopes on z."""
        if len(rows) < 4 * self.min_node_size:
            return False
        first_stage = fit_line(rows, data, seen, np.int64(TREATMENT), np.int64(INSTRUMENT))
        if not abs(first_stage.slope) * first_stage.variation > _LEAST_COVARIATION:
            return False
        reduced = fit_line(rows, data, seen, np.int64(OUTCOME), np.int64(INSTRUMENT))
        effect = reduced.slope / first_stage.slope
        for place in range(0, len(rows), WIDTH):
            w = gather(data.observations, eight_rows(rows, place), TREATMENT) - first_stage.y_mean
            store(seen.y, place, load(seen.y, place) - w * effect)
        level = Line(reduced.y_mean, reduced.w_mean, reduced.mass, reduced.variation, 0.0)
        return label_influences(rows, level, self.min_node_size, self.least_variance, seen, labels)

    def split_limits(self, totals: Any) -> BalanceLimits:
        return balance_limits(totals, self.min_node_size, self.alpha)

    def fill_leaf(self, rows: Rows, data: Data, leaf: Floats) -> int:
        """The means of g, g·y, g·w, g·z, g·y·z and g·w·z."""
        mass = y_total = w_total = z_total = yz_total = wz_total = 0.0
        for place in range(len(rows)):
            keep_rolled()
            observed, g = data.observations[rows[place]], weight_of(data, rows[place])
            y, w, z = observed[OUTCOME], observed[TREATMENT], observed[INSTRUMENT]
            mass, y_total, w_total, z_total = mass + g, y_total + g * y, w_total + g * w, z_total + g * z
            yz_total, wz_total = yz_total + g * y * z, wz_total + g * w * z
        count = len(rows)
        leaf[0], leaf[1], leaf[2] = mass / count, y_total / count, w_total / count
        leaf[3], leaf[4], leaf[5] = z_total / count, yz_total / count, wz_total / count
        return count

    @staticmethod
    def solve(sums: Floats) -> tuple[Floats, Floats]:
        """cov(y, z) / cov(w, z)."""
        mass = sums[:, 0]
        y, w, z, yz, wz = sums[:, 1:].T / mass
        covariance = wz - w * z
        if (flat := np.abs(covariance) <= ROUNDING * np.abs(wz)).any():
            raise NotIdentifiedError(
                f"no first stage: z does not move w among the forest's neighbours of {flat.sum():,} rows",
                "Add rows, or raise n_estimators or min_node_size",
            )
        effect = (yz - y * z) / covariance
        intercept = y - effect * w
        gradients = [z * intercept, -z, z * effect, -intercept, np.ones(len(sums)), -effect]
        return effect, np.column_stack(gradients) / (mass * covariance)[:, None]
