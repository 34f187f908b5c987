"""A Gaussian process for the slope of a centred outcome on a centred treatment.

It is made of random cosines (Rahimi and Recht 2007).
Each input's relevance, the inverse of its length scale, is taken from the slopes of a first fit.
"""

from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Mask
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.learners.problem import Problem, in_blocks, rounded
from replication.learners.terms import Factor, Features, Scales

_WAVES, _MOST_INPUTS, _PASSES = 160, 40, 3
_MOST_ROWS, _MOST_TRIAL_ROWS, _SLOPE_ROWS = 40_000, 6_000, 500
_PRIOR_VARIANCES = np.logspace(-3, 2, 26)
"""Of the slope, over the error variance. The one of highest marginal likelihood is taken."""


class Waves(NamedTuple):
    """The slope is `level` + `lines`·x + `amplitudes`·cos(`frequencies` @ x + `phases`). There is no baseline."""

    inputs: list[Factor]
    frequencies: Floats
    phases: Floats
    amplitudes: Floats
    lines: Floats
    level: float
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def predict(self, scales: Scales, positions: Positions, treatments: list[float]) -> Floats:
        def predict_block(block: Positions) -> Floats:
            x = Features(scales, block).matrix([(factor,) for factor in self.inputs])
            waves = np.cos(
                (np.einsum("wi,ir->wr", self.frequencies, x) + self.phases[:, None]).astype(np.float32)
            )
            slope = (
                self.level
                + np.einsum("i,ir->r", self.lines, x)
                + np.einsum("w,wr->r", self.amplitudes, waves.astype(float))
            )
            return np.outer(treatments, slope)

        return in_blocks(predict_block, positions)


def kernel(
    problem: Problem, learning: list[Mask], generator: np.random.Generator, workers: Workers
) -> list[Waves]:
    tasks = list(zip(learning, generator.spawn(len(learning)), strict=True))
    return workers.map(lambda task: _fit(problem, *task), tasks, "Fitting kernels")


def _fit(problem: Problem, learning: Mask, generator: np.random.Generator) -> Waves:
    inputs, (standard, _, scale) = problem.inputs, problem.standardised(learning)
    rows, weight = inputs.sample(learning, _MOST_ROWS, generator.random())
    order = generator.permutation(len(rows))
    rows, root = rows[order], np.sqrt(weight[order])
    w, y = rounded(problem.treatment[rows]) * root, rounded(standard[rows])
    y = (y - np.average(y, weights=root**2)) * root
    level = w @ y / (w @ w or 1.0)
    y, x = y - level * w, inputs.features(rows).matrix([(factor,) for factor in inputs.of_x])
    centre, unit = x.mean(axis=1), np.maximum(x.std(axis=1), 0.5)
    x = (x - centre[:, None]) / unit[:, None]
    kept = np.sort(np.argsort(-np.abs(x @ (w * y)), kind="stable")[:_MOST_INPUTS])
    x, centre, unit, relevance = x[kept], centre[kept], unit[kept], np.full(len(kept), 1 / max(len(kept), 1))
    for size in [_MOST_TRIAL_ROWS] * (_PASSES - 1) + [len(y)]:
        frequencies = (
            generator.normal(size=(_WAVES, len(x)))
            * np.sqrt(relevance)
            * generator.choice([0.5, 1, 2], (_WAVES, 1))
        )
        phases = generator.uniform(0, 2 * np.pi, _WAVES)
        angles = (frequencies @ x[:, :size] + phases[:, None]).astype(np.float32)
        sizes = np.r_[np.full(_WAVES, np.sqrt(2 / _WAVES)), np.sqrt(relevance) / 2]
        features = np.vstack([np.cos(angles), x[:, :size]])
        means = features @ w[:size] ** 2 / (w[:size] @ w[:size] or 1.0)
        coefficients = sizes * _posterior_mean(
            (features - means[:, None]) * sizes[:, None] * w[:size], y[:size]
        )
        amplitudes, lines = np.split(coefficients, [_WAVES])
        slopes = lines - (np.sin(angles[:, :_SLOPE_ROWS]).T * amplitudes) @ frequencies
        relevance = (slopes**2).mean(axis=0) ** 0.75 + 1e-30
        relevance /= relevance.sum()
    level -= coefficients @ means + (lines / unit) @ centre
    factors = [inputs.of_x[place] for place in kept]
    return Waves(
        factors,
        frequencies / unit,
        phases - (frequencies / unit) @ centre,
        scale * amplitudes,
        scale * lines / unit,
        float(scale * level),
    )


def _posterior_mean(matrix: Floats, y: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix @ matrix.T)
    scores, precisions = vectors.T @ (matrix @ y), values.clip(0) + 1 / _PRIOR_VARIANCES[:, None]
    unexplained = np.maximum(y @ y - (scores**2 / precisions).sum(axis=1), 1e-30)
    deviances = np.log(precisions * _PRIOR_VARIANCES[:, None]).sum(axis=1) + len(y) * np.log(unexplained)
    return vectors @ (scores / precisions[deviances.argmin()])
