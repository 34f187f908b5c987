"""Unordered categories. Each tree orders a category's levels once, and then splits it like any other column.

The order comes from the responses at the tree's root, so only growing rows are read and the tree stays honest.
It fits those rows' noise too, and the gains of the category's splits are discounted for that.
"""

from typing import NamedTuple

import numpy as np
from numba import int64
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.jit import borrowing_kernel, inlined, step
from replication.compiled.lane_memory import LaneTable
from replication.compiled.sorting import RadixSpace, Rows, key_of, new_radix_space, place_of, radix_sort
from replication.engine.model import MASS, RESPONSE, Model, Observed
from replication.engine.rows import Data
from replication.engine.sampling import SamplingDesign, TreeSample, draw_sample

_TRUSTED_LEVELS = 10
"""An order of so few levels finds about as much in noise as the best threshold of a continuous column."""
_MOST_FAVOUR = 2.0
_MOST_CODES = 255
_LARGEST_KEY = 2**22


class Categories(NamedTuple):
    """The levels of all categories share one row of *slots*. A missing value counts as a level."""

    columns: NDArray[np.int32]
    starts: NDArray[np.int32]
    """Each category's first slot, and then the number of slots."""
    slots: NDArray[np.int32]
    """Categories by rows."""
    cells: NDArray[np.int32]
    """Categories by rows: a number that the rows of one level and one cluster share."""


def slots_of(
    columns: NDArray[np.int32], starts: NDArray[np.int32], positions: NDArray[np.int32]
) -> NDArray[np.int32]:
    """A category's last slot is for the certified levels that no training row holds."""
    return np.minimum(starts[:-1, None] + (positions[columns] >> 1), starts[1:, None] - 1)


def describe_categories(
    labels: tuple[int, ...], positions: NDArray[np.int32], units: NDArray[np.uint32]
) -> Categories:
    columns = np.array(labels, np.int32)
    starts = np.cumsum([0, *(positions[label].max() // 2 + 2 for label in labels)], dtype=np.int32)
    slots = slots_of(columns, starts, positions)
    cells = np.empty_like(slots)
    for cell, slot in zip(cells, slots, strict=True):
        cell[:] = np.unique(units.astype(np.int64) * starts[-1] + slot, return_inverse=True)[1]
    return Categories(columns, starts, slots, cells)


class LevelSpace(NamedTuple):
    response: Floats
    mass: Floats
    noise: Floats
    """By slot. The last is the sum of the squares of the cells' responses, which estimates the first's variance."""
    cell_response: Floats
    keys: NDArray[np.int32]
    slots: Rows
    sorted: RadixSpace


def new_level_space(categories: Categories) -> LevelSpace:
    count, rows = int(categories.starts[-1]), categories.cells.shape[1]
    response, mass, noise = np.empty((3, count))
    keys, slots = np.empty(count, np.int32), np.arange(count, dtype=np.uint32)
    return LevelSpace(response, mass, noise, np.zeros(rows), keys, slots, new_radix_space(count + 64))


@inlined
def _add_up(categories: Categories, which: int, rows: Rows, labels: LaneTable, space: LevelSpace) -> None:
    slots, cells = categories.slots[which], categories.cells[which]
    for slot in range(categories.starts[which], categories.starts[which + 1]):
        space.response[slot] = space.mass[slot] = space.noise[slot] = 0.0
    for place in range(len(rows)):
        row = rows[place]
        space.response[slots[row]] += labels[place, RESPONSE]
        space.mass[slots[row]] += labels[place, MASS]
        space.cell_response[cells[row]] += labels[place, RESPONSE]
    for row in rows:
        space.noise[slots[row]] += space.cell_response[cells[row]] ** 2
        space.cell_response[cells[row]] = 0.0


@inlined
def _reliability(slots: Rows, space: LevelSpace) -> tuple[float, int, float]:
    """The share of the sum of squares between levels that is not noise, the levels held, and their total mass."""
    between = noise = mass = 0.0
    held = 0
    for slot in slots:
        if space.mass[slot] > 0:
            between += space.response[slot] ** 2 / space.mass[slot]
            noise += space.noise[slot] / space.mass[slot]
            mass += space.mass[slot]
            held += 1
    return 1 - noise / between if between > noise else 0.0, held, mass


@inlined
def _odds(reliability: float, most: float) -> float:
    return reliability**2 / max(1 - reliability, reliability**2 / most)


@step
def _order(slots: Rows, space: LevelSpace, codes: NDArray[np.uint8]) -> float:
    """Code the levels from 1 by their shrunken mean responses, and return the discount.

    A contrast between levels so ordered is, in other rows, `reliability` times as large, and a gain is its square.
    Other columns' gains are flattered by noise as well, so the discount fades as the share of noise does, and
    turns into a favour where the levels clearly differ.
    """
    reliability, held, mass = _reliability(slots, space)
    largest = 1e-300
    for slot in slots:
        if space.mass[slot] > 0:
            space.response[slot] /= reliability * space.mass[slot] + (1 - reliability) * mass / held
        largest = max(largest, abs(space.response[slot]))
    for slot in slots:
        space.keys[slot] = int64(space.response[slot] / largest * _LARGEST_KEY) + _LARGEST_KEY
    radix_sort(space.keys, slots, int64(2 * _LARGEST_KEY), space.sorted)
    entries, first_equal = space.sorted.entries, 0
    for rank in range(len(slots)):
        if key_of(entries[rank]) != key_of(entries[first_equal]):
            first_equal = rank
        codes[slots[place_of(entries[rank])]] = 1 + first_equal * min(len(slots), _MOST_CODES) // len(slots)
    trusted = _TRUSTED_LEVELS / max(held, _TRUSTED_LEVELS)
    return max(_odds(reliability, _MOST_FAVOUR), _odds(trusted, 1.0))


@borrowing_kernel
def order_levels(
    categories: Categories,
    data: Data,
    model: Model,
    design: SamplingDesign,
    first_tree: int,
    sample: TreeSample,
    seen: Observed,
    labels: LaneTable,
    space: LevelSpace,
    codes: NDArray[np.uint8],
    discounts: Floats,
) -> None:
    """For the trees numbered from `first_tree`, fill `codes` (by slot) and `discounts` (by category)."""
    for tree in range(len(codes)):
        rows = sample.growing[: draw_sample(design, first_tree + tree, sample)[0]]
        if len(rows) > 1 and model.relabel(rows, data, seen, labels):
            for which in range(len(categories.columns)):
                _add_up(categories, which, rows, labels, space)
                slots = space.slots[categories.starts[which] : categories.starts[which + 1]]
                discounts[tree, which] = _order(slots, space, codes[tree])
