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
from replication.inference.balancing import within_subset
from replication.inference.design import unit_columns
from replication.inference.estimate import Estimate
from replication.inference.fixed_effects import FixedEffects
from replication.inference.instruments import WEAK, judge_weakest_direction, local_effect, ratio_moments
from replication.inference.overlap import judge_overlap, require_variation
from replication.inference.record import Contrast, ScoreRecord, Scores
from replication.inference.variance import Moments, solve_average, solve_projection


def score_moments(rows: Assignment, splits: list[Scores], subset: Mask | None = None) -> Moments:
    """The mean over the splits into folds."""
    splits = [within_subset(rows, scores, subset) for scores in splits]
    terms = [(one.share * one.effect + one.alpha * one.residual, one.share, one.alpha) for one in splits]
    totals, masses, alpha = rows.weight * np.mean(terms, axis=0)
    return Moments(totals, masses, alpha, rows.groups, splits[0].inflation).within(subset)


def first_stage_moments(record: ScoreRecord, target: str, subset: Mask | None = None) -> Moments:
    return score_moments(
        record.first.assignment, [split.first_stage(target) for split in record.contrasts[None]], subset
    )


def identified_moments(record: ScoreRecord, arm: Any, target: str, subset: Mask | None = None) -> Moments:
    """One effect's moments in a subset of the used rows, unless the data cannot identify it.

    With an instrument, they are those of its own effect on the outcome.
    """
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
        if not any(split.alpha.any() for split in splits):
            raise _without_comparison(rows, target)
    except NotIdentifiedError as error:
        raise (
            error.within("with the instrument in the treatment's place,") if record.instrumented else error
        ) from None
    return score_moments(rows, splits, subset)


def _without_comparison(rows: Assignment, target: str) -> NotIdentifiedError:
    if rows.strata and target != "overlap":
        return NotIdentifiedError(
            f"no overlap: too few levels of {rows.strata_names} hold both arms",
            "Estimate the effect where treatment varies (target='overlap')",
        )
    return NotIdentifiedError("no overlap: the strata and controls leave the treatment no variation")


def _regression_moments(record: ScoreRecord, arm: Any, target: str) -> Moments:
    moments = identified_moments(record, arm, target)
    return ratio_moments(moments, first_stage_moments(record, target)) if record.instrumented else moments


def solve_effect(record: ScoreRecord, moments: Moments, target: str, subset: Mask | None = None) -> Estimate:
    """The average of these moments or, with an instrument, its ratio to the first stage."""
    if not record.instrumented:
        return solve_average(moments)
    first = first_stage_moments(record, target, subset)
    found = local_effect(moments, first)
    if record.first.symmetric and found.strength >= WEAK:
        return solve_average(moments._replace(masses=first.totals))
    return found


def average(record: ScoreRecord, arm: Any, target: str, subset: Mask | None = None) -> Estimate:
    if record.grf and subset is None:
        return grf.average(record.first, target)
    return solve_effect(record, identified_moments(record, arm, target, subset), target, subset)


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
    moments = _regression_moments(record, arm, target)
    if record.instrumented:
        judge_weakest_direction(first_stage_moments(record, target), design)
    return coefficient_table(record, arm, target, moments, design)


def calibration(record: ScoreRecord, arm: Any) -> pd.DataFrame:
    predicted = record.held_out_effects()[arm].to_numpy()
    if record.grf:
        return grf.calibration(record.first, predicted)
    mean = record.first.assignment.weight @ predicted
    design = pd.DataFrame({"mean": mean, "differential": predicted - mean})
    testable = design.loc[:, [mean != 0, np.ptp(predicted) > 0]]  # a constant is no evidence of heterogeneity
    if testable.columns.empty:
        raise NotIdentifiedError("every predicted effect is zero, so there is nothing to calibrate")
    table = coefficient_table(
        record, arm, "overlap", _regression_moments(record, arm, "overlap"), testable, one_sided=True
    )
    return table.reindex(design.columns).fillna({"p": 1.0})


def _within_strata(
    splits: list[Contrast], target: str, moments: Moments, matrix: Floats
) -> tuple[Moments, Floats]:
    """Moments and regressors for a projection. A row's score holds some of its stratum's other rows' effects, so the
    treatment's products with the columns must be net of the strata too."""
    rows, totals, regressors = splits[0].assignment, [], []
    strata = FixedEffects(rows.strata, rows.weight * rows.compared)
    for split in splits:
        scores, first = split.scores(target), None if split.uptake is None else split.first_stage(target)
        taken = rows.centred if first is None else first.residual + first.effect * rows.centred
        totals.append(
            rows.weight * scores.alpha * strata.absorb(scores.residual + scores.effect * rows.centred)
        )
        regressors.append((rows.weight * scores.alpha)[:, None] * strata.absorb(taken[:, None] * matrix))
    return moments._replace(totals=np.mean(totals, axis=0)), np.mean(regressors, axis=0)


def coefficient_table(
    record: ScoreRecord,
    arm: Any,
    target: str,
    moments: Moments,
    design: pd.DataFrame,
    one_sided: bool = False,
) -> pd.DataFrame:
    matrix, lengths = unit_columns(design, np.abs(moments.masses))
    regressors = None
    if record.first.assignment.small_strata and matrix.shape[1] > 1:
        moments, regressors = _within_strata(record.contrasts[arm], target, moments, matrix)
    values, covariance, df = solve_projection(moments, matrix, regressors)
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
