"""A table's split classes, what their copies do to the chance of being offered, and near copies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Indices
from replication.auditing.variants import first_of_class
from replication.classes.certificates import class_labels
from replication.forest.budget import candidate_budget, count_distribution

# Pairs below the first rank correlation are not examined. Above the second, they are near copies outright.
_RELATED, _NEARLY_EQUAL = 0.8, 0.995
_SCREENING_WORK = 2e9


class NearCopy(NamedTuple):
    columns: list[str]
    rank_correlation: float
    coarsened: bool  # the two never order a pair of rows in opposite ways, as when one is rounded


class Redundancy(NamedTuple):
    names: list[str]
    representatives: Indices  # for each column, the first of its class
    near_copies: list[NearCopy]

    @property
    def classes(self) -> list[list[str]]:
        firsts = np.unique(self.representatives)
        return [[self.names[i] for i in np.flatnonzero(self.representatives == first)] for first in firsts]

    @property
    def redundant(self) -> list[list[str]]:
        return [members for members in self.classes if len(members) > 1]

    def offer_chances(self) -> pd.DataFrame:
        """For each class, its chance of being offered at a node under two forests' default budgets."""
        sizes = [len(members) for members in self.classes]
        chances = {}
        for forest, grf in {"random_forest": False, "grf": True}.items():
            by_size = {size: offer_chance(size, len(self.names), grf) for size in set(sizes)}
            chances[f"{forest}_with_copies"] = [by_size[size] for size in sizes]
            chances[f"{forest}_without_copies"] = [offer_chance(1, len(sizes), grf)] * len(sizes)
        return pd.DataFrame(chances)


def find_redundancy(covariates: pd.DataFrame) -> Redundancy:
    representatives = first_of_class(class_labels(covariates))
    near_copies = _near_copies(covariates.iloc[:, np.unique(representatives)])
    return Redundancy(list(covariates.columns), representatives, near_copies)


def offer_chance(copies: int, columns: int, grf: bool) -> float:
    """The chance that a node is offered at least one of `copies` columns among `columns`."""
    counts = np.diff(count_distribution(candidate_budget(None, columns, grf), columns, grf))
    drawn = np.arange(columns)
    all_missed = np.cumprod(np.maximum(columns - copies - drawn, 0) / (columns - drawn))
    return float(1 - counts @ all_missed)


def _near_copies(covariates: pd.DataFrame) -> list[NearCopy]:
    stride = int(len(covariates) * covariates.shape[1] ** 2 / _SCREENING_WORK) + 1
    related = np.triu(covariates.iloc[::stride].rank().corr().abs() >= _RELATED, 1)
    found = (_near_copy(covariates.iloc[:, pair].dropna()) for pair in np.argwhere(related))
    return [near_copy for near_copy in found if near_copy]


def _near_copy(pair: pd.DataFrame) -> NearCopy | None:
    """Judged on the rows where both are observed, since a logarithm leaves zeros missing."""
    first, second = pair.rank().to_numpy().T
    correlation = float(np.corrcoef(first, second)[0, 1])
    aligned = second * np.sign(correlation)
    # An indicator of a range offers one split of the many, which is not copying.
    coarsened = pair.nunique().min() > 2 and bool((np.diff(aligned[np.lexsort([aligned, first])]) >= 0).all())
    near = coarsened or abs(correlation) >= _NEARLY_EQUAL
    return NearCopy(list(pair.columns), correlation, coarsened) if near else None
