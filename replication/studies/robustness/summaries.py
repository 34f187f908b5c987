"""From every scenario's predictions to the summary tables that are shipped."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import sign_changes
from replication.auditing.measures import compare_with_seeds
from replication.auditing.variants import VARIANTS
from replication.debiased.crossfit import Predictions
from replication.debiased.scores import score_table
from replication.files import Columns, read_columns, read_json, write_json
from replication.frames import write_frame
from replication.studies.job_training.comparisons import compare
from replication.studies.job_training.design import read_design
from replication.studies.job_training.folds import read_fit
from replication.studies.job_training.layout import FOLDS, SAMPLES, Fit, planned_fits
from replication.studies.job_training.published_atet import atet
from replication.studies.robustness.scenarios import (
    PUBLISHED,
    Scenario,
    design_file,
    planned_cases,
    scenarios,
)

Scores = dict[Fit, Columns]
_COMPARED = ["atet_change", "sign_changes", "treated_sign_changes", "significance_changes"]


def summarise(main_settings: Path, treated: Path, controls: Path, seeds: int, fold_splits: int) -> None:
    """`main_settings` is the main study's settings.json, beside which all the results lie."""
    results, folder = main_settings.parent, main_settings.with_name("robustness")
    config = read_json(main_settings) | {"robustness": {"seeds": seeds, "fold_splits": fold_splits}}
    published = {fit: read_fit(fit.fold_files(results)) for fit in planned_fits(config)}
    fits = list(fit_rows(PUBLISHED, "As published", published, config["seeds"][0]))
    tests: list[dict[str, Any]] = []
    defect: list[dict[str, Any]] = []
    for name, sample, spec in planned_cases(config):
        scenario = scenarios(config["robustness"])[name]
        scores = read_scores(results, name, scenario, sample, spec)
        fits += fit_rows(name, scenario.change, scores, config["seeds"][0])
        if name == "corrected":
            tests += _permutation_tests(scores)
        if name == "bypassed":
            defect += _defect_rows(scores, published, results, config["trees"])
    benchmark = _experimental_benchmark(treated, controls)
    fits = [row | benchmark for row in fits]
    samples = [sample for sample in SAMPLES if sample in config["samples"]]
    tables = {
        "fits": fits,
        "permutation_tests": tests,
        "defect": defect,
        "trimming": _trimming(results, samples),
    }
    for name, rows in tables.items():
        write_frame(folder / f"{name}.csv", pd.DataFrame(rows))
    write_json(folder / "settings.json", config | {"scenarios": list(scenarios(config["robustness"]))})


def _experimental_benchmark(treated: Path, controls: Path) -> dict[str, float]:
    """The NSW difference in mean earnings, with Welch's standard error."""
    arms = [read_columns(path)["re78"] for path in (treated, controls)]
    variance = sum(arm.var(ddof=1) / len(arm) for arm in arms)
    return {"experimental_atet": arms[0].mean() - arms[1].mean(), "experimental_se": np.sqrt(variance)}


def read_scores(results: Path, name: str, scenario: Scenario, sample: str, spec: int) -> Scores:
    design = read_design(design_file(scenario, sample, spec, "dictionary.csv", results))
    alpha = read_columns(design_file(scenario, sample, spec, "alpha.csv", results))["alpha"]
    scores = {}
    with np.load(results / "robustness" / name / sample / f"spec{spec}" / "predictions.npz") as saved:
        for fit, predictions in saved.items():
            variant, seed = fit.split(":")
            table = score_table(design.treatment, design.outcome, Predictions(*predictions), alpha)
            scores[Fit(sample, spec, variant, int(seed))] = table
    return scores


def fit_rows(name: str, change: str, scores: Scores, reference_seed: int) -> Iterator[dict[str, Any]]:
    """A reduced fit is compared with its baseline at its own seed, and a baseline with its reference seed."""
    for fit, table in scores.items():
        baseline = fit.baseline(fit.seed if VARIANTS[fit.variant].reduced else reference_seed)
        effect = atet(table)
        row = (
            {"change": change, "scenario": name} | fit._asdict() | {"atet": effect.estimate, "se": effect.se}
        )
        row |= dict.fromkeys(_COMPARED, np.nan)
        if baseline != fit and baseline in scores:
            row |= zip(_COMPARED, map(float, compare(table, scores[baseline])), strict=True)
        yield row


def _permutation_tests(scores: Scores) -> Iterator[dict[str, Any]]:
    sample, spec, *_ = next(iter(scores))
    for name, variant in VARIANTS.items():
        if variant.reduced:
            full, reduced = (
                [table for fit, table in scores.items() if fit.variant == wanted]
                for wanted in (variant.baseline, name)
            )
            signs = compare_with_seeds(
                full, reduced, lambda a, b: 100 * sign_changes(a["contrast"], b["contrast"]).mean()
            )
            before, after = ([atet(table).estimate for table in tables] for tables in (full, reduced))
            yield {
                "sample": sample,
                "spec": spec,
                "variant": name,
                "sign_changes": signs.between,
                "seed_sign_changes": signs.within,
                "sign_changes_p": signs.p,
                "atet_change": np.mean(after) - np.mean(before),
                "atet_change_p": compare_with_seeds(before, after, lambda a, b: abs(a - b)).p,
            }


def _defect_rows(bypassed: Scores, published: Scores, results: Path, trees: int) -> Iterator[dict[str, Any]]:
    """Both have the same trees, so every difference is the stray rows'."""
    for fit in (fit for fit in bypassed if fit in published):
        stray_rows = sum(read_json(fit.folder(results) / "fit.json")["stray_rows_by_fold"])
        change, signs, *_ = compare(published[fit], bypassed[fit])
        shifts = published[fit]["contrast"] - bypassed[fit]["contrast"]
        yield fit._asdict() | {
            "stray_rows_per_tree": stray_rows / trees / len(FOLDS),
            "contrast_rms": np.sqrt(np.mean(shifts**2)),
            "sign_changes": signs,
            "atet_change": change,
        }


def _trimming(results: Path, samples: list[str]) -> list[dict[str, Any]]:
    rows = []
    for sample in samples:
        before = read_json(results / "samples" / sample / "trimming.json")
        after = read_json(results / "robustness" / "trimming" / sample / "trimming.json")
        sizes = {
            "sample": sample,
            "rows": after["rows"],
            "published_kept": before["kept"],
            "all_kept": after["kept"],
        }
        rows += [sizes | logit for logit in after["logits"]]
    return rows
