"""The stack's parts. The first are the outcome's own learners; the others learn the effect from what those leave."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.learners.effects import Nuisances
from replication.learners.ensemble import LEARNERS, CrossFit, cross_fit, weighted_fits
from replication.learners.kernel import kernel
from replication.learners.network import natural_link, network
from replication.learners.outcome import Outcome, OutcomeModel
from replication.learners.problem import DOSE, Learner, Model, Problem
from replication.learners.terms import Scales
from replication.streams import Stream

EFFECT_LEARNERS: Mapping[str, Learner] = {"effect splines": LEARNERS["splines"], "kernel": kernel}
"""They regress the centred outcome on the centred treatment (Nie and Wager 2021), which withstands poor overlap."""
PROGNOSIS = "predicted outcome"
_NETWORKS = 3
"""For each fold. Their mean has 4% less error than one, and more gain little. The further ones have a link."""


class Prognosis(NamedTuple):
    """An effect that equals the predicted outcome. With its weight, it stands for effects that are proportional."""

    model: Model
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def predict(self, scales: Scales, positions: Positions, treatments: list[float]) -> Floats:
        return np.outer(treatments, self.model.predict(scales, positions, treatments).mean(axis=0))


class Part(NamedTuple):
    models: list[OutcomeModel]
    """One without each fold."""
    held_out: Floats


def fit_parts(
    learned: Nuisances, outcome: Outcome, y: Floats, w: Floats, precision: Floats, workers: Workers
) -> dict[str, Part]:
    """`y` and `w` are the outcome and the treatment, centred."""
    treatment, generator = learned.treatment, Stream.STACK.generator(learned.training.seed)
    folds, fits = treatment.folds, dict(outcome.parts)
    if "network" in fits:
        linked = partial(network, link=natural_link(outcome.problem))
        further = (
            cross_fit(linked, outcome.problem, folds, generator, workers) for _ in range(_NETWORKS - 1)
        )
        fits["network"] = weighted_fits([fits["network"], *further], np.full(_NETWORKS, 1 / _NETWORKS))
    parts = {name: as_part(fit, treatment.unit, treatment.arms != DOSE) for name, fit in fits.items()}
    unit = float(np.abs(w).max() * (w / np.abs(w).max())[learned.training.rows.used].std())
    slope = Problem(treatment.inputs.weighted(precision), y, w / unit, DOSE)
    for name, learner in EFFECT_LEARNERS.items():
        parts[name] = as_part(cross_fit(learner, slope, folds, generator, workers), unit, False)
    whole = weighted_fits([*outcome.parts.values()], outcome.weights)
    return parts | {
        PROGNOSIS: Part(
            [OutcomeModel(Prognosis(model), 0.0, 1.0, False) for model in whole.models],
            whole.held_out.mean(axis=0),
        )
    }


def as_part(fit: CrossFit, unit: float, two_valued: bool) -> Part:
    return Part(
        [OutcomeModel(model, 0.0, unit, two_valued) for model in fit.models],
        (fit.held_out[1] - fit.held_out[0]) / unit,
    )
