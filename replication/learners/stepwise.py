"""Stepwise regression on a pool of terms. Only those that enter are multiplied with all the others."""

from typing import Any, NamedTuple

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.learners.regression import Solution, noise_ratios, whiten

_MOST_TERMS, _ROWS_A_TERM = 150, 5
_ROUNDING = 1e-9
_TIE_BREAK = 1e-5


class _Fit(NamedTuple):
    """A regression on the terms that are inside. A term's entry or exit changes the loss by score² / pivot."""

    scores: Floats
    """A term's coefficient if it is inside, and otherwise its product with the residuals."""
    pivots: Floats
    """Its coefficient's variance if it is inside, and otherwise the sum of squares that the others leave of it."""
    slopes: Floats
    """Inside terms by all terms: the coefficients of each term's regression on those inside."""


def stepwise(
    matrix: Floats, solution: Solution, cluster: Indices | None, precision: Floats, costs: Floats, fixed: int
) -> Mask:
    """Add, drop or swap whichever term most lowers the penalised sum of squares plus the terms' costs.

    The search starts from the leading terms, which `solution` fits, and keeps the first `fixed`. The first is the
    intercept. `matrix` is overwritten.
    """
    size, whitened = len(matrix), whiten(matrix, solution.information, out=matrix)
    scores = whitened @ whiten((solution.fitted + solution.residual)[None], solution.information)[0]
    costs = costs * noise_ratios(whitened, solution, cluster) + _TIE_BREAK * np.arange(size)
    squares = np.vecdot(whitened, whitened) * (1 + _ROUNDING) + precision
    inside, free = np.arange(size) < len(solution.coefficients), np.arange(size) >= fixed
    products, known = np.empty((size, size)), np.zeros(size, bool)
    room = min(_MOST_TERMS, matrix.shape[1] // _ROWS_A_TERM)
    for _ in range(4 * room):
        if len(new := np.flatnonzero(inside & ~known)):
            products[new], known[new] = whitened[new] @ whitened.T, True
            products[new, new] = squares[new]
        fit = _regress(products[inside], squares, scores, inside)
        gains = fit.scores**2 / fit.pivots - costs
        worth = free * np.where(inside, -gains, gains * (inside.sum() < room))
        moves = [int(worth.argmax())] if worth.max() > 0 else _best_swap(fit, inside, free, gains, costs)
        if not moves:
            break
        inside[moves] = ~inside[moves]
    return inside


def _regress(products: Floats, squares: Floats, scores: Floats, inside: Mask) -> _Fit:
    """From the products of the inside terms with all terms, and those of each term with itself and the outcome."""
    own = products[:, inside]
    slopes: Any = np.linalg.solve(own, products)
    coefficients = np.linalg.solve(own, scores[inside])
    pivots, scores = squares - np.einsum("it,it->t", products, slopes), scores - coefficients @ products
    pivots[inside], scores[inside] = np.linalg.inv(own).diagonal(), coefficients
    return _Fit(scores, np.abs(pivots), slopes)


def _best_swap(fit: _Fit, inside: Mask, free: Mask, gains: Floats, costs: Floats) -> list[int]:
    old, new = np.flatnonzero(inside & free), np.flatnonzero(~inside)
    if not len(old) or not len(new):
        return []
    links = fit.slopes[np.ix_(np.flatnonzero(free[inside]), new)]
    shares = links / fit.pivots[old, None]
    scores, pivots = fit.scores[new] + shares * fit.scores[old, None], fit.pivots[new] + shares * links
    worth = scores * scores / pivots - costs[new] - gains[old, None]
    out, into = np.unravel_index(worth.argmax(), worth.shape)
    return [int(old[out]), int(new[into])] if worth[out, into] > _TIE_BREAK / 2 else []
