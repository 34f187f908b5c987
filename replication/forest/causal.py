"""The causal forest."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.engine.models.causal import CausalModel
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.forest.centred import BIAS_SHARE, Centred, CentredForest, grow, grow_adaptively
from replication.forest.extrapolation import outside_range, warn_of_extrapolation, without_overlap
from replication.forest.options import options_of
from replication.inference.assignment import assigned, truncation_for
from replication.inference.record import Contrast, OutcomeFit, ScoreRecord, outcome_fit
from replication.inputs.options import one_of
from replication.inputs.sample import read_sample
from replication.inputs.treatment import is_binary, read_expectation, read_propensity
from replication.learners.effects import Nuisances, learn_nuisances
from replication.learners.forests import conditional_variance, grf_variance


class CausalForest(CentredForest):
    """Estimate the effect τ(x) that solves Σ αᵢ(x)·(1, w̃ᵢ)·(ỹᵢ − c − τ·w̃ᵢ) = 0.

    Here α are the forest weights, ỹ = y − E[y | X] and w̃ = w − E[w | X] (Athey, Tibshirani and Wager 2019).
    Candidates are drawn from split classes (Niu 2026), so redundant encodings of a covariate change nothing.

    Parameters
    ----------
    rules : "adaptive" or "grf"
        "adaptive" learns E[y | X] and E[w | X] by an ensemble of cross-fitted learners, fits the options that
        are left at None to the data, and gives intervals that allow for bias and for few clusters. "grf" has the
        nuisances, defaults and formulas of grf 2.4.0.
    n_estimators : int, optional
        Trees. By default 1,000, falling to 400 from 40,000 to 100,000 rows. Under grf's rules, 2,000.
    max_features : int, float, "sqrt" or "all", optional
        The mean of the Poisson number of candidates at a node, as a count or a share. With "all", every node is
        offered every candidate. By default every node is offered the classes on which a regression finds the effect
        to depend, and up to six others. If there are none, or under grf's rules, it is min(⌈√p⌉ + 20, p).
    min_node_size : int, optional
        Each child keeps at least this many growing rows below, and as many above, the node's mean treatment. By
        default the size with the least out-of-bag loss. Under grf's rules, 5.
    sampling : "classes" or "columns"
        What the candidates are drawn from.
    shortlist : int
        If positive, each tree first tries every candidate at its root. Up to this many that do better than noise
        would are then offered at every node, besides the random ones. To beat noise, a
        split's χ² statistic must exceed 2 log(p) + 10. A shortlist replaces the adaptive offers.
    honest : bool
        Choose splits on one part of a tree's draw, and fill its leaves with the other.
    max_samples : float, optional
        The size of a tree's draw, as a share of the rows or clusters. By default a half, which beyond 40,000 rows
        falls with the root of the rows, except under grf's rules.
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

    Attributes
    ----------
    groups_ : list of lists
        The names of each split class's columns.
    max_features_ : int
        The mean number of random candidates at a node.
    mean_depth_ : float
        The mean number of splits above the rows that fill the leaves.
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
        strata: Any = None,
        controls: Any = None,
        certify: Any = None,
    ) -> Self:
        """Grow the forest for outcome `y` and binary (0/1) or continuous treatment `w`.

        Parameters
        ----------
        X : table
            An array, or a pandas, Polars or Arrow table. It may hold text, categories, dates and missing values.
        y, w : one value for each row
        y_hat, w_hat : number, or one for each row, optional
            E[y | X] and E[w | X], which otherwise are learned. In an experiment, pass the known propensity.
        sample_weight : one number for each row, optional
        clusters : one label for each row, optional
            They are drawn whole, and standard errors allow for them.
        strata : one label for each row, or a table of such columns, optional
            Groups with fixed effects, such as the blocks of an experiment. Arms are compared within them. Categories
            of X and clusters that predict the treatment become strata without this.
        controls : one number for each row, or a table, optional
            Covariates that enter as straight lines in their own units, and are balanced exactly.
        certify : table, optional
            Further rows that help define the split classes.
        """
        self._fit(
            X,
            y,
            w,
            y_hat,
            w_hat,
            sample_weight=sample_weight,
            clusters=clusters,
            strata=strata,
            controls=controls,
            certify=certify,
        )
        return self

    def _fit(self, X: Any, y: Any, w: Any, y_hat: Any, w_hat: Any, **design: Any) -> Nuisances | None:
        covariates, rows, y, w = read_sample(X, y, w, y_hat=y_hat, w_hat=w_hat, **design)
        y_hat, w_hat = read_expectation(y_hat, "y_hat", len(y)), read_propensity(w_hat, w, "w", rows)
        return self._learn(
            self._designed(self._read(covariates, rows), y, w, "treatment"), y, w, y_hat, w_hat
        )

    def _learn(
        self,
        training: TrainingSet,
        y: Floats,
        w: Floats,
        y_hat: Floats | None,
        w_hat: Floats | None,
        refit: bool = False,
    ) -> Nuisances | None:
        options, truncation, known = (
            options_of(self),
            truncation_for(w[training.rows.used]),
            w_hat is not None,
        )
        self._treatment_variance: Floats | None = None
        if self._follows_grf:
            plan = options.plan(training.classes)
            y_hat, w_hat = (self._grf_expectation(training, plan, *pair) for pair in [(y, y_hat), (w, w_hat)])
            centred = Centred(y, w, y_hat, w_hat, truncation, known_propensity=known)
            self._keep_centred(
                grow(training, plan, CausalModel, centred, True, self._workers), centred, refit
            )
            return None
        learned = learn_nuisances(training, y, w, w_hat, self._workers, forest=y_hat is None)
        centred = Centred(
            y,
            w,
            learned.y_hat if y_hat is None else y_hat,
            learned.w_hat,
            truncation,
            effect=learned.effect,
            model=learned.model,
            known_propensity=known,
            bias_share=BIAS_SHARE,
            indexes=learned.treatment.indexes,
        )
        fitted = grow_adaptively(training, options, centred, learned.outcomes[0].modifiers, self._workers)
        contrast = learned.contrast(
            learned.assignment(self._workers), [_outcome_fit(training, centred, learned.effect)]
        )
        self._keep_centred(fitted, centred._replace(contrast=contrast), refit)
        return learned

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """The effects in the rows of X or, without X, in the training rows out of bag.

        With `return_std`, a pair of the effects and their standard errors.
        A warning tells of rows that are `extrapolated`.
        """
        return self._predict(
            self._checked_queries(X), X is None, one_of(return_std, "return_std", (True, False))
        )

    def _checked_queries(self, X: Any) -> Positions:
        positions = self._queries(X)
        if X is not None and self._centred.model is not None:
            warn_of_extrapolation(self._coding, self._columns(X), self._without_overlap(positions))
        return positions

    def extrapolated(self, X: Any = None) -> pd.DataFrame:
        """For the rows of X, or the training rows, why an effect may rest on no data.

        Returns
        -------
        DataFrame
            `outside_range`: some covariate lies below or above all that were fitted. `no_overlap`: among rows with this
            learned propensity, one arm is all but absent.
        """
        positions = self._queries(X)
        index = (
            self._fitted.training.rows.labels
            if X is None
            else X.index
            if isinstance(X, pd.DataFrame)
            else None
        )
        return pd.DataFrame(
            {
                "outside_range": outside_range(self._coding, positions),
                "no_overlap": self._without_overlap(positions),
            },
            index,
        )

    def _without_overlap(self, positions: Positions) -> Mask:
        training, indexes, contrast = self._fitted.training, self._centred.indexes, self._centred.contrast
        if contrast is None:
            return np.zeros(positions.shape[1], bool)
        return without_overlap(
            indexes,
            indexes.read(training, positions)[1][training.classes :],
            contrast.assignment,
            training.rows.used,
        )

    @property
    def min_node_size_(self) -> int:
        """The `min_node_size` that was used."""
        check_is_fitted(self)
        return self._fitted.plan.min_node_size

    def _predict(self, positions: Positions, out_of_bag: bool, return_std: bool) -> Any:
        predicted, model = super()._predict(positions, out_of_bag, return_std), self._centred.model
        if not return_std or model is None:
            return predicted
        other = self._centred.effect
        if not out_of_bag:
            other = model.effect(*self._centred.indexes.read(self._fitted.training, positions))
        return predicted[0], np.hypot(predicted[1], self._centred.bias_share * (predicted[0] - other))

    def score_record(self) -> ScoreRecord:
        check_is_fitted(self)
        contrast = self._centred.contrast or self._plain_contrast()
        return self._record(
            {None: [contrast]}, predictions=self._predictions(), grf=self._centred.model is None
        )

    def _plain_contrast(self) -> Contrast:
        """Made on first use, since under grf's rules it takes a pass over the trees."""
        (training, plan, *_), centred = self._fitted, self._centred
        if self._treatment_variance is None and not is_binary(centred.w[training.rows.used]):
            learn = conditional_variance if centred.model else partial(grf_variance, plan=plan)
            self._treatment_variance = learn(
                training, residuals=centred.w - centred.w_hat, workers=self._workers
            )
        effect = self.oob_prediction_ if centred.effect is None else centred.effect
        rows = assigned(
            training.rows,
            centred.w,
            centred.w_hat,
            centred.truncation,
            known_propensity=centred.known_propensity,
            dose_variance=self._treatment_variance,
        )
        return Contrast(rows, _outcome_fit(training, centred, effect))

    def _refitted(self, learning: Mask) -> Self:
        return self._refit(learning)[0]

    def _refit(self, learning: Mask) -> tuple[Self, Nuisances | None]:
        training, centred, half = self._fitted.training, self._centred, copy(self)
        known, half._out_of_bag = centred.w_hat if centred.known_propensity else None, None
        return half, half._learn(
            training._replace(rows=training.rows.among(learning)),
            centred.y,
            centred.w,
            None,
            known,
            refit=True,
        )


def _outcome_fit(training: TrainingSet, centred: Centred, effect: Floats) -> OutcomeFit:
    return outcome_fit(
        training.rows.used, centred.y, centred.w, centred.y_hat - effect * centred.w_hat, effect
    )
