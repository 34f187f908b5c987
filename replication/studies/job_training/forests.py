"""One fit of the study: the original forest, cross-fitted on one variant of the dictionary."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.auditing.variants import VARIANTS, represent
from replication.debiased.crossfit import Predictions, cross_fit
from replication.debiased.dictionary import counterfactual_stack
from replication.files import write_columns, write_json
from replication.rcompat.forest import OriginalForest
from replication.rcompat.generator import r_generator
from replication.studies.job_training.certificates import read_representatives
from replication.studies.job_training.design import Design, read_design

# Fits one fold's forest to a matrix and an outcome.
FoldFitter = Callable[[Floats, Floats], Any]


def cross_fit_variant(
    design: Design,
    representatives: Indices,
    variant: str,
    learner: Callable[[Floats, int], FoldFitter],
) -> tuple[Predictions, dict[str, int]]:
    """The held-out predictions, and the forest's `columns` and `mtry`. `learner` is given its inputs and mtry."""
    matrix, budget_columns = represent(
        counterfactual_stack(design.covariates), representatives, VARIANTS[variant]
    )
    mtry = budget_columns // 3
    fit = learner(matrix, mtry)
    untreated, treated = np.split(matrix, 2)
    observed = np.where(design.treatment[:, None] == 1, treated, untreated)

    def predict_fold(held_out: Mask) -> Floats:
        return fit(observed[~held_out], design.outcome[~held_out]).predict(matrix[np.tile(held_out, 2)])

    return cross_fit(predict_fold, design.fold), {"columns": matrix.shape[1], "mtry": mtry}


class OriginalLearner:
    """The paper's forests for one fit. The folds share one random stream, in order."""

    def __init__(self, trees: int, seed: int) -> None:
        self.trees, self.generator = trees, r_generator(seed)
        self.stray_rows: list[int] = []

    def __call__(self, _inputs: Floats, mtry: int) -> FoldFitter:
        def fit(matrix: Floats, outcome: Floats) -> OriginalForest:
            forest = OriginalForest(self.trees, mtry, self.generator).fit(matrix, outcome)
            self.stray_rows.append(int(forest.stray_rows.sum()))
            return forest

        return fit


def fit_forests(
    dictionary: Path,
    classes: Path,
    variant: str,
    seed: int,
    trees: int,
    predictions: Path,
    record: Path,
) -> None:
    """Write the held-out predictions, and the forests' sizes."""
    design, learner = read_design(dictionary), OriginalLearner(trees, seed)
    held_out, sizes = cross_fit_variant(design, read_representatives(classes), variant, learner)
    write_columns(predictions, {"row": design.row} | held_out._asdict())
    write_json(record, sizes | {"trees": trees, "stray_rows_by_fold": learner.stray_rows})
