"""Find the constants in the standard errors of individual effects.

    python -m benchmarks.calibration [--draws 2]

The stack's three factors are those with the best 95% interval score (Gneiting and Raftery 2007) on the simulated
families, scaled together until its intervals cover 93% of the rows on average. The forest's one factor is the least
that makes its intervals cover 90%.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize

from benchmarks.families import FAMILIES
from replication import CausalForest, CausalStack
from replication.forest.centred import BIAS_SHARE
from replication.stack.fitted import ERROR_FACTORS

STACK_COVERAGE, FOREST_COVERAGE = 0.93, 0.90


def stack_variances(X, y, w, effect):
    """Each row's error, the level's variance, and the three variances without their factors."""
    stack = CausalStack(n_jobs=1, random_state=1).fit(X, y, w)
    fitted, level = stack._fitted, stack.average_effect("overlap").se ** 2
    predicted, errors = stack.predict(X, return_std=True)
    stack._fitted = fitted._replace(gap_weights=0 * fitted.gap_weights, least_error=0.0)
    spread, least = stack.predict(X, return_std=True)[1] ** 2, fitted.least_error**2
    parts = np.array([spread, errors**2 - spread - least, np.full(len(y), least - level)])
    return np.abs(predicted - effect), level, parts / np.array([*ERROR_FACTORS.values()])[:, None]


def forest_variances(X, y, w, effect):
    forest = CausalForest(n_jobs=1, random_state=1).fit(X, y, w)
    predicted, errors = forest.predict(X, return_std=True)
    forest._centred = forest._centred._replace(bias_share=0.0)
    sampling = forest.predict(X, return_std=True)[1] ** 2
    return np.abs(predicted - effect), sampling, (errors**2 - sampling)[None] / BIAS_SHARE**2


def margins(fits, factors):
    return [(misses, 1.96 * np.sqrt(fixed + factors @ parts)) for misses, fixed, parts in fits]


def coverages(fits, factors):
    return np.array([np.mean(misses <= margin) for misses, margin in margins(fits, factors)])


def interval_score(logs, fits):
    pairs = margins(fits, np.exp(logs))
    return np.mean(
        [np.log(np.mean(2 * margin + 40 * np.maximum(misses - margin, 0))) for misses, margin in pairs]
    )


def scaled(fits, factors, coverage):
    return factors * brentq(lambda scale: coverages(fits, scale * factors).mean() - coverage, 0.01, 100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2)
    draws = range(100, 100 + parser.parse_args().draws)
    data = [family(np.random.default_rng(seed)) for family in FAMILIES.values() for seed in draws]
    with warnings.catch_warnings(action="ignore"):
        stacks, forests = ([measure(*one) for one in data] for measure in (stack_variances, forest_variances))
    best = np.exp(minimize(interval_score, np.zeros(3), stacks, "Powell").x)
    factors, square = scaled(stacks, best, STACK_COVERAGE), scaled(forests, np.ones(1), FOREST_COVERAGE)
    print("ERROR_FACTORS", dict(zip(ERROR_FACTORS, factors.round(1).tolist(), strict=True)))
    print("BIAS_SHARE", np.sqrt(square[0]).round(1))
    table = {"stack": coverages(stacks, factors), "forest": coverages(forests, square)}
    print(
        pd.DataFrame(table, np.repeat([*FAMILIES], len(draws))).groupby(level=0, sort=False).mean().round(2)
    )
