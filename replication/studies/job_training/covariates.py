"""The three covariate specifications of Chernozhukov, Newey and Singh (2022)."""

from itertools import combinations, product

import numpy as np

from replication.arrays import Floats
from replication.files import Columns
from replication.rcompat.sums import r_scale

_CONTINUOUS = ("age", "education", "re74", "re75")
_BASE = ("age", "education", "married", "black", "hispanic", "re74", "re75")
_DUMMIES = ("married", "nodegree", "black", "hispanic", "u74", "u75")
_MAX_DEGREE = 5


def standardised_covariates(sample: Columns, spec: int) -> Columns:
    """A specification's columns, standardised over all the rows given."""
    known = sample | {"u74": (sample["re74"] == 0) * 1.0, "u75": (sample["re75"] == 0) * 1.0}
    columns = {name: known[name] for name in _BASE}
    if spec == 3:
        columns |= {name: known[name] for name in ("nodegree", "u74", "u75")}
        columns |= _interactions(known) | _polynomial_products(known)
    else:
        columns |= {f"{name}^2": known[name] * known[name] for name in _CONTINUOUS}
    if spec == 2:
        columns |= {name: known[name] for name in ("u74", "u75", "nodegree")}
    return {name: r_scale(column) for name, column in columns.items()}


def _interactions(known: Columns) -> Columns:
    always_zero = {("re74", "u74"), ("re75", "u75"), ("black", "hispanic")}
    pairs = [*product(_CONTINUOUS, _DUMMIES), *combinations(_DUMMIES, 2)]
    return {f"{a}*{b}": known[a] * known[b] for a, b in pairs if (a, b) not in always_zero}


def _polynomial_products(known: Columns) -> Columns:
    bases = [_orthogonal_polynomials(known[name]) for name in _CONTINUOUS]
    columns = {}
    for reversed_degrees in product(range(_MAX_DEGREE + 1), repeat=len(bases)):
        degrees = reversed_degrees[::-1]  # age's degree varies fastest
        if 1 <= sum(degrees) <= _MAX_DEGREE:
            name = "*".join(f"P{d}({column})" for d, column in zip(degrees, _CONTINUOUS, strict=True) if d)
            columns[name] = np.prod([basis[d] for basis, d in zip(bases, degrees, strict=True)], axis=0)
    return columns


def _orthogonal_polynomials(values: Floats) -> list[Floats]:
    """Degrees 0 and up by Gram-Schmidt, which keeps equal values equal where a library's QR would not."""
    centred = values - values.mean()
    basis = [np.ones(len(values))]
    for _ in range(_MAX_DEGREE):
        polynomial = centred * basis[-1]
        for lower in basis:
            polynomial = polynomial - np.mean(polynomial * lower) * lower
        basis.append(polynomial / np.sqrt(np.mean(polynomial * polynomial)))
    return basis
