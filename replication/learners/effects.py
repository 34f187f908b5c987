"""The nuisances of a treatment effect, and the scores that follow from them. All learners are cross-fitted."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats, Indices
from replication.compiled.threads import Workers, one_blas_thread
from replication.engine.training import TrainingSet
from replication.inference.assignment import TARGETS, Assignment, assigned, truncation_for
from replication.inference.balancing import Functional, balanced_contrast
from replication.inference.fixed_effects import net_of_strata
from replication.inference.record import Contrast, OutcomeFit
from replication.inputs.treatment import is_binary
from replication.learners.balanced_columns import covariate_columns, fold_noise, predicted_columns
from replication.learners.ensemble import LEARNERS
from replication.learners.forests import conditional_variance, remaining_structure
from replication.learners.outcome import Outcome, OutcomeModel, learn_outcome
from replication.learners.problem import DOSE, Learner
from replication.learners.terms import Features, Scales, main_effects
from replication.learners.treatment import Treatment, learn_treatment


class Nuisances(NamedTuple):
    """Arrays are over all training rows. `y_hat`, `w_hat`, `effect` and `model` concern one treatment and y."""

    training: TrainingSet
    w: Floats
    treatment: Treatment
    outcomes: list[Outcome]
    """y and, with an instrument, the treatment that it moves."""
    expectations: Floats
    """Each arm's propensity, or one row with the expected treatment."""
    known: bool

    @property
    def w_hat(self) -> Floats:
        return self.expectations[0]

    @property
    def effect(self) -> Floats:
        return self.baseline_and_effect(self.outcomes[0])[1]

    @property
    def y_hat(self) -> Floats:
        return self.expected(self.outcomes[0])

    @property
    def model(self) -> OutcomeModel:
        return OutcomeModel(
            self.outcomes[0].model, self.treatment.origin, self.treatment.unit, self.treatment.arms != DOSE
        )

    def baseline_and_effect(self, outcome: Outcome, arm: int = 1) -> tuple[Floats, Floats]:
        effect = (outcome.means[arm] - outcome.means[0]) / self.treatment.unit
        return outcome.offset + outcome.means[0] - effect * self.treatment.origin, effect

    def expected(self, outcome: Outcome) -> Floats:
        baseline, effect = self.baseline_and_effect(outcome)
        return baseline + effect * self.w_hat

    def fit(self, outcome: Outcome, arm: int = 1) -> OutcomeFit:
        used = self.training.rows.used
        return OutcomeFit(
            *(values[used] for values in (*self.baseline_and_effect(outcome, arm), outcome.residual))
        )

    def centred(self, outcome: Outcome) -> tuple[Floats, Floats]:
        """The outcome and the treatment, less their expectations and their strata's effects."""
        effect = self.baseline_and_effect(outcome)[1]
        return net_of_strata(
            self.training.rows, outcome.residual + effect * (self.w - self.w_hat), self.w - self.w_hat, effect
        )

    def assignment(self, workers: Workers) -> Assignment:
        """Of one treatment."""
        rows, w = self.training.rows, self.w
        variance = (
            None if is_binary(w[rows.used]) else conditional_variance(self.training, w - self.w_hat, workers)
        )
        return assigned(
            rows,
            w,
            self.w_hat,
            truncation_for(w[rows.used]),
            known_propensity=self.known,
            truncates_by_target=True,
            dose_variance=variance,
        )

    def chance_against_baseline(self, arm: int) -> Floats:
        return self.expectations[arm] / self.expectations[[0, arm]].sum(axis=0).clip(1e-300)

    def arm_assignment(self, arm: int, names: Sequence[Any]) -> Assignment:
        """Of one of several arms against the first."""
        rows, pair = self.training.rows, self.expectations[[0, arm]].sum(axis=0)
        return assigned(
            rows,
            (self.w == arm) * 1.0,
            self.chance_against_baseline(arm),
            truncation_for((self.w[rows.used] == 0) * 1.0),
            known_propensity=self.known,
            truncates_by_target=True,
            names=[names[0], names[arm]],
            compared=np.isin(self.w, [0, arm]) * 1.0,
            compared_chance=pair,
        )

    def contrast(
        self,
        rows: Assignment,
        fits: Sequence[OutcomeFit] = (),
        alphas: Mapping[str, Floats] | None = None,
        functional: Functional | None = None,
        own: bool = True,
    ) -> Contrast:
        """With balanced scores for every target. Other `fits` and first guesses of α may replace those learned here.

        `own` says that the fits build on the outcome models learned here.
        """
        fits, used = [*(fits or map(self.fit, self.outcomes))], self.training.rows.used
        targets = ("all", "overlap") if rows.dose or len(fits) > 1 else TARGETS
        guesses = {
            target: rows.alpha(target) for target in (targets if functional is None else ["all"])
        } | dict(alphas or {})
        with one_blas_thread():
            balanced, prognoses = covariate_columns(self.treatment, self.outcomes, rows), []
            for place, (outcome, (baseline, effect, residual)) in enumerate(
                zip(self.outcomes, fits, strict=True)
            ):
                noise = fold_noise(outcome, self.treatment.folds, balanced, rows)
                prognoses.append(outcome.means.mean(axis=0)[used] - noise)
                if own:
                    fits[place] = OutcomeFit(baseline - noise, effect, residual + noise)
            contrast = Contrast(rows, fits[0], fits[1] if len(fits) > 1 else None)
            balanced = balanced.beside(predicted_columns(prognoses, rows))
            return balanced_contrast(contrast, balanced, guesses, functional)


def learn_nuisances(
    training: TrainingSet,
    y: Floats,
    w: Floats,
    known: Floats | None,
    workers: Workers,
    folds: Indices | None = None,
    *,
    uptake: Floats | None = None,
    arms: int | None = None,
    learners: Mapping[str, Learner] = LEARNERS,
    forest: bool = True,
) -> Nuisances:
    """`known` is E[w | X] or, with a number of `arms`, arms by rows of propensities.

    If w is an instrument, `uptake` is the treatment. With `forest`, an honest forest adds what the learners leave.
    """
    with one_blas_thread():
        treatment = learn_treatment(
            training, w, known is not None, workers, folds, arms, "splines" in learners
        )
        outcomes = [
            learn_outcome(treatment, values, learners, workers)
            for values in (y, uptake)
            if values is not None
        ]
        if forest:
            outcomes = [one.plus(remaining_structure(training, one.residual, workers)) for one in outcomes]
        if known is None:
            expectations = treatment.expectations()
            if not arms and treatment.arms != DOSE:
                expectations = treatment.origin + treatment.unit * expectations[1:]
    return Nuisances(
        training,
        w,
        treatment,
        outcomes,
        expectations if known is None else np.atleast_2d(known),
        known is not None,
    )


def named_scores(training: TrainingSet, names: list[Hashable]) -> Iterator[tuple[str, Floats]]:
    """The used rows' main effects, each under the name of its class."""
    scales = Scales(training)
    for factor in main_effects(scales):
        values = Features(scales, training.positions).factor(factor)
        yield str(names[factor.label]), values[training.rows.used].astype(np.float64)
