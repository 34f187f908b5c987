"""A small neural network, which can follow what sums of a few terms cannot: an index, a link, a proportional effect.

Its inputs are the classes' normal scores and indicators. Two hidden layers feed a baseline and each treatment's effect.
"""

from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Mask
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.inputs.treatment import is_binary
from replication.learners.descent import INVERSE_LINKS, Examples, train
from replication.learners.inputs import MOST_CELLS
from replication.learners.problem import DOSE, Problem, in_blocks, rounded
from replication.learners.terms import Factor, Features, Scales

_MOST_ROWS = 200_000
_LEAST_UNIT = 0.5
"""Inputs are divided by their deviation, but a rare indicator is not blown up."""


class Network(NamedTuple):
    inputs: list[Factor]
    layers: list[Floats]
    """Outputs by inputs, with the intercepts in a last column. The last layer predicts at treatments 0, 1, ..."""
    bounds: tuple[float, float]
    link: str
    offset: float
    scale: float
    """Predictions are `offset` plus `scale` times the inverse link of the last layer."""

    def predict(self, scales: Scales, positions: Positions, treatments: list[float]) -> Floats:
        def predict_block(block: Positions) -> Floats:
            values = Features(scales, block).matrix([(factor,) for factor in self.inputs])
            for depth, layer in enumerate(self.layers):
                values = values + np.sqrt(values * values + 1) if depth else values
                values = np.einsum("oi,ir->or", layer[:, :-1], values) + layer[:, -1:]
            return self.offset + self.scale * INVERSE_LINKS[self.link](values)

        return in_blocks(predict_block, positions)


def natural_link(problem: Problem) -> str:
    """That under which an effect on an outcome of this kind is often constant."""
    values = problem.values[problem.inputs.training.rows.used]
    if problem.arms == DOSE or values.min() < 0 or np.ptp(values) == 0:
        return "identity"
    return "logit" if is_binary(values) else "log"


def network(
    problem: Problem,
    learning: list[Mask],
    generator: np.random.Generator,
    workers: Workers,
    link: str = "identity",
) -> list[Network]:
    inputs, used = problem.inputs, problem.inputs.training.rows.used
    rows, weight = inputs.sample(used, min(_MOST_ROWS, MOST_CELLS // (len(inputs.of_x) + 1)))
    standard, offset, scale = problem.standardised(used)
    if link != "identity":
        offset, scale = 0.0, 1.0 if link == "logit" else float(problem.values[used].mean())
        standard = problem.values / scale
    x, y = inputs.features(rows).matrix([(factor,) for factor in inputs.of_x]), rounded(standard)[rows]
    centre, unit, level = (
        x.mean(axis=1),
        np.maximum(x.std(axis=1), _LEAST_UNIT),
        (link == "identity") * weight @ y / len(y),
    )
    heads = _heads(problem, rounded(problem.treatment[rows]))
    typical = np.r_[0, heads[1:].mean(axis=1)][:, None]
    examples = Examples(
        np.column_stack([(x.T - centre) / unit, np.ones(len(y))]),
        y - level,
        heads - typical,
        weight,
        np.array([one[rows] for one in learning]),
        link,
    )
    networks = []
    for fold, layers in zip(learning, train(examples, generator), strict=True):
        layers[0][:, :-1] /= unit
        layers[0][:, -1] -= layers[0][:, :-1] @ centre
        layers[-1] = (_heads(problem, np.array(problem.treatments)) - typical).T @ layers[-1]
        networks.append(
            Network(inputs.of_x, layers, problem.bounds(fold), link, float(offset + scale * level), scale)
        )
    return networks


def _heads(problem: Problem, treatment: Floats) -> Floats:
    """What the outputs multiply: one, and then the dose or an indicator of each further arm."""
    arms = [treatment] if problem.arms == DOSE else [treatment == arm for arm in range(1, problem.arms)]
    return np.array([np.ones(len(treatment)), *arms])
