"""Stepwise regression on the products of a pool of terms, at a cost that does not grow with the rows."""

import numpy as np
from scipy.linalg.blas import dger

from replication.arrays import Floats, Indices, Mask
from replication.learners.regression import Solution, noise_ratios, whiten

_MOST_TERMS, _ROWS_A_TERM = 150, 5
_ROUNDING = 1e-9
_TIE_BREAK = 1e-5


def stepwise(
    matrix: Floats, solution: Solution, cluster: Indices | None, precision: Floats, costs: Floats, fixed: int
) -> Mask:
    """Add, drop or swap whichever term most lowers the penalised sum of squares plus the terms' costs.

    The search starts from the leading terms, which `solution` fits, and keeps the first `fixed`.
    """
    size = len(matrix)
    whitened = whiten(np.vstack([matrix, solution.fitted + solution.residual]), solution.information)
    costs = costs * noise_ratios(whitened[:size], solution, cluster) + _TIE_BREAK * np.arange(size)
    swept = np.asfortranarray(whitened @ whitened.T)
    swept[range(size), range(size)] += precision + _ROUNDING * swept.diagonal()[:size]
    inside, free = np.arange(size) == 0, np.arange(size) >= fixed
    for term in range(1, len(solution.coefficients)):
        _toggle(swept, inside, term)
    room = min(_MOST_TERMS, matrix.shape[1] // _ROWS_A_TERM)
    for _ in range(4 * room):
        pivots, scores = np.abs(swept.diagonal()[:size]), swept[:size, size]
        gains = scores * scores / pivots - costs
        worth = free * np.where(inside, -gains, gains * (inside.sum() < room))
        moves = (
            [int(worth.argmax())]
            if worth.max() > 0
            else _best_swap(swept, inside & free, ~inside, gains, costs)
        )
        if not moves:
            break
        for term in moves:
            _toggle(swept, inside, term)
    return inside


def _toggle(swept: Floats, inside: Mask, term: int) -> None:
    """Enter or remove a term by the symmetric sweep operator (Goodnight 1979)."""
    column, pivot = swept[:, term].copy(), swept[term, term]
    dger(-1 / pivot, column, column, a=swept, overwrite_a=True)
    swept[:, term] = swept[term] = column / abs(pivot)
    swept[term, term] = -1 / pivot
    inside[term] = not inside[term]


def _best_swap(swept: Floats, leaving: Mask, entering: Mask, gains: Floats, costs: Floats) -> list[int]:
    old, new = np.flatnonzero(leaving), np.flatnonzero(entering)
    if not len(old) or not len(new):
        return []
    links = swept[np.ix_(old, new)]
    shares = links / -swept[old, old][:, None]
    scores, pivots = (
        swept[new, -1] + shares * swept[old, -1][:, None],
        np.abs(swept[new, new]) + shares * links,
    )
    worth = scores * scores / pivots - costs[new] - gains[old][:, None]
    out, into = np.unravel_index(worth.argmax(), worth.shape)
    return [int(old[out]), int(new[into])] if worth[out, into] > _TIE_BREAK / 2 else []
