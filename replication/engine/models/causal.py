"""The causal forest: its response is a row's influence on the slope of outcome on treatment (Athey et al. 2019)."""

from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.compiled.jit import inlined
from replication.compiled.lane_memory import (
    LaneTable,
    four_columns,
    gather,
    keep_rolled,
    load,
    store,
    store_four_columns,
)
from replication.compiled.lanes import (
    WIDTH,
    absolute,
    doubles,
    filled,
    floats,
    lane,
    rounded,
    smaller,
    total,
    where,
)
from replication.engine.model import COUNT, FULL_SCALE, MASS, Observed, store_response
from replication.engine.rows import Data, Rows, eight_rows, eight_weights, weight_of, within
from replication.errors import NotIdentifiedError

OUTCOME, TREATMENT = range(2)
LOW, DOSE, DOSE_SQUARED, FLOOR = range(4, 8)
"""The model's own labels. With d a row's centred treatment: whether d < 0, g·d, g·d² and g times the least
variance."""

ROUNDING = 1e-12
"""A difference below this share of its terms is taken for zero."""
_LEAST_VARIATION = 1e-10


class BalanceLimits(NamedTuple):
    """Each child keeps `least_count` low rows, as many high rows, and its share of the variation in treatment."""

    totals: Any
    least_count: int
    least_variation: int
    least_rows: int

    def admit_children(self, sums: LaneTable, left: int, right: int) -> Any:
        _, left_mass, left_count, _ = four_columns(sums, left, 0)
        _, mass, count, _ = four_columns(sums, right, 0)
        left_low, left_dose, left_squared, left_floor = four_columns(sums, left, LOW)
        low, dose, squared, floor = four_columns(sums, right, LOW)
        left_fits = _identifies_effect(
            left_mass, left_count, left_low, left_dose, left_squared - left_floor, self
        )
        return left_fits & _identifies_effect(
            filled(lane(self.totals, MASS)) - mass,
            filled(lane(self.totals, COUNT)) - count,
            filled(lane(self.totals, LOW)) - low,
            filled(lane(self.totals, DOSE)) - dose,
            filled(lane(self.totals, DOSE_SQUARED) - lane(self.totals, FLOOR)) - squared + floor,
            self,
        )


@inlined
def balance_limits(totals: Any, min_node_size: int, alpha: float) -> BalanceLimits:
    return BalanceLimits(totals, min_node_size, int(alpha * FULL_SCALE), 2 * min_node_size)


@inlined
def _identifies_effect(
    mass: Any, count: Any, low: Any, dose: Any, squared: Any, limits: BalanceLimits
) -> Any:
    varied = floats(squared - limits.least_variation) * floats(mass) >= floats(dose) * floats(dose)
    return (smaller(low, count - low) >= limits.least_count) & varied


class CausalModel(NamedTuple):
    min_node_size: int
    alpha: float
    least_variance: float = 0.0
    """Of the treatment in a child. It keeps rows whose treatment is fixed from getting leaves of their own."""

    @property
    def leaf_width(self) -> int:
        return 5

    def relabel(self, rows: Rows, data: Data, seen: Observed, labels: LaneTable) -> bool:
        if len(rows) < 4 * self.min_node_size:
            return False
        line = fit_line(rows, data, seen, OUTCOME, TREATMENT)
        return label_influences(rows, line, self.min_node_size, self.least_variance, seen, labels)

    def split_limits(self, totals: Any) -> BalanceLimits:
        return balance_limits(totals, self.min_node_size, self.alpha)

    def fill_leaf(self, rows: Rows, data: Data, leaf: Floats) -> int:
        """The means of g, g·y, g·w, g·w·y and g·w²."""
        mass = y_total = w_total = products = squares = 0.0
        for place in range(len(rows)):
            keep_rolled()
            row = rows[place]
            y, w, g = data.observations[row, OUTCOME], data.observations[row, TREATMENT], weight_of(data, row)
            mass += g
            y_total += g * y
            w_total += g * w
            products += g * w * y
            squares += g * w * w
        count = len(rows)
        leaf[0], leaf[1], leaf[2] = mass / count, y_total / count, w_total / count
        leaf[3], leaf[4] = products / count, squares / count
        return count

    @staticmethod
    def solve(sums: Floats) -> tuple[Floats, Floats]:
        """The slope of y on w."""
        mass = sums[:, 0]
        y, w, wy, ww = sums[:, 1:].T / mass
        variance = ww - w * w
        if (flat := variance <= ROUNDING * ww).any():
            raise NotIdentifiedError(
                f"no overlap: treatment does not vary among the forest's neighbours of {flat.sum():,} rows",
                "Add rows of the rarer arm, or raise n_estimators or min_node_size",
            )
        effect = (wy - w * y) / variance
        intercept = y - effect * w
        gradients = [w * intercept, -w, w * effect - intercept, np.ones(len(sums)), -effect]
        return effect, np.column_stack(gradients) / (mass * variance)[:, None]


