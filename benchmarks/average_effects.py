"""Coverage of the default 95% intervals for average effects, on designs whose true ATE is zero.

python -m benchmarks.average_effects [--replications 200] [DESIGN ...]
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.exceptions import NotFittedError

from replication import AutoDML, CausalForest, MultiArmForest, NotIdentifiedError


def curved(random):
    """Confounding through a sine, a square and a ratio of correlated covariates."""
    X = random.normal(size=(1200, 8)) + 0.5 * random.normal(size=(1200, 1))
    shape = np.sin(2 * X[:, 0]) + 0.4 * X[:, 1] ** 2 + X[:, 2] / (1 + X[:, 3] ** 2)
    w = random.random(1200) < expit(0.7 * (shape - 0.5))
    return X, 1.5 * shape + random.normal(size=1200), w, {}


def rare_and_binary(random):
    """One row in ten is treated, the outcome is 0 or 1, and a category of 20 levels drives both."""
    region, age = random.integers(20, size=2500), random.integers(18, 70, 2500)
    risk = 0.6 * random.normal(size=20)[region] + (age - 44) / 25
    X = pd.DataFrame({"region": pd.Categorical(region), "age": age, "noise": random.random(2500)})
    return X, random.random(2500) < expit(risk - 0.5), random.random(2500) < expit(0.7 * risk - 2.4), {}


def survey(random):
    """Rows with large effects are oversampled and weighted down, and the noise varies."""
    group, X = random.random(1000) < 0.75, random.normal(size=(1000, 4))
    w = random.random(1000) < expit(0.8 * X[:, 0])
    y = X[:, 0] + X[:, 1] + w * (2 * group - 1) + np.exp(0.4 * X[:, 2]) * random.normal(size=1000)
    return np.c_[X, group], y, w, {"sample_weight": np.where(group, 1, 3)}


def gaps_and_steps(random):
    """Missingness and a corner of two thresholds confound, and the errors have heavy tails."""
    X, hidden = random.random((1500, 10)), random.random(1500) < 0.3
    index = 1.2 * hidden + 1.5 * (X[:, 1] > 0.6) * (X[:, 2] < 0.7) + np.where(hidden, 0, X[:, 0])
    X[hidden, 0] = np.nan
    return X, 2 * index + random.standard_t(3, 1500), random.random(1500) < expit(index - 1.3), {}


def districts(random):
    """Fifty clusters of unequal size choose the treatment by a covariate of their own."""
    cluster = np.repeat(np.arange(50), np.ceil(random.lognormal(3, 0.8, 50)).astype(int))
    wealth, own = random.normal(size=(50, 2)), random.normal(size=(len(cluster), 2))
    w = (random.random(50) < expit(0.7 * wealth[:, 0]))[cluster]
    y = (wealth[:, 0] + 0.5 * random.normal(size=50))[cluster] + own[:, 0] + random.normal(size=len(cluster))
    return np.c_[wealth[cluster], own], y, w, {"clusters": cluster}


def lottery(random, clustered=False):
    """Sixty sites hold lotteries with their own odds, and those with better odds have higher outcomes."""
    site, X = np.repeat(np.arange(60), 16), random.normal(size=(960, 3))
    odds = random.normal(0, 0.8, 60)[site]
    w = random.random(960) < expit(odds)
    y = 2 * odds + X[:, 0] + random.normal(size=960)
    return X, y, w, {"strata": site} | ({"clusters": site} if clustered else {})


def pairs(random):
    """One of each matched pair is treated."""
    pair, first = np.arange(600) // 2, random.random(300) < 0.5
    X, w = random.normal(size=(600, 3)), np.c_[first, ~first].ravel()
    return X, 3 * random.normal(size=300)[pair] + X[:, 0] + random.normal(size=600), w, {"strata": pair}


def uneven_strata(random):
    """The effect is 1.5 in the strata that treat half, and −1.5 in those that treat a sixth. The ATET is 0.75."""
    block, X = np.repeat(np.arange(80), 12), random.normal(size=(960, 3))
    even = (random.random(80) < 0.5)[block]
    w = random.permuted(np.tile(np.arange(12), (80, 1)), axis=1).ravel() < np.where(even, 6, 2)
    y = random.normal(size=80)[block] + X[:, 0] + w * np.where(even, 1.5, -1.5) + random.normal(size=960)
    return X, y, w, {"strata": block, "clusters": block}


def two_way(random):
    """Workers and firms both confound, and nobody says so."""
    worker, firm = random.integers(120, size=1200), random.integers(40, size=1200)
    index = 0.7 * random.normal(size=120)[worker] + 0.7 * random.normal(size=40)[firm]
    X = pd.get_dummies(firm).add_prefix("firm").assign(worker=pd.Categorical(worker), age=random.random(1200))
    return X, 1.5 * index + random.normal(size=1200), random.random(1200) < expit(index), {}


def arms_in_blocks(random, clustered=False):
    """Three arms, whose shares differ between blocks as the outcome does."""
    block, X = np.repeat(np.arange(50), 20), random.normal(size=(1000, 3))
    level = random.normal(size=50)[block]
    w = np.argmax(np.outer(level, [0, 0.5, -0.5]) + random.gumbel(size=(1000, 3)), axis=1)
    return (
        X,
        2 * level + X[:, 0] + random.normal(size=1000),
        w,
        {"strata": block} | ({"clusters": block} if clustered else {}),
    )


DESIGNS = {
    design.__name__: design
    for design in (
        curved,
        rare_and_binary,
        survey,
        gaps_and_steps,
        districts,
        lottery,
        pairs,
        uneven_strata,
        two_way,
        arms_in_blocks,
    )
}
DESIGNS |= {
    f"clustered_{design.__name__}": partial(design, clustered=True) for design in (lottery, arms_in_blocks)
}
TRUE_ATETS = {"uneven_strata": 0.75}


def intervals(X, y, w, sampling, seed):
    """Each estimator's interval, or NaN where it refuses. Few trees suffice, as they hardly enter an average."""
    settings = {"random_state": seed, "n_jobs": 1, "n_estimators": 50}
    if len(np.unique(w)) > 2:
        table = MultiArmForest(min_node_size=5, **settings).fit(X, y, w, **sampling).average_effect()
        yield from ((f"arm {arm}", line.lower, line.upper) for arm, line in table.iterrows())
        return
    forest, debiased = CausalForest(min_node_size=5, **settings), AutoDML(**settings)
    ways = {
        "forest ATET": lambda: forest.fit(X, y, w, **sampling).average_effect("treated"),
        "forest ATE": lambda: forest.average_effect("all"),
        "AutoDML ATET": lambda: debiased.fit(X, y, w, **sampling),
        "AutoDML ATE": lambda: debiased.average_effect("all"),
    }
    for name, way in ways.items():
        try:
            yield name, *way().conf_int()
        except NotIdentifiedError, NotFittedError:
            yield name, np.nan, np.nan


def study(designs, replications):
    with warnings.catch_warnings(action="ignore"):
        rows = [
            (name, *interval)
            for name, design in designs.items()
            for seed in range(replications)
            for interval in intervals(*design(np.random.default_rng(seed)), seed)
        ]
    table = pd.DataFrame(rows, columns=["design", "estimator", "lower", "upper"])
    truth = table["design"].map(TRUE_ATETS).fillna(0) * table["estimator"].str.endswith("ATET")
    table[["lower", "upper"]] = table[["lower", "upper"]].sub(truth, axis=0)
    table = table.eval(
        "covered = (lower <= 0) & (upper >= 0)\nwidth = upper - lower\nerror = (upper + lower) / 2"
    )
    groups = table.groupby(["design", "estimator"], sort=False)
    spread = groups["error"].std()
    return pd.DataFrame(
        {
            "coverage": groups["covered"].mean(),
            "refused": 1 - groups["error"].count() / replications,
            "bias over spread": groups["error"].mean() / spread,
            "spread": spread,
            "width over 3.92 spreads": groups["width"].mean() / (3.92 * spread),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--replications", type=int, default=200)
    options = parser.parse_args()
    print(study({name: DESIGNS[name] for name in options.designs}, options.replications).round(3).to_string())
