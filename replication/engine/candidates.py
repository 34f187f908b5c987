"""How many candidates a node is offered."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from scipy import special

from replication.arrays import Floats
from replication.inputs.options import share, whole_number


def candidate_budget(max_features: Any, available: int, grf: bool) -> int:
    """`max_features` as a count. The default is grf's ⌈√p⌉ + 20 or Breiman's third, and never more than p."""
    if max_features is None:
        wanted = math.ceil(math.sqrt(available)) + 20 if grf else available // 3
    elif isinstance(max_features, str):
        if max_features not in ("sqrt", "all"):
            raise ValueError(f"max_features must be a count, a share, 'sqrt' or 'all', got {max_features!r}")
        wanted = math.isqrt(available) if max_features == "sqrt" else available
    elif isinstance(max_features, Integral):
        wanted = whole_number(max_features, "max_features", 1)
    else:
        wanted = int(share(max_features, "max_features") * available + 1e-9)
    return min(max(wanted, 1), available)


def count_distribution(budget: int, available: int, poisson: bool) -> Floats:
    """P(count ≤ k) for k = 0, ..., available. grf's count is Poisson, held between one and all."""
    counts = np.arange(available + 1)
    distribution = special.pdtr(counts, budget) if poisson else (counts >= budget).astype(np.float64)
    distribution[0], distribution[-1] = 0.0, 1.0
    return distribution
