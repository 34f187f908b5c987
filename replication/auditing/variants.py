"""The representations that the paper compares: the same splits, offered through different columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats, Indices
from replication.classes.certificates import MISSING, dense_ranks


class Variant(NamedTuple):
    label: str
    reduced: bool  # one column for each class
    ranked: bool  # each column replaced by the ranks of its class's first column
    budget_follows_columns: bool  # mtry is recomputed after the reduction
    baseline: str  # the variant that it is compared with, at the reference seed


VARIANTS = {
    "full": Variant("Full", False, False, True, "full"),
    "reduced_default": Variant("Reduced, default mtry", True, False, True, "full"),
    "reduced_fixed": Variant("Reduced, fixed mtry", True, False, False, "full"),
    "canonical_full": Variant("Canonical ranks, full", False, True, False, "canonical_full"),
    "canonical_reduced": Variant("Canonical ranks, reduced", True, True, False, "canonical_full"),
}


class Representation(NamedTuple):
    matrix: Floats
    budget_columns: int  # the column count from which mtry is computed


def first_of_class(labels: NDArray[Any]) -> Indices:
    """For each column, the first column with its label."""
    _, first, which = np.unique(labels, return_index=True, return_inverse=True)
    return first[which]


def represent(matrix: Floats, representatives: Indices, variant: Variant) -> Representation:
    """A variant's inputs. `representatives` gives, for each column, the first column of its class."""
    kept = np.unique(representatives) if variant.reduced else np.arange(matrix.shape[1])
    if variant.ranked:
        ranks = np.column_stack([dense_ranks(matrix[:, column]) for column in representatives[kept]])
        inputs = np.where(ranks == MISSING, np.nan, ranks + 1.0)
    else:
        inputs = matrix[:, kept]
    return Representation(inputs, len(kept) if variant.budget_follows_columns else matrix.shape[1])
