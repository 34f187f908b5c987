"""The study's Riesz stage, with the start and the stopping rule of Chernozhukov, Newey and Singh's programs."""

from math import ceil
from pathlib import Path

import numpy as np

from replication.arrays import Floats
from replication.debiased.estimands import ATET
from replication.debiased.riesz import cross_fit_riesz, lasso_riesz, riesz_problem, unpenalised_riesz
from replication.files import write_columns
from replication.studies.job_training.design import read_design

_MAX_SWEEPS = 999


def fit_representers(dictionary: Path, coefficients: Path, alpha: Path) -> None:
    """Write each fold's ρ, and each row's α from the ρ that did not see it."""
    design = read_design(dictionary)
    rhos, held_out_alpha = cross_fit_riesz(_fit, design.treatment, design.covariates, design.fold)
    write_columns(
        coefficients, {"term": design.names} | {f"fold{k}": rho for k, rho in enumerate(rhos, start=1)}
    )
    write_columns(alpha, {"row": design.row, "alpha": held_out_alpha})


def _fit(treatment: Floats, covariates: Floats) -> Floats:
    problem = riesz_problem(ATET, treatment, covariates)
    width = len(problem.target)
    few = ceil(width / (40 if width > 60 else 4))
    start = unpenalised_riesz(riesz_problem(ATET, treatment, covariates[:, :few]))
    # Padded at its end, as in the original, although the interaction columns then do not line up.
    return lasso_riesz(problem, np.pad(start, (0, width - len(start))), _MAX_SWEEPS).coefficients
