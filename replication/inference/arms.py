"""The rewards and the contrasts of several arms."""

from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.inference.overlap import judge_arm, require_both_arms
from replication.inference.policies import Rewards
from replication.inference.residuals import NamedColumns, truncated
from replication.inference.variance import Moments


class Arms(NamedTuple):
    """The training rows of positive weight, as in `Residuals`. The first arm is the baseline."""

    names: list[Any]
    y: Floats
    arm: Indices
    means: Floats
    propensities: Floats
    """Both are rows by arms, and held out."""
    weight: Floats
    cluster: Indices | None
    covariates: NamedColumns
    known_propensity: bool

    def inverse_weights(self) -> Floats:
        """Rows by arms: the weights under which each arm stands for all rows."""
        members = self.arm[:, None] == np.arange(len(self.names))
        chances = [
            truncated(chance, share, self.known_propensity)
            for chance, share in zip(self.propensities.T, self.weight @ members, strict=True)
        ]
        inverses = members / np.column_stack(chances)
        return inverses / (self.weight @ inverses)

    def rewards(self, needed: list[int], subset: Mask | None = None) -> Rewards:
        """Refused unless the `needed` arms could have been given to the rows of the subset."""
        weight = self.weight if subset is None else self.weight * subset
        for arm in needed:
            judge_arm(self.names[arm], self.arm == arm, self.propensities[:, arm], weight, self.covariates)
        reach, errors = self.inverse_weights(), self.y - self.means[np.arange(len(self.y)), self.arm]
        return Rewards(self.names, self.means + reach * errors[:, None], reach)

    def contrast(self, arm: int, target: str, subset: Mask | None) -> Moments:
        if subset is not None:
            sides = {repr(self.names[side]): subset & (self.arm == side) for side in (0, arm)}
            require_both_arms(sides, self.cluster)
        weight = self.weight if subset is None else self.weight * subset
        return self.rewards([0, arm], subset).gain(arm, 0, weight, self.cluster)
