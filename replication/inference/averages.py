"""Doubly robust averages and regressions of effects."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from replication.arrays import Floats, Mask
from replication.errors import NotIdentifiedError
from replication.inference import grf
from replication.inference.assignment import Assignment
from replication.inference.design import unit_columns
from replication.inference.estimate import Estimate
from replication.inference.instruments import judge_weakest_direction, ratio_moments
from replication.inference.overlap import judge_overlap, require_variation
from replication.inference.record import ScoreRecord, Scores
from replication.inference.variance import Moments, solve_average, solve_projection


def score_moments(rows: Assignment, splits: list[Scores]) -> Moments:
    """The mean over the splits into folds."""
    terms = [
        (share * effect + alpha * residual, share, alpha) for _, share, effect, alpha, residual in splits
    ]
    totals, masses, alpha = rows.weight * np.mean(terms, axis=0)
    return Moments(totals, masses, alpha, rows.groups)


def first_stage_moments(record: ScoreRecord, target: str) -> Moments:
    """Of the instrument's effect on the treatment, which has the α of its effect on the outcome."""
    splits = [
        split.scores(target)._replace(effect=split.uptake.effect, residual=split.uptake.residual)
        for split in record.contrasts[None]
        if split.uptake is not None
    ]
    return score_moments(record.first.assignment, splits)


def identified_moments(record: ScoreRecord, arm: Any, target: str, subset: Mask | None = None) -> Moments:
    """One effect's moments in a subset of the used rows, unless the data cannot identify it."""
    rows, splits = (
        record.contrasts[arm][0].assignment,
        [split.scores(target) for split in record.contrasts[arm]],
    )
    try:
        if subset is not None:
            require_variation(rows, subset)
        judge_overlap(
            rows, record.covariates, target, np.mean([split.alpha for split in splits], axis=0), subset
        )
    except NotIdentifiedError as error:
        raise (
            error.within("with the instrument in the treatment's place,") if record.instrumented else error
        ) from None
    moments = score_moments(rows, splits).within(subset)
    if record.instrumented:
        return ratio_moments(moments, first_stage_moments(record, target).within(subset))
    return moments


def average(record: ScoreRecord, arm: Any, target: str, subset: Mask | None = None) -> Estimate:
    if record.grf and subset is None:
        return grf.average(record.first, target)
    return solve_average(identified_moments(record, arm, target, subset))


def row_scores(record: ScoreRecord, arm: Any) -> Floats:
    """In the used rows. Their conditional mean is τ(x)."""
    if record.instrumented:
        raise ValueError(
            "an effect among compliers is a ratio of two scores, so no one score stands for a row's effect"
        )
    if record.grf:
        return grf.scores(record.first)
    return identified_moments(record, arm, "all").totals / record.first.assignment.weight


def projection(record: ScoreRecord, arm: Any, design: pd.DataFrame, target: str) -> pd.DataFrame:
    if record.grf and target in ("all", "overlap"):
        return grf.projection(record.first, design, target)
    moments = identified_moments(record, arm, target)
    if record.instrumented:
        judge_weakest_direction(first_stage_moments(record, target), design)
    return coefficient_table(moments, design)


def calibration(record: ScoreRecord, arm: Any) -> pd.DataFrame:
    predicted = record.held_out_effects()[arm].to_numpy()
    if record.grf:
        return grf.calibration(record.first, predicted)
    mean = record.first.assignment.weight @ predicted
    design = pd.DataFrame({"mean": mean, "differential": predicted - mean})
    testable = design.loc[:, [mean != 0, np.ptp(predicted) > 0]]  # a constant is no evidence of heterogeneity
    if testable.columns.empty:
        raise NotIdentifiedError("every predicted effect is zero, so there is nothing to calibrate")
    table = coefficient_table(identified_moments(record, arm, "overlap"), testable, one_sided=True)
    return table.reindex(design.columns).fillna({"p": 1.0})


def coefficient_table(moments: Moments, design: pd.DataFrame, one_sided: bool = False) -> pd.DataFrame:
    matrix, lengths = unit_columns(design, np.abs(moments.masses))
    values, covariance, df = solve_projection(moments, matrix)
    table = pd.DataFrame(
        {"estimate": values / lengths, "se": np.sqrt(covariance.diagonal()) / lengths}, design.columns
    )
    table["t"] = table["estimate"] / table["se"]
    table["p"] = special.stdtr(df, -table["t"]) if one_sided else 2 * special.stdtr(df, -table["t"].abs())
    return table


def for_each_arm(record: ScoreRecord, solve: Callable[[Any], Any]) -> dict[Any, Any]:
    """Each contrast is judged on its own. One that is refused is left out with a warning, unless all are."""
    found, refused = {}, {}
    for arm in record.contrasts:
        try:
            found[arm] = solve(arm)
        except NotIdentifiedError as error:
            refused[arm] = error
    if not found:
        raise next(iter(refused.values()))
    for arm, refusal in refused.items():
        warnings.warn(f"the effect of {arm!r} is left out: {refusal}", stacklevel=3)
    return found
