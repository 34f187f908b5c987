"""Checks that the fold files agree with the raw data, with each other and with themselves."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from replication.auditing.variants import VARIANTS
from replication.debiased.crossfit import Predictions
from replication.debiased.scores import score_table
from replication.files import Columns, read_columns, read_json, take_rows
from replication.studies.checks import UNREADABLE, Findings, describe
from replication.studies.job_training.design import Design, read_design
from replication.studies.job_training.folds import join_folds, read_fold
from replication.studies.job_training.layout import Fit

_ALPHA, _PREDICTIONS, _SCORES = "Same α in all variants", "Predictions", "Scores"
_TOLERANCE = 1e-12


def rebuild_fits(
    findings: Findings, fits: list[Fit], trees: int, prepared: Path, results: Path
) -> tuple[dict[Fit, Columns], dict[Fit, dict[str, Any]]]:
    """The scores and sizes of the readable fits, from their fold files. `prepared` holds recomputed dictionaries."""
    findings.tolerances |= dict.fromkeys(
        [_ALPHA, _PREDICTIONS, _SCORES], f"{_TOLERANCE:g}, absolute plus relative"
    )
    scores, sizes = {}, {}
    for folder, case in groupby(fits, key=lambda fit: fit.design_folder(prepared)):
        design, classes = read_design(folder / "dictionary.csv"), read_json(folder / "classes.json")
        for fit in case:
            try:
                sizes[fit] = _check_record(findings, fit, trees, len(design.names), len(classes), results)
                alpha = read_columns(fit.design_folder(results) / "alpha.csv")["alpha"]
                if rebuilt := _rebuild_fit(findings, fit, design, alpha, results):
                    scores[fit] = rebuilt
            except UNREADABLE as error:
                findings.require("Files", fit.folder(results), False, describe(error))
    return scores, sizes


def _check_record(
    findings: Findings, fit: Fit, trees: int, columns: int, classes: int, results: Path
) -> dict[str, Any]:
    variant, path = VARIANTS[fit.variant], fit.folder(results) / "fit.json"
    used = classes if variant.reduced else columns
    expected = {
        "columns": used,
        "mtry": (used if variant.budget_follows_columns else columns) // 3,
        "trees": trees,
    }
    record = read_json(path)
    recorded = {name: record[name] for name in expected}
    findings.require("Fit settings", path, recorded == expected, f"has {recorded}, not {expected}")
    return expected


def _rebuild_fit(
    findings: Findings, fit: Fit, design: Design, alpha: np.ndarray, results: Path
) -> Columns | None:
    """Recompute each score from the fold's predictions and α. None if the folds do not partition the rows."""
    forest = read_columns(fit.folder(results) / "predictions.csv")
    folds = []
    for number, path in enumerate(fit.fold_files(results), start=1):
        fold, held_out = read_fold(path), design.fold == number
        in_place = np.array_equal(fold["row"], design.row[held_out])
        if not findings.require("Folds partition the rows", path, in_place, "does not hold its fold's rows"):
            return None
        predictions = Predictions(fold["m0"], fold["m1"])
        scores = score_table(design.treatment[held_out], design.outcome[held_out], predictions, fold["alpha"])
        _require_equal(findings, _ALPHA, path, fold, {"alpha": alpha[held_out]}, "alpha.csv")
        _require_equal(findings, _PREDICTIONS, path, fold, take_rows(forest, held_out), "predictions.csv")
        _require_equal(
            findings, _SCORES, path, fold, scores, "the value rebuilt from the raw data, m0, m1 and α"
        )
        folds.append({"row": fold["row"]} | scores)
    return join_folds(folds)


def _require_equal(
    findings: Findings, group: str, path: Path, found: Columns, expected: Columns, origin: str
) -> None:
    differences = [
        f"{name} in row {found['row'][wrong][0]:.0f}"
        for name, values in expected.items()
        if (wrong := ~(np.abs(found[name] - values) <= _TOLERANCE * (1 + np.abs(values)))).any()
    ]
    findings.require(group, path, not differences, f"{', '.join(differences)}: differs from {origin}")
