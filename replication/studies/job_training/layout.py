"""Which fits a configuration asks for, and where their files are."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from replication.auditing.variants import VARIANTS

FOLDS = range(1, 6)
PAPER_FOLD_SEED = 1
SAMPLES = ("nsw", "psid", "cps")
PAPER_SETTINGS: dict[str, Any] = {
    "samples": list(SAMPLES),
    "specs": [1, 2],
    "variants": list(VARIANTS),
    "seeds": [1, 2, 3, 4, 5],
    "trees": 1000,
}


class Fit(NamedTuple):
    sample: str
    spec: int
    variant: str
    seed: int

    def __str__(self) -> str:
        return f"{self.sample}/spec{self.spec}/{self.variant}/seed{self.seed}"

    def folder(self, results: Path) -> Path:
        return results / "fits" / str(self)

    def fold_files(self, results: Path) -> list[Path]:
        return [self.folder(results) / f"fold{fold}.csv" for fold in FOLDS]

    def design_folder(self, results: Path) -> Path:
        return results / "samples" / self.sample / f"spec{self.spec}"

    def baseline(self, reference_seed: int) -> Self:
        """The fit that this one is compared with; itself if it is a baseline."""
        return self._replace(variant=VARIANTS[self.variant].baseline, seed=reference_seed)


def planned_fits(settings: Mapping[str, Any]) -> list[Fit]:
    """`full` at every seed and the other variants at the first, in the paper's order."""
    return [
        Fit(sample, spec, variant, seed)
        for sample in SAMPLES
        if sample in settings["samples"]
        for spec in sorted(settings["specs"])
        for variant in VARIANTS
        if variant in settings["variants"]
        for seed in (settings["seeds"] if variant == "full" else settings["seeds"][:1])
    ]


def case_label(sample: str, spec: int) -> str:
    return f"{sample.upper()} / {spec}"
