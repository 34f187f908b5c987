"""What an audit found, as data and as plain sentences."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from replication.auditing.redundancy import NearCopy, Redundancy
from replication.wording import printable, significant

_LEVEL = 0.05
_MOST_LISTED = 10


@dataclass(repr=False)
class Audit:
    """The three tables are empty if no column is redundant."""

    redundancy: Redundancy
    notes: list[str]
    settings: dict[str, Any]
    fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    row_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparisons: pd.DataFrame = field(default_factory=pd.DataFrame)
    overview: Sequence[str] = ()  # the covariates used and those left out

    @property
    def classes(self) -> list[list[str]]:
        return self.redundancy.classes

    @property
    def coarsenings(self) -> dict[str, str]:
        return self.redundancy.coarsenings

    @property
    def near_copies(self) -> list[NearCopy]:
        return self.redundancy.near_copies

    @property
    def offer_chances(self) -> pd.DataFrame:
        return self.redundancy.offer_chances()

    def summary(self) -> str:
        sentences = describe_redundancy(self.redundancy)
        notes = [note for note in self.notes if note not in self.overview]
        return "\n".join([*self.overview, *sentences, *([] if self.fits.empty else self._results()), *notes])

    __repr__ = summary

    def to_dict(self) -> dict[str, Any]:
        """The contents of audit.json."""
        return {
            "summary": self.summary().split("\n"),
            "settings": self.settings,
            **redundancy_as_dict(self.redundancy),
            "notes": self.notes,
            "comparisons": _records(self.comparisons.reset_index()),
            "fits": _records(self.fits),
        }

    def _results(self) -> list[str]:
        seed, reduced = self.comparisons.loc["full"], self.comparisons.loc["reduced_default"]
        by_variant, settings = self.fits.groupby("variant")[["estimate", "se"]].mean(), self.settings
        full, remedy = by_variant.loc["full"], by_variant.loc["class_sampled"]
        p = reduced["effect_change_p"]
        verdict = (
            "The redundant columns move individual effects more than the seed does"
            if p <= _LEVEL
            else "There is no evidence that the redundant columns move individual effects more than the seed does"
        )
        return [
            f"The {settings['estimand'].upper()} of {settings['treatment']!r} on {settings['outcome']!r} is "
            f"{significant(full['estimate'], 4)} (standard error {significant(full['se'], 3)}) with all columns, "
            f"{significant(reduced['estimate'], 4)} with one for each class, "
            f"and {significant(remedy['estimate'], 4)} with class sampling, whose forest ignores copies.",
            f"From fit to fit, removing the copies moves it by {significant(reduced['estimate_change'], 2)}, "
            f"and another seed by {significant(seed['estimate_change'], 2)}.",
            f"Removing them flips the sign of {reduced['sign_flips']:.1%} of the {settings['rows']:,} individual "
            f"effects, and another seed {seed['sign_flips']:.1%}.",
            f"Of the top {100 * settings['top']:g}% by effect, {reduced['top_overlap']:.1%} stay on top without the "
            f"copies, and {seed['top_overlap']:.1%} with another seed.",
            f"{verdict} (permutation test over {settings['seeds']} seeds each, p = {p:.3f}).",
        ]


def describe_redundancy(redundancy: Redundancy) -> list[str]:
    widths, classes, coarsenings, near_copies, blocks = redundancy
    sentences = []
    if groups := [members for members in classes if len(members) > 1]:
        count = "one split class" if len(classes) == 1 else f"{len(classes)} split classes"
        sentences.append(
            f"The {len(widths)} columns make {count}. Redundant: {_listed(map(_braced, groups))}."
        )
    if coarsenings:
        absorbed = defaultdict(list)
        for name, absorber in coarsenings.items():
            absorbed[absorber].append(name)
        pairs = _listed(
            f"{printable(absorber)} absorbs {_braced(names)}" for absorber, names in absorbed.items()
        )
        sentences.append(f"Coarsenings are redundant, since a finer column offers all their splits: {pairs}.")
    if not sentences:
        sentences.append(f"No redundant column: each of the {len(widths)} offers splits of its own.")
    if near_copies:
        pairs = _listed(_braced(near_copy.columns) for near_copy in near_copies)
        sentences.append(
            f"But there are near copies, which were not merged: {pairs}. They tilt a forest much as exact copies do. "
            "If one is computed from the other, give both the same missing values or leave it out."
        )
    if gapped := [near.columns for near in near_copies if abs(near.rank_correlation) > 1 - 1e-14]:
        sentences.append(f"Pairs that differ only in their missing cells: {_listed(map(_braced, gapped))}.")
    if blocks:
        shares = _listed(f"{_braced(names)} with {share:.0%} of the offers" for names, share in blocks)
        sentences.append(
            f"Dummies that are really one category: {shares}. As one column of text, each would be one candidate "
            "in this package's forests."
        )
    return sentences


def redundancy_as_dict(redundancy: Redundancy) -> dict[str, Any]:
    return {
        "classes": redundancy.classes,
        "coarsenings": redundancy.coarsenings,
        "offer_chances": _records(redundancy.offer_chances()),
        "near_copies": [near_copy._asdict() for near_copy in redundancy.near_copies],
        "dummy_blocks": [block._asdict() for block in redundancy.dummy_blocks],
    }


def _braced(names: list[str]) -> str:
    return "{" + ", ".join(map(printable, names)) + "}"


def _listed(items: Iterable[str]) -> str:
    texts = list(items)
    more = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
