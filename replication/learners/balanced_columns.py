"""Which functions of X the Riesz weights are made to balance, and how exactly."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from replication.arrays import Floats, Indices, Mask
from replication.inference.assignment import Assignment
from replication.inference.balancing import Balanced
from replication.learners.outcome import Outcome
from replication.learners.problem import rounded
from replication.learners.splines import curves_and_products
from replication.learners.terms import DENSE, LINEAR, LONG_RIGHT, Term, covariate_part
from replication.learners.treatment import Treatment

_ROWS_A_LINE, _ROWS_A_CURVE, _CLUSTERS_A_COLUMN = 3, 8, 5
"""Exact balance of d columns costs about d of the n rows. These keep that cost below a half. In the placebo study,
halving the second changed neither coverage nor error."""
_MOST_CELLS, _FEWEST_COLUMNS = 6_000_000, 30
_PREDICTION_PENALTY = 0.02
"""What a prediction adds to the other columns may be mere noise, which exact balance would amplify."""
_MOST_NOISY_ROWS = 10_000
"""With more, the folds' models differ too little along the columns to matter."""
_CROWDED = 0.9
"""With more lines a row, only those in classes that some learner chose are worth balancing."""


def _hinges(values: Floats, used: Mask) -> Floats:
    """Curves by rows: the standardised values, and their parts beyond three knots."""
    standard = values - np.median(values[used])
    standard /= np.abs(standard[used]).max() or 1.0
    standard = rounded((standard - standard[used].mean()) / (standard[used].std() or 1.0))
    low, middle, high = np.quantile(standard[used], [0.15, 0.5, 0.85])
    return np.array(
        [standard, np.abs(standard - middle) / 2, *np.maximum([low - standard, standard - high], 0)]
    )


def covariate_columns(treatment: Treatment, outcomes: Sequence[Outcome], rows: Assignment) -> Balanced:
    """In order of importance: the user's controls, a line in each class, and curves and products."""
    inputs, design = treatment.inputs, treatment.inputs.training.rows
    used, size = np.flatnonzero(design.used), len(rows.weight)
    most = max(_MOST_CELLS // size, _FEWEST_COLUMNS)
    selected = [part for outcome in outcomes for term in outcome.selected if (part := covariate_part(term))]
    active = {factor.label for term in treatment.confounders for factor in term}
    active = active.union(*(outcome.predictors for outcome in outcomes))
    absorbed = [
        label
        for label in inputs.training.categories
        if any(_nests(one.codes, inputs.training.positions[label, used]) for one in rows.strata)
    ]
    mains = [one for one in inputs.mains if one.label not in absorbed]
    mains = [one for one in mains if one.label in active or len(mains) < _CROWDED * size]
    lines: list[Term] = [(one,) for one in sorted(mains, key=lambda one: one.label not in active)[:most]]
    curves, products = curves_and_products(inputs.mains, [*selected, *treatment.confounders])
    ranks = [
        (one._replace(scale=scale),)
        for one in mains
        if one.shape == LINEAR and one.label in active
        for scale in (DENSE, LONG_RIGHT)
    ]
    chosen = [term for term in dict.fromkeys(selected) if term not in lines]
    further = [
        term
        for term in dict.fromkeys([*chosen, *treatment.confounders, *curves, *products, *ranks])
        if term not in lines
    ]
    further = further[: max(min(size // _ROWS_A_CURVE, most - len(lines)), 0)]
    needed = np.repeat([_ROWS_A_LINE * len(lines), _ROWS_A_CURVE * len(further)], [len(lines), len(further)])
    from_outcome = np.r_[np.zeros(len(lines), bool), np.arange(len(further)) < len(chosen)]
    found = _standardised(inputs.features(used).matrix([*lines, *further]), needed, from_outcome, rows)
    if design.controls is None:
        return found
    exact = np.zeros(design.controls.shape[1])
    return Balanced(design.controls[used], exact, exact, exact > 0).beside(found)


def fold_noise(outcome: Outcome, folds: Indices, balanced: Balanced, rows: Assignment) -> Floats:
    """How far each used row's fold lies from the mean of all folds' models, along the balanced columns.

    α cancels whatever all folds have in common there, but not what sets them apart. That is noise, and correlated with
    the rows' own errors, so it is taken out of the predictions.
    """
    if len(rows.weight) > _MOST_NOISY_ROWS:
        return np.zeros(len(rows.weight))
    used = outcome.problem.inputs.training.rows.used
    departures = outcome.fold_departures()[used]
    return (departures - balanced.regression(rows).residuals(departures))[np.arange(used.sum()), folds[used]]


def predicted_columns(prognoses: Sequence[Floats], rows: Assignment) -> Balanced:
    """Curves in the used rows' predicted outcomes, and a known propensity. A learned one has its folds' noise."""
    values = np.vstack(
        [*(_hinges(one, rows.weight > 0) for one in prognoses), rows.w_hat * rows.known_propensity]
    )
    found = _standardised(values, np.ones(len(values)), np.ones(len(values), bool), rows)
    return found._replace(penalty=found.penalty + _PREDICTION_PENALTY)


def _standardised(values: Floats, needed: Floats, from_outcome: Mask, rows: Assignment) -> Balanced:
    lowest, highest = values.min(axis=1), values.max(axis=1)
    varied = highest - lowest > 1e-9 * np.maximum(highest, -lowest)
    columns = values[varied]
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= (highest - lowest)[varied, None]
    columns = (columns / np.sqrt(np.einsum("ij,ij->i", columns, columns) / columns.shape[1])[:, None]).T
    penalty = _cluster_penalty(columns, rows) if rows.clustered else np.zeros(varied.sum())
    return Balanced(columns, penalty, needed[varied], from_outcome[varied])


def _nests(codes: Indices, levels: Indices) -> bool:
    """Whether each code goes with one level."""
    seen = np.zeros(codes.max() + 1, levels.dtype)
    seen[codes] = levels
    return bool((seen[codes] == levels).all())


def _cluster_penalty(columns: Floats, rows: Assignment) -> Floats:
    """Columns that vary between clusters have only as many observations as there are clusters."""
    sizes = np.bincount(rows.cluster)
    totals = sparse.csc_array((np.ones(len(columns)), rows.cluster, np.arange(len(columns) + 1))) @ columns
    chance = len(sizes) / len(columns)
    between = np.maximum((1 / sizes) @ totals**2 / len(columns) - chance, 0) / max(1 - chance, 1e-9)
    return between * max(between.sum() * _CLUSTERS_A_COLUMN * (sizes @ sizes) / len(columns) ** 2 - 1, 0)
