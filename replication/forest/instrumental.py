"""The instrumental forest."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats
from replication.forest.centred import Centred, CentredForest
from replication.forest.models.instrumental import InstrumentalModel
from replication.inputs.sample import read_sample, refuse_copies
from replication.inputs.treatment import read_expectation, read_propensity, read_treatment
from replication.nuisance.effects import learn_nuisances


class InstrumentalForest(CentredForest):
    """Estimate the effect τ(x) that solves Σ αᵢ(x)·(1, z̃ᵢ)·(ỹᵢ − c − τ·w̃ᵢ) = 0, where z is an instrument for w.

    Here α are the forest weights, and a tilde marks a variable less its expectation given X (Athey, Tibshirani and
    Wager 2019). With binary w and z, τ(x) is the effect among the compliers at x. The parameters are those of
    `CausalForest`, except that `min_node_size` and `alpha` concern the instrument.
    """

    _model = InstrumentalModel

    def fit(
        self,
        X: Any,
        y: Any,
        w: Any,
        z: Any,
        *,
        y_hat: Any = None,
        w_hat: Any = None,
        z_hat: Any = None,
        sample_weight: Any = None,
        clusters: Any = None,
        certify: Any = None,
    ) -> Self:
        """Grow the forest for outcome `y`, treatment `w` and instrument `z`, each binary or continuous.

        `z_hat` is E[z | X]. The other arguments are those of `CausalForest.fit`.
        """
        aligned = {"z": z, "y_hat": y_hat, "w_hat": w_hat, "z_hat": z_hat}
        covariates, rows, y, w = read_sample(
            X, y, w, sample_weight=sample_weight, clusters=clusters, certify=certify, **aligned
        )
        z = read_treatment(z, "z", rows.used)
        refuse_copies(covariates, z, "instrument, which leaves no overlap")
        y_hat = read_expectation(y_hat, "y_hat", len(y))
        w_hat, z_hat = read_propensity(w_hat, w, "w", rows), read_propensity(z_hat, z, "z", rows)
        training = self._read(covariates, rows)
        plan = self._plan(training.classes)
        self._check_arms(training, plan, z, "instrument")
        if self._follows_grf:
            pairs = [(y, y_hat), (w, w_hat), (z, z_hat)]
            y_hat, w_hat, z_hat = (self._grf_expectation(training, plan, *pair) for pair in pairs)
        else:  # the instrument is the treatment of a reduced form and of a first stage
            reduced, first = (learn_nuisances(training, values, z, z_hat, self._workers) for values in (y, w))
            y_hat, w_hat = reduced.y_hat if y_hat is None else y_hat, first.y_hat if w_hat is None else w_hat
            z_hat = reduced.w_hat
        centred = Centred(y, w, y_hat, w_hat, z, z_hat)
        self._keep_centred(self._grow(training, plan, centred), centred)
        return self

    @property
    def z_hat_(self) -> Floats:
        """Each training row's E[z | X], learned without the row."""
        check_is_fitted(self)
        return np.array(self._centred.z_hat)
