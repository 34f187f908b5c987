"""The study's Riesz stage, with the start and the stopping rule of Chernozhukov, Newey and Singh's programs."""

from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from replication.debiased.crossfit import held_out_masks
from replication.debiased.dictionary import dictionary as terms
from replication.debiased.riesz import lasso_riesz, unpenalised_riesz
from replication.files import write_columns
from replication.studies.job_training.design import read_design

Array = NDArray[np.float64]
_MAX_SWEEPS = 999


def fit_representers(dictionary: Path, coefficients: Path, alpha: Path) -> None:
    """Write each fold's ρ, and each row's α from the ρ that did not see it."""
    design = read_design(dictionary)
    table = {"term": np.array(design.names)}
    held_out_alpha = np.empty(len(design.row))
    for fold, held_out in enumerate(held_out_masks(design.fold), start=1):
        rho = table[f"fold{fold}"] = _fit(design.treatment[~held_out], design.covariates[~held_out])
        held_out_alpha[held_out] = terms(design.treatment[held_out], design.covariates[held_out]) @ rho
    write_columns(coefficients, table)
    write_columns(alpha, {"row": design.row, "alpha": held_out_alpha})


def _fit(treatment: Array, covariates: Array) -> Array:
    basis, functional = _atet_problem(treatment, covariates)
    width = basis.shape[1]
    few = ceil(width / (40 if width > 60 else 4))
    start = unpenalised_riesz(*_atet_problem(treatment, covariates[:, :few]))
    # Padded at its end, as in the original, although the interaction columns then do not line up.
    return lasso_riesz(basis, functional, np.pad(start, (0, width - len(start))), _MAX_SWEEPS).coefficients


def _atet_problem(treatment: Array, covariates: Array) -> tuple[Array, Array]:
    return terms(treatment, covariates), treatment[:, None] * terms(0.0, covariates)
