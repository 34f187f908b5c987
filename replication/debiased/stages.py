"""One split into folds: the Riesz stage and the outcome stage."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.compiled.threads import Workers
from replication.debiased.dictionary import dictionary
from replication.debiased.dose import dose_functional, dose_steps, predict_along_dose
from replication.debiased.outcomes import default_predictions, predict_by_arm
from replication.debiased.representer import held_out_alpha, riesz_terms
from replication.engine.training import Plan, TrainingSet
from replication.errors import NotIdentifiedError
from replication.inference.assignment import Assignment
from replication.inference.overlap import judge_overlap, require_unexplained
from replication.inference.record import Contrast, NamedColumns, OutcomeFit, outcome_fit
from replication.learners.effects import Nuisances, learn_nuisances
from replication.learners.outcome import Outcome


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
        known = self.known_propensity
        learned = learn_nuisances(
            self.training, y, self.w, known, self.workers, folds, uptake=uptake, forest=self.dose
        )
        require_unexplained(self.w, learned.w_hat)
        rows = learned.assignment(self.workers)
        if self.dose:
            return self._dose_contrast(rows, y, learned, folds)
        targets = (
            [] if known is not None else ["all"] if uptake is not None else ["all", "treated", "control"]
        )
        alphas = self._alphas(rows, targets, learned, folds)
        fits = [
            self._arms(values, learned, outcome, folds)
            for values, outcome in zip((y, uptake), learned.outcomes, strict=False)
        ]
        return learned.contrast(rows, fits, alphas, own=self.outcome_model is None)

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
        ):  # refuse before the work; balance is judged later, on α itself
            judge_overlap(rows, self.covariates, target, None)
        return rows.alpha(target)

    @property
    def _weights(self) -> Floats | None:
        return None if (self.training.rows.weight == 1).all() else self.training.rows.weight

    def _arms(self, y: Any, learned: Nuisances, outcome: Outcome, folds: Indices) -> OutcomeFit:
        if self.outcome_model is None:
            m0, m1 = default_predictions(
                self.training,
                self.plan,
                self.w,
                y,
                *learned.baseline_and_effect(outcome),
                folds,
                self.workers,
            )
        else:
            m0, m1 = predict_by_arm(
                self.outcome_model, self.frame, self.w, y, folds, self.generator, self._weights
            )
        return outcome_fit(self.training.rows.used, y, self.w, m0, m1 - m0)

    def _dose_contrast(self, rows: Assignment, y: Floats, learned: Nuisances, folds: Indices) -> Contrast:
        """The straight line in the dose serves for the overlap-weighted effect."""
        w, fit, steps = (
            self.w,
            learned.fit(learned.outcomes[0]),
            dose_steps(self.w, float(rows.centred.std())),
        )
        if self.outcome_model is not None:
            level, slope = predict_along_dose(
                self.outcome_model, self.frame, w, steps, y, folds, self.generator, self._weights
            )
            fit = OutcomeFit(level - slope * w, slope, y - level)
        functional = dose_functional(w, rows.w_hat, fit.effect, steps)
        curved = learned.contrast(
            rows, [fit], {"all": rows.alpha("all") * steps.share}, functional, self.outcome_model is None
        )
        return curved._replace(learned=[*curved.learned, learned.contrast(rows).scores("overlap")])
