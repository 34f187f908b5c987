"""The regression forest."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from replication.engine.models.regression import RegressionModel
from replication.engine.training import standardise
from replication.forest.base import BaseForest
from replication.forest.fitted import FittedForest
from replication.forest.options import options_of
from replication.inputs.covariates import read_covariates
from replication.inputs.options import one_of
from replication.inputs.rows import finite_vector, read_rows, shared_index


class RegressionForest(RegressorMixin, BaseForest):
    """Estimate E[Y | X = x] by the m that solves Σ αᵢ(x)·(Yᵢ − m) = 0, where α are the forest weights.

    The forest is Breiman's (2001), or with `honest=True` grf's regression forest. Candidates are drawn from
    split classes, so redundant encodings of a covariate change nothing.

    Parameters
    ----------
    n_estimators : int, optional
        Trees. 500 by default, or 2,000 if honest.
    max_features : int, float, "sqrt" or "all", optional
        Candidates at a node, as a count or a share. By default a third. If honest it is the mean of a Poisson
        count, by default min(⌈√p⌉ + 20, p).
    min_node_size : int
        A node with at most this many drawn rows is not split.
    sampling : "classes" or "columns"
        What the candidates are drawn from.
    honest : bool
        Draw without replacement, choose splits on one part of the draw, and fill the leaves with the other.
    max_samples : float, optional
        The size of a tree's draw, as a share of the rows or clusters. 1 by default, or 0.5 if honest.
    honest_fraction : float
        The share of an honest tree's draw that chooses its splits.
    alpha : float, optional
        The least share of a node's rows in each child. 0 by default, or 0.05 if honest.
    ci_group_size : int
        Honest trees that share a half-sample. Standard errors need at least 2.
    n_jobs : int
        Threads, by default one for each core. Results do not depend on it.
    random_state : int, optional
    verbose : bool, optional
        Whether to show the progress of long steps. By default they show on a terminal.
    """

    _model = RegressionModel

    def __init__(
        self,
        *,
        n_estimators: int | None = None,
        max_features: int | float | str | None = None,
        min_node_size: int = 5,
        sampling: str = "classes",
        honest: bool = False,
        max_samples: float | None = None,
        honest_fraction: float = 0.5,
        alpha: float | None = None,
        ci_group_size: int = 2,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_node_size = min_node_size
        self.sampling = sampling
        self.honest = honest
        self.max_samples = max_samples
        self.honest_fraction = honest_fraction
        self.alpha = alpha
        self.ci_group_size = ci_group_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, clusters: Any = None, certify: Any = None
    ) -> Self:
        """Grow the forest. Whole `clusters` are drawn together, and rows in `certify` help define the classes."""
        index = shared_index(X=X, y=y, sample_weight=sample_weight, clusters=clusters)
        covariates = read_covariates(X, certify)
        rows = read_rows(len(covariates.table), sample_weight, clusters, index)
        outcome, offset, scale = standardise(finite_vector(y, "y", len(rows.weight)), rows.weight)
        training = self._read(covariates, rows)
        plan = options_of(self).plan(
            training.classes, bootstrap=not one_of(self.honest, "honest", (True, False))
        )
        model = RegressionModel(plan.min_node_size, plan.alpha, trees_count_equally=plan.bootstrap)
        trees = training.grow(plan, model, [outcome], self._workers)
        self._keep(FittedForest(training, plan, trees, offset, scale))
        return self
