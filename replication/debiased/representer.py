"""The Riesz stage on a user's data: bounded terms, free of collinearity, and run to convergence."""

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import one_blas_thread
from replication.debiased.crossfit import held_out_masks
from replication.debiased.riesz import RieszProblem, lasso_riesz, noise_level, unpenalised_riesz
from replication.engine.training import TrainingSet
from replication.errors import NotIdentifiedError
from replication.learners.effects import Nuisances
from replication.learners.terms import Features, Scales, main_effects

MAX_SWEEPS = 200_000
# A column is collinear if the earlier ones leave less than this share of its sum of squares.
_COLLINEAR = 1e-7
# In standard deviations. Beyond it a term stays level, or one outlier would get an enormous α.
_TERM_RANGE = 4
_FEWEST_ARM_ROWS = 5
"""In each arm, that must hold other than a term's commonest value. Fewer would be picked out one by one."""
_MOST_CELLS = 20_000_000
_SUSPECT_SHARE = 0.6
"""Terms whose imbalance is below this share of the Lasso's threshold are not even offered to it."""


def filled(covariates: pd.DataFrame) -> pd.DataFrame:
    """Missing values replaced by the column's median, and flagged in an indicator column."""
    missing = covariates.isna()
    flags = missing.loc[:, missing.any()].astype(float).add_suffix(" is missing")
    # An observed value: a mean would give an indicator a third level, from which the Riesz stage extrapolates.
    typical = covariates.quantile(0.5, interpolation="lower")
    return pd.concat([covariates.fillna(typical).fillna(0), flags], axis=1)


def independent_columns(gram: Floats) -> Mask:
    """The columns that are not combinations of earlier ones, by a Cholesky factorisation that skips the rest."""
    factor, kept = np.zeros_like(gram), np.zeros(len(gram), dtype=bool)
    for j in range(len(gram)):
        remainder = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        kept[j] = remainder[0] > _COLLINEAR * gram[j, j]
        if kept[j]:
            factor[j:, j] = remainder / np.sqrt(remainder[0])
    return kept


def riesz_terms(training: TrainingSet, treated: Mask, nuisances: Nuisances) -> Floats:
    """Rows by standardised terms: all that predicts w, and then every covariate."""
    scales = Scales(training)
    selected = nuisances.treatment.confounders
    terms = [*dict.fromkeys([*filter(None, selected), *((factor,) for factor in main_effects(scales))])]
    values = Features(scales, training.positions).matrix(terms[: max(_MOST_CELLS // len(treated), 20)])
    unusual = values != np.median(values, axis=1, keepdims=True)
    values = values[
        np.minimum(unusual[:, treated].sum(axis=1), unusual[:, ~treated].sum(axis=1)) >= _FEWEST_ARM_ROWS
    ]
    return _standard(_standard(values).clip(-_TERM_RANGE, _TERM_RANGE)).T


def _standard(values: Floats) -> Floats:
    deviations = values.std(axis=1, keepdims=True)
    return ((values - values.mean(axis=1, keepdims=True)) / np.maximum(deviations, 1e-9))[
        deviations[:, 0] > 1e-9
    ]


def held_out_alpha(
    basis: Floats,
    functional: Floats,
    first_guess: Floats,
    folds: Indices,
    weight: Floats,
    cluster: Indices | None,
) -> Floats:
    """The `first_guess` of α, plus the Lasso's repair of whatever imbalance it clearly leaves."""
    imbalance = functional - basis * first_guess[:, None]
    imbalance *= weight[:, None]
    alpha, level = first_guess.copy(), noise_level(basis.shape[1])
    with one_blas_thread():
        for held_out in held_out_masks(folds):
            kept = np.flatnonzero(~held_out)
            part = imbalance[kept]
            errors = np.linalg.norm(part, axis=0) + np.finfo(float).tiny
            suspects = np.union1d(
                [0, 1], np.flatnonzero(np.abs(part.sum(axis=0)) / errors > _SUSPECT_SHARE * level)
            )
            weighted = basis[np.ix_(kept, suspects)] * np.sqrt(weight[kept, None])
            gram, part = weighted.T @ weighted / len(kept), part[:, suspects]
            problem = RieszProblem(
                weighted, part, gram, part.mean(axis=0), None if cluster is None else cluster[kept]
            )
            alpha[held_out] += basis[np.ix_(np.flatnonzero(held_out), suspects)] @ _fit(problem, level)
    return alpha


def _fit(problem: RieszProblem, level: float) -> Floats:
    # Collinear terms, such as the interaction of a category that one arm lacks, can leave the Lasso unbounded.
    kept = np.flatnonzero(independent_columns(problem.gram))
    start = np.pad(unpenalised_riesz(problem.restricted(np.arange(2))), (0, len(kept) - 2))
    fit = lasso_riesz(problem.restricted(kept), start, MAX_SWEEPS, level)
    if not fit.converged:
        raise NotIdentifiedError(
            f"the Lasso of the Riesz stage did not converge in {MAX_SWEEPS:,} sweeps. Some covariates barely vary "
            "in one treatment arm, so the arms hardly overlap",
            "Trim the sample or use fewer covariates",
        )
    # The Lasso only selects. Its shrinkage would leave bias, and standard errors that are too small.
    selected = np.union1d([0, 1], kept[fit.coefficients != 0])
    coefficients = np.zeros(len(problem.target))
    coefficients[selected] = unpenalised_riesz(problem.restricted(selected))
    return coefficients
