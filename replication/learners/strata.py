"""Finding the groups of rows whose effects must be removed exactly.

A learner shrinks the effect of a small group, which leaves part of its confounding in. So categories, blocks of dummies
and clusters that predict the treatment become strata. So do narrow bins of an ordered covariate along which the
treatment jumps about, as it does if it follows age bands or a numeric code.
"""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.classes.dummies import dummy_blocks
from replication.engine.training import TrainingSet
from replication.errors import NotIdentifiedError
from replication.inference.fixed_effects import FixedEffects
from replication.inference.overlap import FIXED_SHARE, LEAST_UNEXPLAINED_SHARE
from replication.inputs.rows import MOST_FURTHER_LEVELS, RowDesign, Strata

_CATEGORY_ERRORS, _ERRORS_A_LOST_SHARE, _CLUSTER_ERRORS, _BIN_ERRORS = 1.0, 6.0, 2.5, 1.7
"""The standard errors by which an F statistic must exceed one. A false alarm costs a row for each level, so cheap
strata need little evidence."""
_BIN_ROWS, _MOST_BINS, _DEGREE, _MOST_BINNED, _MOST_TESTED_ROWS = 8, 200, 4, 2, 50_000
_WIDENING = 4
"""A dozen bands show far more clearly in bins so many times as wide, though only narrow ones can follow their edges."""
_SMOOTH_ENOUGH = 0.99
_SMALL_STRATUM, _LARGE_STRATUM, _MANY_STRATA = 10, 50, 50


