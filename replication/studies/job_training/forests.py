"""One fit of the study: the original forest, cross-fitted on one variant of the dictionary."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from replication.audit.variants import VARIANTS, represent
from replication.debiased.crossfit import cross_fit
from replication.debiased.dictionary import counterfactual_stack
from replication.files import write_columns, write_json
from replication.rcompat.forest import OriginalForest
from replication.rcompat.generator import r_generator
from replication.studies.job_training.certificates import read_representatives
from replication.studies.job_training.design import read_design


def fit_forests(
    dictionary: Path,
    classes: Path,
    variant: str,
    seed: int,
    trees: int,
    source: str,
    predictions: Path,
    record: Path,
) -> None:
    """Write the held-out predictions, and a record of what made them."""
    design = read_design(dictionary)
    inputs = represent(
        counterfactual_stack(design.covariates), read_representatives(classes), VARIANTS[variant]
    )
    mtry = inputs.budget_columns // 3
    generator = r_generator(seed)  # the folds share one stream, in order
    stray_rows = []

    def fit(matrix: NDArray[np.float64], outcome: NDArray[np.float64]) -> OriginalForest:
        forest = OriginalForest(trees, mtry, generator).fit(matrix, outcome)
        stray_rows.append(int(forest.stray_rows.sum()))
        return forest

    held_out = cross_fit(fit, inputs.matrix, design.treatment, design.outcome, design.fold)
    write_columns(predictions, {"row": design.row} | held_out._asdict())
    settings = {"columns": inputs.matrix.shape[1], "mtry": mtry, "trees": trees, "source": source}
    write_json(record, settings | {"stray_rows_by_fold": stray_rows})
