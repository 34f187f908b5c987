"""How often a node, and a path through a tree, is offered one given candidate."""

import math

from replication.engine.candidates import count_distribution


def inclusion_probability(budget: int, available: int, poisson: bool = True) -> float:
    """The chance that one given candidate of `available` is offered at a node: E[count] / available."""
    return float((1 - count_distribution(budget, available, poisson)).sum() / available)


def access_depth_index(
    budget: int, available: int, rows: float, node_size: int, poisson: bool = True
) -> float:
    """Niu's (2026) index for a covariate with one column: log(rows / node_size) times its inclusion probability.

    `rows` is the size of a tree's draw. The index is about the number of times that a path is offered the column.
    """
    return max(math.log(rows / node_size), 0) * inclusion_probability(budget, available, poisson)


def forest_access_index(budget: int, available: int, rows: float, min_node_size: int, causal: bool) -> float:
    """The index of Breiman's forest or of grf's causal one, whose leaves hold `min_node_size` rows of each arm."""
    return access_depth_index(budget, available, rows, min_node_size * (1 + causal), poisson=causal)
