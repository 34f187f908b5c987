"""The outcome stage on a user's data: folds, and one model for each treatment arm."""

from collections.abc import Callable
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
from replication.engine.training import Plan, TrainingSet
from replication.errors import NotIdentifiedError
from replication.inputs.rows import read_rows
from replication.learners.forests import forest_mean, trusted_share
from replication.learners.problem import deal_folds

_LEAST_ARM = 2
_FIRST_FOREST_STREAM = 10


def random_folds(
    treatment: Floats, clusters: Indices | None, count: int, generator: np.random.Generator
) -> Indices:
    """Folds from 1. Rows, or whole clusters, are dealt out in order of treatment, so every fold gets both arms."""
    units = np.arange(len(treatment)) if clusters is None else clusters
    if units.max() + 1 < count:
        kind = "rows" if clusters is None else "clusters"
        raise NotIdentifiedError(
            f"{count} folds need at least as many {kind}, but there are {units.max() + 1}"
        )
    return deal_folds(units, treatment, count, generator) + 1


def check_folds(folds: NDArray[Any], treatment: Floats, clusters: Indices | None) -> None:
    if clusters is not None and (pd.Series(folds).groupby(clusters).nunique() > 1).any():
        raise ValueError("folds must keep each cluster whole")
    for label, held_out in zip(np.unique(folds), held_out_masks(folds), strict=True):
        treated, controls = int(treatment[~held_out].sum()), int((1 - treatment[~held_out]).sum())
        if min(treated, controls) < _LEAST_ARM:
            raise NotIdentifiedError(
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
    table, learn = fold_learner(model, covariates, outcome, generator, weight)
    return cross_fit(
        lambda held_out: [learn(~held_out & (treatment == arm))(table[held_out]) for arm in (0, 1)], folds
    )


def fold_learner(
    model: Any,
    covariates: pd.DataFrame,
    outcome: Floats,
    generator: np.random.Generator,
    weight: Floats | None,
) -> tuple[pd.DataFrame, Callable[[Mask], Callable[[pd.DataFrame], Floats]]]:
    """The covariates as `model` can take them, and a function from some rows to the predictor learned on them."""
    if not get_tags(model).input_tags.allow_nan:
        covariates = filled(covariates)
    # Classes certified on every row, and not only an arm's, route the held-out rows alike under any encoding.
    extra = {"certify": covariates} if has_fit_parameter(model, "certify") else {}
    unseeded = [
        name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
    ]

    def learn(rows: Mask) -> Callable[[pd.DataFrame], Floats]:
        seeds = {name: int(generator.integers(2**31)) for name in unseeded}
        weights = {} if weight is None else {"sample_weight": weight[rows]}
        fitted = clone(model).set_params(**seeds).fit(covariates[rows], outcome[rows], **extra, **weights)
        return lambda table: _finite(np.ravel(fitted.predict(table)))

    return covariates, learn


def _finite(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise ValueError("outcome_model predicted a missing or infinite value")
    return predictions


def default_predictions(
    training: TrainingSet,
    plan: Plan,
    treatment: Floats,
    outcome: Floats,
    baseline: Floats,
    effect: Floats,
    folds: NDArray[Any],
    workers: Workers,
) -> Predictions:
    """The cross-fitted ensemble, and as much of a forest on its errors in each arm as holds out of sample."""
    weight, errors = training.rows.weight, outcome - baseline - treatment * effect
    streams = iter(range(_FIRST_FOREST_STREAM, _FIRST_FOREST_STREAM + 2 * len(folds)))

    def predict_arm(arm: int, held_out: Mask) -> Floats:
        rows = np.flatnonzero(~held_out & (treatment == arm))
        design = read_rows(len(rows), weight[rows], None, None)
        part = training._replace(positions=training.positions.take(rows, axis=1), rows=design)
        queries = training.positions.take(np.flatnonzero(held_out), axis=1)
        return forest_mean(part, plan, errors[rows], workers, next(streams), queries)

    found = cross_fit(lambda held_out: [predict_arm(arm, held_out) for arm in (0, 1)], folds)
    share = trusted_share(np.where(treatment == 1, found.m1, found.m0), errors, weight)
    return Predictions(baseline + share * found.m0, baseline + effect + share * found.m1)
