"""The coded training rows, and growing a forest of any kind on them."""

import math
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Indices
from replication.compiled.lane_memory import new_packed
from replication.compiled.threads import Workers
from replication.engine.candidates import count_distribution
from replication.engine.categories import describe_categories
from replication.engine.ensemble import grow_forest
from replication.engine.model import Model
from replication.engine.routing import Positions
from replication.engine.sampling import SamplingDesign
from replication.engine.trees import GrownTrees
from replication.engine.workspace import TreeInputs
from replication.errors import NotIdentifiedError
from replication.inputs.rows import RowDesign

_MOST_TREE_ROWS = 20_000_000_000
"""Above the default trees at the limit on rows."""
_ROUNDING = 1e-9
"""Keeps a share of a count that should be whole from being rounded past it."""


class Plan(NamedTuple):
    """Checked settings for one forest. Without `bootstrap` the rules are grf's, and with it Breiman's."""

    trees: int
    bootstrap: bool
    sample_fraction: float
    growing_fraction: float
    """1 if the forest is not honest."""
    group_size: int
    min_node_size: int
    alpha: float
    candidates: int
    poisson: bool
    """Whether `candidates` is the mean of a random count."""
    shortlist: int = 0
    favoured: tuple[int, ...] = ()
    """Classes that every node is offered, besides those that it draws."""


class TrainingSet(NamedTuple):
    positions: Positions
    """A row for each class, and then a twin for each incomplete one, in which missing values come last instead of
    first. A split on the twin sends them right, so the engine needs no other rule for missing values."""
    incomplete: Indices
    rows: RowDesign
    by_class: bool
    seed: int
    categories: tuple[int, ...] = ()
    """The classes whose positions only tell unordered levels apart. They have no twins."""

    @property
    def classes(self) -> int:
        return len(self.positions) - len(self.incomplete)

    def design(self, plan: Plan, stream: int = 0) -> SamplingDesign:
        units = int(self.rows.units.max())
        pooled = units // 2 if plan.group_size > 1 else units
        if plan.group_size > 1:
            drawn = math.ceil(2 * plan.sample_fraction * pooled - _ROUNDING)
        else:
            drawn = math.floor(plan.sample_fraction * units + _ROUNDING)
        growing = math.ceil(plan.growing_fraction * drawn - _ROUNDING)
        if growing < 1 or (plan.growing_fraction < 1 and growing == drawn):
            kind = "clusters" if self.rows.clustered else "rows"
            raise NotIdentifiedError(
                f"too few {kind}: with {units} sample{'s' * (units > 1)}, a tree would draw {drawn}, of which "
                f"{growing} would choose its splits",
                f"Add {kind} or raise max_samples",
            )
        return SamplingDesign(
            self.seed + stream, self.rows.units, plan.bootstrap, plan.group_size, pooled, drawn, growing
        )

    def grow(
        self, plan: Plan, model: Model, observed: list[Floats], workers: Workers, stream: int = 0
    ) -> GrownTrees:
        """`observed` are the model's variables, standardised. Forests with different `stream`s are independent."""
        if plan.trees * len(self.rows.weight) > _MOST_TREE_ROWS:
            raise ValueError(
                f"n_estimators times the rows must be at most {_MOST_TREE_ROWS:,}, but there are {plan.trees:,} "
                f"trees and {len(self.rows.weight):,} rows"
            )
        twins = np.full(self.classes, -1, np.int32)
        twins[self.incomplete] = self.classes + np.arange(len(self.incomplete))
        narrowest = np.min_scalar_type(self.positions.max(initial=0) >> 1)
        codes = new_packed(self.positions.shape[1], len(self.positions), narrowest.itemsize)
        np.right_shift(self.positions.T, 1, out=codes.view(narrowest)[:, :, 0], casting="unsafe")
        codes[:, list(self.categories)] = 0  # each tree writes its own codes in the lowest byte
        weighted = bool((self.rows.weight != 1).any())
        inputs = TreeInputs(
            codes,
            np.column_stack(observed + [self.rows.weight] * weighted),
            weighted,
            twins,
            count_distribution(plan.candidates, self.classes, plan.poisson),
            min(plan.shortlist, self.classes),
            np.array([*dict.fromkeys([*plan.favoured, *range(self.classes)])], np.uint32),
            len(plan.favoured),
            # grf cuts at the highest value on the left. Reversing a column would change that, but not a midpoint.
            midpoint=plan.bootstrap or self.by_class,
            categories=describe_categories(self.categories, self.positions, self.rows.units),
        )
        return grow_forest(inputs, model, self.design(plan, stream), plan.trees, workers)


def standardise(values: Floats, weight: Floats) -> tuple[Floats, float, float]:
    """Values within ±1 of zero, with the offset and the scale that restore them. A constant becomes zero."""
    offset = float(np.sort(values[weight > 0])[(weight > 0).sum() // 2])
    centred = np.where(weight > 0, values - offset, 0.0)
    scale = 2.0 ** math.frexp(np.abs(centred).max())[1]
    return centred / scale, offset, scale
