"""The paper's design on a user's data: every variant at several seeds, compared pair by pair."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from replication.arrays import sign_changes
from replication.auditing.learners import CausalLearner, DebiasedLearner, Fitted
from replication.auditing.measures import compare_with_seeds, mean_distance, pairwise
from replication.auditing.redundancy import Redundancy
from replication.auditing.tables import variant_table
from replication.auditing.variants import VARIANTS
from replication.forest.budget import candidate_budget, forest_access_index
from replication.inference.rate import top_k

_NODE_SIZE = 5


class Experiment(NamedTuple):
    fits: pd.DataFrame  # one row for each variant and seed, and one for class sampling
    row_effects: pd.DataFrame  # one column for each fit
    comparisons: pd.DataFrame  # one row for each variant; a baseline's row compares its seeds


def run_experiment(
    learner: DebiasedLearner | CausalLearner,
    redundancy: Redundancy,
    seeds: int,
    top: float,
    generator: np.random.Generator,
    progress: tqdm,
) -> Experiment:
    covariates = learner.sample.covariates
    fitted: dict[str, list[Fitted]] = {}
    designs = {}
    for name, variant in VARIANTS.items():
        columns = variant_table(covariates, redundancy, variant).to_numpy()
        width = columns.shape[1]
        budget_columns = width if variant.budget_follows_columns else sum(redundancy.widths.values())
        budget = min(candidate_budget(None, budget_columns, learner.grf), width)
        index = forest_access_index(budget, width, learner.rows_a_tree, _NODE_SIZE, causal=learner.grf)
        designs[name] = {"columns": width, "mtry": budget, "access_depth_index": index}
        fitted[name] = []
        # The permutation test needs a seed of its own for every fit, in every variant.
        for seed in generator.integers(2**31, size=seeds):
            fitted[name].append(learner.fit(columns, budget, int(seed)))
            progress.update()
    comparisons = {
        name: designs[name] | _compare(fitted[variant.baseline], fitted[name], ceil(top * len(covariates)))
        for name, variant in VARIANTS.items()
    }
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
    """Each distance's mean over pairs of fits, and its p-value unless the variant is the baseline itself."""
    distances: dict[str, Callable[[Fitted, Fitted], float]] = {
        "estimate_change": lambda a, b: abs(a.effect.estimate - b.effect.estimate),
        "effect_change": lambda a, b: np.sqrt(np.mean((a.row_effects - b.row_effects) ** 2)),
        "sign_flips": lambda a, b: sign_changes(a.row_effects, b.row_effects).mean(),
    }
    result = {"estimate": float(np.mean([fit.effect.estimate for fit in variant]))}
    for name, distance in distances.items():
        result[name], result[f"{name}_p"] = _distance_and_p_value(baseline, variant, distance)
    tops = {id(fit): top_k(fit.row_effects, selected) for fit in (*baseline, *variant)}
    overlap, _ = _distance_and_p_value(
        baseline, variant, lambda a, b: np.isin(tops[id(a)], tops[id(b)]).mean()
    )
    return result | {"top_overlap": overlap}


def _distance_and_p_value(
    baseline: list[Fitted], variant: list[Fitted], distance: Callable[[Fitted, Fitted], float]
) -> tuple[float, float]:
    if variant is baseline:
        return mean_distance(pairwise(baseline, distance)), np.nan
    compared = compare_with_seeds(baseline, variant, distance)
    return compared.between, compared.p
