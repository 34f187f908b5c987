"""A trimmed sample's folds and dictionary, which every fit of a specification shares."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.debiased.dictionary import dictionary, dictionary_names
from replication.files import Columns, as_matrix, read_columns, take_rows, write_columns
from replication.rcompat.generator import r_generator, r_permutation
from replication.studies.job_training.covariates import standardised_covariates
from replication.studies.job_training.layout import FOLDS, PAPER_FOLD_SEED
from replication.studies.job_training.samples import read_sample


class Design(NamedTuple):
    row: NDArray[np.int64]  # in the untrimmed sample
    fold: NDArray[np.int64]
    treatment: Floats
    outcome: Floats
    covariates: Floats
    names: list[str]  # of the dictionary's columns


def assign_folds(size: int, seed: int) -> NDArray[np.int64]:
    folds = np.empty(size, dtype=np.int64)
    folds[r_permutation(size, r_generator(seed))] = np.resize(FOLDS, size)
    return folds


def make_design(
    sample: Columns, rows: NDArray[np.int64], spec: int, fold_seed: int = PAPER_FOLD_SEED
) -> Design:
    covariates = take_rows(standardised_covariates(sample, spec), rows)
    return Design(
        row=rows,
        fold=assign_folds(len(rows), fold_seed),
        treatment=sample["treatment"][rows],
        outcome=sample["re78"][rows],
        covariates=as_matrix(covariates),
        names=dictionary_names(list(covariates)),
    )


def build_dictionary(
    treated: Path, controls: Path, trimming: Path, spec: int, fold_seed: int, table: Path
) -> None:
    """Write each kept row's fold, outcome and dictionary b(W, X)."""
    kept = np.flatnonzero(read_columns(trimming)["kept"])
    design = make_design(read_sample(treated, controls), kept, spec, fold_seed)
    terms = dict(zip(design.names, dictionary(design.treatment, design.covariates).T, strict=True))
    write_columns(table, {"row": design.row, "fold": design.fold, "outcome": design.outcome} | terms)


def read_design(table: Path) -> Design:
    terms = read_columns(table)
    row, fold, outcome = terms.pop("row"), terms.pop("fold"), terms.pop("outcome")
    covariates = as_matrix(terms)[:, 2 : len(terms) // 2 + 1]
    return Design(row.astype(int), fold.astype(int), terms["treatment"], outcome, covariates, list(terms))
