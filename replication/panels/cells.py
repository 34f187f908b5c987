"""The scores of ATT(g, t): the effect on cohort g in period t, as an effect on the treated of y(t) − y(g − 1)."""

import warnings
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import Workers
from replication.engine.training import TrainingSet
from replication.errors import NotIdentifiedError
from replication.inference.assignment import Assignment, assigned, truncation_for
from replication.inference.overlap import judge_overlap
from replication.inputs.rows import RowDesign, read_rows
from replication.learners.balanced_columns import covariate_columns
from replication.learners.effects import learn_nuisances, named_scores
from replication.panels.panel import Panel
from replication.panels.ridge import Adjustment, adjust, dictionary
from replication.streams import Stream

_FEWEST_LEARNED_UNITS, _FEWEST_LEARNED_CLUSTERS = 30, 15
"""In each arm. With fewer, a held-out propensity is mostly noise."""
_FOLDS = 10
_LEARNED_SCALE = 5.0
"""The learned trend is shrunk 25 times less than a covariate is."""
_NOTED_SHARE = 0.05


class Arm(NamedTuple):
    """The treated or the controls of one comparison."""

    rows: Indices
    """Of the long table, in the period before the cohort's treatment."""
    weight: Floats
    """The sample weight times α, without its sign. Both arms' have the same sum."""
    residual: Floats
    """The change in the outcome, less that predicted without treatment."""


class Cell(NamedTuple):
    cohort: int
    period: int
    treated: Arm
    controls: Arm


class Cohort(NamedTuple):
    """The units first treated in one period and their possible controls, as they were in the period before."""

    first: int
    rows: Indices
    training: TrainingSet
    treated: Mask
    changes: Floats
    """Periods by units. NaN where a unit is not seen, or is no longer a control."""


class Compared(NamedTuple):
    cells: list[Cell]
    learned: bool = False
    without_counterpart: float = 0.0
    """The share of the cohort that no control resembles, if it is worth a note."""


def gather_cohort(
    panel: Panel, training: TrainingSet, y: Floats, first: int, only_never: bool
) -> Cohort | None:
    """None if no period from `first` on has both treated units and two clusters of controls."""
    count = len(panel.periods)
    eligible = panel.cohort == count if only_never else panel.cohort > first
    members = (eligible | (panel.cohort == first)) & (panel.row[:, first - 1] >= 0)
    row, cohort = panel.row[members].T, panel.cohort[members]
    base, treated = row[first - 1], cohort == first
    seen = (row >= 0) & (treated | (cohort > np.arange(count)[:, None]))
    seen[first - 1] = False
    for present in seen:
        controls = training.rows.units[base[present & ~treated]]
        present &= (present & treated).any() and (controls != controls[:1]).any()
    if not seen[first:].any():
        return None
    kept = seen.any(axis=0)
    changes, base = np.where(seen, y[row] - y[base], np.nan)[:, kept], base[kept]
    clusters = training.rows.units[base]
    rows = read_rows(len(base), training.rows.weight[base], _if_shared(clusters), None)
    own = training._replace(positions=training.positions.take(base, axis=1), rows=rows)
    return Cohort(first, base.astype(np.int32), own, treated[kept], changes)


def _if_shared(clusters: Indices) -> Indices | None:
    return clusters if len(np.unique(clusters)) < len(clusters) else None


def compare(cohort: Cohort, weight: Floats, names: list[Hashable], workers: Workers) -> Compared:
    """`weight` is that of the long table's rows, and `names` are those of the split classes."""
    training, treated = cohort.training, cohort.treated
    terms = dictionary(training)
    w_hat = np.full(len(treated), np.average(treated, weights=training.rows.weight))
    learned, alone = bool(terms.size) and _suits_learners(training.rows, treated), 0.0
    trend = None
    if learned:
        trend, w_hat, selected = _learn(cohort, workers)
        terms, alone = np.hstack([terms, selected]), _judge_overlap(cohort, w_hat, names)
    order = Stream.PANEL_FOLDS.generator(training.seed).permutation(int(training.rows.units.max()))
    cells = [
        _cell(cohort, period, weight, w_hat, terms, trend, order[training.rows.cluster])
        for period, change in enumerate(cohort.changes)
        if not np.isnan(change).all()
    ]
    return Compared(cells, learned, alone * (alone > _NOTED_SHARE))


