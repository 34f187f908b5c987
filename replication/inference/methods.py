"""The inference that every estimator of individual effects offers."""

from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.inference import averages
from replication.inference.design import with_intercept
from replication.inference.estimate import Estimate
from replication.inference.rate import Rate, rate, top_k
from replication.inference.residuals import Residuals
from replication.inputs.copies import copies_of
from replication.inputs.options import one_of
from replication.inputs.rows import RowDesign, finite_vector

_RATE_STREAM = 3
_FEWEST_PRIORITIES = 20
"""With fewer distinct values, an independent rule may order the rows just as the estimator does."""


class EffectInference:
    oob_prediction_: Any
    predict: Any

    def _sampled(self) -> tuple[RowDesign, int]:
        """The training rows' weights and clusters, and the fit's seed."""
        raise NotImplementedError

    def _residuals(self) -> Residuals:
        raise NotImplementedError

    def _in_sample_prediction(self) -> Floats:
        """What `predict` gives for the training X."""
        raise NotImplementedError

    def _refitted_prediction(self, learning: Mask) -> Floats:
        """For every training row, the effect that the `learning` rows alone predict."""
        raise NotImplementedError

    def _formulas(self) -> ModuleType:
        return averages

    def scores(self) -> Floats:
        """Each training row's doubly robust score, whose conditional mean is τ(x). NaN in rows of weight zero."""
        used = self._sampled()[0].used
        scores = np.full(len(used), np.nan)
        scores[used] = self._formulas().scores(self._residuals())
        return scores

    def average_effect(self, target: str = "all") -> Estimate:
        """The doubly robust average effect. A target that the data cannot identify is refused.

        Parameters
        ----------
        target : "all", "treated", "control" or "overlap"
            The rows to average over. "overlap" weights each by its variance of treatment, and so stays usable when
            propensities are extreme.

        Returns
        -------
        Estimate
        """
        one_of(target, "target", ("all", "treated", "control", "overlap"))
        residuals = self._residuals()
        if target in ("treated", "control"):
            _require_binary(residuals, f"target={target!r}")
        return self._formulas().average(residuals, target)

    def best_linear_projection(self, A: Any = None, target: str = "all") -> pd.DataFrame:
        """Regress the effects on an intercept and some columns.

        Parameters
        ----------
        A : table, optional
            A row for each training row. Categories become indicators, and missing values get an indicator too.
        target : "all" or "overlap"

        Returns
        -------
        DataFrame
            Each coefficient's `estimate`, cluster-robust `se`, `t` and `p`.
        """
        one_of(target, "target", ("all", "overlap"))
        rows, _ = self._sampled()
        rows.check_aligned(A=A)
        return self._formulas().projection(self._residuals(), with_intercept(A, rows.used), target)

    def calibration_test(self) -> pd.DataFrame:
        """Regress the outcome on the mean and on the differential held-out prediction.

        Coefficients of one mean good calibration. The p-values are one-sided, against zero, so a small one for the
        differential prediction is evidence of heterogeneity.
        """
        return self._formulas().calibration(self._residuals(), self.oob_prediction_[self._sampled()[0].used])

    def rate(self, priorities: Any = None, target: str = "autoc", *, baseline: Any = None) -> Rate:
        """The rank-weighted average effect of treating the training rows in order of priority.

        Parameters
        ----------
        priorities : one number for each training row, optional
            They must come from other data. Without them, the estimator is fitted again on half of the rows or
            clusters, and its predictions are judged on the other half.
        target : "autoc" or "qini"
        baseline : one number for each training row, optional
            Other priorities. The result is then the paired difference.

        Returns
        -------
        Rate
            An `Estimate` with the targeting curve `toc`.
        """
        one_of(target, "target", ("autoc", "qini"))
        (rows, seed), residuals = self._sampled(), self._residuals()
        _require_binary(residuals, "rate")
        rows.check_aligned(priorities=priorities, baseline=baseline)
        scores, generator = self.scores(), np.random.default_rng([seed, _RATE_STREAM])
        judged = rows.used
        if priorities is None:
            judged = judged & (generator.permutation(rows.units.max() + 1)[rows.units] % 2 == 0)
            rules = [self._refitted_prediction(rows.used & ~judged)]
        else:
            rules = [self._independent(priorities, "priorities")]
        if baseline is not None:
            rules.append(self._independent(baseline, "baseline"))
        cluster = np.unique(rows.units[judged], return_inverse=True)[1]
        few = self._formulas() is averages and rows.clustered
        return rate(
            scores[judged],
            [rule[judged] for rule in rules],
            rows.weight[judged],
            cluster,
            target,
            generator,
            few,
        )

    def _independent(self, priorities: Any, name: str) -> Floats:
        rule = finite_vector(priorities, name, len(self._sampled()[0].weight))
        if len(np.unique(rule)) >= _FEWEST_PRIORITIES and copies_of(
            rule, [self.oob_prediction_, self._in_sample_prediction()]
        ):
            raise ValueError(
                f"{name} are this estimator's own predictions for its training rows, and would find heterogeneity "
                "in noise. Call rate() without them, or learn them from other rows"
            )
        return rule

    def select(self, k: int, X: Any = None) -> Indices:
        """The positions of the `k` rows of highest predicted effect, best first. Ties go to the earlier row.

        Without X, the training rows are ranked by their held-out predictions.
        """
        return top_k(self.oob_prediction_ if X is None else self.predict(X), k)


def _require_binary(residuals: Residuals, purpose: str) -> None:
    if residuals.dose_variance is not None:
        raise ValueError(f"{purpose} needs a treatment coded 0 and 1")
