"""How far an omitted confounder can move an average effect (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis).

One that explains a share c of the outcome's residual variance σ², and d of the variance of the true α, moves it by at
most σν·√(c·d / (1 − d)), where ν² is the mean of the observed α².
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from replication.arrays import Floats
from replication.inference.averages import score_moments
from replication.inference.estimate import Estimate
from replication.inference.record import Contrast, ScoreRecord
from replication.inference.variance import solve_average

_LEAST_DEBIASED_SHARE = 0.5
"""The debiased ν² falls short by the squared error of α, and can even be negative. Below this share of the plain mean
of α², that error is large, and the plain mean is the safer one."""


class Bounds(NamedTuple):
    """What the effect can be, given a confounder of some strength."""

    lower_bound: float
    upper_bound: float
    lower: float
    """The lower end of the lower bound's confidence interval."""
    upper: float


class Exposure(NamedTuple):
    """An estimate, and the σν that turns a confounder's strength into its bias."""

    effect: Estimate
    scale: Estimate
    correlation: float
    """Of the errors of the two."""

    def bias(self, outcome_share: Any, treatment_share: Any) -> Any:
        return self.scale.estimate * _strength(outcome_share, treatment_share)

    def bounds(self, outcome_share: float, treatment_share: float, level: float = 0.95) -> Bounds:
        bias, error = self.bias(outcome_share, treatment_share), self.effect.se
        added = self.scale.se * _strength(outcome_share, treatment_share)
        low, high = (
            Estimate(
                float(self.effect.estimate + side * bias),
                math.sqrt(max(error**2 + added**2 + 2 * side * self.correlation * error * added, 0)),
                df=self.effect.df,
            )
            for side in (-1, 1)
        )
        return Bounds(low.estimate, high.estimate, low.conf_int(level)[0], high.conf_int(level)[1])

    def robustness_value(self, of_interval: bool = False) -> float:
        """The least c = d at which a bound, or its 95% interval, reaches zero."""

        def distance(share: float) -> float:
            found = self.bounds(share, share)
            low, high = found[2:] if of_interval else found[:2]
            return low if self.effect.estimate > 0 else -high

        if distance(0.0) <= 0:
            return 0.0
        return 1.0 if distance(1 - 1e-12) > 0 else float(optimize.brentq(distance, 0.0, 1 - 1e-12))


def _strength(outcome_share: Any, treatment_share: Any) -> Any:
    return np.sqrt(outcome_share * treatment_share / (1 - treatment_share))


def variance_scores(record: ScoreRecord, arm: Any, target: str) -> Floats:
    """Each used row's scores of σ² and of ν², whose weighted means are those."""
    return np.mean([_variance_scores(split, target) for split in record.contrasts[arm]], axis=0)


def _variance_scores(split: Contrast, target: str) -> Floats:
    weight, scores = split.assignment.weight, split.scores(target)
    squares, debiased = scores.alpha**2, _debiased_squares(split, target)
    if debiased is not None and weight @ debiased > _LEAST_DEBIASED_SHARE * (weight @ squares):
        squares = debiased
    size = weight @ scores.share  # α is per unit of it, and it is estimated too
    return np.array(
        [
            (scores.residual * scores.inflation) ** 2,
            (squares - 2 * (weight @ squares) * (scores.share / size - 1)) / size**2,
        ]
    )


def _debiased_squares(split: Contrast, target: str) -> Floats | None:
    """2·m(α) − α², where m(α) is the row's share times the slope of α in the treatment. It needs propensities."""
    rows = split.assignment
    if target == "overlap" or rows.dose or rows.strata:  # α then is no function of the propensities alone
        return None
    heights = rows.heights(target)
    return 2 * rows.share(target) * heights.sum(axis=0) - (rows.arms * heights**2).sum(axis=0)


def exposure(record: ScoreRecord, arm: Any, target: str, effect: Estimate) -> Exposure:
    """`effect` is the estimate that the estimator reports."""
    rows = record.contrasts[arm][0].assignment
    scores = variance_scores(record, arm, target)
    variances = scores @ rows.weight
    scale = math.sqrt(variances.prod())
    moments = score_moments(rows, [split.scores(target) for split in record.contrasts[arm]])
    influence = rows.weight * (variances[::-1] @ (scores - variances[:, None])) / (2 * scale or 1.0)

    def variance_with(sign: int) -> float:
        return (
            solve_average(
                moments._replace(totals=moments.totals + sign * moments.masses.sum() * influence)
            ).se
            ** 2
        )

    less, alone, more = map(variance_with, (-1, 0, 1))
    error = math.sqrt(max((less + more) / 2 - alone, 0))
    correlation = (more - less) / (4 * error * math.sqrt(alone) or 1.0)
    return Exposure(effect, Estimate(scale, error), float(np.clip(correlation, -1, 1)))


def explained_shares(full: ScoreRecord, reduced: ScoreRecord, arm: Any, target: str) -> tuple[float, float]:
    """The c and d of the covariates that the `reduced` fit lacks, had they been the omitted ones.

    What they add to ν² is taken as the mean squared change in α. The difference of the two ν² estimates the same, but
    where overlap is poor it is so noisy that a strong confounder can come out as none.
    """
    weight = full.first.assignment.weight
    sigma, reduced_sigma = (variance_scores(record, arm, target)[0] @ weight for record in (full, reduced))
    alpha, reduced_alpha = (
        record.alpha(arm, target) / (weight @ record.contrasts[arm][0].scores(target).share)
        for record in (full, reduced)
    )
    added = weight @ (alpha - reduced_alpha) ** 2
    return max(float(1 - sigma / reduced_sigma), 0.0), float(added / (added + weight @ reduced_alpha**2))
