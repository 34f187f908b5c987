"""The fold files: each held-out row's predictions and orthogonal score."""

from pathlib import Path

import numpy as np

from replication.debiased.crossfit import Predictions, held_out_masks
from replication.debiased.scores import score_table
from replication.files import Columns, concatenate, read_columns, take_rows, write_columns
from replication.studies.job_training.design import read_design

FOLD_COLUMNS = ["row", "treatment", "outcome", "m_observed", "m0", "m1", "contrast", "alpha", "psi"]


def score_fit(dictionary: Path, alpha: Path, predictions: Path, folds: list[Path]) -> None:
    design, predicted = read_design(dictionary), read_columns(predictions)
    held_out = Predictions(predicted["m0"], predicted["m1"])
    scores = {"row": design.row} | score_table(
        design.treatment, design.outcome, held_out, read_columns(alpha)["alpha"]
    )
    for path, rows in zip(folds, held_out_masks(design.fold), strict=True):
        write_columns(path, take_rows(scores, rows))


def read_fold(path: Path) -> Columns:
    fold = read_columns(path)
    if list(fold) != FOLD_COLUMNS:
        raise ValueError(f"{path} must have the columns {', '.join(FOLD_COLUMNS)}.")
    return fold


def join_folds(folds: list[Columns]) -> Columns:
    """A fit's rows in sample order, with their fold."""
    joined = concatenate(
        [fold | {"fold": np.full(len(fold["row"]), k)} for k, fold in enumerate(folds, start=1)]
    )
    return take_rows(joined, np.argsort(joined["row"]))


def read_fit(fold_files: list[Path]) -> Columns:
    return join_folds([read_fold(path) for path in fold_files])
