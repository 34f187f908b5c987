"""The paper's design on a user's data: every variant at several seeds, compared pair by pair."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from replication.audit.learners import CausalLearner, DebiasedLearner, Fitted
from replication.audit.measures import pairwise, permutation_p_value, sign_changes
from replication.audit.redundancy import Redundancy
from replication.audit.variants import VARIANTS, represent
from replication.forest.budget import access_depth_index, candidate_budget
from replication.forest.ranking import top_k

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
        columns, budget_columns = represent(covariates.to_numpy(), redundancy.representatives, variant)
        width = columns.shape[1]
        budget = min(candidate_budget(None, budget_columns, learner.grf), width)
        index = access_depth_index(budget, width, learner.rows_a_tree, _NODE_SIZE, poisson=learner.grf)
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
            [(name, seed, *fit.effect) for name, seed, fit in numbered],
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
    seeds, itself = len(baseline), variant is baseline
    fits = baseline if itself else baseline + variant
    pairs = np.triu_indices(seeds, 1) if itself else np.s_[:seeds, seeds:]
    result = {"estimate": float(np.mean([fit.effect.estimate for fit in variant]))}
    for name, distance in distances.items():
        matrix = pairwise(fits, distance)
        result |= {name: matrix[pairs].mean(), f"{name}_p": np.nan if itself else permutation_p_value(matrix)}
    chosen = [top_k(fit.row_effects, selected) for fit in fits]
    return result | {"top_overlap": pairwise(chosen, lambda a, b: np.isin(a, b).mean())[pairs].mean()}
