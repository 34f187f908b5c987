"""The weights of the stack's parts, from the held-out loss Σ(ỹ − τ·w̃)² of Nie and Wager (2021)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from replication.arrays import Floats
from replication.inputs.rows import RowDesign

_PRIOR_DEVIATION, _FREE_DEVIATION = 0.2, 1.0
"""Of a weight before the held-out loss is seen, and of a free part's contribution as a share of the others'."""
_EVIDENCE = 1.0
"""The t statistic of the parts' heterogeneity below which none is reported. Without any, cross-fitting pulls it to
about −1, and it passes this in one sample of ten."""


class Blend(NamedTuple):
    """An effect is `level` plus the weighted departures of the parts from their `means`."""

    level: float
    means: Floats
    weights: Floats
    losses: Floats
    """Of each part and then of the blend, as shares of a constant effect's."""

    def __call__(self, parts: Floats) -> Floats:
        return self.level + (self.weights[:, None] * (parts - self.means[:, None])).sum(axis=0)


def fit_blend(
    rows: RowDesign,
    y: Floats,
    w: Floats,
    held_out: Floats,
    prior: Floats,
    level: float,
    precision: Floats | float,
) -> Blend:
    """`y` and `w` are centred. A part whose `prior` weight is NaN is no effect itself, and may get any weight."""
    root, free, expected = np.sqrt(rows.weight * precision), np.isnan(prior), np.nan_to_num(prior)
    masses = rows.weight * (w / np.abs(w).max()) ** 2
    means = held_out @ masses / masses.sum()
    errors, departures = root * (y - level * w), (held_out - means[:, None]) * (root * w)
    if (scale := np.abs(errors).max()) == 0:
        return Blend(level, means, 0 * expected, np.ones(len(means) + 1))
    errors, departures = errors / scale, departures / scale

    guess, weights = expected @ departures, 0 * expected
    spread = np.linalg.norm(np.bincount(rows.units, guess * (errors - guess)))
    if spread and (statistic := guess @ errors / spread) > _EVIDENCE:
        sizes = np.maximum(np.linalg.norm(departures, axis=1) / np.linalg.norm(guess), 1e-9)
        firmness = (
            spread / np.linalg.norm(guess) * np.where(free, sizes / _FREE_DEVIATION, 1 / _PRIOR_DEVIATION)
        )
        design, limits = np.vstack([departures.T, np.diag(firmness)]), (np.where(free, -np.inf, 0), np.inf)
        weights = lsq_linear(design, np.r_[errors, firmness * expected], limits, "bvls").x * (
            1 - (_EVIDENCE / statistic) ** 6
        )
    losses = ((errors - np.vstack([departures, weights @ departures])) ** 2).sum(axis=1) / (errors @ errors)
    return Blend(level, means, weights, losses)
