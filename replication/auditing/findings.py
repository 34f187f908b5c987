"""What an audit found, as data and as plain sentences."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from replication.auditing.redundancy import NearCopy
from replication.wording import printable, significant

_LEVEL = 0.05
_MOST_LISTED = 10


@dataclass(repr=False)
class Audit:
    """The three tables are empty if no column is redundant."""

    classes: list[list[str]]
    near_copies: list[NearCopy]
    notes: list[str]
    settings: dict[str, Any]
    offer_chances: pd.DataFrame
    fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    row_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparisons: pd.DataFrame = field(default_factory=pd.DataFrame)

    def summary(self) -> str:
        sentences = describe_redundancy(self.classes, self.near_copies)
        return "\n".join([*sentences, *([] if self.fits.empty else self._results()), *self.notes])

    __repr__ = summary

    def to_dict(self) -> dict[str, Any]:
        """The contents of audit.json."""
        return {
            "summary": self.summary().split("\n"),
            "settings": self.settings,
            **redundancy_as_dict(self.classes, self.offer_chances, self.near_copies),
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


def describe_redundancy(classes: list[list[str]], near_copies: list[NearCopy]) -> list[str]:
    columns, groups = sum(map(len, classes)), [members for members in classes if len(members) > 1]
    if groups:
        count = "one split class" if len(classes) == 1 else f"{len(classes)} split classes"
        sentences = [f"The {columns} columns make {count}. Redundant: {_listed(groups)}."]
    else:
        sentences = [f"No redundant column: each of the {columns} offers splits of its own."]
    if near_copies:
        pairs = _listed([near_copy.columns for near_copy in near_copies])
        sentences.append(
            f"But there are near copies, which were not merged: {pairs}. They tilt a forest much as exact copies do. "
            "If one is the other rounded, recompute it unrounded or leave it out."
        )
    return sentences


def redundancy_as_dict(
    classes: list[list[str]], chances: pd.DataFrame, near_copies: list[NearCopy]
) -> dict[str, Any]:
    return {
        "classes": classes,
        "offer_chances": _records(chances),
        "near_copies": [near_copy._asdict() for near_copy in near_copies],
    }


def _listed(groups: list[list[str]]) -> str:
    shown = ", ".join("{" + ", ".join(map(printable, members)) + "}" for members in groups[:_MOST_LISTED])
    return shown + (f" and {len(groups) - _MOST_LISTED} more" if len(groups) > _MOST_LISTED else "")


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
