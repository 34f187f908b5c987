"""One split into folds: the Riesz stage and the outcome stage."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.compiled.threads import Workers
from replication.debiased.dictionary import dictionary
from replication.debiased.dose import dose_curves, fit_dose_curves, predict_along_dose
from replication.debiased.outcomes import default_predictions, forest_corrections, predict_by_arm
from replication.debiased.representer import held_out_alpha, riesz_terms
from replication.engine.training import Plan, TrainingSet
from replication.errors import NotIdentifiedError
from replication.inference.assignment import Assignment, assigned, truncation_for
from replication.inference.overlap import judge_overlap, require_unexplained
from replication.inference.record import Contrast, NamedColumns, OutcomeFit, Scores, outcome_fit
from replication.learners.effects import Nuisances, learn_nuisances
from replication.learners.forests import conditional_variance


class CrossFitting(NamedTuple):
    """The rows of positive weight, and the learners' settings."""

    dose: bool
    target: str
    training: TrainingSet
    covariates: NamedColumns
    frame: pd.DataFrame
    w: Floats
    """The treatment, or the instrument if there is one."""
    known_propensity: Floats | None
    outcome_model: Any
    plan: Plan
    workers: Workers
    generator: np.random.Generator

    def contrast(self, y: Floats, uptake: Floats | None, folds: Indices) -> Contrast:
        """`uptake` is the treatment that an instrument moves."""
        training, w, known, variance = self.training, self.w, self.known_propensity, None
        learned = learn_nuisances(training, y, w, known, None, folds)
        if self.dose:
            require_unexplained(w, learned.w_hat)
            variance = conditional_variance(training, w - learned.w_hat, self.workers)
        rows = assigned(
            training.rows,
            w,
            learned.w_hat,
            truncation_for(w),
            known_propensity=known is not None,
            dose_variance=variance,
        )
        if self.dose:
            return self._dose_contrast(rows, y, learned, folds)
        targets = (
            [] if known is not None else ["all"] if uptake is not None else ["all", "treated", "control"]
        )
        alphas = self._alphas(rows, targets, learned, folds)
        outcome, first = self._arms(y, learned, folds), None
        if uptake is not None:
            first = self._arms(
                uptake, learn_nuisances(training, uptake, w, learned.w_hat, None, folds), folds
            )
        scores = [
            Scores(target, rows.share(target), outcome.effect, alpha, outcome.residual)
            for target, alpha in alphas.items()
        ]
        return Contrast(rows, outcome, first, scores)

    def _alphas(
        self, rows: Assignment, targets: list[str], learned: Nuisances, folds: Indices
    ) -> dict[str, Floats]:
        """For the targets that are identified. The default one must be."""
        terms, alphas = riesz_terms(self.training, self.w == 1, learned), {}
        basis, slopes = dictionary(self.w, terms), dictionary(1.0, terms) - dictionary(0.0, terms)
        for target in targets:
            try:
                inverses, functional = self._inverses(rows, target), rows.share(target)[:, None] * slopes
                alphas[target] = held_out_alpha(
                    basis, functional, inverses, folds, self.training.rows.weight, rows.groups
                )
            except NotIdentifiedError:
                if target == self.target:
                    raise
        return alphas

    def _inverses(self, rows: Assignment, target: str) -> Floats:
        with warnings.catch_warnings(
            action="ignore"
        ):  # refuse before the work; α's own balance is judged later
            judge_overlap(rows, self.covariates, target, inverses := rows.alpha(target))
        return inverses

    @property
    def _weights(self) -> Floats | None:
        return None if (self.training.rows.weight == 1).all() else self.training.rows.weight

    def _arms(self, y: Floats, learned: Nuisances, folds: Indices) -> OutcomeFit:
        if self.outcome_model is None:
            m0, m1 = default_predictions(self.training, self.plan, self.w, y, learned, folds, self.workers)
        else:
            m0, m1 = predict_by_arm(
                self.outcome_model, self.frame, self.w, y, folds, self.generator, self._weights
            )
        return outcome_fit(self.training.rows.used, y, self.w, m0, m1 - m0)

    def _dose_contrast(self, rows: Assignment, y: Floats, learned: Nuisances, folds: Indices) -> Contrast:
        training, w, weight = self.training, self.w, self.training.rows.weight
        line = outcome_fit(
            training.rows.used, y, w, learned.y_hat - learned.effect * learned.w_hat, learned.effect
        )
        origin, unit, inverses = w.mean(), float(w.std()), self._inverses(rows, "all")
        terms, dose = riesz_terms(training, rows.centred > 0, learned), (w - origin) / unit
        curves, slopes = dose_curves(dose, (learned.w_hat - origin) / unit)
        basis = np.hstack([dictionary(dose, terms), curves])
        functional = np.hstack([dictionary(1.0, terms) - dictionary(0.0, terms), slopes])
        alpha = held_out_alpha(basis, functional, inverses * unit, folds, weight, rows.groups) / unit
        if self.outcome_model is None:
            bend, slope = fit_dose_curves(line.residual, curves, slopes, folds, weight)
            rest = forest_corrections(training, self.plan, None, line.residual - bend, folds, self.workers).m0
            residual, slope = line.residual - bend - rest, line.effect + slope / unit
        else:
            spread = float(rows.centred.std())
            level, slope = predict_along_dose(
                self.outcome_model, self.frame, w, spread, y, folds, self.generator, self._weights
            )
            residual = y - level
        return Contrast(rows, line, None, [Scores("all", rows.share("all"), slope, alpha, residual)])
