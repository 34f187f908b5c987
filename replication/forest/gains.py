"""The split rules, for eight splits at a time. A split is given by the label sums of its left child."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from replication.forest.labels import COUNT, DOSE, DOSE_SQUARED, FULL_SCALE, LOW, MASS, RESPONSE, Rule
from replication.forest.lane_memory import Table, four_columns, load
from replication.forest.lanes import filled, floats, lane, larger, smaller, where
from replication.jit import inlined

LEAST_GAIN = np.float32(FULL_SCALE**2 * 1e-12)
"""Gains run up to `FULL_SCALE` squared. Anything this small is rounding."""


class Node(NamedTuple):
    """The label sums of a node, and the least that each child must hold."""

    causal: bool
    response: int
    mass: int
    size: int
    low: int
    dose: int
    dose_squared: int
    least_count: int
    """Of rows in a regression; of low rows, and of high rows, in a causal forest."""
    least_variation: int


class Split(NamedTuple):
    """Rows go left if the candidate's code is at most `code`."""

    gain: np.float32
    candidate: int
    code: int


@inlined
def summarise(labels: Table, size: int, rule: Rule) -> Node:
    sums = filled(0)
    for place in range(size):
        sums = sums + load(labels, place)
    count = lane(sums, COUNT)
    return Node(
        rule.causal,
        lane(sums, RESPONSE),
        lane(sums, MASS),
        count,
        lane(sums, LOW),
        lane(sums, DOSE),
        lane(sums, DOSE_SQUARED),
        rule.min_node_size if rule.causal else max(1, int(np.ceil(rule.alpha * count))),
        int(rule.alpha * FULL_SCALE),
    )


@inlined
def better(best: Split, gain: np.float32, candidate: int, code: int) -> Split:
    """The higher gain wins. Ties go to the candidate drawn first, then to the lower threshold."""
    earlier = candidate < best.candidate or (candidate == best.candidate and code < best.code)
    if gain > best.gain or (gain == best.gain and earlier):
        return Split(gain, int64(candidate), int64(code))
    return best


@inlined
def _identifies_effect(mass: Any, count: Any, low: Any, dose: Any, dose_squared: Any, node: Node) -> Any:
    """Whether a child has enough low and high rows, and its share of the variation in treatment."""
    varied = floats(dose_squared - node.least_variation) * floats(mass) >= floats(dose) * floats(dose)
    return (smaller(low, count - low) >= node.least_count) & varied


@inlined
def admissible(sums: Table, left: int, right: int, node: Node) -> Any:
    """Whether the left children of rows `left...` and the right children of rows `right...` are large enough."""
    _, left_mass, left_count, _ = four_columns(sums, left, 0)
    _, mass, count, _ = four_columns(sums, right, 0)
    right_count = filled(node.size) - count
    if not node.causal:
        return smaller(left_count, right_count) >= node.least_count
    left_low, left_dose, left_squared, _ = four_columns(sums, left, 4)
    low, dose, squared, _ = four_columns(sums, right, 4)
    left_fits = _identifies_effect(left_mass, left_count, left_low, left_dose, left_squared, node)
    return left_fits & _identifies_effect(
        filled(node.mass) - mass,
        right_count,
        filled(node.low) - low,
        filled(node.dose) - dose,
        filled(node.dose_squared) - squared,
        node,
    )


@inlined
def _contrast_and_balance(response: Any, mass: Any, node: Node) -> tuple[Any, Any]:
    """S_L·G_R − S_R·G_L and G_L·G_R. Swapping the children changes no digit of either."""
    left_mass, right_mass = floats(mass), floats(filled(node.mass) - mass)
    contrast = floats(response) * right_mass - floats(filled(node.response) - response) * left_mass
    return contrast, left_mass * right_mass


@inlined
def gains(sums: Table, first: int, node: Node) -> Any:
    """S_L²/G_L + S_R²/G_R − S²/G, times G, for eight rows of `sums`. Zero where a split is not admissible."""
    response, mass, _, _ = four_columns(sums, first, 0)
    contrast, balance = _contrast_and_balance(response, mass, node)
    return where(admissible(sums, first, first, node), contrast * contrast / balance, 0)


@inlined
def gain_bounds(sums: Table, first: int, node: Node) -> Any:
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
    # A little over a half, to stay a bound in single precision.
    reach = larger(distance + ends, distance - ends) * 0.5001
    return reach * reach / smaller(balance, next_balance)
