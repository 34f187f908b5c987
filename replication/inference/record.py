"""The record of scores: all that an estimator hands to inference.

A row's doubly robust score is share·effect + α·residual. An average effect is the weighted sum of the scores over
that of the shares.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats, Mask
from replication.inference.assignment import TARGETS, Assignment
from replication.inputs.rows import RowDesign

NamedColumns = Callable[[], Iterator[tuple[str, Floats]]]


class OutcomeFit(NamedTuple):
    """An outcome model in the rows of positive weight, learned without each row."""

    baseline: Floats
    """The prediction without treatment."""
    effect: Floats
    residual: Floats
    """The outcome less the prediction at the row's own treatment."""

    def observed(self, treatment: Floats) -> Floats:
        return self.baseline + self.effect * treatment + self.residual


def outcome_fit(used: Mask, y: Floats, w: Floats, baseline: Floats, effect: Floats) -> OutcomeFit:
    """From arrays over all training rows."""
    return OutcomeFit(baseline[used], effect[used], (y - baseline - effect * w)[used])


class Scores(NamedTuple):
    """The parts of each row's score, for one target."""

    target: str
    share: Floats
    effect: Floats
    alpha: Floats
    residual: Floats
    inflation: Floats | float = 1.0
    """What makes up, in a variance, for the part of each row's error that its strata absorbed."""


class Contrast(NamedTuple):
    """One treatment against its baseline, from one split into folds."""

    assignment: Assignment
    outcome: OutcomeFit
    uptake: OutcomeFit | None = None
    """With an instrument, the treatment as a second outcome. Effects are then ratios of the two."""
    learned: Sequence[Scores] = ()
    """For the targets whose α the estimator learned itself. The others' α are inverse propensities."""
    learned_uptake: Sequence[Scores] = ()
    targets: Sequence[str] = tuple(TARGETS)
    symmetric: bool = False
    """Whether a ratio keeps the symmetric interval that it had when it was stored, in format 3."""

    def scores(self, target: str) -> Scores:
        if learned := [scores for scores in self.learned if scores.target == target]:
            return learned[0]
        rows, (_, effect, residual) = self.assignment, self.outcome
        return Scores(target, rows.share(target), effect, rows.alpha(target), residual)

    def first_stage(self, target: str) -> Scores:
        """Of the instrument's effect on the treatment, which has the α of its effect on the outcome."""
        assert self.uptake is not None
        plain = self.scores(target)._replace(effect=self.uptake.effect, residual=self.uptake.residual)
        return next((scores for scores in self.learned_uptake if scores.target == target), plain)


class Predictions(NamedTuple):
    """An estimator's individual effects for all training rows, with a column for each arm if there are several."""

    held_out: Callable[[], Any]
    in_sample: Callable[[], Floats]
    """What `predict` gives for the training X."""
    refitted: Callable[[Mask], Floats]
    """What it would give after a fit to these rows alone."""
    new_rows: Callable[[Any], Any]
    """`predict` itself."""


class ScoreRecord(NamedTuple):
    """What is slow to compute, and not always needed, is a function."""

    contrasts: dict[Any, list[Contrast]]
    """Under each arm's name, or None for the only treatment: one for each split into folds."""
    rows: RowDesign
    seed: int
    table: Callable[[], pd.DataFrame]
    """The covariates given to `fit`, less the constant ones."""
    covariates: NamedColumns
    """Each covariate's normal scores or indicators in the used rows, on which overlap is judged."""
    predictions: Predictions | None = None
    target: str = "all"
    """The default."""
    grf: bool = False
    """Whether grf's formulas apply."""
    encodings: Callable[[], dict[Any, list[Any]]] = dict
    """For each column of the `table`, those in its split class, and those that it absorbs or is absorbed by."""
    instruments: dict[str, Floats] | None = None
    """By name, in the used rows. If there are several, the contrasts hold their combination."""

    @property
    def first(self) -> Contrast:
        return next(iter(self.contrasts.values()))[0]

    @property
    def instrumented(self) -> bool:
        return self.first.uptake is not None

    @property
    def targets(self) -> list[str]:
        """Those that this kind of treatment allows."""
        of_arms = ("treated", "control") if self.instrumented or self.first.assignment.dose else ()
        return [target for target in self.first.targets if target not in of_arms]

    def alpha(self, arm: Any, target: str) -> Floats:
        """The mean over the splits."""
        return np.mean([split.scores(target).alpha for split in self.contrasts[arm]], axis=0)

    def predictor(self, purpose: str) -> Predictions:
        if self.predictions is None:
            raise ValueError(f"this estimator predicts no individual effects, so {purpose}")
        return self.predictions

    def held_out_effects(self) -> pd.DataFrame:
        """The used rows by arms."""
        effects = np.asarray(self.predictor("there are none to show or to judge").held_out())
        return pd.DataFrame(effects.reshape(len(effects), -1)[self.rows.used], columns=list(self.contrasts))