def _suits_learners(rows: RowDesign, treated: Mask) -> bool:
    return all(
        arm.sum() >= _FEWEST_LEARNED_UNITS and len(np.unique(rows.units[arm])) >= _FEWEST_LEARNED_CLUSTERS
        for arm in (treated, ~treated)
    )


def _learn(cohort: Cohort, workers: Workers) -> tuple[Floats, Floats, Floats]:
    """The untreated change after treatment and the propensity, both held out, and the terms selected for the change.

    All of a cohort's periods share this one fit. Each then scales and corrects it by a regression of its own.
    """
    after = np.ma.masked_invalid(cohort.changes[cohort.first :])
    change = (after - after[:, ~cohort.treated].mean(axis=1, keepdims=True)).mean(axis=0)
    for arm in (cohort.treated, ~cohort.treated):  # units that are seen only before
        change[arm] = change[arm].filled(change[arm].mean())
    found = learn_nuisances(
        cohort.training, change.filled(), cohort.treated.astype(float), None, workers, forest=False
    )
    trend = found.y_hat - found.effect * found.w_hat
    chosen = covariate_columns(found.treatment, found.outcomes, found.assignment(workers))
    return _LEARNED_SCALE * trend / (trend.std() or 1.0), found.w_hat, chosen.columns[:, chosen.from_outcome]


def _assignment(rows: RowDesign, treated: Mask, w_hat: Floats) -> Assignment:
    return assigned(rows, treated.astype(float), w_hat, truncation_for(treated[rows.used].astype(float)))


def _judge_overlap(cohort: Cohort, w_hat: Floats, names: list[Hashable]) -> float:
    rows = _assignment(cohort.training.rows, cohort.treated, w_hat)
    covariates = partial(named_scores, cohort.training, names)
    try:
        # The warnings' remedies are other targets, which a panel lacks.
        with warnings.catch_warnings(action="ignore"):
            return judge_overlap(rows, covariates, "treated", rows.alpha("treated"))
    except NotIdentifiedError as error:
        raise NotIdentifiedError(error.finding, "Trim the sample, or leave that covariate out") from None


def _cell(
    cohort: Cohort,
    period: int,
    weight: Floats,
    w_hat: Floats,
    terms: Floats,
    trend: Floats | None,
    order: Indices,
) -> Cell:
    """`order` puts the clusters in a random order, by which they are dealt into folds."""
    seen = ~np.isnan(cohort.changes[period])
    rows, treated, change = cohort.rows[seen], cohort.treated[seen], cohort.changes[period, seen]
    alpha = _assignment(cohort.training.rows.among(seen), cohort.treated, w_hat).alpha("treated")
    own, others = weight[rows[treated]], -(weight[rows] * alpha)[~treated]
    others, residual = others / others.sum(), change.copy()
    if terms.size:
        terms, folds = terms[seen], np.unique(order[seen][~treated], return_inverse=True)[1] % _FOLDS

        def regress(columns: Floats) -> Adjustment:
            return adjust(columns[~treated], change[~treated], others, folds, columns[treated], own)

        # Beside the learned trend the terms are shrunk hard, so weights from that fit would hardly balance them.
        plain = regress(terms)
        fitted = plain if trend is None else regress(np.column_stack([terms, trend[seen]]))
        others = plain.weight
        residual[~treated] -= fitted.control_fit
        residual[treated] -= fitted.treated_fit
    residual -= others @ residual[~treated]
    return Cell(
        cohort.first,
        period,
        Arm(rows[treated], own, residual[treated]),
        Arm(rows[~treated], others * own.sum(), residual[~treated]),
    )
