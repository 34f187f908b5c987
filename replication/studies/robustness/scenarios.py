"""The changes that are tried, and the fits that each needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from replication.auditing.variants import VARIANTS
from replication.studies.job_training.layout import PAPER_FOLD_SEED, SAMPLES

PUBLISHED = "published"
COARSENINGS = {"u74": "re74", "u75": "re75", "nodegree": "education"}
"""Specification 2's extra covariates, each with the column that already offers its one split."""


class Scenario(NamedTuple):
    change: str  # its row in the tables
    learner: str = "original"
    design: str = PUBLISHED  # the scenario whose trimming, folds and Riesz stage it uses
    fold_seed: int = PAPER_FOLD_SEED
    full_seeds: int = 2  # one reference seed, and the rest as its benchmark
    other_seeds: int = 1  # for each other variant
    specs: tuple[int, ...] = (1, 2, 3)  # it runs on those of them that are configured
    without_coarsenings: bool = False  # whether the reduced variants drop them too


def scenarios(settings: Mapping[str, Any]) -> dict[str, Scenario]:
    """By folder name. `settings` is the `robustness` part of the configuration."""
    seeds = settings["seeds"]
    fold_seeds = range(PAPER_FOLD_SEED + 1, PAPER_FOLD_SEED + 1 + settings["fold_splits"])
    return {
        "bypassed": Scenario("Stray leaves bypassed", learner="bypassed"),
        "corrected": Scenario("Corrected forest", learner="corrected", full_seeds=seeds, other_seeds=seeds),
        "classes": Scenario("Class sampling", learner="classes"),
        "sklearn": Scenario("scikit-learn's forest", learner="sklearn"),
        "trimming": Scenario("Converged trimming", design="trimming"),
        **{
            f"folds{seed}": Scenario("Other folds", design=f"folds{seed}", fold_seed=seed)
            for seed in fold_seeds
        },
        "spec3": Scenario("Specification 3"),
        "coarsenings": Scenario("Coarsenings removed", specs=(2,), without_coarsenings=True),
    }


def planned_cases(config: Mapping[str, Any]) -> list[tuple[str, str, int]]:
    """Each job's scenario, sample and specification."""
    return [
        (name, sample, spec)
        for name, scenario in scenarios(config["robustness"]).items()
        for sample in SAMPLES
        if sample in config["samples"]
        for spec in ([3] if name == "spec3" else sorted(config["specs"]))
        if spec in scenario.specs
    ]


def design_file(
    scenario: Scenario, sample: str, spec: int, name: str, results: Path = Path("results")
) -> Path:
    """Where the scenario's dictionary, classes or α are."""
    folder = "samples" if scenario.design == PUBLISHED else f"robustness/{scenario.design}"
    return results / folder / sample / f"spec{spec}" / name


def planned_seeds(scenario: Scenario, sample: str, spec: int, reference_seed: int) -> list[str]:
    """A job's fits, each as VARIANT:SEED."""
    if (sample, spec) == ("cps", 3):
        return [f"full:{reference_seed}"]  # this one fit takes longer than the whole main study
    return [
        f"{variant}:{reference_seed + offset}"
        for variant in VARIANTS
        for offset in range(scenario.full_seeds if variant == "full" else scenario.other_seeds)
    ]
