"""Everything random in a tree: its rows, and the candidates at each node.

Each tree has its own stream, mixed from the seed and the tree's number, so no result depends on threads.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.jit import borrowing_kernel, inlined, step
from replication.compiled.lane_memory import keep_rolled
from replication.compiled.lanes import WIDTH

Stream = NDArray[np.uint64]


class SamplingDesign(NamedTuple):
    """How each tree draws its units: rows, or whole clusters."""

    seed: int
    unit_of_row: NDArray[np.uint32]
    bootstrap: bool
    group_size: int
    pooled: int
    """Units drawn once for a group of trees, from which each of its trees draws."""
    drawn: int
    growing: int
    """Drawn units that choose the splits. If there are others, those fill the leaves: the tree is honest."""


class TreeSample(NamedTuple):
    """One tree's rows, and the space in which they are drawn."""

    stream: Stream
    units: NDArray[np.uint32]
    unit_draws: NDArray[np.uint8]
    unit_estimates: NDArray[np.uint8]
    copies: NDArray[np.uint8]
    """How often each row was drawn."""
    growing: NDArray[np.uint32]
    estimating: NDArray[np.uint32]


def new_sample(design: SamplingDesign) -> TreeSample:
    rows, units = len(design.unit_of_row), int(design.unit_of_row.max())
    return TreeSample(
        np.empty(1, np.uint64),
        np.empty(units, np.uint32),
        np.empty(units + 1, np.uint8),
        np.empty(units + 1, np.uint8),
        np.zeros(rows + WIDTH, np.uint8),
        np.empty(rows + WIDTH, np.uint32),
        np.empty(rows + WIDTH, np.uint32),
    )


@step
def _next_bits(stream: Stream) -> int:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = stream[0] + uint64(0x9E3779B97F4A7C15)
    stream[0] = bits
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@step
def _restart(stream: Stream, seed: int, number: int) -> None:
    stream[0] = seed
    stream[0] = _next_bits(stream) ^ uint64(number)
    stream[0] = _next_bits(stream)


@inlined
def _below(stream: Stream, limit: int) -> int:
    """A uniform integer under `limit`, which is at most 2^24."""
    return ((_next_bits(stream) >> uint64(24)) * uint64(limit)) >> uint64(40)


@inlined
def shuffle_front(stream: Stream, items: NDArray[np.uint32], start: int, stop: int, available: int) -> None:
    """Fill `items[start:stop]` with a draw without replacement from `items[start:available]`."""
    for place in range(start, stop):
        keep_rolled()
        here = uint64(place)
        other = here + _below(stream, available - place)
        items[here], items[other] = items[other], items[here]


@inlined
def draw_candidate_count(stream: Stream, distribution: Floats) -> int:
    """Invert the cumulative distribution of the count, which ends in one."""
    uniform = int64(_next_bits(stream) >> uint64(11)) * 2.0**-53
    count = 0
    while distribution[count] <= uniform:
        count += 1
    return count


@borrowing_kernel
def draw_sample(design: SamplingDesign, tree: int, sample: TreeSample) -> tuple[int, int]:
    """Draw a tree's rows, in ascending order, and count the growing and the estimating ones.

    Units are numbered from 1. Unit 0 holds the rows of weight zero, and is never drawn.
    """
    stream, units, draws, estimates = sample.stream, sample.units, sample.unit_draws, sample.unit_estimates
    for unit in range(len(draws)):
        draws[unit] = estimates[unit] = 0
    if design.bootstrap:
        _restart(stream, design.seed, 2 * tree)
        for _ in range(design.drawn):
            draws[_below(stream, len(units)) + uint64(1)] += 1
    else:
        for place in range(len(units)):
            units[place] = place + 1
        if design.group_size > 1:
            _restart(stream, design.seed, 2 * (tree // design.group_size) + 1)
            shuffle_front(stream, units, int64(0), design.pooled, len(units))
        _restart(stream, design.seed, 2 * tree)
        shuffle_front(stream, units, int64(0), design.drawn, design.pooled)
        for place in range(design.drawn):
            draws[units[place]] = 1
            estimates[units[place]] = place >= design.growing

    growing = estimating = uint64(0)
    for row in range(len(design.unit_of_row)):
        unit = design.unit_of_row[row]
        sample.copies[row] = draws[unit]
        sample.growing[growing] = sample.estimating[estimating] = row
        growing += uint64(draws[unit] > estimates[unit])
        estimating += uint64(estimates[unit])
    return int64(growing), int64(estimating)
