"""What is redundant in a table: copies, coarsenings, near copies and blocks of dummies."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.classes.coding import fit_coding
from replication.classes.dummies import dummy_blocks
from replication.compiled.threads import Workers
from replication.engine.candidates import candidate_budget, count_distribution
from replication.inputs.columns import as_doubles
from replication.inputs.covariates import as_frame, read_covariates

# Pairs below the first rank correlation are not examined. Above the second, they are near copies outright.
_RELATED, _NEARLY_EQUAL = 0.8, 0.995
_SCREENING_WORK = 2e9


class NearCopy(NamedTuple):
    columns: list[str]
    rank_correlation: float
    coarsened: bool  # the two never order a pair of rows in opposite ways, as when one is rounded


class DummyBlock(NamedTuple):
    columns: list[str]
    share_of_offers: float


class Redundancy(NamedTuple):
    """Columns go by their names in the table, and in its order. Constants are in no class."""

    widths: dict[str, int]
    """For each column, the number of indicators that a usual forest is given in its place, or 1."""
    classes: list[list[str]]
    coarsenings: dict[str, str]
    """Each column whose splits a finer one offers too, with the kept column that absorbs it."""
    near_copies: list[NearCopy]
    dummy_blocks: list[DummyBlock]

    @property
    def redundant(self) -> dict[str, str]:
        """Each column that can go without the loss of a split, with the kept column that stands for it."""
        found = {name: members[0] for members in self.classes for name in members[1:]} | self.coarsenings
        return {name: found[name] for name in self.widths if name in found}

    def offer_chances(self) -> pd.DataFrame:
        """For each class, its chance of being offered at a node under two forests' default budgets.

        Without the copies, each class that is no coarsening is one candidate.
        """
        sizes = [sum(self.widths[name] for name in members) for members in self.classes]
        kept = np.array([members[0] not in self.coarsenings for members in self.classes])
        chances = {}
        for forest, grf in {"random_forest": False, "grf": True}.items():
            by_size = {size: offer_chance(size, sum(self.widths.values()), grf) for size in set(sizes)}
            chances[f"{forest}_with_copies"] = np.array([by_size[size] for size in sizes])
            chances[f"{forest}_without_copies"] = kept * offer_chance(1, max(kept.sum(), 1), grf)
        return pd.DataFrame(chances)


def find_redundancy(table: Any) -> Redundancy:
    """The table may hold text, categories and missing values."""
    covariates = read_covariates(as_frame(table)).with_whole_categories()
    sources = covariates.layout.sources
    names, widths = [str(source.name) for source in sources], [len(source.names) for source in sources]
    coding, coarsenings, _ = fit_coding(covariates, True, Workers(1))
    classes = sorted([*coding, *(coarsening.members for coarsening in coarsenings)])
    absorbers = {
        names[member.column]: names[coding[label][0].column]
        for members, label, _ in coarsenings
        for member in members
    }
    ordered = [first for first, *_ in classes if first.renumbered is None]
    columns = covariates.columns
    numbers = {names[first.column]: as_doubles(columns[first.column]) for first in ordered}
    dummies = {
        names[first.column]: numbers[names[first.column]] == first.levels[1]
        for first in ordered
        if len(first.levels) == 2
    }
    blocks = [[[*dummies][place] for place in block] for block in dummy_blocks(np.array([*dummies.values()]))]
    return Redundancy(
        dict(zip(names, widths, strict=True)),
        [[names[member.column] for member in members] for members in classes],
        absorbers,
        _near_copies(pd.DataFrame({name: numbers[name] for name in numbers if name not in absorbers})),
        [DummyBlock(block, len(block) / sum(widths)) for block in blocks if not absorbers.keys() >= {*block}],
    )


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
    coarsened = bool(pair.nunique().min() > 2 and (np.diff(aligned[np.lexsort([aligned, first])]) >= 0).all())
    near = coarsened or abs(correlation) >= _NEARLY_EQUAL
    return NearCopy(list(pair.columns), correlation, coarsened) if near else None
