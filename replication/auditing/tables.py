"""A user's data as each variant has them."""

import numpy as np
import pandas as pd

from replication.auditing.redundancy import Redundancy
from replication.auditing.variants import VARIANTS, Variant
from replication.inputs.covariates import numeric_covariates
from replication.inputs.table import Variables

NEAR = "near_reduced"
LABELS = {name: variant.label for name, variant in VARIANTS.items()} | {
    NEAR: "Without near copies",
    "class_sampled": "Class sampling",
}
_FEWEST_IN_AN_ARM = 200


def chosen_variants(redundancy: Redundancy, sets_mtry: bool) -> dict[str, Variant]:
    """The last three of the paper's variants need a forest whose mtry the audit sets."""
    names = [*VARIANTS][: None if sets_mtry else 2] if redundancy.redundant else ["full"]
    variants = {name: VARIANTS[name] for name in names}
    if redundancy.near_copies:
        baseline = "reduced_default" if redundancy.redundant else "full"
        variants[NEAR] = VARIANTS["reduced_default"]._replace(label=LABELS[NEAR], baseline=baseline)
    return variants


def variant_table(
    covariates: pd.DataFrame, redundancy: Redundancy, name: str, variant: Variant
) -> pd.DataFrame:
    """Numbers only, with indicators for categories."""
    if variant.ranked:
        first = {column: members[0] for members in redundancy.classes for column in members}
        covariates = pd.DataFrame({column: covariates[first.get(column, column)] for column in covariates})
    removed = [*redundancy.redundant] if variant.reduced else []
    if name == NEAR:
        removed += _spare_near_copies(covariates, redundancy)
    numbers = numeric_covariates(covariates.drop(columns=removed))
    return numbers.rank(method="dense") if variant.ranked else numbers


def _spare_near_copies(covariates: pd.DataFrame, redundancy: Redundancy) -> list[str]:
    """Of each pair that is still whole, the column with fewer values, or else the later one."""
    spare: list[str] = []
    for pair, *_ in redundancy.near_copies:
        if not {*pair} & {*spare}:
            spare.append(min(reversed(pair), key=lambda column: covariates[column].nunique()))
    return spare


def subsample(sample: Variables, most: int, seed: int) -> Variables:
    """The same random share of each arm: about `most` rows, or more if the smaller arm needs them."""
    arms = [np.flatnonzero(sample.treatment == arm) for arm in (0, 1)]
    share = max(most / len(sample.outcome), _FEWEST_IN_AN_ARM / min(map(len, arms)))
    if share >= 1:
        return sample
    generator = np.random.default_rng([seed, 1])
    rows = np.sort(np.concatenate([generator.choice(arm, round(share * len(arm)), False) for arm in arms]))
    clusters = None if sample.clusters is None else sample.clusters[rows]
    return Variables(sample.covariates.iloc[rows], sample.outcome[rows], sample.treatment[rows], clusters)
