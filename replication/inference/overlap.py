"""The one verdict on overlap, from the propensities and from the balance that their weights reach."""

import warnings

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.inference.residuals import NamedColumns, Residuals

_UNLIKELY, _ABSENT = 0.1, 0.02
"""A row has no counterpart among rows where the other arm is predicted, and seen, so much more rarely than overall."""
_LEAST_UNEXPLAINED_SHARE = 0.01
_WARNED_SHARE, _REFUSED_SHARE = 0.05, 0.25
_WARNED_GAP, _REFUSED_GAP, _GAP_ERRORS = 0.25, 0.5, 4
"""Standardised differences that are left after weighting, and the standard errors by which they must show."""
_TARGET_ROWS = {"all": "rows", "treated": "treated", "control": "controls"}
_REMEDIES = {
    "treated": "the effect on the treated (target='treated', or estimand='atet')",
    "control": "the effect on the controls (target='control')",
    "overlap": "the effect where treatment varies (a forest's target='overlap')",
}


def require_overlap(possible: Mask) -> None:
    if not possible.all():
        raise ValueError(
            f"no overlap: given X, treatment is certain in {(~possible).sum():,} rows (see w_hat_). "
            "Leave them out, or use target='overlap'"
        )


def require_unexplained(values: Floats, expected: Floats, name: str = "w") -> None:
    if (values - expected).var() <= _LEAST_UNEXPLAINED_SHARE * values.var():
        raise ValueError(
            f"no overlap: X (or {name}_hat) predicts {name} all but perfectly, so no effect is identified"
        )


def require_both_arms(sides: dict[str, Mask], cluster: Indices | None) -> None:
    """Or a subset's effect would be the outcome model's guess, with no error to show for it."""
    for name, members in sides.items():
        if (count := members.sum() if cluster is None else len(np.unique(cluster[members]))) < 2:
            kind = "rows" if cluster is None else "clusters"
            raise ValueError(
                f"too few {kind}: {count} with {name}, and an effect needs at least two in each arm"
            )


def require_variation(rows: Residuals, subset: Mask) -> None:
    high = rows.treatment == 1 if rows.dose_variance is None else rows.w > 0
    names = ("treatment", "no treatment") if rows.dose_variance is None else ("a high dose", "a low dose")
    require_both_arms(dict(zip(names, (subset & high, subset & ~high), strict=True)), rows.groups)
    if np.ptp(rows.treatment[subset]) == 0:
        raise ValueError("no overlap: the treatment is the same in all of these rows")


def judge_arm(name: object, members: Mask, chance: Floats, weight: Floats, covariates: NamedColumns) -> None:
    """`judge_overlap` for one of several arms, which is to stand for all rows of positive `weight`."""
    alone = _lacking(members.astype(float), chance)
    if (share := weight @ alone / weight.sum()) > _WARNED_SHARE:
        message = (
            f"{share:.0%} of the rows have next to no similar row in the arm {name!r}. The covariate most at fault "
            f"is {_culprit(covariates, alone.astype(float))!r}. Trim the sample, or leave that arm out"
        )
        if share > _REFUSED_SHARE:
            raise ValueError(f"no overlap: {message}")
        warnings.warn(f"poor overlap: {message}", stacklevel=4)


def _culprit(covariates: NamedColumns, sides: Floats) -> str:
    return max(covariates(), key=lambda named: _association(named[1], sides))[0]


def judge_overlap(rows: Residuals, target: str, alpha: Floats, subset: Mask | None = None) -> float:
    """Refuse a target that the data cannot identify, and warn of one that they hardly can.

    `alpha` are the balancing weights in use. Returns the share of the target that has no counterpart.
    """
    if target == "overlap":
        return 0.0
    weight = rows.weight if subset is None else rows.weight * subset
    if rows.known_propensity and rows.dose_variance is None:
        never, always = (rows.w_hat == 0) & (target != "treated"), (rows.w_hat == 1) & (target != "control")
        require_overlap(~(never | always) | (weight == 0))
    alone = without_counterpart(rows)

    def share_alone(of: str) -> float:
        members = weight * rows.members(of)
        return float(members @ alone / members.sum())

    share = share_alone(target)
    if share > _WARNED_SHARE:
        lack = "have next to no similar row in the other arm"
        if rows.dose_variance is not None:
            lack = "lie where the treatment hardly varies"
        sides = np.where(alone, 1.0 if rows.dose_variance is not None else 2 * rows.treatment - 1, 0.0)
        culprit = _culprit(rows.covariates, sides)
        finding = (
            f"{share:.0%} of the {_TARGET_ROWS[target]} {lack}. The covariate most at fault is {culprit!r}"
        )
        hopeless = share > _REFUSED_SHARE
    elif rows.dose_variance is None and (worst := _worst_gap(rows, weight * alpha))[0] > _WARNED_GAP:
        finding = (
            f"after weighting, the arms still differ by {worst[0]:.2f} standard deviations in {worst[1]!r}"
        )
        hopeless = worst[0] > _REFUSED_GAP
    else:
        return share
    arms = ("treated", "control") if rows.dose_variance is None else ()
    usable = next((arm for arm in arms if arm != target and share_alone(arm) <= _WARNED_SHARE), "overlap")
    message = f"{finding}. Trim the sample, or estimate {_REMEDIES[usable]}"
    if hopeless:
        raise ValueError(f"no overlap: {message}")
    warnings.warn(f"poor overlap: {message}", stacklevel=4)
    return share


def without_counterpart(rows: Residuals) -> Mask:
    if rows.dose_variance is not None:
        return rows.dose_variance < _ABSENT * (rows.weight @ rows.dose_variance)
    return _lacking(rows.treatment, rows.w_hat) | _lacking(1 - rows.treatment, 1 - rows.w_hat)


def _lacking(arm: Floats, chance: Floats) -> Mask:
    """The rows of the other arm in the widest range of low propensities from which this arm is all but absent."""
    levels, level_of = np.unique(chance, return_inverse=True)
    seen = np.bincount(level_of, arm).cumsum() / np.bincount(level_of).cumsum()
    empty = levels[(seen <= _ABSENT * arm.mean()) & (levels < _UNLIKELY * arm.mean())]
    return (arm == 0) & (chance <= empty.max(initial=-1.0))


def _association(values: Floats, sides: Floats) -> float:
    return float(abs((values - values.mean()) @ sides) / (values.std() or 1.0))


def _worst_gap(rows: Residuals, signed: Floats) -> tuple[float, str]:
    """The largest standardised difference between the weighted arms that is clearly more than chance."""
    treated = rows.treatment == 1
    signed = signed / np.where(treated, signed[treated].sum(), -signed[~treated].sum())
    worst = (0.0, "")
    for name, values in rows.covariates():
        gap, deviation = abs(signed @ values), values.std()
        if gap > _WARNED_GAP * deviation > 0:
            centre = np.abs(signed) @ values / np.abs(signed).sum()
            if gap > _GAP_ERRORS * np.linalg.norm(np.bincount(rows.cluster, signed * (values - centre))):
                worst = max(worst, (float(gap / deviation), name))
    return worst
