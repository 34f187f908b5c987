"""Proposition 1: nothing that a class-sampled forest reports depends on how its covariates are encoded."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replication import CausalForest, InstrumentalForest, MultiArmForest, PolicyTree, RegressionForest
from replication.project import ROOT
from tests.forest.samples import experiment

X, Y, W = experiment(0, 500)
FITTED = 400
TAKEN = W * (np.arange(len(W)) % 5 > 0)
ENCODINGS = {
    "copy": lambda x: x,
    "reversed": lambda x: -x,
    "units": lambda x: 1000 * x + 250,
    "tiny": lambda x: x * 1e-200,
    "cube": lambda x: x**3,
    "decay": lambda x: np.exp(-x / 10),
    "ranks": lambda x: pd.Series(x).rank().to_numpy(),
}
COARSENINGS = {
    "rounded": np.round,
    "binned": lambda x: -np.floor(x * 3),
    "top-coded": lambda x: np.minimum(x, np.nanmedian(x)),
    "above": lambda x: np.where(np.isnan(x), np.nan, x > 0.7),
    "observed": lambda x: 0 * x,
}
FORESTS = {
    "breiman": lambda **options: RegressionForest(n_estimators=30, **options),
    "honest": lambda **options: RegressionForest(n_estimators=100, honest=True, max_features=3, **options),
    "causal": lambda **options: CausalForest(n_estimators=100, max_features=3, **options),
    "shortlist": lambda **options: CausalForest(n_estimators=100, max_features=2, shortlist=2, **options),
    "instrumental": lambda **options: InstrumentalForest(n_estimators=100, max_features=3, **options),
}
TREATMENTS = {"causal": [W], "shortlist": [W], "instrumental": [TAKEN, W]}


@st.composite
def representations(draw):
    """One to three encodings of each covariate, not always the original, and some coarsenings and constants."""
    members = st.lists(st.sampled_from(sorted(ENCODINGS)), min_size=1, max_size=3)
    columns = [ENCODINGS[name](column) for column in X.T for name in draw(members)]
    coarse = st.lists(st.sampled_from(sorted(COARSENINGS)), max_size=2)
    columns += [COARSENINGS[name](column) for column in X.T for name in draw(coarse)]
    columns += [
        np.full(len(X), value) for value in draw(st.lists(st.sampled_from([0, 7, np.nan]), max_size=2))
    ]
    return np.column_stack(draw(st.permutations(columns)))


def everything_reported(kind, covariates, certified=False, y=Y, **options):
    """As bytes. The last hundred rows are new to the forest."""
    forest, new = FORESTS[kind](random_state=3, **options), covariates[FITTED:]
    causal = isinstance(forest, CausalForest)
    arguments = [covariates[:FITTED], y[:FITTED], *(part[:FITTED] for part in TREATMENTS.get(kind, []))]
    forest.fit(*arguments, certify=new if certified else None)
    reported = [
        forest.predict(new),
        forest.oob_prediction_,
        forest.weights(new).toarray(),
        forest.importance(),
    ]
    if kind != "breiman":
        reported.append(forest.predict(new, return_std=True)[1])
    if causal:
        average = forest.average_effect()
        reported += [forest.select(20, new), [average.estimate, average.se]]
    return [np.asarray(part).tobytes() for part in reported]


@pytest.mark.parametrize("kind", FORESTS)
@settings(max_examples=12, deadline=None, derandomize=True)
@given(representations(), st.booleans(), st.integers(1, 4))
def test_encodings_and_threads_change_no_bit(kind, covariates, certified, threads):
    expected = everything_reported(kind, X, certified, n_jobs=1)
    assert everything_reported(kind, covariates, certified, n_jobs=threads) == expected


@pytest.mark.parametrize("kind", FORESTS)
@pytest.mark.parametrize(
    "covariates",
    [X[:, ::-1], np.column_stack([X, X[:, 0]]), X * np.r_[-1, np.ones(9)]],
    ids=["permuted", "duplicated", "reversed"],
)
def test_column_sampling_is_not_invariant(kind, covariates):
    predictions = everything_reported(kind, X, sampling="columns")[0]
    assert everything_reported(kind, covariates, sampling="columns")[0] != predictions
    assert everything_reported(kind, covariates)[0] == everything_reported(kind, X)[0]


def arms_and_rule(covariates, threads):
    forest = MultiArmForest(n_estimators=40, n_jobs=threads, random_state=3)
    forest.fit(covariates[:FITTED], Y[:FITTED], (W + TAKEN * (np.arange(len(W)) % 2))[:FITTED])
    tree = PolicyTree(n_jobs=threads).fit(covariates[:FITTED], forest.rewards())
    reported = [
        *forest.predict(covariates, return_std=True),
        forest.average_effect(),
        tree.predict(covariates),
    ]
    return [np.asarray(part).tobytes() for part in reported]


@settings(max_examples=3, deadline=None, derandomize=True)
@given(representations(), st.integers(1, 4))
def test_encodings_and_threads_change_no_arm_and_no_rule(covariates, threads):
    assert arms_and_rule(covariates, threads) == arms_and_rule(X, 1)


@pytest.mark.parametrize("scale", [1e-150, 1e-3, -7.0, 1e150])
@pytest.mark.parametrize("y", [Y, 1.0 * (Y > 1)], ids=["continuous", "binary"])
def test_results_scale_with_the_outcome(scale, y):
    def fit(outcome):
        causal = CausalForest(n_estimators=60, random_state=0).fit(X, outcome, W)
        effect, error = causal.predict(X, return_std=True)
        return effect, error, RegressionForest(n_estimators=30, random_state=0).fit(X, outcome).predict(X)

    for scaled, factor, original in zip(fit(scale * y), (scale, abs(scale), scale), fit(y), strict=True):
        np.testing.assert_allclose(scaled / factor, original, atol=1e-9)


def test_effects_scale_inversely_with_the_treatment():
    def fit(treatment):
        return CausalForest(n_estimators=60, random_state=0).fit(X, Y, treatment).predict(X)

    np.testing.assert_allclose(fit(1e-9 * W + 1e-8) * 1e-9, fit(W), atol=1e-9)


def test_relabelled_categories_change_nothing():
    def fit(labels):
        table = pd.DataFrame(
            {"x": X[:, 0], "region": pd.Categorical(np.array(labels)[X[:, 4].astype(int) % 4])}
        )
        return RegressionForest(n_estimators=20, random_state=0).fit(table, Y).predict(table)

    assert (fit(list("abcd")) == fit(list("zcxa"))).all()


@pytest.mark.parametrize("kind", FORESTS)
def test_a_pickled_forest_is_the_same_forest(kind):
    forest = FORESTS[kind]()
    forest.fit(X, Y, *TREATMENTS.get(kind, []))
    stored = pickle.dumps(forest)
    copy = pickle.loads(stored)
    assert (copy.predict(X) == forest.predict(X)).all()
    assert (copy.weights() != forest.weights()).nnz == 0
    assert stored.count(b"replication.") == 1, "only the estimator's own class may be named"


@pytest.mark.slow
def test_a_processor_without_wide_vectors_gives_the_same_bits():
    script = "from tests.forest.test_invariance import *; print(everything_reported('causal', X))"
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    printed = subprocess.check_output([sys.executable, "-c", script], env=generic, cwd=ROOT, text=True)
    assert printed.strip() == str(everything_reported("causal", X))
