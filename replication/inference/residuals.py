"""What an estimator hands to inference, and the weights that balance its arms."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats, Indices

NamedColumns = Callable[[], Iterator[tuple[str, Floats]]]
ONE_TREATMENT = ["control", "treated"]
_MOST_TRUNCATED = 0.05


class Assignment(NamedTuple):
    """Who got which arm, and how likely that was. The first arm is the baseline."""

    names: list[Any]
    arm: Indices
    propensities: Floats
    """Rows by arms."""
    inverses: Floats
    """Each row's weight, besides its sample weight, when its arm stands for the target."""


class Residuals(NamedTuple):
    """The training rows of positive weight. Every expectation was learned without the row's own outcome."""

    y: Floats
    """The outcome less its conditional mean."""
    treatment: Floats
    w_hat: Floats
    effect: Floats
    weight: Floats
    """Sums to one."""
    cluster: Indices
    """From 0 without gaps. Without clusters, the row's own number."""
    clustered: bool
    covariates: NamedColumns
    """Each covariate's normal scores or indicators, on which overlap is judged."""
    known_propensity: bool = False
    dose_variance: Floats | None = None
    """Var(w | X), unless w is 0 and 1."""

    @property
    def w(self) -> Floats:
        return self.treatment - self.w_hat

    @property
    def error(self) -> Floats:
        return self.y - self.effect * self.w

    @property
    def groups(self) -> Indices | None:
        return self.cluster if self.clustered else None

    def require_binary(self, purpose: str) -> None:
        if self.dose_variance is not None:
            raise ValueError(f"{purpose} needs a treatment coded 0 and 1")

    def require_target(self, target: str) -> None:
        if target in ("treated", "control"):
            self.require_binary(f"target={target!r}")

    def assignment(self, target: str, inverses: Floats | None = None) -> Assignment:
        self.require_binary("a comparison of the arms")
        inverses = (2 * self.treatment - 1) * (
            self.balancing_weights(target) if inverses is None else inverses
        )
        chances = np.column_stack([1 - self.w_hat, self.w_hat])
        return Assignment(ONE_TREATMENT, self.treatment.astype(np.intp), chances, inverses)

    def members(self, target: str) -> Floats:
        """How much each row counts in the target, besides its sample weight."""
        if target == "overlap":
            return self.w * self.w
        return {"all": np.ones(len(self.y)), "treated": self.treatment, "control": 1 - self.treatment}[target]

    def balancing_weights(self, target: str) -> Floats:
        """The Riesz representer α: the mean of α·f(w, X) is that of `members` times the slope of f in w."""
        if target == "overlap":
            return self.w
        if self.dose_variance is not None:
            alpha = self.w / np.maximum(
                self.dose_variance, _MOST_TRUNCATED * (self.weight @ self.dose_variance)
            )
            return alpha / (self.weight @ (alpha * self.w))
        tilt: Any = {"all": 1.0, "treated": self.w_hat, "control": 1 - self.w_hat}[target]
        alpha, size = np.zeros(len(self.y)), self.weight @ self.members(target)
        for sign, arm, chance, name in [
            (1, self.treatment, self.w_hat, "treated"),
            (-1, 1 - self.treatment, 1 - self.w_hat, "control"),
        ]:
            inverse = (
                arm
                if target == name
                else arm * tilt / truncated(chance, float(self.weight @ arm), self.known_propensity)
            )
            alpha += sign * inverse * size / (self.weight @ inverse or 1.0)
        return alpha


def truncated(chance: Floats, share: float, known: bool = False) -> Floats:
    """An arm's propensities, kept from zero by a bound that vanishes as rows are added (Gruber et al. 2022)."""
    bound = min(5 / (np.sqrt(len(chance)) * np.log(len(chance))), _MOST_TRUNCATED) * min(2 * share, 1)
    return np.maximum(chance, np.finfo(float).eps if known else bound)
