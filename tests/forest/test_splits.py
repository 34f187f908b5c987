"""Every split is the best one, by a search of all of them in double precision."""

import itertools

import numpy as np
import pytest

from replication import CausalForest, RegressionForest
from replication.engine.growth import grow_trees
from replication.engine.small_nodes import MOST_ROWS, merge_exchange
from tests.forest import plain
from tests.forest.samples import experiment

EXHAUSTIVE = {"max_features": "all", "n_estimators": 2, "random_state": 0}


def assert_best_splits(forest, X, y, w, g):
    settings = forest._fitted.plan.min_node_size, forest._fitted.plan.alpha
    checked = 0
    for tree in range(forest._fitted.plan.trees):
        splits = plain.tree_splits(forest, tree)
        pending = [(0, plain.tree_sample(forest, tree)[0])]
        while pending:
            node, rows = pending.pop()
            data = y[rows], None if w is None else w[rows], g[rows], *settings
            best = plain.gains(plain.every_split(X[rows]), *data).max(initial=0)
            if node < 0:
                assert best < 1e-9
                continue
            column, threshold, left_child, right_child = splits[node]
            left = forest._fitted.training.positions[column, rows] <= threshold
            assert plain.gains(left[None], *data)[0] == pytest.approx(best, rel=1e-5)
            assert best > 0
            pending += [(left_child, rows[left]), (right_child, rows[~left])]
            checked += 1
    assert checked > 10


def weights(weighted, rows):
    return np.random.default_rng(5).lognormal(size=rows) if weighted else np.ones(rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("alpha", [0.0, 0.1])
@pytest.mark.parametrize("columns", [[0], [3, 1], list(range(10))])
def test_regression_splits(weighted, alpha, columns):
    X, y, _ = experiment(1, 700)
    g = weights(weighted, len(y))
    forest = RegressionForest(alpha=alpha, **EXHAUSTIVE).fit(X[:, columns], y, g)
    assert_best_splits(forest, X[:, columns], y, None, g)


def test_splits_of_a_binary_outcome_down_to_pure_leaves():
    X, y, _ = experiment(2, 500)
    forest = RegressionForest(min_node_size=1, **EXHAUSTIVE).fit(X, y > 1)
    assert_best_splits(forest, X, 1.0 * (y > 1), None, np.ones(len(y)))


@pytest.mark.parametrize("values", [2**8 - 1, 2**8, 2**16 - 1, 2**16])
def test_splits_where_codes_need_another_byte(values):
    """The highest code is that of a training row, and the same compiled code serves every width."""
    X, y, _ = experiment(7, values)
    X[:2, 0] = -100, 100
    forest = RegressionForest(**EXHAUSTIVE).fit(X[:200], y[:200], certify=X[200:])
    assert forest._fitted.training.positions.max() == 2 * values
    assert_best_splits(forest, X, y, None, np.ones(len(y)))
    assert len({signature[0] for signature in grow_trees.signatures}) == 1


@pytest.mark.parametrize("causal", [False, True])
def test_rows_copied_together_grow_the_same_trees(causal):
    """Constant columns are never split, but so many make the table large enough to be copied node by node."""
    X, y, w = experiment(8, 3_000)
    x = X[:, :1]
    padded = np.hstack([x, np.zeros((len(x), 400))])
    options = {"sampling": "columns", **EXHAUSTIVE}
    forest, data = (
        (CausalForest(rules="grf", **options), (y, w)) if causal else (RegressionForest(**options), (y,))
    )
    extra = {"sample_weight": weights(True, len(y))} | ({"y_hat": 0, "w_hat": 0.5} if causal else {})
    narrow, wide = (forest.fit(matrix, *data, **extra)._fitted.trees.leaves for matrix in (x, padded))
    np.testing.assert_array_equal(narrow, wide)


def test_an_outlier_does_not_blunt_other_splits():
    X, y, _ = experiment(3, 400)
    y[:4] = 1e12
    forest = RegressionForest(**EXHAUSTIVE).fit(X, y)
    assert_best_splits(forest, X, y, None, np.ones(len(y)))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("continuous", [False, True])
def test_causal_splits(weighted, continuous):
    X, y, w = experiment(4, 1800, continuous=continuous)
    g, w_hat = weights(weighted, len(y)), 0.3 + 0.4 * X[:, 6] - 0.5 * continuous
    forest = CausalForest(rules="grf", honest=False, **EXHAUSTIVE).fit(
        X, y, w, y_hat=0, w_hat=w_hat, sample_weight=g
    )
    assert_best_splits(forest, X, y, w - w_hat, g)


@pytest.mark.parametrize("seed", range(5))
def test_honest_tree_equals_one_grown_whole_and_then_pruned(seed):
    generator = np.random.default_rng(seed)
    x, queries = generator.random(400), generator.random(200)
    y = np.sin(6 * x) + generator.normal(size=400)
    forest = RegressionForest(
        honest=True, sampling="columns", n_estimators=1, ci_group_size=1, random_state=seed
    )
    expected = plain.honest_predictions(
        x, y, *plain.tree_sample(forest.fit(x[:, None], y), 0), queries, 5, 0.05
    )
    np.testing.assert_allclose(forest.predict(queries[:, None]), expected, atol=1e-12)


def test_tied_columns_win_equally_often():
    X, y, _ = experiment(5, 300)
    forest = RegressionForest(sampling="columns", max_features="all", n_estimators=600, random_state=0)
    np.testing.assert_allclose(forest.fit(X[:, [0] * 10], y).importance(), 0.1, atol=0.035)


def test_a_constant_outcome_is_not_split():
    X, _, _ = experiment(6, 100)
    for honest in (False, True):
        forest = RegressionForest(honest=honest, n_estimators=10).fit(X, np.full(100, 0.1))
        assert forest.mean_depth_ == 0
        assert (forest.predict(X) == 0.1).all()


def test_missing_values_unseen_at_fit_go_left():
    x = np.arange(100.0)[:, None]
    forest = RegressionForest(sampling="columns", n_estimators=5, random_state=0).fit(x, x.ravel())
    assert forest.predict([[np.nan]]) == forest.predict([[-1.0]])


def test_sorting_networks_sort():
    generator = np.random.default_rng(0)
    for size in range(1, MOST_ROWS + 1):
        every_pattern = size <= 10
        keys = (
            np.array([*itertools.product([0, 1], repeat=size)]).T
            if every_pattern
            else generator.random((size, 50))
        )
        for first, second in merge_exchange(size):
            keys[[first, second]] = np.sort(keys[[first, second]], axis=0)
        assert (np.diff(keys, axis=0) >= 0).all()
