"""The designs on which the forests are compared with grf, here and in benchmarks/forests_agreement.py."""

import numpy as np
import pandas as pd

from replication import CausalForest, InstrumentalForest, RegressionForest

DESIGNS = ["confounded", "clustered", "weighted", "missing", "continuous", "discrete"]
INSTRUMENT_DESIGNS = ["confounded", "clustered", "continuous"]


def simulate(design, rows, queries, seed=0):
    """Training rows, then query rows, with the true effect."""
    # The legacy generator's streams are frozen, so stored outputs of grf keep their data.
    random = np.random.RandomState(1000 * seed + DESIGNS.index(design))
    size = rows + queries
    X = random.random_sample((size, 6)).round(6)
    if design == "discrete":
        levels = np.array([12, 5, 2, 30, 3, 2])
        X = (np.floor(X * levels) + 0.5) / levels
    effect = 1 / (1 + np.exp(-8 * (X[:, 0] - 0.5))) + X[:, 3]
    propensity = 0.25 + 0.5 * X[:, 1] if design in ("confounded", "weighted") else 0.5
    w = (
        X[:, 1] + random.normal(size=size)
        if design == "continuous"
        else random.random_sample(size) < propensity
    )
    y = 2 * X[:, 1] + X[:, 2] + w * effect + random.normal(size=size)
    extra = {}
    if design == "clustered":
        extra["cluster"] = random.randint(0, rows // 6, size)
        y += random.normal(size=rows // 6)[extra["cluster"]] * (0.5 + 0.3 * w)
    if design == "weighted":
        extra["weight"] = (0.25 + 2 * X[:, 0] * random.random_sample(size)).round(6)
    if design == "missing":
        X[:, :3][random.random_sample((size, 3)) < 0.3 * X[:, :3]] = np.nan
    columns = {
        "training": 1 * (np.arange(size) < rows),
        "y": y.round(6),
        "w": np.round(1.0 * w, 6),
        "effect": effect,
    }
    return pd.DataFrame(X).add_prefix("x").assign(**columns, **extra)


def simulate_instrument(design, rows, queries, seed=0):
    """The design's treatment becomes an instrument for one that an unobserved variable confounds."""
    data = simulate(design, rows, queries, seed)
    hidden = np.random.RandomState(seed).normal(size=len(data))
    z = data.w
    w = (z + 0.5 * hidden).round(6) if design == "continuous" else 1.0 * (2.5 * z + hidden > 1.25)
    return data.assign(y=(data.y + (w - z) * data.effect + hidden).round(6), w=w, z=z)


def parts(data):
    """Training rows, their covariates, and the covariates of the queries."""
    train = data[data.training == 1]
    return train, train.filter(regex="^x"), data[data.training == 0].filter(regex="^x")


def fit_causal(data, nuisances=None, **settings):
    train, X, _ = parts(data)
    sampling = {"sample_weight": train.get("weight"), "clusters": train.get("cluster")}
    return CausalForest(rules="grf", **settings).fit(X, train.y, train.w, **sampling, **(nuisances or {}))


def fit_instrumental(data, **settings):
    train, X, _ = parts(data)
    return InstrumentalForest(rules="grf", **settings).fit(
        X, train.y, train.w, train.z, clusters=train.get("cluster")
    )


def fit_regression(data, **settings):
    train, X, _ = parts(data)
    return RegressionForest(honest=True, **settings).fit(
        X, train.y, train.get("weight"), clusters=train.get("cluster")
    )


def distance_ratio(ours, grf, name):
    """Our root mean squared distance from grf's two fits, over their distance from each other."""
    first, second = np.array(grf[f"{name}_1"]), np.array(grf[f"{name}_2"])
    return np.sqrt(np.mean([(ours - first) ** 2, (ours - second) ** 2]) / np.mean((first - second) ** 2))
