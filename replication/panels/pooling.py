"""Means and regressions of the effects in several cells, and how far each cluster moves them.

Every treated unit counts once for each cell that it is in. Leaving it out therefore also changes its cohort's share.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats, Indices
from replication.errors import NotIdentifiedError
from replication.inference.estimate import Estimate
from replication.inference.variance import cluster_shifts, degrees_of_freedom
from replication.panels.cells import Arm, Cell


class Sampling(NamedTuple):
    """Which rows of the long table belong together. Both count from 0."""

    unit: Indices
    """Of each row."""
    cluster: Indices
    """Of each unit."""


class Pooled(NamedTuple):
    values: Floats
    shifts: Floats
    """Clusters by values: the jackknife. NaN if the treated units lie in one cluster."""
    df: Floats
    treated: int
    """The number of treated units."""

    @property
    def estimates(self) -> list[Estimate]:
        errors = np.sqrt((self.shifts**2).sum(axis=0))
        return [
            Estimate(float(value), float(error), df=float(df))
            for value, error, df in zip(self.values, errors, self.df, strict=True)
        ]


def pool(cells: Sequence[Cell], sampling: Sampling, design: Floats | None = None) -> Pooled:
    """Regress the effects on `design`, which has the long table's rows. By default, take their mean.

    In each cell the controls' residuals are regressed on the design too, so that like is compared with like. A
    cell whose controls are too few for that is left out. Rows in which the design is zero play no part.
    """
    design = np.ones((len(sampling.unit), 1)) if design is None else design
    count, width = len(sampling.cluster), design.shape[1]
    masses, totals, own = np.zeros(count), np.zeros(count), np.zeros((count, width))
    weights, errors, correction = np.zeros((count, width)), np.zeros((count, width)), np.zeros(width)
    for cell in cells:
        treated, controls = (_within(arm, design) for arm in (cell.treated, cell.controls))
        A, B, units = design[treated.rows], design[controls.rows], sampling.unit[controls.rows]
        if not len(A) or not _can_regress(B, sampling.cluster[units]):
            continue
        size = np.abs(controls.weight)
        trend, left_out, loadings = _regress(B, size, controls.residual, sampling.cluster[units])
        signed = B * controls.weight[:, None]
        balanced = signed + (loadings * size[:, None]) @ (A.T @ (A * treated.weight[:, None]) - B.T @ signed)
        correction += (controls.residual - B @ trend) @ balanced
        weights[units] -= balanced
        errors[units] -= balanced * left_out[:, None]
        units = sampling.unit[treated.rows]
        own[units] = A
        masses[units] += treated.weight
        totals[units] += treated.weight * (treated.residual - A @ trend)
    units = np.flatnonzero(masses)
    A, mass, cluster = own[units], masses[units], sampling.cluster[units]
    if not len(units) or np.linalg.matrix_rank(A) < width:
        raise NotIdentifiedError(
            "too few treated units have untreated ones like them in two or more clusters",
            "Use columns whose values the controls have too. For one cohort, call average_effect(cohort=...)",
        )
    values, left_out, _ = _regress(A, mass, totals[units] / mass, cluster)
    weights[units] += A * mass[:, None]
    errors[units] += A * (mass * left_out)[:, None]
    inverse = np.linalg.inv(A.T @ (A * mass[:, None]))
    values, weights, errors = values - inverse @ correction, weights @ inverse, errors @ inverse
    shifts: Any = np.column_stack([np.bincount(sampling.cluster, error) for error in errors.T])
    if not _can_regress(A, cluster):
        return Pooled(values, shifts * math.nan, np.full(width, math.nan), len(units))
    shared = sampling.cluster if len(shifts) < count else None
    df = [
        degrees_of_freedom(error, np.abs(weight), shared)
        for error, weight in zip(errors.T, weights.T, strict=True)
    ]
    return Pooled(values, shifts, np.array(df), len(units))


def _within(arm: Arm, design: Floats) -> Arm:
    kept = design[arm.rows].any(axis=1) & (arm.weight != 0)
    return Arm(arm.rows[kept], arm.weight[kept], arm.residual[kept])


def _can_regress(design: Floats, cluster: Indices) -> bool:
    """With something left over to estimate the error from."""
    width = design.shape[1]
    return bool(len(design) > width and np.ptp(cluster) > 0 and np.linalg.matrix_rank(design) == width)


def _regress(
    design: Floats, weight: Floats, values: Floats, cluster: Indices
) -> tuple[Floats, Floats, Floats]:
    """The coefficients, each row's residual from the fit without its cluster, and its loadings on the coefficients."""
    weighted = design * weight[:, None]
    loadings = design @ np.linalg.inv(design.T @ weighted)
    coefficients = (weight * values) @ loadings
    residual = values - design @ coefficients
    if np.bincount(cluster).max() == 1:
        return coefficients, residual / np.maximum(1 - (loadings * weighted).sum(axis=1), 1e-9), loadings
    shifts = cluster_shifts(loadings, weighted, weight * residual, cluster)
    return coefficients, residual + (design * shifts[cluster]).sum(axis=1), loadings
