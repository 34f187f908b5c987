"""The weights of the stack's parts, from the held-out loss Σ(ỹ − τ·w̃)² of Nie and Wager (2021)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from replication.arrays import Floats
from replication.inference.record import Contrast
from replication.stored.records import record

PRIOR_WEIGHTS = np.array([0.7, 0.2, 0.0, 0.1])
"""Of the regressions and then the forest. Small samples say little about the weights, which then stay near these."""
_PRIOR_DEVIATION = 0.15
_EVIDENCE = 2.0
"""The t statistic of the parts' heterogeneity below which none is reported."""


@record("blend")
class Blend(NamedTuple):
    """An effect is `level` plus the weighted departures of the parts from their `means`."""

    level: float
    means: Floats
    weights: Floats
    losses: Floats
    """Of each part and then of the blend, as shares of a constant effect's."""

    def __call__(self, parts: Floats) -> Floats:
        return self.level + (self.weights[:, None] * (parts - self.means[:, None])).sum(axis=0)


def fit_blend(contrast: Contrast, held_out: Floats) -> Blend:
    """`held_out` are the parts' effects for the rows."""
    rows, outcome = contrast[:2]
    w = rows.centred
    y = outcome.residual + outcome.effect * w
    masses = rows.weight * w**2
    level, means = (
        (rows.weight * w * y).sum() / masses.sum(),
        (held_out * masses).sum(axis=1) / masses.sum(),
    )
    root = np.sqrt(rows.weight)
    errors, departures = root * (y - level * w), (held_out - means[:, None]) * (root * w)
    scale = np.abs(errors).max()
    if scale == 0:
        return Blend(float(level), means, 0 * PRIOR_WEIGHTS, np.ones(len(means) + 1))
    errors, departures = errors / scale, departures / scale

    expected = PRIOR_WEIGHTS @ departures
    left = errors - expected
    spread = np.linalg.norm(np.bincount(rows.cluster, expected * left))
    statistic = expected @ errors / spread if spread else 0.0
    weights = 0 * PRIOR_WEIGHTS
    if statistic > _EVIDENCE:
        prior = spread / np.linalg.norm(expected) / _PRIOR_DEVIATION
        design = np.vstack([departures.T, prior * np.eye(len(means))])
        weights = nnls(design, np.r_[errors, prior * PRIOR_WEIGHTS])[0] * (1 - (_EVIDENCE / statistic) ** 4)
    losses = ((errors - np.vstack([departures, weights @ departures])) ** 2).sum(axis=1) / (errors @ errors)
    return Blend(float(level), means, weights, losses)
