"""Removing the effects of strata, exactly, for several sets of strata at once."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from replication.arrays import Floats, Indices
from replication.inputs.rows import RowDesign, Strata

_TINY = np.finfo(float).tiny


class FixedEffects:
    """Weighted least squares on an indicator for each level. Without strata, on an intercept.

    The set with the most levels is removed by its means. The others are solved for together, net of it.
    """

    def __init__(self, strata: Sequence[Strata], weight: Floats) -> None:
        self.weight = weight
        self.codes = sorted((one.codes for one in strata), key=np.max, reverse=True)
        self._finest = self.codes[0] if strata else np.zeros(len(weight), np.intp)
        masses = np.bincount(self._finest, weight)
        self._means = _indicators(self._finest, weight / np.maximum(masses, _TINY)[self._finest])
        if len(strata) > 1:
            self._others = sparse.vstack(
                [_indicators(codes, np.ones(len(weight))) for codes in self.codes[1:]]
            ).tocsr()
            weighted, shares = self._others * weight, self._means @ self._others.T
            gram = (weighted @ self._others.T).toarray()
            ridge = 1e-10 * gram.diagonal() + 1e-20  # levels are collinear, and some have no weight
            self._factor = linalg.cho_factor(gram - (shares.T * masses @ shares).toarray() + np.diag(ridge))

    def absorb(self, values: Floats) -> Floats:
        """The residuals of a vector, or of each column of a matrix."""
        values = values - (self._means @ values)[self._finest if self.codes else 0]
        if len(self.codes) > 1:
            fitted = self._others.T @ linalg.cho_solve(self._factor, (self._others * self.weight) @ values)
            values -= fitted - (self._means @ fitted)[self._finest]
        return values

    def kept_share(self, alpha: Floats, cluster: Indices) -> Floats:
        """For each cluster, the share of the variance of its Σ α·error that is left after absorbing.

        For a row alone that is one less its leverage. Strata that lie within a cluster take nothing from it.
        """
        weighted = self.weight * alpha
        whole, kept = np.bincount(cluster, weighted * alpha), np.ones(cluster.max() + 1)
        for codes in self.codes:
            cells, cell_of = np.unique(cluster * (int(codes.max()) + 1) + codes, return_inverse=True)
            owner, level = np.divmod(cells, int(codes.max()) + 1)
            taken = (
                np.bincount(cell_of, weighted) ** 2
                / np.maximum(np.bincount(codes, self.weight), _TINY)[level]
            )
            kept *= 1 - np.bincount(owner, taken) / np.maximum(whole, _TINY)
        return kept


def net_of_strata(
    rows: RowDesign, y: Floats, w: Floats, effect: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """A centred outcome and treatment, less their strata's effects. A guess of the `effect` keeps it from being smeared
    over each stratum's rows."""
    if not rows.strata:
        return y, w
    residual, net = (
        FixedEffects(rows.strata, rows.weight)
        .absorb(np.column_stack([y - effect * w, w]) * rows.used[:, None])
        .T
    )
    return residual + effect * net, net


def _indicators(codes: Indices, values: Floats) -> sparse.csc_array:
    """Levels by rows."""
    return sparse.csc_array((values, codes, np.arange(len(codes) + 1)), (codes.max() + 1, len(codes)))
