"""Making one instrument of several: a held-out estimate of E[w | X, Z] − E[w | X] that is linear in Z."""

from collections.abc import Sequence

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers, one_blas_thread
from replication.engine.training import TrainingSet
from replication.errors import NotIdentifiedError
from replication.inference.fixed_effects import FixedEffects
from replication.inference.overlap import LEAST_UNEXPLAINED_SHARE
from replication.learners.problem import DOSE, deal_folds
from replication.learners.treatment import learn_treatment
from replication.streams import Stream

_FOLDS = 25
"""Each learns from 12 others, which is nearly the half that is possible."""
_PRIOR_ROWS = 1.0
"""A ridge for instruments that are collinear, or do not vary in the folds that are learned from."""


def combine_instruments(
    training: TrainingSet,
    w: Floats,
    instruments: Sequence[Floats],
    known: Sequence[Floats | None],
    workers: Workers,
) -> Floats:
    """The first stage's prediction of w from the instruments, all net of X. `known` are any known E[z | X].

    The folds stand in a circle, and each takes its coefficients from the half that precedes it. Were two folds to learn
    from each other, their scores would be correlated, and with weak instruments intervals would be too short.
    """
    rows = training.rows
    with one_blas_thread():
        pairs = zip([w, *instruments], [None, *known], strict=True)
        net = np.column_stack([_unexplained(training, *pair, workers) for pair in pairs])
        if rows.strata or rows.controls is not None:
            net = _net_of_design(training, net)
        varies = np.average(net[:, 1:] ** 2, axis=0, weights=rows.weight) > LEAST_UNEXPLAINED_SHARE
        if not varies.any():
            raise NotIdentifiedError("no overlap: X predicts every instrument all but perfectly")
        net[:, 1:] *= varies
        count = min(_FOLDS, int(rows.units.max()))
        folds = deal_folds(rows.units, 0 * w, count, Stream.INSTRUMENTS.generator(training.seed))
        members = [np.flatnonzero(folds == fold) for fold in range(count)]
        products = np.array([(net[own].T * rows.weight[own]) @ net[own] for own in members])
        combined = np.empty(len(w))
        for fold, own in enumerate(members):
            seen = products[fold - np.arange(1, max((count + 1) // 2, 2))].sum(axis=0)
            gram = seen[1:, 1:] + _PRIOR_ROWS * np.eye(len(instruments))
            combined[own] = net[own, 1:] @ np.linalg.solve(gram, seen[1:, 0])
    return combined * _deviation(w, training)


def _deviation(values: Floats, training: TrainingSet) -> float:
    span = np.ptp(values[training.rows.used])  # so that squares cannot overflow
    return float(span * (values[training.rows.used] / span).std())


def _unexplained(training: TrainingSet, values: Floats, expected: Floats | None, workers: Workers) -> Floats:
    """The values less their expectation given X, in units of their standard deviation."""
    if expected is None:
        learned = learn_treatment(training, values, False, workers, None, None, True)
        found = learned.expectations()
        expected = found[0] if learned.arms == DOSE else learned.origin + learned.unit * found[1]
    return (values - expected) / _deviation(values, training)


def _net_of_design(training: TrainingSet, columns: Floats) -> Floats:
    rows = training.rows
    strata, root = FixedEffects(rows.strata, rows.weight), np.sqrt(rows.weight)[:, None]
    columns = strata.absorb(columns)
    if rows.controls is None:
        return columns
    controls = strata.absorb(rows.controls)
    return columns - controls @ np.linalg.lstsq(root * controls, root * columns, rcond=1e-8)[0]
