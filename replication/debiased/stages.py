"""One split into folds: the Riesz stage, the outcome stage and the scores of any estimand."""

import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.compiled.threads import Workers
from replication.debiased.crossfit import Predictions
from replication.debiased.dose import dose_curves, fit_dose_curves, predict_along_dose, tangents
from replication.debiased.estimands import Estimand
from replication.debiased.outcomes import default_predictions, forest_corrections, predict_by_arm
from replication.debiased.representer import held_out_alpha, riesz_terms
from replication.debiased.scores import score_table
from replication.engine.training import Plan, TrainingSet
from replication.files import Columns
from replication.inference.overlap import judge_overlap, require_unexplained
from replication.inference.residuals import Residuals
from replication.learners.effects import Nuisances, gathered, learn_nuisances
from replication.learners.forests import conditional_variance


class CrossFitting(NamedTuple):
    """The rows of positive weight, and the learners' settings."""

    estimand: Estimand
    training: TrainingSet
    groups: list[list[Hashable]]
    frame: pd.DataFrame
    assigned: Floats
    """The treatment, or the instrument if there is one."""
    known_propensity: Floats | None
    outcome_model: Any
    plan: Plan
    workers: Workers
    generator: np.random.Generator

    def scores(self, y: Floats, uptake: Floats | None, folds: Indices) -> tuple[Columns, Residuals]:
        """`uptake` is the treatment that an instrument moves."""
        training, w, known = self.training, self.assigned, self.known_propensity
        learned = learn_nuisances(training, y, w, known, None, folds)
        variance = None
        if self.estimand.dose:
            require_unexplained(w, learned.w_hat)
            variance = conditional_variance(training, w - learned.w_hat, self.workers)
        rows = gathered(
            training,
            self.groups,
            y - learned.y_hat,
            w,
            learned.w_hat,
            learned.effect,
            known is not None,
            variance,
        )
        alpha = self._alpha(rows, learned, folds)
        scores = score_table(w, y, self._predictions(y, learned, folds), alpha, self.estimand)
        if uptake is not None:
            first = learn_nuisances(training, uptake, w, learned.w_hat, None, folds)
            psi = score_table(w, uptake, self._predictions(uptake, first, folds), alpha, self.estimand)["psi"]
            scores |= {"uptake": uptake, "uptake_psi": psi}
        return scores, rows

    def _alpha(self, rows: Residuals, learned: Nuisances, folds: Indices) -> Floats:
        estimand, w = self.estimand, self.assigned
        inverses = rows.balancing_weights(estimand.target)
        first_guess = estimand.balancing_weights(w, inverses)
        if rows.known_propensity and not estimand.dose:
            return first_guess
        with warnings.catch_warnings(
            action="ignore"
        ):  # refuse before the work; α's own balance is judged later
            judge_overlap(rows, estimand.target, inverses)
        terms, unit = riesz_terms(self.training, rows.w > 0 if estimand.dose else w == 1, learned), 1.0
        if estimand.dose:
            dose, expected, unit = self._standard_dose(learned)
            parts = zip(estimand.riesz_columns(dose, terms), dose_curves(dose, expected), strict=True)
            basis, functional = map(np.hstack, parts)
        else:
            basis, functional = estimand.riesz_columns(w, terms)
        weight = self.training.rows.weight
        return held_out_alpha(basis, functional, first_guess * unit, folds, weight, rows.groups) / unit

    def _standard_dose(self, learned: Nuisances) -> tuple[Floats, Floats, float]:
        origin, unit = self.assigned.mean(), float(self.assigned.std())
        return (self.assigned - origin) / unit, (learned.w_hat - origin) / unit, unit

    def _predictions(self, y: Floats, learned: Nuisances, folds: Indices) -> Predictions:
        training, w, model, weight = (
            self.training,
            self.assigned,
            self.outcome_model,
            self.training.rows.weight,
        )
        weights = None if (weight == 1).all() else weight
        if not self.estimand.dose:
            if model is None:
                return default_predictions(training, self.plan, w, y, learned, folds, self.workers)
            return predict_by_arm(model, self.frame, w, y, folds, self.generator, weights)
        if model is not None:
            spread = float((w - learned.w_hat).std())
            return tangents(
                w, *predict_along_dose(model, self.frame, w, spread, y, folds, self.generator, weights)
            )
        dose, expected, unit = self._standard_dose(learned)
        line = learned.y_hat + learned.effect * (w - learned.w_hat)
        bend, slope = fit_dose_curves(y - line, *dose_curves(dose, expected), folds, weight)
        rest = forest_corrections(training, self.plan, None, y - line - bend, folds, self.workers).m0
        return tangents(w, line + bend + rest, learned.effect + slope / unit)
