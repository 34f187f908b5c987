"""Whose effect is larger. In each comparison, a unit is described as it was before the cohort's treatment."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.errors import NotIdentifiedError
from replication.inference.design import unit_columns
from replication.inference.grouping import profile
from replication.inference.groups import GroupEffects, equality_p_value
from replication.inference.record import ScoreRecord
from replication.inference.tables import estimate_frame
from replication.inference.variance import Coefficients
from replication.panels.cells import Arm, Cell
from replication.panels.pooling import Sampling, pool
from replication.stack.estimator import CausalStack


def treated_rows(cells: Sequence[Cell]) -> Indices:
    return np.unique(np.concatenate([cell.treated.rows for cell in cells]))


def group_effects(
    cells: Sequence[Cell], sampling: Sampling, record: ScoreRecord, groups: pd.Categorical, by: Any
) -> GroupEffects:
    """Each group's treated units against its own controls. `groups` has the long table's rows."""
    pooled, treated = {}, treated_rows(cells)
    for code in np.setdiff1d(groups.codes[treated], [-1]):
        name = groups.categories[code]
        try:
            pooled[name] = pool(cells, sampling, (groups.codes == code)[:, None] * 1.0)
            if np.isnan(pooled[name].df).any():
                raise NotIdentifiedError("the treated units lie in one cluster, and an effect needs two")
        except NotIdentifiedError as error:
            raise error.within(f"where {by} is {name}:") from None
    if len(pooled) < 2:
        raise NotIdentifiedError(f"by must make two or more groups of treated units, but {by!r} does not")
    values, shifts, df, counts = (np.hstack(part) for part in zip(*pooled.values(), strict=True))
    table = estimate_frame({name: found.estimates[0] for name, found in pooled.items()}, by)
    dependent = bool(((shifts != 0).sum(axis=1) > 1).any())
    return GroupEffects(
        table.assign(rows=counts),
        equality_p_value(Coefficients(values, shifts.T @ shifts, df), dependent),
        profile(
            record.table().iloc[treated],
            groups[treated].remove_unused_categories(),
            record.rows.weight[treated],
        ),
        pd.Series(groups, record.rows.labels, name=by),
    )


def projection(cells: Sequence[Cell], sampling: Sampling, design: pd.DataFrame) -> pd.DataFrame:
    """`design` has the long table's rows."""
    treated = treated_rows(cells)
    lengths = unit_columns(design.iloc[treated], np.ones(len(treated)))[1]
    found = pool(cells, sampling, design.to_numpy() / lengths)
    if np.isnan(found.df).any():
        raise NotIdentifiedError("too few clusters: a standard error needs treated units in at least two")
    if found.treated < len(treated):
        warnings.warn(
            f"{len(treated) - found.treated:,} treated units are left out: their controls vary too little in A",
            stacklevel=3,
        )
    table = estimate_frame(dict(zip(design.columns, found.estimates, strict=True)))
    table[["estimate", "se"]] = table[["estimate", "se"]].div(lengths, axis=0)
    return table.assign(t=table["estimate"] / table["se"])[["estimate", "se", "t", "p"]]


def _unit_means(arms: list[Arm], sampling: Sampling, weight: Floats) -> pd.DataFrame:
    """For each unit, the earliest of its rows, its mean residual, and its weight there."""
    count = len(sampling.cluster)
    row, totals, cells = np.zeros(count, int), np.zeros(count), np.zeros(count)
    for arm in reversed(arms):
        units = sampling.unit[arm.rows]
        row[units] = arm.rows
        totals[units] += arm.residual
        cells[units] += 1
    seen = cells > 0
    return pd.DataFrame(
        {"row": row[seen], "residual": totals[seen] / cells[seen], "weight": weight[row[seen]]}
    )


def fit_effects(
    cells: Sequence[Cell], sampling: Sampling, table: pd.DataFrame, weight: Floats, stack: CausalStack
) -> CausalStack:
    """Fit the `stack` to each unit's mean residual, as a treated unit and as a control. It may be both in turn."""
    roles = [
        _unit_means([cell.controls for cell in cells], sampling, weight).assign(w=0),
        _unit_means([cell.treated for cell in cells], sampling, weight).assign(w=1),
    ]
    units = pd.concat(roles, ignore_index=True).query("weight > 0")
    clusters = sampling.cluster[sampling.unit[units["row"]]]
    return stack.fit(
        table.iloc[units["row"]].set_axis(units.index),
        units["residual"],
        units["w"],
        sample_weight=units["weight"],
        clusters=None if pd.Index(clusters).is_unique else clusters,
    )
