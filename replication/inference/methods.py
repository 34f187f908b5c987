"""The inference that every estimator of individual effects offers."""

from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inference import averages
from replication.inference.averages import Residuals
from replication.inference.estimate import Estimate
from replication.inference.rate import Rate, rate
from replication.inputs.options import one_of
from replication.inputs.rows import RowDesign, finite_vector
from replication.inputs.treatment import is_binary

_RATE_STREAM = 3


class EffectInference:
    def _sampled(self) -> tuple[RowDesign, int]:
        """The training rows' weights and clusters, and the fit's seed."""
        raise NotImplementedError

    def _residuals(self) -> Residuals:
        raise NotImplementedError

    def scores(self) -> Floats:
        raise NotImplementedError

    def average_effect(self, target: str = "all") -> Estimate:
        """The doubly robust average effect over "all" rows, the "treated" or the "control".

        "overlap" weights each row by its variance of treatment, and stays usable when propensities are extreme.
        """
        one_of(target, "target", ("all", "treated", "control", "overlap"))
        residuals = self._residuals()
        if target == "overlap":
            return averages.overlap_effect(residuals)
        if target != "all":
            _require_binary(residuals, f"target={target!r}")
        if is_binary(residuals.treatment):
            averages.warn_of_poor_overlap(residuals.w_hat, target)
        if target == "all":
            return averages.mean_score(self.scores()[self._sampled()[0].used], residuals)
        return averages.effect_in_arm(residuals, treated=target == "treated")

    def best_linear_projection(self, A: Any = None, target: str = "all") -> pd.DataFrame:
        """Regress the scores on an intercept and the columns of `A`, with cluster-robust HC3 errors."""
        one_of(target, "target", ("all", "overlap"))
        residuals = self._residuals()
        self._sampled()[0].check_aligned(A=A)
        design = averages.with_intercept(A, len(self._sampled()[0].weight))[self._sampled()[0].used]
        if target == "overlap":
            _require_binary(residuals, "target='overlap'")
            return averages.overlap_projection(residuals, design)
        return averages.projection(
            self.scores()[self._sampled()[0].used], design, residuals.weight, residuals.cluster
        )

    def calibration_test(self) -> pd.DataFrame:
        """Regress the outcome on the mean and on the differential out-of-bag prediction.

        Coefficients of one mean a well calibrated forest. The p-values are one-sided, against zero, so a small
        one for the differential prediction is evidence of heterogeneity.
        """
        return averages.calibration(self._residuals())

    def rate(self, priorities: Any, target: str = "autoc", *, baseline: Any = None) -> Rate:
        """The rank-weighted average effect, "autoc" or "qini", of treating this forest's rows by `priorities`.

        Priorities must come from other data. With `baseline` priorities, the result is the paired difference.
        """
        one_of(target, "target", ("autoc", "qini"))
        residuals, used = self._residuals(), self._sampled()[0].used
        _require_binary(residuals, "rate")
        self._sampled()[0].check_aligned(priorities=priorities, baseline=baseline)
        rules = [finite_vector(priorities, "priorities", len(used))[used]]
        if baseline is not None:
            rules.append(finite_vector(baseline, "baseline", len(used))[used])
        generator = np.random.default_rng([self._sampled()[1], _RATE_STREAM])
        return rate(self.scores()[used], rules, residuals.weight, residuals.cluster, target, generator)


def _require_binary(residuals: Residuals, purpose: str) -> None:
    if not is_binary(residuals.treatment):
        raise ValueError(f"{purpose} needs a treatment coded 0 and 1")
