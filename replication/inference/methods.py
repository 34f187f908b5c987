"""The inference that every estimator of individual effects offers."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.inference import averages
from replication.inference.estimate import Estimate
from replication.inference.groups import Identify
from replication.inference.policies import PolicyAnalysis, Rewards
from replication.inference.rate import Rate, rate, top_k
from replication.inference.residuals import ONE_TREATMENT, Assignment, Residuals
from replication.inputs.copies import copies_of
from replication.inputs.options import one_of
from replication.inputs.rows import finite_vector
from replication.rendering.tables import Table

_RATE_STREAM = 3
_FEWEST_PRIORITIES = 20
"""With fewer distinct values, an independent rule may order the rows just as the estimator does."""


class EffectInference(PolicyAnalysis):
    predict: Any
    y_hat_: Any

    def _residuals(self) -> Residuals:
        raise NotImplementedError

    def _formulas(self) -> ModuleType:
        return averages

    def scores(self) -> Floats:
        """Each training row's doubly robust score, whose conditional mean is τ(x). NaN in rows of weight zero."""
        used = self._sampled()[0].used
        scores = np.full(len(used), np.nan)
        scores[used] = self._formulas().scores(self._residuals())
        return scores

    def _identified(self) -> dict[Any, Identify]:
        return {None: partial(averages.identified_moments, self._residuals())}

    def _average(self, target: str, subset: Mask | None) -> Estimate:
        if subset is not None:
            return super()._average(target, subset)
        residuals = self._residuals()
        residuals.require_target(target)
        return self._formulas().average(residuals, target)

    def _projection(self, design: pd.DataFrame, target: str) -> pd.DataFrame:
        return self._formulas().projection(self._residuals(), design, target)

    def _rewards(self) -> Rewards:
        """An arm's mean, plus its own rows' part of the correction in the scores."""
        rows, used = self._residuals(), self._sampled()[0].used
        rows.require_binary("a policy")
        scores, arms = self._formulas().scores(rows), np.column_stack([1 - rows.treatment, rows.treatment])
        control = self.y_hat_[used] - rows.w_hat * rows.effect - arms[:, 0] * (scores - rows.effect)
        reach = arms * np.abs(rows.balancing_weights("all"))[:, None]
        return Rewards(ONE_TREATMENT, np.column_stack([control, control + scores]), reach)

    def _assignment(self, target: str) -> Assignment:
        return self._residuals().assignment(target)

    def _summarised_targets(self) -> tuple[str, ...]:
        return self._targets if self._residuals().dose_variance is None else ("all", "overlap")

    def _findings(self) -> list[str | Table]:
        rows = self._residuals()
        if rows.dose_variance is not None:
            return ["The treatment is a dose, so effects are slopes: per unit of it."]
        lowest, highest = rows.w_hat.min(), rows.w_hat.max()
        chances = f"is {lowest:.3f}" if lowest == highest else f"runs from {lowest:.3f} to {highest:.3f}"
        return [f"{rows.treatment.sum():,.0f} rows were treated. The propensity {chances}."]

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
        residuals.require_binary("rate")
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
