"""The instrumental forest."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.compiled.threads import Workers
from replication.engine.ensemble import leaf_sums
from replication.engine.models.causal import ROUNDING
from replication.engine.models.instrumental import InstrumentalModel
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.forest.centred import Centred, CentredForest, grow, grow_adaptively
from replication.forest.fitted import FittedForest
from replication.forest.options import options_of
from replication.inference.assignment import assigned, truncation_for
from replication.inference.averages import score_moments
from replication.inference.estimate import Estimate
from replication.inference.instrument_summary import two_stage_least_squares
from replication.inference.instruments import LocalEffect, local_effect, warn_of_weakness
from replication.inference.overlap import REFUSED_SHARE, missing_counterparts, require_unexplained
from replication.inference.record import Contrast, ScoreRecord, outcome_fit
from replication.inputs.instruments import read_instruments, read_known_means
from replication.inputs.sample import read_sample
from replication.inputs.treatment import is_binary, read_expectation, read_propensity
from replication.learners.effects import learn_nuisances
from replication.learners.forests import conditional_variance
from replication.learners.instruments import combine_instruments
from replication.stack.compliers import ComplierEffects, largest_effect, learn_complier_effects

_TREES = 300
"""As in `CausalStack`, where the forest is also one part among several."""


class InstrumentalForest(CentredForest):
    """Estimate the effect of w among the compliers: the rows whose treatment an instrument z moves.

    `average_effect()` is the local average effect (LATE): the instrument's doubly robust average effect on y, over
    that on w. Its interval, and those of `group_effects`, invert the Anderson-Rubin test, so they hold however weak
    the instrument is, and may be unbounded.

    `predict` gives τ(x), the effect among the compliers at x. Splines, a ridge regression, a Gaussian process and a
    causal forest each learn it from the part of w that z moves. Their blend departs from the LATE only as far as
    held-out rows support, and no effect exceeds the range of y over the least step in w.

    The parameters are those of `CausalForest`, and concern that forest, as do `weights` and `importance`. By default
    it has 300 trees, and leaves of the size with the least out-of-bag loss. With `rules="grf"`, τ(x) is the ratio
    cov(y, z) / cov(w, z) under the weights of grf's instrumental forest (Athey, Tibshirani and Wager 2019), with
    2,000 trees and leaves of 5. That ratio explodes where few comply.
    """

    _model = InstrumentalModel
    _effects: ComplierEffects | None = None
    """Without them, the forest is an instrumental one, and predicts alone."""
    _instruments: dict[str, Floats] | None = None
    _symmetric = False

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
        strata: Any = None,
        controls: Any = None,
        certify: Any = None,
    ) -> Self:
        """Fit to outcome `y` and binary or continuous treatment `w`.

        Parameters
        ----------
        z : one value for each row, or a table
            A binary or continuous instrument, or up to 500. Categories become indicators. Several are
            combined by a held-out first stage, and the default `target` is then "overlap", as in 2SLS.
        z_hat : number, or the shape of z, optional
            E[z | X], if it is known by design.
        X, y, w, y_hat, w_hat, sample_weight, clusters, strata, controls, certify
            As in `CausalForest.fit`.
        """
        aligned = {"z": z, "y_hat": y_hat, "w_hat": w_hat, "z_hat": z_hat}
        covariates, rows, y, w = read_sample(
            X,
            y,
            w,
            sample_weight=sample_weight,
            clusters=clusters,
            strata=strata,
            controls=controls,
            certify=certify,
            **aligned,
        )
        instruments = read_instruments(z, covariates, rows.used)
        known = read_known_means(z_hat, instruments, rows)
        y_hat, w_hat = read_expectation(y_hat, "y_hat", len(y)), read_propensity(w_hat, w, "w", rows)
        training, columns = self._read(covariates, rows), [*instruments.values()]
        z, z_hat = columns[0], known[0]
        if len(columns) > 1:
            if not self._follows_grf:
                training = self._with_strata(training, y, np.column_stack(columns), "instruments")
            z, z_hat = combine_instruments(training, w, columns, known, self._workers), None
        self._instruments, self._symmetric = instruments, False
        self._instrument_variance: Floats | None = None
        learn = self._learn_as_grf if self._follows_grf else self._learn
        warn_of_weakness(learn(self._designed(training, y, z, "instrument"), y, w, z, y_hat, w_hat, z_hat))
        return self

    @property
    def _target(self) -> str:
        return "overlap" if len(self._instruments or ()) > 1 else "all"

    def _learn_as_grf(
        self, training: TrainingSet, y: Floats, w: Floats, z: Floats, *given: Floats | None
    ) -> LocalEffect:
        """`given` are any known expectations of y, w and z."""
        plan = options_of(self).plan(training.classes)
        y_hat, w_hat, z_hat = (
            self._grf_expectation(training, plan, *pair) for pair in zip((y, w, z), given, strict=True)
        )
        moment = training.rows.weight * (z - z_hat)
        self._effects = None
        self._stage_effects = [
            np.full(len(y), moment @ part / (moment @ (z - z_hat) or 1)) for part in (y - y_hat, w - w_hat)
        ]
        truncation, known = truncation_for(z[training.rows.used]), given[2] is not None
        centred = Centred(y, w, y_hat, w_hat, truncation, z, z_hat, known_propensity=known)
        self._keep_centred(grow(training, plan, InstrumentalModel, centred, True, self._workers), centred)
        return _late(self._plain_contrast(), self._target if is_binary(z[training.rows.used]) else "overlap")

    def _learn(
        self, training: TrainingSet, y: Floats, w: Floats, z: Floats, *given: Floats | None
    ) -> LocalEffect:
        """The instrument is the treatment of a reduced form and of a first stage."""
        learned, used = learn_nuisances(training, y, z, given[2], self._workers, uptake=w), training.rows.used
        y_hat, w_hat = (
            learned.expected(outcome) if known is None else known
            for outcome, known in zip(learned.outcomes, given, strict=False)
        )
        require_unexplained(w[used], w_hat[used], "w")
        require_unexplained(z[used], learned.w_hat[used], "z")
        centred = Centred(
            y, w, y_hat, w_hat, truncation_for(z[used]), z, learned.w_hat, known_propensity=learned.known
        )
        effects = [learned.baseline_and_effect(outcome)[1] for outcome in learned.outcomes]
        contrast = learned.contrast(
            learned.assignment(self._workers), _stage_fits(training, centred, effects)
        )
        late, options, grown = _late(contrast, self._target), options_of(self), []
        if options.n_estimators is None:
            options = options._replace(n_estimators=_TREES)

        def grow_forest(outcome: Floats, dose: Floats, guess: Floats, modifiers: tuple[int, ...]) -> Floats:
            data = Centred(outcome, dose, 0 * y, 0 * y, 0.0, effect=guess)
            forest = grow_adaptively(training, options, data, modifiers, self._workers)
            grown.append(forest._replace(offset=float(np.median(guess[used]))))
            return _slopes(grown[0], training.positions, True, self._workers)

        largest = largest_effect(y[used], w[used])
        self._effects = learn_complier_effects(
            learned, y - y_hat, w - w_hat, late, largest, grow_forest, self._workers
        )
        self._centred = centred._replace(contrast=contrast)
        self._keep(grown[0])
        return late

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """The effects among compliers in the rows of X or, without X, in the training rows from fits without them.

        With `return_std`, a pair of the effects and their standard errors. These include the error of the LATE, and
        the heterogeneity that an instrument of this strength would miss.
        """
        return super().predict(X, return_std)

    def _predict(self, positions: Positions, out_of_bag: bool, return_std: bool) -> Any:
        if self._effects is None:
            return super()._predict(positions, out_of_bag, return_std)
        if out_of_bag:
            effects, errors = self._effects.held_out.copy()
        else:
            forest = _slopes(self._fitted, positions, False, self._workers)
            effects, errors = self._effects.predict(self._fitted.training, positions, forest, self._workers)
        return (effects, errors) if return_std else effects

    def two_stage_least_squares(self) -> Estimate:
        """Plain 2SLS, with every covariate as a straight line and a robust standard error, for comparison."""
        return two_stage_least_squares(self.score_record())

    def score_record(self) -> ScoreRecord:
        check_is_fitted(self)
        training, z = self._fitted.training, np.asarray(self._centred.z)
        contrast, used = self._centred.contrast, training.rows.used
        if contrast is None and self._instrument_variance is None and not is_binary(z[used]):
            self._instrument_variance = conditional_variance(training, z - self.z_hat_, self._workers)
        return self._record(
            {None: [contrast or self._plain_contrast()]},
            predictions=self._predictions(),
            target=self._target,
            instruments={name: values[used] for name, values in (self._instruments or {"z": z}).items()},
        )

    def _plain_contrast(self) -> Contrast:
        training, centred = self._fitted.training, self._centred
        rows = assigned(
            training.rows,
            np.asarray(centred.z),
            self.z_hat_,
            centred.truncation,
            known_propensity=centred.known_propensity,
            dose_variance=self._instrument_variance,
        )
        reduced, first = _stage_fits(training, centred, self._stage_effects)
        return Contrast(rows, reduced, first, symmetric=self._symmetric)

    def _refitted(self, learning: Mask) -> Self:
        training, centred, part = self._fitted.training, self._centred, copy(self)
        z_hat, rows = centred.z_hat if centred.known_propensity else None, training.rows.among(learning)
        learn, part._instrument_variance = part._learn_as_grf if self._follows_grf else part._learn, None
        learn(training._replace(rows=rows), centred.y, centred.w, np.asarray(centred.z), None, None, z_hat)
        return part

    @property
    def z_hat_(self) -> Floats:
        """Each training row's E[z | X], learned without the row. Of several instruments, that of their combination."""
        check_is_fitted(self)
        return np.array(self._centred.z_hat)


