"""The one result of every average: an estimate, its standard error and its interval."""

from dataclasses import dataclass
from statistics import NormalDist

from replication.inputs.options import share

CRITICAL_VALUE = NormalDist().inv_cdf(0.975)
"""Of a normal 95% interval."""


@dataclass(frozen=True)
class Estimate:
    estimate: float
    se: float

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as its lower and its upper end."""
        margin = NormalDist().inv_cdf((1 + share(level, "level", 1 - 1e-12)) / 2) * self.se
        return self.estimate - margin, self.estimate + margin
