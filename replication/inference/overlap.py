"""The one verdict on overlap, from the propensities and from the balance that their weights reach."""

import warnings

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.errors import NotIdentifiedError
from replication.inference.assignment import ONE_TREATMENT, Assignment
from replication.inference.record import NamedColumns

_UNLIKELY, _ABSENT = 0.1, 0.02
"""A row has no counterpart among rows where the other arm is predicted, and seen, so much more rarely than overall."""
LEAST_UNEXPLAINED_SHARE = 0.01
FIXED_SHARE = 0.25
"""Groups within which less of the treatment's variance lies were, for the most part, assigned whole."""
_EXPECTED_ROWS = 10
"""An arm that is absent from a stratum in which so many of its rows were due is not absent by chance."""
_WARNED_SHARE, REFUSED_SHARE = 0.05, 0.25
_WARNED_GAP, _REFUSED_GAP, _GAP_ERRORS = 0.25, 0.5, 4
"""Standardised differences that are left after weighting, and the standard errors by which they must show."""
_TARGET_ROWS = {"all": "rows", "treated": "treated", "control": "controls"}
_REMEDIES = {
    "treated": "the effect on the treated (target='treated')",
    "control": "the effect on the controls (target='control')",
    "overlap": "the effect where treatment varies (target='overlap')",
}


def require_overlap(possible: Mask) -> None:
    if not possible.all():
        raise NotIdentifiedError(
            f"no overlap: the propensity makes treatment certain in {(~possible).sum():,} rows",
            "Leave them out, or use target='overlap'",
        )


def require_unexplained(values: Floats, expected: Floats, name: str = "w") -> None:
    if (values - expected).var() <= LEAST_UNEXPLAINED_SHARE * values.var():
        role = "instrument" if name == "z" else "treatment"
        raise NotIdentifiedError(
            f"no overlap: the covariates predict the {role} all but perfectly, so no effect is identified"
        )


def require_variation(rows: Assignment, subset: Mask) -> None:
    """Or a subset's effect would be the outcome model's guess, with no error to show for it."""
    names = ("no treatment", "treatment") if rows.names == ONE_TREATMENT else tuple(map(repr, rows.names))
    sides = (
        {"a low dose": rows.centred <= 0, "a high dose": rows.centred > 0}
        if rows.dose
        else dict(zip(names, rows.arms > 0, strict=True))
    )
    for name, side in reversed(sides.items()):
        if (count := len(np.unique(rows.cluster[subset & side]))) < 2:
            kind = "clusters" if rows.clustered else "rows"
            raise NotIdentifiedError(
                f"too few {kind}: {count} with {name}, and an effect needs at least two in each arm"
            )
    if np.ptp(rows.treatment[subset]) == 0:
        raise NotIdentifiedError("no overlap: the treatment is the same in all of these rows")


def judge_overlap(
    rows: Assignment, covariates: NamedColumns, target: str, alpha: Floats | None, subset: Mask | None = None
) -> float:
    """Refuse a target that the data cannot identify, and warn of one that they hardly can.

    `alpha` are the Riesz weights, if they are known yet. Returns the share of the target that has no counterpart.
    """
    if target == "overlap":
        return 0.0
    weight = rows.weight if subset is None else rows.weight * subset
    if rows.known_propensity and not rows.dose:
        never, always = (rows.w_hat == 0) & (target != "treated"), (rows.w_hat == 1) & (target != "control")
        require_overlap(~(never | always) | (weight == 0))
    by_strata = {one.name: _absent_from_strata(rows, one.codes) for one in rows.strata if not one.binned}
    lacks = np.any([missing_counterparts(rows), *by_strata.values()], axis=0)

    def share_alone(of: str) -> float:
        members = weight * rows.share(of)
        return float(members @ lacks.any(axis=0) / members.sum())

    share = share_alone(target)
    if share > _WARNED_SHARE:
        absent = rows.names[int((lacks @ (weight * rows.share(target))).argmax())]
        arm = "the other arm" if rows.names == ONE_TREATMENT else f"the arm {absent!r}"
        lack = (
            "lie where the treatment hardly varies" if rows.dose else f"have next to no similar row in {arm}"
        )
        culprit = next((name for name, found in by_strata.items() if 2 * found.sum() >= lacks.sum()), "")
        culprit = culprit or repr(
            max(covariates(), key=lambda named: _association(named[1], lacks[0] * 1.0 - lacks[1]))[0]
        )
        finding = (
            f"{share:.0%} of the {_TARGET_ROWS[target]} {lack}. The covariate most at fault is {culprit}"
        )
        hopeless = share > REFUSED_SHARE
    elif (
        alpha is not None
        and not rows.dose
        and (worst := _worst_gap(rows, covariates, weight * alpha))[0] > _WARNED_GAP
    ):
        finding = (
            f"after weighting, the arms still differ by {worst[0]:.2f} standard deviations in {worst[1]!r}"
        )
        hopeless = worst[0] > _REFUSED_GAP
    else:
        return share
    arms = () if rows.dose else ("treated", "control")
    usable = next((arm for arm in arms if arm != target and share_alone(arm) <= _WARNED_SHARE), "overlap")
    remedy = f"Trim the sample, or estimate {_REMEDIES[usable]}"
    if hopeless:
        raise NotIdentifiedError(f"no overlap: {finding}", remedy)
    warnings.warn(f"poor overlap: {finding}. {remedy}", stacklevel=4)
    return share


