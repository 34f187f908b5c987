"""The causal forest."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.engine.models.causal import CausalModel
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.forest.centred import BIAS_SHARE, Centred, CentredForest, check_arms, grow, grow_adaptively
from replication.forest.fitted import FittedForest
from replication.forest.options import options_of
from replication.inference.assignment import assigned, truncation_for
from replication.inference.record import Contrast, ScoreRecord, outcome_fit
from replication.inputs.sample import read_sample
from replication.inputs.treatment import is_binary, read_expectation, read_propensity
from replication.learners.effects import learn_nuisances
from replication.learners.forests import conditional_variance, grf_variance
from replication.learners.terms import Scales


class CausalForest(CentredForest):
    """Estimate the effect τ(x) that solves Σ αᵢ(x)·(1, w̃ᵢ)·(ỹᵢ − c − τ·w̃ᵢ) = 0.

    Here α are the forest weights, ỹ = y − E[y | X] and w̃ = w − E[w | X] (Athey, Tibshirani and Wager 2019).
    Candidates are drawn from split classes (Niu 2026), so redundant encodings of a covariate change nothing.

    Parameters
    ----------
    rules : "adaptive" or "grf"
        "adaptive" learns E[y | X] and E[w | X] by regressions that choose their own terms, fits the options that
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
        certify : table, optional
            Further rows that help define the split classes.
        """
        covariates, rows, y, w = read_sample(
            X, y, w, sample_weight=sample_weight, clusters=clusters, certify=certify, y_hat=y_hat, w_hat=w_hat
        )
        y_hat, w_hat = read_expectation(y_hat, "y_hat", len(y)), read_propensity(w_hat, w, "w", rows)
        training = self._read(covariates, rows)
        check_arms(training, options_of(self).plan(training.classes), w, "treatment", self.groups_)
        self._treatment_variance: Floats | None = None
        self._keep_centred(*self._learn(training, y, w, y_hat, w_hat))
        return self

    def _learn(
        self, training: TrainingSet, y: Floats, w: Floats, y_hat: Floats | None, w_hat: Floats | None
    ) -> tuple[FittedForest, Centred]:
        options, truncation, known = (
            options_of(self),
            truncation_for(w[training.rows.used]),
            w_hat is not None,
        )
        if self._follows_grf:
            plan = options.plan(training.classes)
            y_hat, w_hat = (self._grf_expectation(training, plan, *pair) for pair in [(y, y_hat), (w, w_hat)])
            centred = Centred(y, w, y_hat, w_hat, truncation, known_propensity=known)
            return grow(training, plan, CausalModel, centred, True, self._workers), centred
        learned = learn_nuisances(training, y, w, w_hat, self._workers if y_hat is None else None)
        centred = Centred(
            y,
            w,
            learned.y_hat if y_hat is None else y_hat,
            learned.w_hat,
            truncation,
            effect=learned.effect,
            model=learned.model,
            known_propensity=known,
            confounders=[*map(list, learned.confounders)],
            bias_share=BIAS_SHARE,
        )
        return grow_adaptively(training, options, centred, learned.model.modifiers, self._workers), centred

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
            other = model.baseline_and_effect(Scales(self._fitted.training), positions)[1]
        return predicted[0], np.hypot(predicted[1], self._centred.bias_share * (predicted[0] - other))

    def score_record(self) -> ScoreRecord:
        check_is_fitted(self)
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
        outcome = outcome_fit(
            training.rows.used, centred.y, centred.w, centred.y_hat - effect * centred.w_hat, effect
        )
        return self._record(
            {None: [Contrast(rows, outcome)]}, predictions=self._predictions(), grf=centred.model is None
        )

    def _refitted(self, learning: Mask) -> Self:
        training, centred = self._fitted.training, self._centred
        known = centred.w_hat if centred.known_propensity else None
        half = copy(self)
        half._fitted, half._centred = self._learn(
            training._replace(rows=training.rows.among(learning)), centred.y, centred.w, None, known
        )
        half._out_of_bag = half._treatment_variance = None
        return half
