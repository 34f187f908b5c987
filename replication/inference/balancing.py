"""Riesz weights that balance strata and covariates, and residuals that are net of them.

If Σ α·f(X) = 0, any error of the outcome model along f cancels from the estimate. α may depend on X and the treatment
in any way without bias, so this needs no folds.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from replication.arrays import Floats, Mask
from replication.errors import NotIdentifiedError
from replication.inference.assignment import Assignment
from replication.inference.fixed_effects import FixedEffects
from replication.inference.record import Contrast, OutcomeFit, Scores

_LEAST_KEPT_SHARE = 0.1
_COLUMN_CAUTION = 1.5
"""1 is the correction HC2, and 2 is HC3. With 100 covariates in 500 rows, their errors are 10% too small and large."""
_LEAST_VARIATION = 1e-6
_PRIOR_ROWS = 2.0
"""Keeps nearly collinear columns from being balanced at any cost."""


class Balanced(NamedTuple):
    """Functions of X in the used rows."""

    columns: Floats
    """Rows by functions, each of variance one."""
    penalty: Floats
    """A ridge penalty, per row. Zero balances a column exactly."""
    rows_needed: Floats
    """With fewer effective rows, exact balance would cost too much variance, and the penalty rises."""
    from_outcome: Mask
    """Columns that were learned from y. Residuals are not regressed on them, which would take out real noise."""

    def penalties(self, rows: Assignment, alpha: Floats) -> Floats:
        size = (rows.weight @ np.abs(alpha)) ** 2 / (((rows.weight * alpha) ** 2).sum() or 1.0) or 1.0
        return self.penalty + np.where(
            self.rows_needed, _PRIOR_ROWS / size + np.maximum(self.rows_needed / size - 1, 0), 0
        )

    def regression(self, rows: Assignment) -> Projection:
        """On the columns that do not come from the outcome."""
        plain = ~self.from_outcome
        return Projection(
            rows,
            self.columns[:, plain],
            self.penalties(rows, rows.centred)[plain],
            rows.weight * rows.compared,
        )

    def beside(self, other: Balanced) -> Balanced:
        joined: list[Any] = [np.hstack(pair) for pair in zip(self, other, strict=True)]
        return Balanced(*joined)


class Functional(NamedTuple):
    """What α must reproduce: for each of the `curves` in the treatment, Σ α·curve = Σ share·slope."""

    share: Floats
    curves: Floats
    slopes: Floats
    """Both are rows by curves, and the first curve is the treatment itself."""


class Projection:
    """Weighted ridge regression on the balanced columns, with the strata absorbed."""

    def __init__(self, rows: Assignment, columns: Floats, penalty: Floats, weight: Floats) -> None:
        self.weight = weight / (weight.sum() or 1.0)
        self.strata = FixedEffects(rows.strata, self.weight)
        self.columns = self.strata.absorb(columns)
        rooted = self.columns * np.sqrt(self.weight)[:, None]
        self.gram = rooted.T @ rooted
        self.factor = linalg.cho_factor(self.gram + np.diag(penalty + 1e-9))

    def residuals(self, values: Floats) -> Floats:
        values = self.strata.absorb(values)
        return values - self.columns @ linalg.cho_solve(
            self.factor, ((values.T * self.weight) @ self.columns).T
        )

    def kept_share(self, alpha: Floats, rows: Assignment) -> Floats:
        """As `FixedEffects.kept_share`, for the columns."""
        weighted, inverse = self.weight * alpha, linalg.cho_solve(self.factor, np.eye(len(self.gram)))
        totals = sparse.csc_array((weighted, rows.cluster, np.arange(len(alpha) + 1))) @ self.columns
        taken = np.einsum("ij,ij->i", totals @ (2 * inverse - inverse @ self.gram @ inverse), totals)
        return 1 - taken / np.maximum(np.bincount(rows.cluster, weighted * alpha), np.finfo(float).tiny)


def balanced_contrast(
    contrast: Contrast, balanced: Balanced, alphas: Mapping[str, Floats], functional: Functional | None = None
) -> Contrast:
    """With scores for each target of which `alphas` has a first guess. α is zero if no comparison is left."""
    rows, learned, learned_uptake = contrast.assignment, [*contrast.learned], []
    cleaning = balanced.regression(rows)
    for target, guess in alphas.items():
        wanted = functional or _mean_slope(
            rows, rows.share(target), None if target == "overlap" else contrast.outcome.effect
        )
        if (alpha := _balanced_alpha(rows, balanced, target, guess, wanted)) is None:
            learned.append(Scores(target, wanted.share, contrast.outcome.effect, 0 * guess, 0 * guess))
            continue
        if target == "overlap":  # what varies is what the strata and the columns leave
            wanted = _mean_slope(rows, alpha**2 * (rows.weight @ wanted.share) / (rows.weight @ alpha**2))
        inflations = (
            _inflation(cleaning.strata.kept_share(alpha, rows.cluster), rows),
            _inflation(cleaning.kept_share(alpha, rows), rows) ** _COLUMN_CAUTION,
        )
        learned.append(_net_scores(rows, cleaning, target, wanted, alpha, contrast.outcome, *inflations))
        if contrast.uptake is not None:
            learned_uptake.append(
                _net_scores(rows, cleaning, target, wanted, alpha, contrast.uptake, *inflations)
            )
    return contrast._replace(learned=learned, learned_uptake=learned_uptake)


def within_subset(rows: Assignment, scores: Scores, subset: Mask | None) -> Scores:
    """A subset that cuts through strata is balanced again within them, or other rows' effects would leak in."""
    if subset is None or not rows.small_strata:
        return scores
    rows = rows._replace(weight=rows.weight * subset)
    nothing = Balanced(np.empty((len(subset), 0)), np.empty(0), np.empty(0), np.empty(0, bool))
    wanted = _mean_slope(rows, scores.share)
    if (alpha := _balanced_alpha(rows, nothing, scores.target, scores.alpha, wanted)) is None:
        raise NotIdentifiedError(f"no overlap: in these rows, {rows.strata_names} fixes the treatment")
    cleaning, fit = (
        Projection(rows, *nothing[:2], rows.weight * rows.compared),
        OutcomeFit(0 * alpha, scores.effect, scores.residual),
    )
    inflation = _inflation(cleaning.strata.kept_share(alpha, rows.cluster), rows)
    return _net_scores(rows, cleaning, scores.target, wanted, alpha, fit, inflation)


