"""Effects among compliers: the ratio of an instrument's effects on the outcome and on the treatment.

With scores a and b for those two effects, the Anderson-Rubin test of a ratio θ asks whether a − θ·b has mean zero. It
divides by no first stage, so it keeps its level however weak the instrument is.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, optimize

from replication.arrays import Floats
from replication.errors import NotIdentifiedError
from replication.inference.design import unit_columns
from replication.inference.estimate import Estimate
from replication.inference.tables import rounded_by
from replication.inference.variance import Moments, solve_average, solve_projection

WEAK, _MODEST = 10, 30
"""Of the first stage's F, the square of its t statistic."""
_TRIED_RATIOS = 101


@dataclass(frozen=True, kw_only=True)
class LocalEffect(Estimate):
    """An effect among compliers, whose interval inverts the Anderson-Rubin test.

    `se` is the usual one of a ratio. It describes the error only if the instrument is strong.

    Attributes
    ----------
    strength : float
        The first stage's F statistic.
    correlation : float
        Between the errors of the estimate and of the first stage. It makes the interval lopsided.
    """

    strength: float
    correlation: float

    def t_statistic(self, null: float = 0.0) -> float:
        """Anderson and Rubin's. Against zero, it is that of the instrument's effect on the outcome."""
        if not self.strength or not self.se:
            return math.nan
        gap = (self.estimate - null) / self.se
        drift = gap / math.sqrt(self.strength)
        return gap / math.sqrt(max(1 + 2 * self.correlation * drift + drift**2, 1e-300))

    def conf_set(self, level: float = 0.95) -> list[tuple[float, float]]:
        """The effects that the test does not reject: one interval, two rays, or the whole line."""
        critical = Estimate(0.0, 1.0, df=self.df).conf_int(level)[1]
        doubt = critical / math.sqrt(self.strength) if self.strength else math.inf
        discriminant = 1 - doubt**2 * (1 - self.correlation**2)
        if not discriminant > 0 or doubt == 1:
            return [(-math.inf, math.inf)]
        lower, upper = sorted(
            self.estimate - self.se * critical * (self.correlation * doubt + root) / (1 - doubt**2)
            for root in (math.sqrt(discriminant), -math.sqrt(discriminant))
        )
        return [(lower, upper)] if doubt < 1 else [(-math.inf, lower), (upper, math.inf)]

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The ends of `conf_set`. They are infinite if the first stage is not significant at this level."""
        pieces = self.conf_set(level)
        return pieces[0][0], pieces[-1][1]


def local_effect(reduced: Moments, first: Moments) -> LocalEffect:
    stage = solve_average(first)
    if not stage.estimate:
        return LocalEffect(math.nan, math.inf, df=stage.df, strength=0.0, correlation=0.0)
    ratio = float(reduced.totals.sum() / first.totals.sum())
    influence = (reduced.totals - ratio * first.totals) / stage.estimate
    error, correlation = solve_average(first._replace(totals=influence)), 0.0
    if error.se and stage.se:  # the variance of a sum tells the covariance
        both = influence / error.se + first.totals / math.copysign(stage.se, stage.estimate)
        correlation = min(solve_average(first._replace(totals=both)).se ** 2 / 2 - 1, 1.0)
    return LocalEffect(ratio, error.se, df=error.df, strength=strength(stage), correlation=correlation)


def common_ratio_statistic(reduced: Moments, first: Moments, members: Floats) -> float:
    """The least joint Anderson-Rubin statistic of the groups, over all ratios that they might share.

    If they do share one, it is at most χ² with one degree of freedom fewer than there are groups.
    """
    a, b = (part.totals / (np.abs(part.totals).max() or 1.0) for part in (reduced, first))
    a = a - b * (a @ b) / (b @ b or 1.0)  # so that the search depends on no units
    a, b = (totals / (np.linalg.norm(totals) or 1.0) for totals in (a, b))
    of_a, of_b, of_sum = (solve_projection(first._replace(totals=one), members) for one in (a, b, a + b))
    mixed = of_sum.covariance - of_a.covariance - of_b.covariance

    def statistic(angle: float) -> float:
        cos, sin = math.cos(angle), math.sin(angle)
        gaps = cos * of_a.values + sin * of_b.values
        covariance = cos**2 * of_a.covariance + cos * sin * mixed + sin**2 * of_b.covariance
        return float(gaps @ np.linalg.lstsq(covariance, gaps)[0])

    angles, step = np.linspace(0, math.pi, _TRIED_RATIOS, retstep=True)
    best = min([*angles, *np.arctan2(-of_a.values, of_b.values)], key=statistic)
    return float(optimize.minimize_scalar(statistic, bounds=(best - step, best + step)).fun)


def strength(first: Estimate) -> float:
    return (first.estimate / first.se) ** 2 if first.se else math.inf if first.estimate else 0.0


def describe_first_stage(first: Estimate) -> str:
    estimate, se = (rounded_by(value, max(first.se, 1e-4)) for value in (first.estimate, first.se))
    return (
        f"the instrument moves the treatment by {estimate} (standard error {se}, F = {strength(first):,.1f})"
    )


def describe_weakness(effect: Estimate) -> str:
    """Why an interval is wide or unbounded. Empty unless the instrument is weak."""
    if not isinstance(effect, LocalEffect):
        return ""
    pieces, stated = effect.conf_set(), f"the first stage has F = {effect.strength:.1f}"
    if math.isfinite(pieces[0][0]):
        return f"{stated}, so the interval is wide, and the estimate unreliable" * (effect.strength < WEAK)
    finding = f"{stated} and may be zero, so the 95% interval is unbounded"
    if len(pieces) == 1:
        return finding
    lower, upper = (rounded_by(end, pieces[1][0] - pieces[0][1]) for end in (pieces[0][1], pieces[1][0]))
    return f"{finding}: only effects from {lower} to {upper} are ruled out"


def warn_of_weakness(effect: Estimate) -> None:
    if weakness := describe_weakness(effect):
        warnings.warn(f"weak instrument: {weakness}", stacklevel=3)


def median_effect(effects: Sequence[Estimate]) -> Estimate:
    """Over splits into folds, with their spread in its error (Chernozhukov et al. 2018)."""
    estimates, errors, dfs = np.array([[effect.estimate, effect.se, effect.df] for effect in effects]).T
    median, df = float(np.median(estimates)), float(np.median(dfs))
    se = float(np.sqrt(np.median(errors**2 + (estimates - median) ** 2)))
    if not (ratios := [[one.strength, one.correlation] for one in effects if isinstance(one, LocalEffect)]):
        return Estimate(median, se, df=df)
    typical, correlation = np.median(ratios, axis=0).tolist()
    return LocalEffect(median, se, df=df, strength=typical, correlation=correlation)


def ratio_moments(reduced: Moments, first: Moments) -> Moments:
    """For a regression among compliers, whose standard errors need a strong instrument."""
    _judge_first_stage(solve_average(first))
    return reduced._replace(masses=first.totals)


def judge_weakest_direction(first: Moments, design: pd.DataFrame) -> None:
    """A projection needs compliers along every combination of its columns."""
    if design.shape[1] > 1:
        matrix, compliers = unit_columns(design, first.masses)[0], first.totals * np.sign(first.totals.sum())
        grams = [matrix.T @ (matrix * weight[:, None]) for weight in (compliers, first.masses)]
        weakest = (matrix @ linalg.eigh(*grams)[1][:, 0]) ** 2
        _judge_first_stage(solve_average(first.within(weakest)), "in some range of the columns of A, ")


def _judge_first_stage(first: Estimate, where: str = "") -> None:
    finding = f"weak instrument: {where}{describe_first_stage(first)}"
    if strength(first) < WEAK:
        raise NotIdentifiedError(
            f"{finding}, and a regression among compliers needs an F of {WEAK}",
            "The intervals of average_effect and group_effects hold at any strength",
        )
    if strength(first) < _MODEST:
        warnings.warn(f"{finding}, so the standard errors may be too small", stacklevel=2)