def missing_counterparts(rows: Assignment) -> Mask:
    """The rows that have no similar row in the baseline arm, and those that have none in the other."""
    if rows.dose_variance is not None:
        fixed = rows.dose_variance < _ABSENT * (rows.weight @ rows.dose_variance)
        return np.array([fixed, np.zeros_like(fixed)])
    return np.array([*map(_lacking, rows.arms, rows.propensities, strict=True)])


def _absent_from_strata(rows: Assignment, codes: Indices) -> Mask:
    """As `missing_counterparts`. A small stratum may lack an arm by chance, unless strata mostly fix the treatment."""
    sizes, absent = np.bincount(codes), []
    for values in [rows.treatment] * 2 if rows.dose else rows.arms:
        sums = np.bincount(codes, values)
        squares = np.bincount(codes, (values - (sums / sizes)[codes]) ** 2)
        fixed = squares.sum() < FIXED_SHARE * values.var() * (len(codes) - len(sizes))
        empty = squares <= 1e-12 * values.var() if rows.dose else sums == 0
        absent.append(
            (empty & (fixed | (sizes * (0.5 if rows.dose else values.mean()) >= _EXPECTED_ROWS)))[codes]
        )
    return np.array([absent[0], absent[1] & (not rows.dose)])


def _lacking(arm: Floats, chance: Floats) -> Mask:
    """The rows of other arms in the widest range of low propensities from which this arm is all but absent."""
    levels, level_of = np.unique(chance, return_inverse=True)
    seen = np.bincount(level_of, arm).cumsum() / np.bincount(level_of).cumsum()
    empty = levels[(seen <= _ABSENT * arm.mean()) & (levels < _UNLIKELY * arm.mean())]
    return (arm == 0) & (chance <= empty.max(initial=-1.0))


def _association(values: Floats, sides: Floats) -> float:
    return float(abs((values - values.mean()) @ sides) / (values.std() or 1.0))


def _worst_gap(rows: Assignment, covariates: NamedColumns, signed: Floats) -> tuple[float, str]:
    """The largest standardised difference between the weighted arms that is clearly more than chance."""
    treated = rows.treatment == 1
    signed = signed / np.where(treated, signed[treated].sum(), -signed[~treated].sum())
    gaps, count = [], 0
    for name, values in covariates():
        count += 1
        gap, deviation = abs(signed @ values), values.std()
        if gap > _WARNED_GAP * deviation > 0:
            centre = np.abs(signed) @ values / np.abs(signed).sum()
            error = np.linalg.norm(np.bincount(rows.cluster, signed * (values - centre)))
            gaps.append((float(gap / deviation), name, gap / (error or np.finfo(float).tiny)))
    # The largest of many is large by chance.
    chance = max(_GAP_ERRORS, _GAP_ERRORS / 2 + np.sqrt(2 * np.log(count + 1)))
    return max(((gap, name) for gap, name, errors in gaps if errors > chance), default=(0.0, ""))
