"""The regression and the causal forest as one kind, so that an estimator that grows both compiles the engine once."""

from typing import Any, NamedTuple

from replication.arrays import Floats
from replication.compiled.lane_memory import LaneTable
from replication.engine.model import Observed
from replication.engine.models.causal import BalanceLimits, CausalModel
from replication.engine.models.regression import RegressionModel, RowLimits
from replication.engine.rows import Data, Rows


class EitherLimits(NamedTuple):
    is_causal: bool
    causal: BalanceLimits
    regression: RowLimits
    least_rows: int

    def admit_children(self, sums: LaneTable, left: int, right: int) -> Any:
        if self.is_causal:
            return self.causal.admit_children(sums, left, right)
        return self.regression.admit_children(sums, left, right)


class EitherModel(NamedTuple):
    is_causal: bool
    causal: CausalModel = CausalModel(0, 0.0)
    regression: RegressionModel = RegressionModel(0, 0.0, False)

    @property
    def leaf_width(self) -> int:
        return (self.causal if self.is_causal else self.regression).leaf_width

    def relabel(self, rows: Rows, data: Data, seen: Observed, labels: LaneTable) -> bool:
        if self.is_causal:
            return self.causal.relabel(rows, data, seen, labels)
        return self.regression.relabel(rows, data, seen, labels)

    def split_limits(self, totals: Any) -> EitherLimits:
        causal, regression = self.causal.split_limits(totals), self.regression.split_limits(totals)
        least_rows = causal.least_rows if self.is_causal else regression.least_rows
        return EitherLimits(self.is_causal, causal, regression, least_rows)

    def fill_leaf(self, rows: Rows, data: Data, leaf: Floats) -> int:
        if self.is_causal:
            return self.causal.fill_leaf(rows, data, leaf)
        return self.regression.fill_leaf(rows, data, leaf)


def causal_model(min_node_size: int, alpha: float, least_variance: float) -> EitherModel:
    return EitherModel(True, causal=CausalModel(min_node_size, alpha, least_variance))
