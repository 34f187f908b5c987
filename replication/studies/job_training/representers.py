"""The study's Riesz stage, with the start and the stopping rule of Chernozhukov, Newey and Singh's programs."""

from math import ceil
from pathlib import Path

import numpy as np

from replication.arrays import Floats
from replication.debiased.crossfit import held_out_masks
from replication.debiased.dictionary import dictionary as expand
from replication.debiased.riesz import RieszProblem, lasso_riesz, unpenalised_riesz
from replication.files import write_columns
from replication.studies.job_training.design import read_design

_MAX_SWEEPS = 999


def fit_representers(dictionary: Path, coefficients: Path, alpha: Path) -> None:
    """Write each fold's ρ, and each row's α from the ρ that did not see it."""
    design = read_design(dictionary)
    treatment, covariates, rhos, held_out_alpha = (
        design.treatment,
        design.covariates,
        [],
        np.empty(len(design.row)),
    )
    for held_out in held_out_masks(design.fold):
        rhos.append(_fit(treatment[~held_out], covariates[~held_out]))
        held_out_alpha[held_out] = expand(treatment[held_out], covariates[held_out]) @ rhos[-1]
    write_columns(
        coefficients, {"term": design.names} | {f"fold{k}": rho for k, rho in enumerate(rhos, start=1)}
    )
    write_columns(alpha, {"row": design.row, "alpha": held_out_alpha})


def _problem(treatment: Floats, covariates: Floats) -> RieszProblem:
    """Of the part of the ATET that is not observed, E[W·γ(0, X)]."""
    basis, functional = expand(treatment, covariates), treatment[:, None] * expand(0.0, covariates)
    return RieszProblem(basis, functional, basis.T @ basis / len(basis), functional.mean(axis=0))


def _fit(treatment: Floats, covariates: Floats) -> Floats:
    problem = _problem(treatment, covariates)
    width = len(problem.target)
    few = ceil(width / (40 if width > 60 else 4))
    start = unpenalised_riesz(_problem(treatment, covariates[:, :few]))
    # Padded at its end, as in the original, although the interaction columns then do not line up.
    return lasso_riesz(problem, np.pad(start, (0, width - len(start))), _MAX_SWEEPS).coefficients
