"""The instrumental forest."""

import warnings
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.engine.models.instrumental import InstrumentalModel
from replication.engine.training import TrainingSet
from replication.forest.centred import Centred, CentredForest, grow
from replication.forest.fitted import FittedForest
from replication.forest.options import options_of
from replication.inference.assignment import assigned, truncation_for
from replication.inference.averages import first_stage_moments
from replication.inference.instruments import REFUSED_STRENGTH, describe_first_stage, strength
from replication.inference.record import Contrast, ScoreRecord, outcome_fit
from replication.inference.variance import solve_average
from replication.inputs.sample import read_sample, refuse_copies
from replication.inputs.treatment import is_binary, read_expectation, read_propensity, read_treatment
from replication.learners.effects import learn_nuisances
from replication.learners.forests import conditional_variance


class InstrumentalForest(CentredForest):
    """Estimate the effect τ(x) that solves Σ αᵢ(x)·(1, z̃ᵢ)·(ỹᵢ − c − τ·w̃ᵢ) = 0, where z is an instrument for w.

    Here α are the forest weights, and a tilde marks a variable less its expectation given X (Athey, Tibshirani and
    Wager 2019). With binary w and z, τ(x) is the effect among the compliers at x. The parameters are those of
    `CausalForest`, except that `min_node_size` and `alpha` concern the instrument.

    `average_effect()` is the local average effect (LATE): the instrument's doubly robust average effect on y, over
    that on w. Projections and group effects are among the compliers too. Each is refused if its first stage has an
    F below 10, and comes with a warning below 30.
    """

    _model = InstrumentalModel

    def fit(
        self,
        X: Any,
        y: Any,
        w: Any,
        z: Any,
        *,
        y_hat: Any = None,
        w_hat: Any = None,
        z_hat: Any = None,
        sample_weight: Any = None,
        clusters: Any = None,
        strata: Any = None,
        controls: Any = None,
        certify: Any = None,
    ) -> Self:
        """Grow the forest for outcome `y`, treatment `w` and instrument `z`, each binary or continuous.

        `z_hat` is E[z | X]. The other arguments are those of `CausalForest.fit`.
        """
        aligned = {"z": z, "y_hat": y_hat, "w_hat": w_hat, "z_hat": z_hat}
        covariates, rows, y, w = read_sample(
            X,
            y,
            w,
            sample_weight=sample_weight,
            clusters=clusters,
            strata=strata,
            controls=controls,
            certify=certify,
            **aligned,
        )
        z = read_treatment(z, "z", rows.used)
        refuse_copies(covariates, z, "instrument, which leaves no overlap")
        y_hat = read_expectation(y_hat, "y_hat", len(y))
        w_hat, z_hat = read_propensity(w_hat, w, "w", rows), read_propensity(z_hat, z, "z", rows)
        training = self._designed(self._read(covariates, rows), y, z, "instrument")
        fitted, centred, self._stage_effects = self._learn(training, y, w, z, y_hat, w_hat, z_hat)
        self._instrument_variance: Floats | None = None
        self._keep_centred(fitted, centred._replace(known_propensity=z_hat is not None))
        first = solve_average(first_stage_moments(self._stages(), "overlap"))
        if strength(first) < REFUSED_STRENGTH:
            warnings.warn(
                f"weak instrument: {describe_first_stage(first)}, so the effects are unreliable", stacklevel=2
            )
        return self

    def _learn(
        self, training: TrainingSet, y: Floats, w: Floats, z: Floats, *expected: Floats | None
    ) -> tuple[FittedForest, Centred, list[Floats]]:
        """The forest, its data, and the instrument's held-out effects on y and on w."""
        plan, (y_hat, w_hat, z_hat) = options_of(self).plan(training.classes), expected
        if self._follows_grf:
            pairs = [(y, y_hat), (w, w_hat), (z, z_hat)]
            y_hat, w_hat, z_hat = (self._grf_expectation(training, plan, *pair) for pair in pairs)
            moment = training.rows.weight * (z - z_hat)
            effects = [
                np.full(len(y), moment @ part / (moment @ (z - z_hat) or 1))
                for part in (y - y_hat, w - w_hat)
            ]
        else:  # the instrument is the treatment of a reduced form and of a first stage
            learned = learn_nuisances(training, y, z, z_hat, self._workers, uptake=w)
            y_hat, w_hat = (
                learned.expected(outcome) if given is None else given
                for outcome, given in zip(learned.outcomes, (y_hat, w_hat), strict=True)
            )
            z_hat, effects = (
                learned.w_hat,
                [learned.baseline_and_effect(outcome)[1] for outcome in learned.outcomes],
            )
        centred = Centred(y, w, y_hat, w_hat, truncation_for(z[training.rows.used]), z, z_hat)
        if not self._follows_grf:
            fits = _stage_fits(training, centred, effects)
            centred = centred._replace(contrast=learned.contrast(learned.assignment(self._workers), fits))
        return (
            grow(training, plan, InstrumentalModel, centred, self._follows_grf, self._workers),
            centred,
            effects,
        )

    def score_record(self) -> ScoreRecord:
        check_is_fitted(self)
        training, z = self._fitted.training, np.asarray(self._centred.z)
        if (
            self._centred.contrast is None
            and self._instrument_variance is None
            and not is_binary(z[training.rows.used])
        ):
            self._instrument_variance = conditional_variance(training, z - self.z_hat_, self._workers)
        return self._stages()

    def _stages(self) -> ScoreRecord:
        rows, centred, z, z_hat = (
            self._fitted.training.rows,
            self._centred,
            np.asarray(self._centred.z),
            self.z_hat_,
        )
        assignment = assigned(
            rows,
            z,
            z_hat,
            centred.truncation,
            known_propensity=centred.known_propensity,
            dose_variance=self._instrument_variance,
        )
        contrast = centred.contrast or Contrast(
            assignment, *_stage_fits(self._fitted.training, centred, self._stage_effects)
        )
        return self._record({None: [contrast]}, predictions=self._predictions())

    def _refitted(self, learning: Mask) -> Self:
        training, centred, part = self._fitted.training, self._centred, copy(self)
        z_hat, rows = centred.z_hat if centred.known_propensity else None, training.rows.among(learning)
        variables = centred.y, centred.w, np.asarray(centred.z)
        part._fitted = self._learn(training._replace(rows=rows), *variables, None, None, z_hat)[0]
        return part

    @property
    def z_hat_(self) -> Floats:
        """Each training row's E[z | X], learned without the row."""
        check_is_fitted(self)
        return np.array(self._centred.z_hat)


def _stage_fits(training: TrainingSet, centred: Centred, effects: list[Floats]) -> Any:
    """The reduced form and the first stage."""
    stages = zip((centred.y, centred.w), (centred.y_hat, centred.w_hat), effects, strict=True)
    z, z_hat = np.asarray(centred.z), np.asarray(centred.z_hat)
    return [
        outcome_fit(training.rows.used, values, z, expected - effect * z_hat, effect)
        for values, expected, effect in stages
    ]
