"""An unordered category is one candidate, split by sets of levels."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replication import CausalForest, RegressionForest
from tests.forest import plain
from tests.forest.test_invariance import W, X, Y, everything_reported

generator = np.random.default_rng(0)
LEVELS = {"few": generator.integers(-1, 4, len(Y)), "many": generator.integers(0, 40, len(Y))}
OUTCOME = Y + W * (LEVELS["few"] % 2) + LEVELS["many"] % 3
TABLE = pd.DataFrame(X[:, :4]).add_prefix("x")
TABLE = TABLE.assign(**{name: pd.Categorical.from_codes(codes, range(40)) for name, codes in LEVELS.items()})


@st.composite
def relabellings(draw):
    """Each category once or twice, under other names, in another order, with unused levels and with dummies."""
    columns = dict(TABLE.iloc[:, :4].items())
    for name, codes in LEVELS.items():
        for copy in range(draw(st.integers(1, 2))):
            shuffler = np.random.default_rng(draw(st.integers(0, 99)))
            labels = [f"level {number}" for number in shuffler.permutation(50)]
            column = pd.Series(pd.Categorical.from_codes(codes, labels))
            declared = column.cat.reorder_categories(shuffler.permutation(labels))
            columns[f"{name}{copy}"] = declared if draw(st.booleans()) else column.astype("str")
        for level in draw(st.lists(st.integers(0, 3), max_size=2)):
            columns[f"{name} is {level}"] = np.where(codes < 0, np.nan, codes == level)
    return pd.DataFrame(columns)[draw(st.permutations(list(columns)))]


@pytest.mark.parametrize("kind", ["breiman", "causal", "shortlist"])
@settings(max_examples=4, deadline=None, derandomize=True)
@given(relabellings(), st.booleans(), st.integers(1, 4))
def test_names_and_threads_change_no_bit(kind, table, certified, threads):
    expected = everything_reported(kind, TABLE, certified, OUTCOME, n_jobs=1)
    assert everything_reported(kind, table, certified, OUTCOME, n_jobs=threads) == expected


@pytest.mark.parametrize("honest", [False, True])
@pytest.mark.parametrize("new", [TABLE[:45], None], ids=["new rows", "out of bag"])
def test_weights_and_predictions_agree_with_a_plain_walk(honest, new):
    forest = RegressionForest(n_estimators=50, honest=honest, random_state=0).fit(TABLE[:200], OUTCOME[:200])
    forest = pickle.loads(pickle.dumps(forest))
    expected = plain.tree_weights(forest, forest._queries(new), new is None).sum(axis=0)
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(forest.weights(new).toarray(), expected, rtol=1e-12)
    np.testing.assert_allclose(forest.predict(new), expected @ OUTCOME[:200], atol=1e-12)


def test_the_root_finds_the_best_set_of_levels():
    level = np.arange(400) % 8
    y = np.array([3, 0, 9, 1, 8, 2, 7, 10.0])[level]
    table = pd.DataFrame({"group": pd.Categorical(level)})
    forest = RegressionForest(n_estimators=1, min_node_size=399, random_state=0).fit(table, y)
    assert (forest.predict(table[:8]) > 5).tolist() == (y[:8] > 5).tolist()
    assert len(plain.tree_splits(forest, 0)) == 1


def test_only_growing_rows_shape_a_tree():
    def trees(y):
        forest = CausalForest(
            n_estimators=1, max_features=5, ci_group_size=1, min_node_size=2, random_state=0
        )
        return forest.fit(TABLE, y, W, y_hat=0, w_hat=0.5)

    first = trees(OUTCOME)
    growing = np.isin(np.arange(len(Y)), plain.tree_sample(first, 0)[0])
    second = trees(np.where(growing, OUTCOME, OUTCOME[::-1]))
    assert np.isin(first._fitted.trees.splits[:, 0], first._fitted.trees.categories).any()
    np.testing.assert_array_equal(first._fitted.trees.level_codes, second._fitted.trees.level_codes)
    np.testing.assert_array_equal(first._fitted.trees.splits, second._fitted.trees.splits)


def test_an_unseen_level_is_routed_like_a_missing_value():
    forest = RegressionForest(n_estimators=20, random_state=0).fit(TABLE, OUTCOME)
    for name in LEVELS:
        with pytest.warns(UserWarning, match=f"column '{name}' holds 99"):
            unseen = forest.predict(TABLE.assign(**{name: 99}))
        np.testing.assert_array_equal(unseen, forest.predict(TABLE.assign(**{name: np.nan})))


def test_levels_that_are_only_certified_are_treated_alike():
    new = TABLE.iloc[[0] * 3].assign(many=pd.Categorical([97, 98, 99]))
    forest = RegressionForest(n_estimators=20, random_state=0).fit(TABLE, OUTCOME, certify=new)
    assert len(set(forest.predict(new))) == 1


def test_column_sampling_keeps_indicators():
    forest = RegressionForest(n_estimators=5, sampling="columns", random_state=0)
    dummies = pd.get_dummies(TABLE[["x0", "many"]])
    expected = forest.fit(dummies, Y).predict(dummies)
    np.testing.assert_array_equal(
        forest.fit(TABLE[["x0", "many"]], Y).predict(TABLE[["x0", "many"]]), expected
    )


@pytest.mark.parametrize("honest", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
def test_a_category_does_not_win_splits_by_overfitting(honest, clustered):
    """With clusters, the levels are the clusters, whose shared noise tells nothing about other clusters."""
    generator = np.random.default_rng(1)
    level, x = np.arange(2000) % 300, generator.normal(size=(2000, 3))
    y = generator.normal(size=2000) + clustered * generator.normal(size=300)[level] / 2
    table = pd.DataFrame(x).add_prefix("x").assign(group=pd.Categorical(level))
    forest = RegressionForest(n_estimators=60, honest=honest, max_features="all", random_state=0)
    assert forest.fit(table, y, clusters=level if clustered else None).importance()["group"] < 1 / 4


def test_an_effect_set_by_fifty_levels_is_learned():
    generator = np.random.default_rng(2)
    level, w, effects = np.arange(3000) % 50, generator.integers(0, 2, 3000), generator.normal(size=50)
    table = pd.DataFrame(generator.normal(size=(3000, 5))).add_prefix("x").assign(state=pd.Categorical(level))
    forest = CausalForest(n_estimators=200, random_state=0).fit(
        table, w * effects[level] + generator.normal(size=3000), w
    )
    assert np.mean((forest.oob_prediction_ - effects[level]) ** 2) < effects.var() / 5


def test_no_indicator_is_made():
    rows = 20_000
    table = pd.DataFrame({"group": pd.Categorical(np.arange(rows) % 2000)})
    y, w = np.random.default_rng(3).integers(0, 2, (2, rows))
    forest = CausalForest(n_estimators=2, n_jobs=1).fit(TABLE, Y, W)
    tracemalloc.start()
    forest.fit(table, y, w, y_hat=0.5, w_hat=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * 2000 / 2
