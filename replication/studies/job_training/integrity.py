"""Checks that the fold files agree with the raw data, with each other and with themselves."""

from pathlib import Path
from typing import Any

import numpy as np

from replication.auditing.variants import VARIANTS
from replication.debiased.crossfit import Predictions
from replication.debiased.scores import score_table
from replication.files import Columns, read_columns, read_json, take_rows
from replication.studies.checks import UNREADABLE, Findings, describe
from replication.studies.job_training.certificates import describe_classes
from replication.studies.job_training.design import Design, make_design
from replication.studies.job_training.folds import join_folds, read_fold
from replication.studies.job_training.layout import Fit
from replication.studies.job_training.samples import read_sample


def rebuild_case(
    findings: Findings, fits: list[Fit], trees: int, results: Path, data: Path
) -> dict[Fit, tuple[Columns, dict[str, Any]]]:
    """The scores and sizes of the readable fits of one sample and specification, from their fold files."""
    sample, spec, folder = fits[0].sample, fits[0].spec, fits[0].design_folder(results)
    try:
        raw = read_sample(data / "raw" / "nsw_treated.csv", data / "raw" / f"{sample}_controls.csv")
        design = make_design(raw, np.flatnonzero(read_columns(folder.parent / "trimming.csv")["kept"]), spec)
        alpha = read_columns(folder / "alpha.csv")["alpha"]
        certified = read_json(folder / "classes.json")
    except UNREADABLE as error:
        findings.require("Files", folder, False, describe(error))
        return {}
    classes = describe_classes(design)
    findings.require(
        "Certificates", folder / "classes.json", certified == classes, "differs from the raw data's"
    )

    rebuilt = {}
    for fit in fits:
        try:
            sizes = _check_record(findings, fit, trees, len(design.names), len(classes), results)
            scores = _rebuild_fit(findings, fit, design, alpha, results)
        except UNREADABLE as error:
            findings.require("Files", fit.folder(results), False, describe(error))
        else:
            if scores is not None:
                rebuilt[fit] = scores, sizes
    return rebuilt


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
        _require_equal(
            findings, "Same α in all variants", path, fold, {"alpha": alpha[held_out]}, "alpha.csv"
        )
        _require_equal(findings, "Predictions", path, fold, take_rows(forest, held_out), "predictions.csv")
        _require_equal(
            findings, "Scores", path, fold, scores, "the value rebuilt from the raw data, m0, m1 and α"
        )
        folds.append({"row": fold["row"]} | scores)
    return join_folds(folds)


def _require_equal(
    findings: Findings, group: str, path: Path, found: Columns, expected: Columns, origin: str
) -> None:
    differences = [
        f"{name} in row {found['row'][wrong][0]:.0f}"
        for name, values in expected.items()
        if (wrong := ~np.isclose(found[name], values, rtol=1e-12, atol=1e-12)).any()
    ]
    findings.require(group, path, not differences, f"{', '.join(differences)}: differs from {origin}")
