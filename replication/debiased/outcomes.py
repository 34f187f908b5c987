"""The outcome stage on a user's data: folds, and one model for each treatment arm."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import Workers
from replication.debiased.crossfit import Predictions, cross_fit, held_out_masks
from replication.debiased.representer import filled
from replication.forest.engine.training import Plan, TrainingSet
from replication.inputs.rows import read_rows
from replication.nuisance.effects import Nuisances
from replication.nuisance.forests import forest_mean, trusted_share
from replication.nuisance.learner import deal_folds

_LEAST_ARM = 2
_FIRST_FOREST_STREAM = 10


def random_folds(
    treatment: Floats, clusters: Indices | None, count: int, generator: np.random.Generator
) -> Indices:
    """Folds from 1. Rows, or whole clusters, are dealt out in order of treatment, so every fold gets both arms."""
    units = np.arange(len(treatment)) if clusters is None else clusters
    if units.max() + 1 < count:
        kind = "rows" if clusters is None else "clusters"
        raise ValueError(f"{count} folds need at least as many {kind}, but there are {units.max() + 1}")
    return deal_folds(units, treatment, count, generator) + 1


def check_folds(folds: NDArray[Any], treatment: Floats, clusters: Indices | None) -> None:
    if clusters is not None and (pd.Series(folds).groupby(clusters).nunique() > 1).any():
        raise ValueError("folds must keep each cluster whole")
    for label, held_out in zip(np.unique(folds), held_out_masks(folds), strict=True):
        treated, controls = int(treatment[~held_out].sum()), int((1 - treatment[~held_out]).sum())
        if min(treated, controls) < _LEAST_ARM:
            raise ValueError(
                f"too few rows: the folds other than {label} hold {treated} treated and {controls} controls, "
                f"and each arm needs at least {_LEAST_ARM}"
            )


def predict_by_arm(
    model: Any,
    covariates: pd.DataFrame,
    treatment: Floats,
    outcome: Floats,
    folds: NDArray[Any],
    generator: np.random.Generator,
    weight: Floats | None = None,
) -> Predictions:
    """Cross-fit a clone of `model` in each arm. No product w·x is formed, so none can become a candidate."""
    if not get_tags(model).input_tags.allow_nan:
        covariates = filled(covariates)
    # Classes certified on every row, and not only an arm's, route the held-out rows alike under any encoding.
    extra = {"certify": covariates} if has_fit_parameter(model, "certify") else {}
    unseeded = [
        name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
    ]

    def predict_arm(arm: int, held_out: Mask) -> Floats:
        seeds = {name: int(generator.integers(2**31)) for name in unseeded}
        rows = ~held_out & (treatment == arm)
        weights = {} if weight is None else {"sample_weight": weight[rows]}
        fitted = clone(model).set_params(**seeds).fit(covariates[rows], outcome[rows], **extra, **weights)
        return np.ravel(fitted.predict(covariates[held_out]))

    predictions = cross_fit(lambda held_out: [predict_arm(arm, held_out) for arm in (0, 1)], folds)
    if not np.isfinite(predictions).all():
        raise ValueError("outcome_model predicted a missing or infinite value")
    return predictions


def default_predictions(
    training: TrainingSet,
    plan: Plan,
    treatment: Floats,
    outcome: Floats,
    nuisances: Nuisances,
    folds: NDArray[Any],
    workers: Workers,
) -> Predictions:
    """The cross-fitted regression, and as much of a forest on its errors in each arm as holds out of sample."""
    m0 = nuisances.y_hat - nuisances.w_hat * nuisances.effect
    errors, weight = outcome - m0 - treatment * nuisances.effect, training.rows.weight
    streams = iter(range(_FIRST_FOREST_STREAM, _FIRST_FOREST_STREAM + 2 * len(folds)))

    def predict_arm(arm: int, held_out: Mask) -> Floats:
        rows = np.flatnonzero(~held_out & (treatment == arm))
        design = read_rows(len(rows), weight[rows], None, None)
        part = training._replace(positions=training.positions.take(rows, axis=1), rows=design)
        queries = training.positions.take(np.flatnonzero(held_out), axis=1)
        return forest_mean(part, plan, errors[rows], workers, next(streams), queries)

    found = cross_fit(lambda held_out: [predict_arm(arm, held_out) for arm in (0, 1)], folds)
    share = trusted_share(np.where(treatment == 1, found.m1, found.m0), errors, weight)
    return Predictions(m0 + share * found.m0, m0 + nuisances.effect + share * found.m1)
