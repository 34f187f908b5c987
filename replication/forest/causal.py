"""The causal forest."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from replication.forest import effects, ranking
from replication.forest.base import BaseForest, Plan, require_trees, standardise
from replication.forest.effects import Estimate, Residuals
from replication.forest.ensemble import leaf_sums
from replication.forest.inputs import Vector, check_same_index, finite_vector, one_of, whole_number

_OUTCOME_STREAM, _VARIANCE_STREAM, _RATE_STREAM = 1, 2, 3


class CausalForest(BaseForest):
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

    def __init__(
        self,
        *,
        n_estimators: int = 2000,
        max_features: int | float | str | None = None,
        min_node_size: int = 5,
        sampling: str = "classes",
        shortlist: int = 0,
        honest: bool = True,
        max_samples: float = 0.5,
        honest_fraction: float = 0.5,
        alpha: float = 0.05,
        ci_group_size: int = 2,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_node_size = min_node_size
        self.sampling = sampling
        self.shortlist = shortlist
        self.honest = honest
        self.max_samples = max_samples
        self.honest_fraction = honest_fraction
        self.alpha = alpha
        self.ci_group_size = ci_group_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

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
        plan = self._grf_plan(causal=True)._replace(shortlist=whole_number(self.shortlist, "shortlist", 0))
        check_same_index(
            X, y=y, w=w, y_hat=y_hat, w_hat=w_hat, sample_weight=sample_weight, clusters=clusters
        )
        rows = self._read(plan, X, sample_weight, clusters, certify)
        self._index = X.index.to_numpy() if isinstance(X, pd.DataFrame) else None
        self._treatment_variance: Vector | None = None
        self._y, self._w = finite_vector(y, "y", rows), finite_vector(w, "w", rows)
        self._check_treatment(plan)
        self.y_hat_ = self._expectation(self._y, y_hat, "y_hat", plan)
        self.w_hat_ = self._expectation(self._w, w_hat, "w_hat", plan)
        if self._binary and w_hat is not None and not ((self.w_hat_ >= 0) & (self.w_hat_ <= 1)).all():
            raise ValueError("w_hat must lie between 0 and 1, because w is binary")
        residual = (self._w - self.w_hat_)[self._weight > 0]
        if residual.var() <= 0.01 * self._w[self._weight > 0].var():
            raise ValueError(
                "no overlap: X (or w_hat) predicts w all but perfectly, so no effect is identified"
            )

        outcome, _, y_scale = standardise(self._y - self.y_hat_, self._weight)
        treatment, _, w_scale = standardise(self._w - self.w_hat_, self._weight)
        self._keep(plan, self._grow(plan, outcome, treatment), 0.0, y_scale / w_scale)
        if self.mean_depth_ == 0 and self.groups_:
            warnings.warn(
                "no tree could split, so every row gets the same effect. Add rows or lower min_node_size",
                stacklevel=2,
            )
        return self

    def _check_treatment(self, plan: Plan) -> None:
        used = self._weight > 0
        w = self._w[used]
        arms = np.unique(w)
        if len(arms) == 1:
            raise ValueError(f"w is {arms[0]:g} in every row, so there is only one treatment arm")
        self._binary = arms.tolist() == [0, 1]
        low = w < w.mean()
        if min(low.sum(), (~low).sum()) < 2 * plan.min_node_size:
            raise ValueError(
                f"too few rows: {low.sum():,} have a low and {(~low).sum():,} a high treatment, and a split "
                f"needs {2 * plan.min_node_size} of each (twice min_node_size)"
            )
        self._design(plan, 0)
        if len(arms) == 2:
            arm_rows = np.flatnonzero(used)[low], np.flatnonzero(used)[~low]
            for group, positions in zip(self.groups_, self._training, strict=False):
                controls, treated = map(positions.take, arm_rows)
                if controls.max() < treated.min() or treated.max() < controls.min():
                    raise ValueError(
                        f"no overlap: column {group[0]!r} alone tells the treated from the controls"
                    )

    def _expectation(self, values: Vector, given: Any, name: str, plan: Plan) -> Vector:
        if given is None:
            return self._regress(values, max(50, plan.trees // 4), plan, _OUTCOME_STREAM)
        return finite_vector(np.full(len(values), given) if np.ndim(given) == 0 else given, name, len(values))

    def _regress(self, values: Vector, trees: int, plan: Plan, stream: int) -> Vector:
        """The out-of-bag predictions of a nuisance forest, on the causal forest's own classes."""
        plan = plan._replace(
            trees=trees, causal=False, growing_fraction=0.5, group_size=1, min_node_size=5, shortlist=0
        )
        outcome, offset, scale = standardise(values, self._weight)
        mass, total = leaf_sums(
            self._grow(plan, outcome, stream=stream), self._training, True, self._workers
        ).T
        require_trees(mass > 0)
        return np.clip(offset + scale * total / mass, values.min(), values.max())

    def _solve(self, sums: NDArray[np.float64]) -> tuple[Vector, NDArray[np.float64]]:
        mass = sums[:, 0]
        y, w, wy, ww = sums[:, 1:].T / mass
        variance = ww - w * w
        if (flat := variance <= 1e-12 * ww).any():
            raise ValueError(
                f"no overlap: treatment does not vary among the forest's neighbours of {flat.sum():,} rows. "
                "Add rows of the rarer arm, or raise n_estimators or min_node_size"
            )
        effect = (wy - w * y) / variance
        intercept = y - effect * w
        gradients = [w * intercept, -w, w * effect - intercept, np.ones(len(sums)), -effect]
        return effect, np.column_stack(gradients) / (mass * variance)[:, None]

    def _residuals(self) -> Residuals:
        check_is_fitted(self)
        used = self._weight > 0
        return Residuals(
            (self._y - self.y_hat_)[used],
            self._w[used],
            self.w_hat_[used],
            self.oob_prediction_[used],
            self._weight[used] / self._weight.sum(),
            self._units[used].astype(np.intp) - 1,
            self._clustered,
        )

    def _check_aligned(self, **by_row: Any) -> None:
        if self._index is not None:
            check_same_index(pd.DataFrame(index=self._index), **by_row)

    def _require_binary(self, purpose: str) -> None:
        if not self._binary:
            raise ValueError(f"{purpose} needs a treatment coded 0 and 1")

    def scores(self) -> Vector:
        """Each training row's doubly robust score, whose conditional mean is τ(x)."""
        effect = self.oob_prediction_
        w = self._w - self.w_hat_
        if self._binary:
            variance = self.w_hat_ * (1 - self.w_hat_)
        else:
            if self._treatment_variance is None:
                plan = Plan(**self._plan)._replace(sample_fraction=0.5, alpha=0.05)
                self._treatment_variance = self._regress(w * w, 500, plan, _VARIANCE_STREAM)
            variance = self._treatment_variance
        effects.require_overlap(variance > 0)
        return effect + w * (self._y - self.y_hat_ - effect * w) / variance

    def average_effect(self, target: str = "all") -> Estimate:
        """The doubly robust average effect over "all" rows, the "treated" or the "control".

        "overlap" weights each row by its variance of treatment, and stays usable when propensities are extreme.
        """
        one_of(target, "target", ("all", "treated", "control", "overlap"))
        residuals = self._residuals()
        if target == "overlap":
            return effects.overlap_effect(residuals)
        if target != "all":
            self._require_binary(f"target={target!r}")
        if self._binary:
            effects.warn_of_poor_overlap(residuals.w_hat, target)
        if target == "all":
            return effects.mean_score(self.scores()[self._weight > 0], residuals)
        return effects.effect_in_arm(residuals, treated=target == "treated")

    def best_linear_projection(self, A: Any = None, target: str = "all") -> pd.DataFrame:
        """Regress the scores on an intercept and the columns of `A`, with cluster-robust HC3 errors."""
        one_of(target, "target", ("all", "overlap"))
        residuals = self._residuals()
        self._check_aligned(A=A)
        design = effects.with_intercept(A, len(self._y))[self._weight > 0]
        if target == "overlap":
            self._require_binary("target='overlap'")
            return effects.overlap_projection(residuals, design)
        return effects.projection(
            self.scores()[self._weight > 0], design, residuals.weight, residuals.cluster
        )

    def calibration_test(self) -> pd.DataFrame:
        """Regress the outcome on the mean and on the differential out-of-bag prediction.

        Coefficients of one mean a well calibrated forest. The p-values are one-sided, against zero, so a small
        one for the differential prediction is evidence of heterogeneity.
        """
        return effects.calibration(self._residuals())

    def rate(self, priorities: Any, target: str = "autoc", *, baseline: Any = None) -> ranking.Rate:
        """The rank-weighted average effect, "autoc" or "qini", of treating this forest's rows by `priorities`.

        Priorities must come from other data. With `baseline` priorities, the result is the paired difference.
        """
        one_of(target, "target", ("autoc", "qini"))
        residuals, used = self._residuals(), self._weight > 0
        self._require_binary("rate")
        self._check_aligned(priorities=priorities, baseline=baseline)
        rules = [finite_vector(priorities, "priorities", len(used))[used]]
        if baseline is not None:
            rules.append(finite_vector(baseline, "baseline", len(used))[used])
        generator = np.random.default_rng([self._seed, _RATE_STREAM])
        return ranking.rate(
            self.scores()[used], rules, residuals.weight, residuals.cluster, target, generator
        )

    def select(self, k: int, X: Any = None) -> NDArray[np.intp]:
        """The positions of the `k` rows of highest predicted effect, best first. Ties go to the earlier row.

        Without X, the training rows are ranked out of bag.
        """
        return ranking.top_k(self.oob_prediction_ if X is None else self.predict(X), k)
