"""Relabelling: turn the rows of a node into the eight numbers each that a split search adds up.

The numbers are integers, scaled so that their sums over the node just fit in 31 bits. Sums are then exact in
any order, so splits that part the rows alike tie exactly, and the units of the outcome make no difference.
"""

from typing import NamedTuple

import numpy as np
from numba import int32
from numpy.typing import NDArray

from replication.forest.lanes import keep_rolled
from replication.jit import inlined

RESPONSE, MASS, COUNT, MAGNITUDE, LOW, DOSE, DOSE_SQUARED = range(7)
"""The columns of the labels. With g a row's weight, r its centred response and d its centred treatment:
g·r, g, the times it was drawn, |g·r|, whether d < 0, g·d and g·d². A regression uses the first four."""

FULL_SCALE = 2.0**30

Rows = NDArray[np.uint32]
Table = NDArray[np.int32]


class Rule(NamedTuple):
    """What makes a split admissible, and where its threshold lies."""

    causal: bool
    min_node_size: int
    alpha: float
    midpoint: bool


@inlined
def observe(observations: NDArray[np.float64], row: int) -> tuple[float, float, float]:
    """A row's outcome, treatment and weight. Unneeded last columns are left out, to spare the cache."""
    width = observations.shape[1]
    treatment = observations[row, 1] if width > 1 else 0.0
    return observations[row, 0], treatment, observations[row, 2] if width > 2 else 1.0


@inlined
def label_regression(
    rows: Rows,
    observations: NDArray[np.float64],
    copies: NDArray[np.uint8],
    rule: Rule,
    scratch: NDArray[np.float64],
    labels: Table,
) -> bool:
    """The response is the outcome. False if the node is too small or its outcome is constant."""
    origin = observe(observations, rows[0])[0]
    count, mass, total, squares = 0, 0.0, 0.0, 0.0
    for place in range(len(rows)):
        keep_rolled()
        y, _, g = observe(observations, rows[place])
        times = copies[rows[place]]
        y, g = y - origin, g * times
        scratch[2 * place], scratch[2 * place + 1], labels[place, COUNT] = g * y, g, times
        count += times
        mass += g
        total += g * y
        squares += g * y * y
    if count <= rule.min_node_size or squares == 0.0:
        return False

    mean = total / mass
    # By Cauchy-Schwarz, the root is at least Σ|g·r|. The floor guards against cancellation.
    scale = FULL_SCALE / np.sqrt(mass * max(squares - total * mean, 1e-9 * squares))
    mass_scale = np.floor(FULL_SCALE / mass)
    for place in range(len(rows)):
        keep_rolled()
        weighted, g = scratch[2 * place], scratch[2 * place + 1]
        response = int32(np.rint((weighted - g * mean) * scale))
        labels[place, RESPONSE] = response
        labels[place, MASS] = int32(np.ceil(g * mass_scale))
        labels[place, MAGNITUDE] = abs(response)
    return True


@inlined
def label_causal(rows: Rows, observations: NDArray[np.float64], rule: Rule, labels: Table) -> bool:
    """The response is each row's influence on the node's slope of outcome on treatment (Athey et al. 2019).

    False if no split can leave `min_node_size` rows of low and of high treatment on each side, or if the
    slope fits every row.
    """
    if len(rows) < 4 * rule.min_node_size:
        return False
    y_origin, w_origin, _ = observe(observations, rows[0])
    mass = y_total = w_total = products = squares = 0.0
    for place in range(len(rows)):
        keep_rolled()
        y, w, g = observe(observations, rows[place])
        y, w = y - y_origin, w - w_origin
        mass += g
        y_total += g * y
        w_total += g * w
        products += g * w * y
        squares += g * w * w
    y_mean, w_mean = y_origin + y_total / mass, w_origin + w_total / mass
    variation = squares - w_total * w_total / mass
    if variation <= 1e-10 * max(squares, 1.0):
        return False
    slope = (products - w_total * y_total / mass) / variation

    magnitude, low = 0.0, 0
    for place in range(len(rows)):
        keep_rolled()
        y, w, g = observe(observations, rows[place])
        y, w = y - y_mean, w - w_mean
        magnitude += abs(g * w * (y - slope * w))
        low += w < 0.0
    if min(low, len(rows) - low) < 2 * rule.min_node_size or magnitude <= 1e-12 * abs(slope) * variation:
        return False

    scale, square_scale = FULL_SCALE / magnitude, FULL_SCALE / variation
    mass_scale = np.floor(FULL_SCALE / mass)
    dose_scale = np.sqrt(mass_scale * square_scale)
    for place in range(len(rows)):
        keep_rolled()
        y, w, g = observe(observations, rows[place])
        y, w = y - y_mean, w - w_mean
        response = int32(np.rint(g * w * (y - slope * w) * scale))
        labels[place, RESPONSE] = response
        labels[place, MASS] = int32(np.ceil(g * mass_scale))
        labels[place, COUNT] = 1
        labels[place, MAGNITUDE] = abs(response)
        labels[place, LOW] = w < 0.0
        labels[place, DOSE] = int32(np.rint(g * w * dose_scale))
        labels[place, DOSE_SQUARED] = int32(np.rint(g * w * w * square_scale))
    return True
