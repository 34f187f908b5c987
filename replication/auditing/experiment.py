"""The paper's design on a user's data: every variant at several seeds, compared pair by pair."""

from collections.abc import Callable, Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from replication.arrays import sign_changes
from replication.auditing.learners import AuditedLearner, Fitted, Task
from replication.auditing.measures import compare_with_seeds, mean_distance, pairwise
from replication.auditing.redundancy import Redundancy
from replication.auditing.tables import chosen_variants, variant_table
from replication.inference.rate import top_k

_ROUNDING = 1e-9
"""Of the largest effect. An estimator without chance in it differs by this little from sums in another order."""

Distance = Callable[[Fitted, Fitted], float]


class Experiment(NamedTuple):
    fits: pd.DataFrame  # one row for each variant and seed, and one for class sampling
    row_effects: pd.DataFrame  # one column for each fit
    comparisons: pd.DataFrame  # one row for each variant; a baseline's row compares its seeds


def run_experiment(
    learner: AuditedLearner,
    task: Task,
    redundancy: Redundancy,
    seeds: int,
    top: float,
    generator: np.random.Generator,
    progress: tqdm,
) -> Experiment:
    covariates, variants = task.sample.covariates, chosen_variants(redundancy, learner.sets_mtry)
    designs: dict[str, dict[str, float]] = {}
    threads = max(1, task.threads // (len(variants) * seeds))

    def jobs() -> Iterator[Any]:
        for name, variant in variants.items():
            columns = variant_table(covariates, redundancy, name, variant)
            width = columns.shape[1]
            keeps_budget = name != "full" and not variant.budget_follows_columns
            designs[name] = learner.design(width, int(designs["full"]["columns"]) if keeps_budget else width)
            # The permutation test needs a seed of its own for every fit, in every variant.
            for seed in generator.integers(2**31, size=seeds):
                yield delayed(learner.fit)(columns, designs[name]["mtry"], int(seed), threads)

    results = []
    for fit in Parallel(task.threads, prefer=learner.prefer, return_as="generator")(jobs()):
        results.append(fit)
        progress.update()
    fitted = {name: results[place * seeds :][:seeds] for place, name in enumerate(variants)}
    comparisons = {
        name: designs[name] | _compare(fitted[variant.baseline], fitted[name], ceil(top * len(covariates)))
        for name, variant in variants.items()
    }
    if learner.class_sampled:
        fitted["class_sampled"] = [learner.class_sampled]
    numbered = [(name, seed, fit) for name, fits in fitted.items() for seed, fit in enumerate(fits, start=1)]
    return Experiment(
        pd.DataFrame(
            [(name, seed, fit.effect.estimate, fit.effect.se) for name, seed, fit in numbered],
            columns=["variant", "seed", "estimate", "se"],
        ),
        pd.DataFrame({f"{name}_{seed}": fit.row_effects for name, seed, fit in numbered}, covariates.index),
        pd.DataFrame.from_dict(comparisons, orient="index").rename_axis("variant"),
    )


def _compare(baseline: list[Fitted], variant: list[Fitted], selected: int) -> dict[str, float]:
    """Each distance's mean between the two, its mean among the seeds of either, and the p-value of the gap."""
    tops = {id(fit): top_k(fit.row_effects, selected) for fit in (*baseline, *variant)}
    least = _ROUNDING * max(np.abs(fit.row_effects).max() for fit in baseline)

    def beyond_rounding(change: float) -> float:
        return change if change > least else 0.0

    distances: dict[str, Distance] = {
        "estimate_change": lambda a, b: beyond_rounding(abs(a.effect.estimate - b.effect.estimate)),
        "effect_change": lambda a, b: beyond_rounding(np.sqrt(np.mean((a.row_effects - b.row_effects) ** 2))),
        "sign_flips": lambda a, b: sign_changes(a.row_effects, b.row_effects).mean(),
        "top_overlap": lambda a, b: np.isin(tops[id(a)], tops[id(b)]).mean(),
    }
    result = {"estimate": float(np.mean([fit.effect.estimate for fit in variant]))}
    for name, distance in distances.items():
        within = float(np.mean([mean_distance(pairwise(fits, distance)) for fits in (baseline, variant)]))
        between, p = within, np.nan
        if variant is not baseline:
            compared = compare_with_seeds(baseline, variant, distance)
            between, p = compared.between, compared.p
        result |= {name: between, f"{name}_seed": within, f"{name}_p": p}
    del result["top_overlap_p"]  # an overlap is no distance
    return result