class Line(NamedTuple):
    """The weighted regression of y on w in a node."""

    y_mean: float
    w_mean: float
    mass: float
    variation: float
    """Σg·d², or zero if that is only rounding."""
    slope: float


@inlined
def fit_line(rows: Rows, data: Data, seen: Observed, y_column: int, w_column: int) -> Line:
    """Regress one column of the observations on another, and leave both in `seen`."""
    y_origin, w_origin = data.observations[rows[0], y_column], data.observations[rows[0], w_column]
    masses = y_totals = w_totals = products = squares = doubles(filled(0))
    for place in range(0, len(rows), WIDTH):
        eight = eight_rows(rows, place)
        y, w = gather(data.observations, eight, y_column), gather(data.observations, eight, w_column)
        g = eight_weights(data, eight, where(within(rows, place), filled(1), 0))
        store(seen.y, place, y)
        store(seen.w, place, w)
        store(seen.g, place, g)
        y, w = y - y_origin, w - w_origin
        masses, y_totals, w_totals = masses + g, y_totals + g * y, w_totals + g * w
        products, squares = products + g * w * y, squares + g * w * w
    mass, y_total, w_total, w_squares = total(masses), total(y_totals), total(w_totals), total(squares)
    variation = w_squares - w_total * w_total / mass
    slope = (total(products) - w_total * y_total / mass) / variation
    varies = variation > _LEAST_VARIATION * max(w_squares, 1.0)
    return Line(y_origin + y_total / mass, w_origin + w_total / mass, mass, variation * varies, slope)


@inlined
def label_influences(
    rows: Rows, line: Line, min_node_size: int, least_variance: float, seen: Observed, labels: LaneTable
) -> bool:
    """Label each row with d times its residual from the line.

    False if no split can leave `min_node_size` low and high rows on each side, or if the line fits every row.
    """
    y_mean, w_mean, mass, variation, slope = line
    if variation <= least_variance * mass:
        return False
    lows = filled(0)
    magnitudes = doubles(lows)
    for place in range(0, len(rows), WIDTH):
        y, w, g = load(seen.y, place) - y_mean, load(seen.w, place) - w_mean, load(seen.g, place)
        magnitudes = magnitudes + absolute(g * w * (y - w * slope))
        lows = lows + where(within(rows, place) & (w < 0.0), filled(1), 0)
    magnitude, low = total(magnitudes), total(lows)
    if min(low, len(rows) - low) < 2 * min_node_size or magnitude <= ROUNDING * abs(slope) * variation:
        return False

    scale, square_scale = FULL_SCALE / magnitude, FULL_SCALE / variation
    mass_scale = np.floor(FULL_SCALE / mass)
    dose_scale = np.sqrt(mass_scale * square_scale)
    for place in range(0, len(rows), WIDTH):
        y, w, g = load(seen.y, place) - y_mean, load(seen.w, place) - w_mean, load(seen.g, place)
        store_response(labels, place, g * w * (y - w * slope) * scale, g * mass_scale, filled(1))
        dose, squared = rounded(g * w * dose_scale), rounded(g * w * w * square_scale)
        floor = rounded(g * (least_variance * square_scale))
        store_four_columns(labels, place, LOW, (where(w < 0.0, filled(1), 0), dose, squared, floor))
    return True
