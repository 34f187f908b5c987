"""The one result of every average: an estimate, its standard error and its interval."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

lazy from scipy.special import stdtrit

from replication.inputs.options import share

CRITICAL_VALUE = NormalDist().inv_cdf(0.975)
"""Of a normal 95% interval."""


@dataclass(frozen=True)
class Estimate:
    """An estimate with its uncertainty.

    Attributes
    ----------
    estimate, se : float
        The estimate and its standard error.
    df : float
        The degrees of freedom of its t interval. They are few if a few clusters or rows carry the estimate.
    """

    estimate: float
    se: float
    df: float = field(default=math.inf, kw_only=True)

    def t_statistic(self, null: float = 0.0) -> float:
        """Of the test that the true value is `null`."""
        return (self.estimate - null) / self.se if self.se else math.nan

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval, as its lower and its upper end."""
        upper = (1 + share(level, "level", 1 - 1e-12)) / 2
        if math.isinf(self.df):
            margin = NormalDist().inv_cdf(upper) * self.se
        else:
            margin = float(stdtrit(self.df, upper)) * self.se
        return self.estimate - margin, self.estimate + margin
