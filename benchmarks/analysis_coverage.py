"""How often the intervals of groups, instruments, doses, arms and policies hold the truth.

python benchmarks/analysis_coverage.py [--replications 200] [--first-seed 0] [DESIGN ...]
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from tabulate import tabulate

from replication import AutoDML, CausalForest, InstrumentalForest, MultiArmForest, PolicyTree

SMALL = {"n_estimators": 50, "min_node_size": 5, "n_jobs": 1}
Outcomes = Iterator[tuple[str, Any]]
"""By name, whether an interval held or a test rejected."""
POPULATION = np.random.default_rng(10**6).normal(size=(400_000, 5))


def holds(found: Any, truth: Any) -> Any:
    lower, upper = (found["lower"], found["upper"]) if isinstance(found, pd.DataFrame) else found.conf_int()
    return np.asarray((lower <= truth) & (truth <= upper))


def group(X: np.ndarray) -> np.ndarray:
    return np.digitize(X[:, 0], [-0.6, 0.4])


def by_group(effects: np.ndarray, weight: Any = 1.0) -> np.ndarray:
    weight = weight * np.ones(len(effects))
    return np.bincount(group(POPULATION), weight * effects) / np.bincount(group(POPULATION), weight)


def baseline(X: np.ndarray) -> np.ndarray:
    return X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] * X[:, 3]


def effect(X: np.ndarray) -> np.ndarray:
    return 0.3 + 0.6 * X[:, 0] + 0.5 * (X[:, 2] > 0)


def treatment(random: np.random.Generator, placebo: bool = False, clustered: bool = False) -> Outcomes:
    """Confounded. Clusters are 40 of unequal size, with a shock to both the level and the effect."""
    rows = 1200
    X, cluster = random.normal(size=(rows, 5)), random.choice(40, rows, p=softmax(np.linspace(0, 1.5, 40)))
    w = random.random(rows) < expit(0.6 * X[:, 0] - 0.4 * X[:, 1])
    level, shock = random.normal(size=(2, 40))[:, cluster] * 0.5 * clustered
    y = baseline(X) + level + w * (effect(X) + shock) * (not placebo) + random.normal(size=rows)
    forest = CausalForest(**SMALL, random_state=0).fit(X, y, w, clusters=cluster if clustered else None)
    fixed, ranked = forest.group_effects(group(X)), forest.group_effects()
    if placebo:
        yield "test of equality by a column, rejected", fixed.p_value < 0.05
        yield "test of equality by predicted effect, rejected", ranked.p_value < 0.05
        return
    yield "groups by a column", holds(fixed.table, by_group(effect(POPULATION)))
    truth = pd.Series(effect(X)).groupby(ranked.groups).mean().to_numpy()
    yield "groups by predicted effect", holds(ranked.table, truth)
    value = forest.policy_value(PolicyTree(n_jobs=1), X[:, :3], cost=0.5)
    treated = value.policy.predict(POPULATION[:50_000, :3]) == "treated"
    yield "value of a policy", holds(value, np.mean(treated * (effect(POPULATION[:50_000]) - 0.5)))


def instrument(random: np.random.Generator) -> Outcomes:
    """The instrument is confounded by X, and uptake by what is not observed. Compliers have larger effects."""
    rows = 1500
    X, (kind, noise) = random.normal(size=(rows, 5)), random.random((2, rows))
    z = random.random(rows) < expit(0.5 * X[:, 0] - 0.4 * X[:, 1])
    always, complier = kind < 0.15, kind > 1 - 0.85 * expit(1 + 0.5 * X[:, 0])
    w = always | (complier & z)
    y = baseline(X) + 2 * always - kind + w * effect(X) + 3 * noise
    compliance = expit(1 + 0.5 * POPULATION[:, 0])
    truth, truths = (
        np.average(effect(POPULATION), weights=compliance),
        by_group(effect(POPULATION), compliance),
    )
    forest = InstrumentalForest(**SMALL, random_state=0).fit(X, y, w, z)
    debiased = AutoDML(estimand="late", n_estimators=10, n_jobs=1, random_state=0).fit(X, y, w, z)
    for name, model in [("InstrumentalForest", forest), ("AutoDML", debiased)]:
        yield f"LATE, {name}", holds(model.average_effect(), truth)
        yield f"LATE by a column, {name}", holds(model.group_effects(group(X)).table, truths)


def dose(random: np.random.Generator, skewed: bool = False) -> Outcomes:
    """The response is curved, and its slope depends on X."""

    def draw(X: np.ndarray) -> np.ndarray:
        if skewed:
            return np.exp(0.25 * X[:, 0] - 0.15 * X[:, 1]) * random.gamma(6, 1 / 3, len(X))
        return 2 + 0.5 * X[:, 0] - 0.3 * X[:, 1] + random.normal(size=len(X))

    X, others = random.normal(size=(1200, 5)), POPULATION[:100_000]
    w, doses = draw(X), draw(others)
    y = baseline(X) + w * effect(X) - 0.2 * w**2 + np.sin(w) + random.normal(size=len(X))
    model = AutoDML(estimand="derivative", n_estimators=10, n_jobs=1, random_state=0).fit(X, y, w)
    yield "average derivative", holds(model, np.mean(effect(others) - 0.4 * doses + np.cos(doses)))


def arms(random: np.random.Generator) -> Outcomes:
    """Three arms, chosen by a multinomial logit."""

    def effects(X: np.ndarray) -> np.ndarray:
        return np.column_stack([0 * X[:, 0], effect(X), 0.5 - 0.5 * X[:, 1]])

    X = random.normal(size=(1500, 5))
    w = (np.c_[0 * X[:, 0], 0.5 * X[:, 0], 0.4 * X[:, 1] - 0.3] + random.gumbel(size=(len(X), 3))).argmax(
        axis=1
    )
    y = baseline(X) + effects(X)[np.arange(len(X)), w] + random.normal(size=len(X))
    forest, truth = MultiArmForest(**SMALL, random_state=0).fit(X, y, w), effects(POPULATION)[:, 1:]
    yield "arms' average effects", holds(forest.average_effect(), truth.mean(axis=0))
    truths = np.concatenate([by_group(column) for column in truth.T])
    yield "arms' effects by a column", holds(forest.group_effects(group(X)).table, truths)
    value, others = forest.policy_value(PolicyTree(n_jobs=1), X[:, :3]), POPULATION[:50_000]
    chosen = value.policy.predict(others[:, :3])
    yield "value of a policy", holds(value, effects(others)[np.arange(len(others)), chosen].mean())


DESIGNS = {
    "confounded": treatment,
    "clustered": lambda random: treatment(random, clustered=True),
    "placebo": lambda random: treatment(random, placebo=True),
    "clustered-placebo": lambda random: treatment(random, placebo=True, clustered=True),
    "instrument": instrument,
    "normal-dose": dose,
    "skewed-dose": lambda random: dose(random, skewed=True),
    "arms": arms,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "designs", nargs="*", default=list(DESIGNS), metavar="DESIGN", help=", ".join(DESIGNS)
    )
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for design in options.designs:
        outcomes = defaultdict(list)
        for seed in range(options.first_seed, options.first_seed + options.replications):
            for name, outcome in DESIGNS[design](np.random.default_rng([seed, list(DESIGNS).index(design)])):
                outcomes[name].append(np.atleast_1d(outcome))
        lines = [
            [
                design,
                name,
                f"{np.mean(found):.1%}",
                ", ".join(f"{share:.1%}" for share in np.mean(found, axis=0)),
            ]
            for name, found in outcomes.items()
        ]
        print(tabulate(lines, ["design", "quantity", "share", "each"], "github"), flush=True)


if __name__ == "__main__":
    main()
