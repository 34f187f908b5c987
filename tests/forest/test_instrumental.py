"""The instrumental forest against its definition, and against stored outputs of grf."""

import json
from pathlib import Path

import numpy as np
import pytest

from replication import CausalForest, InstrumentalForest
from tests.forest import plain
from tests.forest.designs import (
    INSTRUMENT_DESIGNS,
    distance_ratio,
    fit_instrumental,
    parts,
    simulate_instrument,
)
from tests.forest.samples import experiment

X, Y, Z = experiment(1, 900)
W = Z * (np.random.default_rng(0).random(len(Z)) < 0.8)
G = np.random.default_rng(1).lognormal(size=len(Y))


def test_grfs_predictions_are_two_stage_least_squares_under_the_weights():
    forest = InstrumentalForest(rules="grf", n_estimators=60, random_state=0).fit(X, Y, W, Z, sample_weight=G)
    y, w, z = Y - forest.y_hat_, W - forest.w_hat_, Z - forest.z_hat_
    covariances = [np.cov([z, y, w], aweights=alpha)[0] for alpha in forest.weights(X[:20]).toarray()]
    np.testing.assert_allclose(forest.predict(X[:20]), [zy / zw for _, zy, zw in covariances])


def test_the_root_split_is_the_best_for_the_instrumental_response():
    options = {"rules": "grf", "honest": False, "max_features": "all", "n_estimators": 4, "random_state": 0}
    forest = InstrumentalForest(**options).fit(X, Y, W, Z, y_hat=0, w_hat=0.4, z_hat=0.5, sample_weight=G)
    for tree in range(4):
        rows = plain.tree_sample(forest, tree)[0]
        _, zy, zw = np.cov([Z[rows], Y[rows], W[rows]], aweights=G[rows])[0]
        data = (Y - zy / zw * W)[rows], Z[rows], G[rows], 5, 0.05
        column, threshold, *_ = plain.tree_splits(forest, tree)[0]
        chosen = forest._fitted.training.positions[column, rows] <= threshold
        best = plain.gains(plain.every_split(X[rows]), *data).max()
        assert plain.gains(chosen[None], *data)[0] == pytest.approx(best, rel=1e-5)


def test_with_full_compliance_it_is_the_causal_forest():
    options, known = {"rules": "grf", "n_estimators": 60, "random_state": 0}, {"y_hat": 0, "w_hat": 0.5}
    instrumental = InstrumentalForest(**options).fit(X, Y, Z, Z, z_hat=0.5, **known)
    causal = CausalForest(**options).fit(X, Y, Z, **known)
    np.testing.assert_allclose(instrumental.predict(X, True), causal.predict(X, True), atol=0.02)


@pytest.mark.parametrize("design", INSTRUMENT_DESIGNS)
def test_it_is_as_close_to_grf_as_another_seed(design):
    grf = json.loads((Path(__file__).parent / "grf" / f"instrument-{design}.json").read_text())
    data = simulate_instrument(design, 600, 200)
    effects, errors = fit_instrumental(data, sampling="columns", random_state=1).predict(parts(data)[2], True)
    assert distance_ratio(effects, grf, "prediction") <= 1.2
    assert distance_ratio(errors, grf, "se") <= 1.2