def with_strata(
    training: TrainingSet, names: list[Hashable], y: Floats, arms: Floats, role: str = "treatment"
) -> TrainingSet:
    """Add what is found to the user's own strata. `arms` is the treatment, or rows by an indicator for each arm."""
    rows, used = training.rows, training.rows.used
    values = np.column_stack([y, arms])[used]
    values = values / np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    strata, judged = [one.among(used) for one in rows.strata], np.arange(len(values))

    def remaining() -> Floats:
        return FixedEffects(strata, np.ones(len(values))).absorb(values)

    def adopt(found: Strata) -> None:
        levels = sorted(int(one.codes.max()) + 1 for one in [*strata, found])
        if sum(levels[:-1]) <= MOST_FURTHER_LEVELS:
            strata.append(found)

    left = remaining()
    if rows.clustered:
        errors, within = _analyse_variance(left[:, 1:], rows.cluster)
        if within.min() < FIXED_SHARE:  # clusters were assigned whole, so each is one observation
            judged = np.unique(rows.cluster, return_index=True)[1]
        elif errors.max() > _CLUSTER_ERRORS:
            adopt(Strata("the clusters", rows.cluster))
            left = remaining()
    for category in sorted(_categories(training, names), key=lambda one: -one.codes.max()):
        errors, within = _analyse_variance(left[judged], category.codes[judged])
        lost = len(np.unique(category.codes[judged])) / len(judged)
        sharpens = (
            errors[0] > _CLUSTER_ERRORS and within[0] < 1 - lost and category.codes.max() >= _MANY_STRATA
        )
        if errors[1:].max() > _CATEGORY_ERRORS + _ERRORS_A_LOST_SHARE * lost or (
            sharpens and within[1:].min() > FIXED_SHARE
        ):
            adopt(
                category._replace(
                    learnable=bool(category.codes.max() < _MANY_STRATA and lost * _LARGE_STRATUM < 1)
                )
            )
            left = remaining()
    _require_variation(values[:, 1:], strata, None if rows.controls is None else rows.controls[used], role)
    for bins in _jumpy_covariates(
        training, names, left[:, 1:], judged[:: len(judged) // _MOST_TESTED_ROWS + 1]
    ):
        adopt(bins)
    return training._replace(
        rows=_sampled_by_small_strata(rows._replace(strata=[one.spread(used) for one in strata]))
    )


def _require_variation(arms: Floats, strata: list[Strata], controls: Floats | None, role: str) -> None:
    """In some arm at least, net of the strata and then of the controls."""
    effects, least = FixedEffects(strata, np.ones(len(arms))), LEAST_UNEXPLAINED_SHARE * arms.var(axis=0)
    left = effects.absorb(arms)
    if (left.var(axis=0) <= least).all():
        raise NotIdentifiedError(
            f"no overlap: {' with '.join(one.name for one in strata)} fixes the {role}, so no effect is identified",
            "If it was assigned to these groups at random, pass them as clusters instead",
        )
    if controls is not None:
        lines = effects.absorb(controls)
        if ((left - lines @ np.linalg.lstsq(lines, left)[0]).var(axis=0) <= least).all():
            raise NotIdentifiedError(
                f"no overlap: the controls fix the {role}, so no effect is identified",
                f"Leave out any control that was computed from the {role}",
            )


def _analyse_variance(values: Floats, codes: Indices, degree: int = 0) -> tuple[Floats, Floats]:
    """For each column, the standard errors by which F exceeds one, and the variance within levels over the total.

    With a `degree`, the levels are ordered, and only what a polynomial in their ranks leaves counts.
    """
    sizes = np.bincount(codes)
    sums, sizes = np.array([np.bincount(codes, column)[sizes > 0] for column in values.T]), sizes[sizes > 0]
    scaled, ranks = sums / np.sqrt(sizes), (np.cumsum(sizes) - sizes / 2) / len(codes)
    smooth = np.linalg.qr(np.vander(2 * ranks - 1, degree + 1) * np.sqrt(sizes)[:, None])[0]
    within, total = (
        np.maximum((values**2).sum(axis=0) - (part**2).sum(axis=1), 0) for part in (scaled, scaled @ smooth)
    )
    spare, tested = len(codes) - len(sizes), len(sizes) - degree - 1
    if spare < 1 or tested < 1:
        return np.zeros(len(total)), np.ones(len(total))
    within, total = within + 1e-12, total + 1e-12
    ratio = (total - within) / tested / (within / spare)
    # Wilson and Hilferty's cube root makes F about normal.
    errors = (np.cbrt(ratio) * (1 - 2 / 9 / spare) - 1 + 2 / 9 / tested) / np.sqrt(
        2 / 9 / tested + np.cbrt(ratio) ** 2 * 2 / 9 / spare
    )
    return errors, within / spare / (total / (spare + tested))


def _categories(training: TrainingSet, names: list[Hashable]) -> Iterator[Strata]:
    used, marked, labels = training.rows.used, [], []
    for label, positions in enumerate(training.positions[: training.classes]):
        if label in training.categories:
            yield Strata(repr(names[label]), pd.factorize(positions[used])[0])
        elif positions.max() == 4:
            marked.append(min(positions[used] == 2, positions[used] == 4, key=np.count_nonzero))
            labels.append(label)
    order = np.argsort([-np.count_nonzero(rows) for rows in marked], kind="stable")
    dummies = np.array(marked, bool).reshape(len(marked), used.sum())[order]
    for block in dummy_blocks(dummies):
        members = sorted(str(names[labels[order[place]]]) for place in block)
        codes = pd.factorize(np.where(dummies[block].any(axis=0), dummies[block].argmax(axis=0), -1))[0]
        yield Strata(f"the block of dummies from {members[0]!r} to {members[-1]!r}", codes)


def _jumpy_covariates(
    training: TrainingSet, names: list[Hashable], arms: Floats, judged: Indices
) -> list[Strata]:
    """Those whose narrow bins differ by more than a smooth trend. Each is one of many that were looked at."""
    rows, count = np.flatnonzero(training.rows.used), min(len(judged) // _BIN_ROWS, _MOST_BINS)
    found, tested = [], arms[judged]
    for label, positions in enumerate(training.positions[: training.classes] if count > 2 * _DEGREE else ()):
        if label not in training.categories and positions.max() > 2 * (_DEGREE + 1):
            seen = positions[rows[judged]]
            sizes = np.bincount(seen, minlength=positions.max() + 1)
            quantile = (np.cumsum(sizes) - sizes) / len(seen)
            few = np.count_nonzero(sizes) <= min(len(seen) / 4, _MOST_BINS)
            narrow = np.arange(len(sizes)) if few else (count * quantile).astype(np.intp)
            errors, within = _analyse_variance(tested, narrow[seen], _DEGREE)
            wide = (count / _WIDENING * quantile).astype(np.intp)
            errors = np.maximum(errors, _analyse_variance(tested, wide[seen], _DEGREE)[0])
            if (
                errors.max() > _BIN_ERRORS + np.sqrt(2 * np.log(training.classes * arms.shape[1] + 1))
                and FIXED_SHARE < within.min() < _SMOOTH_ENOUGH
            ):
                found.append((-errors.max(), label, narrow))
    return [
        Strata(
            f"bins of {names[label]!r}",
            pd.factorize(narrow[training.positions[label, rows]])[0],
            binned=True,
            learnable=True,
        )
        for _, label, narrow in sorted(found)[:_MOST_BINNED]
    ]


def _sampled_by_small_strata(rows: RowDesign) -> RowDesign:
    """Net of a small stratum's mean, its rows share their errors. So folds, trees and variances keep it whole."""
    finest = max(
        (one.codes[rows.used] for one in rows.strata if not one.binned),
        key=np.max,
        default=np.zeros(1, np.intp),
    )
    levels = len(np.unique(finest))
    if rows.clustered or levels < _MANY_STRATA or levels * _SMALL_STRATUM <= len(finest):
        return rows
    units = np.zeros_like(rows.units)
    units[rows.used] = 1 + pd.factorize(finest)[0]
    return rows._replace(units=units, clustered=True)
