"""What an audit found, as data and as plain sentences."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from replication.auditing.redundancy import NearCopy, Redundancy
from replication.auditing.tables import NEAR
from replication.wording import printable, significant

_LEVEL = 0.05
_MOST_LISTED = 10
_REMOVED = {"reduced_default": "redundant columns", NEAR: "near copies"}


@dataclass(repr=False)
class Audit:
    """The three tables are empty if no column is redundant or a near copy."""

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
        sentences, fitted, rows = [self._estimator()], len(self.row_effects), self.settings["rows"]
        if fitted < rows:
            sentences.append(
                f"All that follows is of a random {fitted:,} of the {rows:,} rows. Trees on more rows are deeper, and "
                f"may mind copies less. To use all, pass --max-rows {rows} (in Python, max_rows)."
            )
        sentences.append(self._averages())
        for name, removed in _REMOVED.items():
            if name in self.comparisons.index:
                sentences += self._changes(self.comparisons.loc[name], removed)
        return sentences

    def _estimator(self) -> str:
        shown = self.comparisons[self.comparisons.index.isin(["full", *_REMOVED])].dropna(subset="mtry")
        budgets = [
            f"{row['mtry']:.0f} of {row['columns']:.0f} "
            + (f"without the {_REMOVED[name]}" if name in _REMOVED else "columns")
            for name, row in shown.iterrows()
        ]
        mtry = (
            f", whose mtry is {', and '.join(budgets)}. Another estimator or mtry may move more or less"
            if budgets
            else ""
        )
        return f"This audit is of {self.settings['description']}{mtry}."

    def _averages(self) -> str:
        settings, means = self.settings, self.fits.groupby("variant")[["estimate", "se"]].mean()
        (estimate, se), estimand = means.loc["full"], settings["estimand"].upper()
        error = "a plain mean of the effects" if pd.isna(se) else f"standard error {significant(se, 3)}"
        settings_of = {name: f"without the {removed}" for name, removed in _REMOVED.items()}
        others = [
            f"{significant(means.loc[name, 'estimate'], 4)} {words}"
            for name, words in (
                settings_of | {"class_sampled": "with class sampling, whose forest ignores copies"}
            ).items()
            if name in means.index
        ]
        listed = ", ".join([f"{significant(estimate, 4)} ({error}) with all columns", *others[:-1]])
        return f"The {estimand} of {settings['treatment']!r} on {settings['outcome']!r} is {listed}, and {others[-1]}."

    def _changes(self, row: pd.Series, removed: str) -> list[str]:
        """Each figure stands beside the one that its own test compares it with."""
        settings, p = self.settings, row["effect_change_p"]
        spread = self.row_effects.filter(regex=r"^full_").std().mean()
        moved = p <= _LEVEL and row["effect_change"] > row["effect_change_seed"]
        verdict = f"The {removed} move" if moved else f"There is no evidence that the {removed} move"
        return [
            f"{verdict} individual effects more than the seed does: by {significant(row['effect_change'], 3)} against "
            f"{significant(row['effect_change_seed'], 3)} in root mean square, where the effects' standard deviation "
            f"is {significant(spread, 3)} (permutation test over {settings['seeds']} seeds each, p = {p:.3f}).",
            f"Removing them flips the sign of {row['sign_flips']:.1%} of the {len(self.row_effects):,} individual "
            f"effects, and another seed {row['sign_flips_seed']:.1%} (p = {row['sign_flips_p']:.3f}).",
            f"From fit to fit, it moves the average by {significant(row['estimate_change'], 2)}, "
            f"and another seed by {significant(row['estimate_change_seed'], 2)} (p = {row['estimate_change_p']:.3f}).",
            f"Of the top {100 * settings['top']:g}% by effect, {row['top_overlap']:.1%} stay on top without them, "
            f"and {row['top_overlap_seed']:.1%} with another seed.",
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
