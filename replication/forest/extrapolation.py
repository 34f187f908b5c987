"""Which new rows lie where the training rows say little about the effect."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Mask
from replication.classes.coding import Coding
from replication.engine.routing import Positions
from replication.inference.assignment import Assignment
from replication.inference.overlap import missing_counterparts
from replication.inputs.columns import as_doubles
from replication.learners.treatment import Indexes

_FAR = 0.5
"""Of a column's range. New rows pass its ends by a little all the time, which deserves no warning."""


def outside_range(coding: Coding, positions: Positions) -> Mask:
    """Below or above every fitted value of some ordered class."""
    last = np.array([2 * len(members[0].levels) + 1 for members in coding], int)[:, None]
    return np.any((positions[: len(coding)] == 1) | (positions[: len(coding)] == last), axis=0)


def without_overlap(indexes: Indexes, placed: Positions, rows: Assignment, used: Mask) -> Mask:
    """Most training rows with the same propensity lack a counterpart. `placed` are positions in `indexes`."""
    alone, found = missing_counterparts(rows).any(axis=0), np.zeros(placed.shape[1], bool)
    for fitted, new in zip(indexes.positions, placed, strict=True):
        votes = np.bincount(fitted[used], alone - 0.5, new.max() + 1)
        found |= votes[new] > 0
    return found


def warn_of_extrapolation(coding: Coding, columns: Sequence[NDArray[Any]], alone: Mask) -> None:
    findings = [f"{alone.sum():,} lie where one arm is all but absent"] * bool(alone.any())
    for member in (
        member
        for members in coding
        for member in members
        if member.renumbered is None and len(member.levels) > 1
    ):
        values, (lowest, highest) = as_doubles(columns[member.column]) / 2, member.levels[[0, -1]] / 2
        margin = _FAR * (highest - lowest)
        if (far := (values < lowest - margin) | (values > highest + margin)).any():
            findings.append(f"{far.sum():,} lie far outside the fitted range of {member.name!r}")
            break
    if findings:
        warnings.warn(
            f"of {len(alone):,} rows, {' and '.join(findings)}. Their effects are extrapolations, which the standard "
            "errors do not allow for. extrapolated(X) says which rows they are",
            stacklevel=4,
        )
