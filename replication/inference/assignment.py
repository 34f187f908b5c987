"""Who got which treatment, how likely that was, and the weights that make the arms comparable."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats, Indices
from replication.inputs.rows import RowDesign, Strata
from replication.inputs.treatment import is_binary

TARGETS = {
    "all": "all rows",
    "treated": "the treated",
    "control": "the controls",
    "overlap": "overlap-weighted",
}
ONE_TREATMENT = ("control", "treated")
_MOST_TRUNCATED = 0.05
_RAKING_SWEEPS, _NEGLIGIBLE_LEVERAGE = 5, 0.01


class Assignment(NamedTuple):
    """The training rows of positive weight. With an instrument, it takes the treatment's place here."""

    treatment: Floats
    w_hat: Floats
    """E[treatment | X], learned without the row."""
    weight: Floats
    """Sums to one."""
    cluster: Indices
    """From 0 without gaps. Without clusters, the row's own number."""
    clustered: bool
    truncation: float
    """The least propensity that is divided by or, for a dose, the least share of its mean variance."""
    known_propensity: bool = False
    dose_variance: Floats | None = None
    """Var(treatment | X), unless it is 0 and 1."""
    names: Sequence[Any] = ONE_TREATMENT
    compared: Floats | float = 1.0
    """With several arms, 1 in the rows of the two that are compared. `w_hat` is then given that a row is in them."""
    compared_chance: Floats | float = 1.0
    strata: Sequence[Strata] = ()
    truncates_by_target: bool = False
    """Whether a rare arm, as a target, raises the truncation, so that no one row stands for most of it."""

    @property
    def centred(self) -> Floats:
        return self.compared * (self.treatment - self.w_hat)

    @property
    def groups(self) -> Indices | None:
        return self.cluster if self.clustered else None

    @property
    def dose(self) -> bool:
        return self.dose_variance is not None

    @property
    def arms(self) -> Floats:
        """Indicators of the baseline arm and of the other."""
        return self.compared * np.array([1 - self.treatment, self.treatment])

    @property
    def propensities(self) -> Floats:
        """Of the `arms`."""
        return self.compared_chance * np.array([1 - self.w_hat, self.w_hat])

    @property
    def small_strata(self) -> bool:
        """Whether a row's residual, net of its strata, holds more than a trace of other rows' effects."""
        return sum(int(one.codes.max()) + 1 for one in self.strata) > _NEGLIGIBLE_LEVERAGE * len(self.weight)

    @property
    def strata_names(self) -> str:
        return " with ".join(one.name for one in self.strata)

    def require_binary(self, purpose: str) -> None:
        if self.dose:
            raise ValueError(f"{purpose} needs a treatment coded 0 and 1")

    def share(self, target: str) -> Floats:
        """How much each row counts in the target, besides its sample weight."""
        if target == "overlap":
            return self.centred**2
        if target == "all":
            return np.ones(len(self.treatment))
        self.require_binary(f"target={target!r}")
        return self.arms[int(target == "treated")]

    def alpha(self, target: str) -> Floats:
        """The Riesz weights: the mean of α·f(w, X) is that of `share` times the slope of f in w."""
        if target == "overlap":
            return self.centred
        size = self.weight @ self.share(target)
        if self.dose:
            alpha = self.centred * self.local_weight(target)
            return alpha / (self.weight @ (alpha * self.centred))
        inverses = self.arms * self.heights(target)
        inverses = self._raked(inverses, self.weight * self.share(target))
        control, treated = (inverse * size / (self.weight @ inverse or 1.0) for inverse in inverses)
        return treated - control

    def heights(self, target: str) -> Floats:
        """Arms by rows: the inverse propensity by which a row would be weighted in each arm."""
        chances, rarity = self.propensities, np.minimum(2 * self.arms @ self.weight, 1)
        own, truncation = int(target == "treated"), self.truncation
        if self.truncates_by_target and target != "all":
            truncation = min(truncation / np.sqrt(rarity[own]), _MOST_TRUNCATED)
        least = np.finfo(float).eps if self.known_propensity else truncation * rarity
        heights = 1 / np.maximum(chances.T, least).T
        if target != "all":
            heights *= chances[own]
            heights[own] = 1
        return heights

    def local_weight(self, target: str) -> Floats:
        """How much a row's α may move, beside the others', to balance the arms."""
        if target == "overlap":
            return np.ones(len(self.weight)) * self.compared
        if self.dose_variance is None:
            return np.abs(self.alpha(target))
        mean = self.weight @ self.dose_variance
        return mean / np.maximum(self.dose_variance, self.truncation * mean)

    def _raked(self, inverses: Floats, masses: Floats) -> Floats:
        """Each arm's weights, scaled to the target's mass in every stratum with both arms, and elsewhere zero."""
        strata = [one.codes for one in self.strata if not one.binned]
        mixed = [
            np.all([np.bincount(codes, inverse) > 0 for inverse in inverses], axis=0)[codes]
            for codes in strata
        ]
        inverses = inverses * np.all(mixed, axis=0)
        for codes in strata * (_RAKING_SWEEPS if len(strata) > 1 else 1):
            held = np.array([np.bincount(codes, self.weight * inverse) for inverse in inverses])
            factors = np.divide(
                np.bincount(codes, masses), held, out=np.ones_like(held), where=held.all(axis=0)
            )
            inverses = inverses * factors[:, codes]
        return inverses


def truncation_for(treatment: Floats) -> float:
    """Given the used rows' treatment. For arms, the bound vanishes as rows are added (Gruber et al. 2022)."""
    vanishing = 5 / (np.sqrt(len(treatment)) * np.log(len(treatment)))
    return min(float(vanishing), _MOST_TRUNCATED) if is_binary(treatment) else _MOST_TRUNCATED


def assigned(rows: RowDesign, w: Floats, w_hat: Floats, truncation: float, **fields: Any) -> Assignment:
    """From arrays over all training rows. `fields` are the further ones of `Assignment`."""
    used = rows.used
    fields = {name: value[used] if isinstance(value, np.ndarray) else value for name, value in fields.items()}
    weight = rows.weight[used] / rows.weight.sum()
    return Assignment(
        w[used],
        w_hat[used],
        weight,
        rows.cluster,
        rows.clustered,
        truncation,
        strata=[one.among(used) for one in rows.strata],
        **fields,
    )
