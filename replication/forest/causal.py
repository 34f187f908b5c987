"""The causal forest."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats
from replication.forest.centred import Centred, CentredForest
from replication.forest.models.causal import CausalModel
from replication.inference.averages import Residuals, require_overlap
from replication.inference.methods import EffectInference
from replication.inputs.rows import RowDesign
from replication.inputs.sample import read_sample
from replication.inputs.treatment import is_binary, read_expectation, read_propensity
from replication.nuisance.forests import grf_variance


class CausalForest(EffectInference, CentredForest):
    """Estimate the effect τ(x) that solves Σ αᵢ(x)·(1, w̃ᵢ)·(ỹᵢ − c − τ·w̃ᵢ) = 0.

    Here α are the forest weights, ỹ = y − E[y | X] and w̃ = w − E[w | X] (Athey, Tibshirani and Wager 2019).
    Rules and defaults are those of grf 2.4.0, but candidates are drawn from split classes (Niu 2026), so
    redundant encodings of a covariate change nothing.

    Parameters
    ----------
    n_estimators : int
        Trees. Each nuisance forest has a quarter as many, and at least 50.
    max_features : int, float, "sqrt" or "all", optional
        The mean of the Poisson number of candidates at a node, as a count or a share. By default
        min(⌈√p⌉ + 20, p). With "all", every node is offered every candidate.
    min_node_size : int
        Each child keeps at least this many growing rows below, and as many above, the node's mean treatment.
    sampling : "classes" or "columns"
        What the candidates are drawn from.
    shortlist : int
        If positive, each tree first tries every candidate at its root. Up to this many that do better than noise
        would are then offered at every node, besides the random ones. It helps when few of many covariates matter.
    honest : bool
        Choose splits on one part of a tree's draw, and fill its leaves with the other.
    max_samples : float
        The size of a tree's draw, as a share of the rows or clusters.
    honest_fraction : float
        The share of a tree's draw that chooses its splits.
    alpha : float
        The least share of a node's variation in treatment that each child keeps.
    ci_group_size : int
        Trees that share a half-sample. Standard errors need at least 2.
    n_jobs : int
        Threads, by default one for each core. Results do not depend on it.
    random_state : int, optional
    verbose : bool, optional
        Whether to show the progress of long steps. By default they show on a terminal.
    """

    _model = CausalModel

    def fit(
        self,
        X: Any,
        y: Any,
        w: Any,
        *,
        y_hat: Any = None,
        w_hat: Any = None,
        sample_weight: Any = None,
        clusters: Any = None,
        certify: Any = None,
    ) -> Self:
        """Grow the forest for outcome `y` and binary (0/1) or continuous treatment `w`.

        `y_hat` and `w_hat` are E[y | X] and E[w | X], for each row or as one number. If omitted, they are the
        out-of-bag predictions of honest regression forests. Whole `clusters` are drawn together, and standard
        errors allow for them. Rows in `certify` help define the split classes.
        """
        covariates, rows, y, w = read_sample(
            X, y, w, sample_weight=sample_weight, clusters=clusters, certify=certify, y_hat=y_hat, w_hat=w_hat
        )
        y_hat, w_hat = read_expectation(y_hat, "y_hat", len(y)), read_propensity(w_hat, w, "w", rows)
        training = self._read(covariates, rows)
        plan = self._plan(training.classes)
        self._check_arms(training, plan, w, "treatment")
        self._treatment_variance: Floats | None = None
        y_hat, w_hat = (
            self._expectation(training, plan, y, y_hat),
            self._expectation(training, plan, w, w_hat),
        )
        self._grow(training, plan, Centred(y, w, y_hat, w_hat))
        return self

    def _sampled(self) -> tuple[RowDesign, int]:
        check_is_fitted(self)
        return self._fitted.training.rows, self._fitted.training.seed

    def _residuals(self) -> Residuals:
        rows, _ = self._sampled()
        y, w, y_hat, w_hat, *_ = self._centred
        parts = y - y_hat, w, w_hat, self.oob_prediction_, rows.weight / rows.weight.sum()
        y, w, w_hat, effect, weight = (part[rows.used] for part in parts)
        return Residuals(y, w, w_hat, effect, weight, rows.cluster, rows.clustered)

    def scores(self) -> Floats:
        """Each training row's doubly robust score, whose conditional mean is τ(x)."""
        effect, (training, plan, *_) = self.oob_prediction_, self._fitted
        y, w, y_hat, w_hat, *_ = self._centred
        residual = w - w_hat
        if is_binary(w[training.rows.used]):
            variance = w_hat * (1 - w_hat)
        else:
            if self._treatment_variance is None:
                self._treatment_variance = grf_variance(training, plan, residual, self._workers)
            variance = self._treatment_variance
        require_overlap(variance > 0)
        return effect + residual * (y - y_hat - effect * residual) / variance
