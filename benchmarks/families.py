"""Simulated data with known individual effects, of many kinds. Each family draws its own functions from the seed."""

import numpy as np
import pandas as pd
from scipy.special import expit


def covariates(random, rows, columns):
    """Correlated, and partly skewed or discrete."""
    Z = 0.9 * random.normal(size=(rows, columns)) + 0.44 * random.normal(size=(rows, 1))
    X = Z.copy()
    X[:, 3::4], X[:, 2::5] = np.exp(0.6 * Z[:, 3::4]), Z[:, 2::5] > 0.3
    return X, (X - X.mean(axis=0)) / X.std(axis=0)


def waves(random, Z):
    chosen = Z[:, random.choice(Z.shape[1], 4, replace=False)]
    return np.cos(chosen @ random.normal(0, 0.6, (4, 30)) + 6.3 * random.random(30)) @ random.normal(size=30)


def index(random, Z):
    curve = [np.tanh, np.abs, lambda values: np.maximum(values, 0)][random.integers(3)]
    return curve(standard(Z @ random.normal(size=Z.shape[1])))


def lines(random, Z):
    return Z @ random.normal(size=Z.shape[1])


def steps(random, Z):
    """A few products of steps and hinges."""

    def factor():
        beyond = Z[:, random.integers(Z.shape[1])] - random.uniform(-0.4, 0.6)
        return beyond > 0 if random.random() < 0.6 else np.clip(beyond, 0, 2)

    return sum(random.choice([-1.0, 1.0]) * factor() * (factor() if term % 2 else 1) for term in range(6))


def standard(values):
    return (values - values.mean()) / values.std()


def additive(function, rows, columns, noise, size=0.5, confounding=0.7):
    def draw(random):
        X, Z = covariates(random, rows, columns)
        baseline, effect = standard(function(random, Z)), 0.5 + size * standard(function(random, Z))
        w = random.random(rows) < expit(confounding * standard(baseline + Z[:, 0]))
        return (
            pd.DataFrame(X).add_prefix("x"),
            baseline + w * effect + noise * random.normal(size=rows),
            1 * w,
            effect,
        )

    return draw


def linked(binary):
    """A constant effect on the log odds, or on the log of a positive outcome."""

    def draw(random):
        X, Z = covariates(random, 3000, 8)
        level, link = standard(waves(random, Z)) + standard(lines(random, Z)), expit if binary else np.exp
        means = [link(level + 0.8 * arm) if binary else link(0.4 * level + 0.25 * arm) for arm in (0, 1)]
        w = random.random(3000) < expit(0.5 * level)
        mean = np.where(w, means[1], means[0])
        y = 1.0 * (random.random(3000) < mean) if binary else mean * random.gamma(5, 0.2, 3000)
        return pd.DataFrame(X).add_prefix("x"), y, 1 * w, means[1] - means[0]

    return draw


FAMILIES = {
    "smooth": additive(waves, 2000, 10, 0.8),
    "small": additive(waves, 400, 6, 0.8),
    "index": additive(index, 2000, 12, 0.8),
    "dense": additive(lines, 1500, 30, 0.6, 0.3),
    "steps": additive(steps, 3000, 20, 0.4, 0.8),
    "confounded": additive(steps, 3000, 10, 0.4, 0.8, 2.5),
    "weak": additive(waves, 5000, 6, 1.5, 0.2, 0.0),
    "constant": additive(waves, 2000, 10, 0.8, 0.0),
    "few steps": additive(steps, 700, 20, 0.4, 0.8),
    "binary": linked(True),
    "proportional": linked(False),
}
