"""The constants of the two-covariate model: τ(x) = a₁·s₁(x) + a₂·s₂(x), with uniform noise."""

COEFFICIENTS = (0.6, 1.0)
NOISE_REACH = 1.0
MIN_NODE_SIZE = 5
RULES = {"fixed": 1, "default": None}
"""`max_features`, the mean of the Poisson count of candidates."""

LIMIT_DISAGREEMENT = 0.5
LIMIT_REGRET = (COEFFICIENTS[1] - COEFFICIENTS[0]) / 2
REGIMES = {"omitted": (-0.1, 0.1), "attenuated": (0.1, 0.9), "recovered": (0.9, 1.1)}
"""By the weight of the single covariate."""
