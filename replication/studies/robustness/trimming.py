"""Trimming by a maximum-likelihood logit with an intercept, where that exists."""

from pathlib import Path
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy.linalg import orth
from scipy.optimize import linprog
from scipy.special import expit, log_expit

from replication.arrays import Floats, Mask
from replication.studies.job_training.samples import trim

_MARGIN = 1e-6
_SCORE_TOLERANCE = 1e-9


class _StableLogit(sm.Logit):
    """statsmodels' likelihood overflows at the indices of several hundred that specification 3 reaches."""

    def cdf(self, index: Floats) -> Floats:
        return expit(index)

    def loglike(self, params: Floats) -> float:
        return float(log_expit((2 * self.endog - 1) * (self.exog @ params)).sum())


def trim_converged(treated: Path, controls: Path, rows: Path, summary: Path) -> None:
    trim(treated, controls, rows, summary, converged_logit)


def converged_logit(matrix: Floats, treated: Mask) -> tuple[Floats, dict[str, Any]]:
    """With no maximum to converge to, every row gets the same probability, so that the logit trims none."""
    # Equal rows are computed once, so that they get equal probabilities.
    distinct, which = np.unique(sm.add_constant(matrix), axis=0, return_inverse=True)
    basis = _orthogonal(distinct)
    separated = int(separated_rows(basis[which], treated).sum())
    if not separated:
        optimiser = {
            "method": "minimize",
            "min_method": "trust-exact",
            "gtol": _SCORE_TOLERANCE,
            "maxiter": 500,
        }
        model = _StableLogit(treated * 1.0, basis[which])
        fit = model.fit(disp=False, skip_hessian=True, warn_convergence=False, **optimiser)
        if fit.mle_retvals["converged"]:
            return fit.predict(basis)[which], {"separated_rows": 0, "converged": True}
    return np.full(len(treated), treated.mean()), {"separated_rows": separated, "converged": False}


def separated_rows(matrix: Floats, treated: Mask) -> Mask:
    """The rows that some direction puts strictly on their own arm's side, with no row on the wrong side.

    One linear programme finds some of them, so it is repeated on the rest.
    """
    separated = np.zeros(len(treated), dtype=bool)
    while not separated.all():
        signed = np.where(treated[~separated], 1, -1)[:, None] * _orthogonal(matrix[~separated])
        solution = linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1))
        if not solution.success:
            raise ValueError(f"the search for separation failed: {solution.message}")
        found = signed @ solution.x > _MARGIN
        if not found.any():
            break
        separated[np.flatnonzero(~separated)[found]] = True
    return separated


def _orthogonal(matrix: Floats) -> Floats:
    """Columns of unit mean square with the same span. High powers of earnings are nearly collinear."""
    return orth(matrix) * np.sqrt(len(matrix))
