"""Relabelling: turn the rows of a node into the eight numbers each that a split search adds up.

The numbers are integers, scaled so that their sums over the node just fit in 31 bits. Sums are then exact in
any order, so splits that part the rows alike tie exactly, and the units of the outcome make no difference.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.forest.lane_memory import Table, gather, load, store, store_four_columns
from replication.forest.lanes import (
    WIDTH,
    absolute,
    doubles,
    filled,
    larger,
    rounded,
    rounded_up,
    total,
    where,
)
from replication.forest.rows import OUTCOME, TREATMENT, WEIGHT, Data, Rows, eight_rows, within
from replication.jit import inlined

RESPONSE, MASS, COUNT, MAGNITUDE, LOW, DOSE, DOSE_SQUARED = range(7)
"""The columns of the labels. With g a row's weight, r its centred response and d its centred treatment:
g·r, g, the times it was drawn, |g·r|, whether d < 0, g·d and g·d². A regression uses the first four."""

FULL_SCALE = 2.0**30


class Rule(NamedTuple):
    """What makes a split admissible, and where its threshold lies."""

    causal: bool
    min_node_size: int
    alpha: float
    midpoint: bool


class Observed(NamedTuple):
    """Room for a node's outcomes, treatments and weights, which are read more than once."""

    y: NDArray[np.float64]
    w: NDArray[np.float64]
    g: NDArray[np.float64]
    times: NDArray[np.int32]


def new_observed(rows: int) -> Observed:
    y, w, g = np.empty((3, rows + WIDTH))
    return Observed(y, w, g, np.empty(rows + WIDTH, np.int32))


@inlined
def _eight_weights(observations: NDArray[np.float64], eight: Any, times: Any) -> Any:
    if observations.shape[1] > WEIGHT:
        return gather(observations, eight, WEIGHT) * doubles(times)
    return doubles(times)


@inlined
def observe(observations: NDArray[np.float64], row: int) -> tuple[float, float, float]:
    """A row's outcome, treatment and weight."""
    width = observations.shape[1]
    treatment = observations[row, TREATMENT] if width > TREATMENT else 0.0
    return observations[row, OUTCOME], treatment, observations[row, WEIGHT] if width > WEIGHT else 1.0


@inlined
def label_regression(rows: Rows, data: Data, rule: Rule, seen: Observed, labels: Table) -> bool:
    """The response is the outcome. False if the node is too small or its outcome is constant."""
    origin = data.observations[rows[0], OUTCOME]
    counts = filled(0)
    masses = totals = squares = doubles(counts)
    for place in range(0, len(rows), WIDTH):
        eight = eight_rows(rows, place)
        times = where(within(rows, place), gather(data.copies, eight, 0), 0)
        y, g = (
            gather(data.observations, eight, OUTCOME) - origin,
            _eight_weights(data.observations, eight, times),
        )
        store(seen.y, place, y)
        store(seen.g, place, g)
        store(seen.times, place, times)
        counts, masses, totals, squares = counts + times, masses + g, totals + g * y, squares + g * y * y
    mass, y_total, y_squares = total(masses), total(totals), total(squares)
    if total(counts) <= rule.min_node_size or y_squares == 0.0:
        return False

    mean = y_total / mass
    # By Cauchy-Schwarz, the root is at least Σ|g·r|. The floor guards against cancellation.
    scale = FULL_SCALE / np.sqrt(mass * max(y_squares - y_total * mean, 1e-9 * y_squares))
    mass_scale = np.floor(FULL_SCALE / mass)
    for place in range(0, len(rows), WIDTH):
        y, g = load(seen.y, place), load(seen.g, place)
        _store_response(labels, place, (g * y - g * mean) * scale, g * mass_scale, load(seen.times, place))
    return True


@inlined
def label_causal(rows: Rows, data: Data, rule: Rule, seen: Observed, labels: Table) -> bool:
    """The response is each row's influence on the node's slope of outcome on treatment (Athey et al. 2019).

    False if no split can leave `min_node_size` rows of low and of high treatment on each side, or if the
    slope fits every row.
    """
    if len(rows) < 4 * rule.min_node_size:
        return False
    y_mean, w_mean, mass, variation, slope = _regress(rows, data.observations, seen)
    if variation == 0.0:
        return False

    lows = filled(0)
    magnitudes = doubles(lows)
    for place in range(0, len(rows), WIDTH):
        y, w, g = load(seen.y, place) - y_mean, load(seen.w, place) - w_mean, load(seen.g, place)
        magnitudes = magnitudes + absolute(g * w * (y - w * slope))
        lows = lows + where(within(rows, place) & (w < 0.0), filled(1), 0)
    magnitude, low = total(magnitudes), total(lows)
    if min(low, len(rows) - low) < 2 * rule.min_node_size or magnitude <= 1e-12 * abs(slope) * variation:
        return False

    scale, square_scale = FULL_SCALE / magnitude, FULL_SCALE / variation
    mass_scale = np.floor(FULL_SCALE / mass)
    dose_scale = np.sqrt(mass_scale * square_scale)
    for place in range(0, len(rows), WIDTH):
        y, w, g = load(seen.y, place) - y_mean, load(seen.w, place) - w_mean, load(seen.g, place)
        _store_response(labels, place, g * w * (y - w * slope) * scale, g * mass_scale, filled(1))
        dose, squared = rounded(g * w * dose_scale), rounded(g * w * w * square_scale)
        store_four_columns(labels, place, LOW, (where(w < 0.0, filled(1), 0), dose, squared, filled(0)))
    return True


@inlined
def _regress(
    rows: Rows, observations: NDArray[np.float64], seen: Observed
) -> tuple[float, float, float, float, float]:
    """The means of y and w, the total weight, Σg·d² (zero if it is only rounding) and the slope. Fills `seen`."""
    y_origin, w_origin, _ = observe(observations, rows[0])
    masses = y_totals = w_totals = products = squares = doubles(filled(0))
    for place in range(0, len(rows), WIDTH):
        eight = eight_rows(rows, place)
        y, w = gather(observations, eight, OUTCOME), gather(observations, eight, TREATMENT)
        g = _eight_weights(observations, eight, where(within(rows, place), filled(1), 0))
        store(seen.y, place, y)
        store(seen.w, place, w)
        store(seen.g, place, g)
        y, w = y - y_origin, w - w_origin
        masses, y_totals, w_totals = masses + g, y_totals + g * y, w_totals + g * w
        products, squares = products + g * w * y, squares + g * w * w
    mass, y_total, w_total, w_squares = total(masses), total(y_totals), total(w_totals), total(squares)
    variation = w_squares - w_total * w_total / mass
    slope = (total(products) - w_total * y_total / mass) / variation
    varies = variation > 1e-10 * max(w_squares, 1.0)
    return y_origin + y_total / mass, w_origin + w_total / mass, mass, variation * varies, slope


@inlined
def _store_response(labels: Table, place: int, response: Any, mass: Any, count: Any) -> None:
    whole = rounded(response)
    store_four_columns(
        labels, place, RESPONSE, (whole, rounded_up(mass), count, larger(whole, filled(0) - whole))
    )
