"""The data of the paper's Monte Carlo (section 5.1), and its eight redundant encodings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from replication.arrays import Floats
from replication.classes.certificates import dense_ranks


class Draw(NamedTuple):
    """`covariates` holds the training rows, then the evaluation rows."""

    covariates: Floats
    outcome: Floats
    treatment: Floats
    expected_outcome: Floats
    evaluation_effect: Floats


def state(column: Floats) -> Floats:
    return np.where(column >= 0.5, 1.0, -1.0)


def paper_effect(X: Floats) -> Floats:
    return 0.20 + 0.65 * state(X[:, 0]) - 0.55 * state(X[:, 1]) + 0.10 * (X[:, 2] - 0.5)


def dense_effect(X: Floats) -> Floats:
    """Every covariate matters equally, and the effect has a standard deviation of a half."""
    return 0.20 + (X - 0.5).sum(axis=1) * np.sqrt(3 / X.shape[1])


def broad_effect(X: Floats) -> Floats:
    """Twenty covariates matter equally, and the effect has a standard deviation of one."""
    return 0.20 + (X[:, :20] - 0.5).sum(axis=1) * np.sqrt(12 / 20)


def smooth_effect(X: Floats) -> Floats:
    """A product of two sigmoids, after Wager and Athey (2018), lowered so that its sign varies."""
    return np.prod(1 + 1 / (1 + np.exp(-20 * (X[:, :2] - 1 / 3))), axis=1) - 2.5


def decaying_effect(X: Floats) -> Floats:
    """Every covariate matters, through a step of alternating sign whose size falls as one over √j."""
    order = np.arange(1, X.shape[1] + 1)
    sizes = (-1.0) ** order / np.sqrt(order)
    return 0.20 + (state(X) * sizes).sum(axis=1) / np.sqrt((sizes**2).sum())


def softplus_effect(X: Floats) -> Floats:
    """Z₁ + log(1 + exp Z₂) for standard normal Z: the effect in setup B of Nie and Wager (2021)."""
    return ndtri(X[:, 0]) + np.logaddexp(0, ndtri(X[:, 1]))


def paper_baseline(X: Floats) -> Floats:
    return 1 + X[:, 3] + 0.5 * X[:, 4] ** 2 - 0.5 * X[:, 5]


def draw_experiment(
    generator: np.random.Generator,
    training: int,
    evaluation: int,
    columns: int,
    effect: Callable[[Floats], Floats] = paper_effect,
) -> Draw:
    """Uniform covariates, a fair coin for treatment, and standard normal noise."""
    covariates = generator.random((columns, training + evaluation)).T
    treatment = generator.integers(0, 2, training).astype(float)
    effects, baseline = effect(covariates), paper_baseline(covariates[:training])
    outcome = baseline + treatment * effects[:training] + generator.normal(size=training)
    return Draw(covariates, outcome, treatment, baseline + effects[:training] / 2, effects[training:])


def encodings(v: Floats) -> list[Floats]:
    """Standardised, complemented, in other units, logged, ranked, squared, exponentiated and cubed."""
    shifted = v - v.min()
    return [
        (v - v.mean()) / v.std(ddof=1),
        v.min() + v.max() - v,
        1000 * v + 250,
        np.log1p(shifted),
        dense_ranks(v).astype(float) + 1,
        shifted**2,
        np.exp(v),
        shifted**3,
    ]


def represent(covariates: Floats, columns: int, encoded: int) -> Floats:
    """The first `columns` covariates, then eight encodings of covariate number `encoded` (1 or 2)."""
    return np.vstack([covariates.T[:columns], *encodings(covariates[:, encoded - 1])]).T