def _mean_slope(rows: Assignment, share: Floats, effect: Floats | None = None) -> Functional:
    """With the predicted `effect` among the slopes, its noise cannot reach the estimate."""
    slopes = np.ones((len(share), 1))
    if effect is not None and np.ptp(effect) > 1e-9 * np.abs(effect).max():
        slopes = np.column_stack([slopes, (effect - np.median(effect)) / np.ptp(effect)])
    return Functional(share, (rows.treatment - rows.weight @ rows.treatment)[:, None] * slopes, slopes)


def _balanced_alpha(
    rows: Assignment, balanced: Balanced, target: str, guess: Floats, wanted: Functional
) -> Floats | None:
    """The least change to the guess, in proportion to each row's own weight. None if the treatment is fixed."""
    local = rows.local_weight(target)
    if not (weighed := rows.weight * local > 0).any() or not np.ptp(rows.treatment[weighed]):
        return None
    projection = Projection(rows, balanced.columns, balanced.penalties(rows, guess), rows.weight * local)
    start = np.divide(guess, local, out=np.zeros(len(guess)), where=local > 0)
    centred = wanted.curves - projection.weight @ wanted.curves
    scale = np.maximum(np.sqrt(projection.weight @ centred**2), np.finfo(float).tiny)
    curves = centred / scale
    left = projection.residuals(np.column_stack([start, curves]))
    if projection.weight @ (left[:, 1] * curves[:, 0]) < _LEAST_VARIATION:
        return None
    alpha, directions = local * left[:, 0], local[:, None] * left[:, 1:]
    missing = (rows.weight * wanted.share) @ wanted.slopes / scale - (rows.weight * alpha) @ curves
    return alpha + directions @ np.linalg.lstsq((curves.T * rows.weight) @ directions, missing, rcond=1e-6)[0]


def _inflation(kept: Floats, rows: Assignment) -> Floats:
    return 1 / np.sqrt(np.maximum(kept, _LEAST_KEPT_SHARE))[rows.cluster]


def _net_scores(
    rows: Assignment,
    cleaning: Projection,
    target: str,
    wanted: Functional,
    alpha: Floats,
    fit: OutcomeFit,
    by_strata: Floats,
    by_columns: Floats | float = 1.0,
) -> Scores:
    """The estimate stays Σ (share·effect + α·residual). What α cancels leaves the residual, and what it finds joins the
    effect, so that the scores vary as the estimate does."""
    weight, unit = rows.weight, float(np.abs(fit.residual).max()) or 1.0
    scale = np.maximum(wanted.curves.std(axis=0), np.finfo(float).tiny)
    left = cleaning.residuals(np.column_stack([fit.residual / unit, wanted.curves / scale]))
    rooted = left * np.sqrt(cleaning.weight)[:, None]
    coefficients = np.linalg.lstsq(rooted[:, 1:], rooted[:, 0], rcond=1e-4)[0]
    effect = fit.effect + unit * (wanted.slopes / scale) @ coefficients
    effect += weight @ (wanted.share * (fit.effect - effect) + alpha * fit.residual) / (weight @ wanted.share)
    residual = unit * (left[:, 0] - left[:, 1:] @ coefficients) * by_columns
    residual -= alpha * (weight @ (alpha * residual)) / (weight @ alpha**2)
    return Scores(target, wanted.share, effect, alpha, residual, by_strata)
