"""The gain of a split, for eight splits at a time. A split is given by the label sums of its left child."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from replication.compiled.jit import inlined
from replication.compiled.lane_memory import LaneTable, four_columns, load
from replication.compiled.lanes import filled, floats, lane, larger, smaller, where
from replication.engine.model import FULL_SCALE, MASS, RESPONSE, Limits, Model

LEAST_GAIN = np.float32(FULL_SCALE**2 * 1e-12)
"""Gains run up to `FULL_SCALE` squared. Anything this small is rounding."""
UNDISCOUNTED = 2**16
"""A discount is the number of these parts of a gain that are counted."""
_HALF_ROUNDED_UP = 0.5001
"""So that a bound stays a bound in single precision."""


class Node(NamedTuple):
    """The label sums of a node, and the model's limits on its children."""

    response: int
    mass: int
    limits: Limits


class Split(NamedTuple):
    """Rows go left if the candidate's code is at most `code`."""

    gain: np.float32
    candidate: int
    code: int


@inlined
def summarise(labels: LaneTable, size: int, model: Model) -> Node:
    sums = filled(0)
    for place in range(size):
        sums = sums + load(labels, place)
    return Node(lane(sums, RESPONSE), lane(sums, MASS), model.split_limits(sums))


@inlined
def better(best: Split, gain: np.float32, candidate: int, code: int) -> Split:
    """The higher gain wins. Ties go to the candidate drawn first, then to the lower threshold."""
    earlier = candidate < best.candidate or (candidate == best.candidate and code < best.code)
    if gain > best.gain or (gain == best.gain and earlier):
        return Split(gain, int64(candidate), int64(code))
    return best


@inlined
def _contrast_and_balance(response: Any, mass: Any, node: Node) -> tuple[Any, Any]:
    """S_L·G_R − S_R·G_L and G_L·G_R. Swapping the children changes no digit of either."""
    left_mass, right_mass = floats(mass), floats(filled(node.mass) - mass)
    contrast = floats(response) * right_mass - floats(filled(node.response) - response) * left_mass
    return contrast, left_mass * right_mass


@inlined
def gains(sums: LaneTable, first: int, node: Node) -> Any:
    """S_L²/G_L + S_R²/G_R − S²/G, times G, for eight rows of `sums`. Zero where a split is not admissible."""
    response, mass, _, _ = four_columns(sums, first, 0)
    contrast, balance = _contrast_and_balance(response, mass, node)
    return where(node.limits.admit_children(sums, first, first), contrast * contrast / balance, 0)


@inlined
def gain_bounds(sums: LaneTable, first: int, node: Node) -> Any:
    """Upper bounds on the gain of any split between row `first + i` of `sums` and the next row.

    From one to the other the contrast moves by a known total distance, which limits how far it strays. The
    balance is concave, so it is least at an end.
    """
    response, mass, _, magnitude = four_columns(sums, first, 0)
    next_response, next_mass, _, next_magnitude = four_columns(sums, first + 1, 0)
    contrast, balance = _contrast_and_balance(response, mass, node)
    next_contrast, next_balance = _contrast_and_balance(next_response, next_mass, node)
    distance = floats(next_magnitude - magnitude) * node.mass + floats(next_mass - mass) * abs(node.response)
    ends = contrast + next_contrast
    farthest = larger(distance + ends, distance - ends) * _HALF_ROUNDED_UP
    return farthest * farthest / smaller(balance, next_balance)