def _late(contrast: Contrast, target: str) -> LocalEffect:
    """Overlap-weighted, if too many rows have no counterpart with the other value of the instrument."""
    rows = contrast.assignment
    if target == "all" and rows.weight @ missing_counterparts(rows).any(axis=0) > REFUSED_SHARE:
        target = "overlap"
    stages = contrast.scores(target), contrast.first_stage(target)
    return local_effect(*(score_moments(rows, [scores]) for scores in stages))


def _slopes(forest: FittedForest, positions: Positions, out_of_bag: bool, workers: Workers) -> Floats:
    """A causal forest's effects. A row that no tree can judge gets the forest's `offset`."""
    mass, y, w, products, squares = leaf_sums(forest.trees, positions, out_of_bag, workers).T
    spread, found = squares * mass - w * w, np.full(len(mass), forest.offset / forest.scale)
    return forest.scale * np.divide(
        products * mass - w * y, spread, out=found, where=spread > ROUNDING * squares * mass
    )


def _stage_fits(training: TrainingSet, centred: Centred, effects: list[Floats]) -> Any:
    """The reduced form and the first stage."""
    stages = zip((centred.y, centred.w), (centred.y_hat, centred.w_hat), effects, strict=True)
    z, z_hat = np.asarray(centred.z), np.asarray(centred.z_hat)
    return [
        outcome_fit(training.rows.used, values, z, expected - effect * z_hat, effect)
        for values, expected, effect in stages
    ]
