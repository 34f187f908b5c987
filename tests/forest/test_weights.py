"""The weight identities, and predictions and standard errors rebuilt from the weights of single trees."""

import numpy as np
import pytest
from scipy import stats

from replication import CausalForest, RegressionForest
from tests.forest import plain
from tests.forest.samples import experiment

X, Y, W = experiment(1, 160)
NEW = experiment(2, 45)[0]
G = np.random.default_rng(0).lognormal(size=len(Y))
CLUSTERS = np.random.default_rng(1).integers(0, 40, len(Y))
queries = pytest.mark.parametrize("new", [NEW, None], ids=["new rows", "out of bag"])


def weights_by_tree(forest, new):
    return plain.tree_weights(forest, forest._queries(new), new is None)


def normalised(weights):
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


@queries
@pytest.mark.parametrize("honest", [False, True])
@pytest.mark.parametrize("g", [np.ones(len(Y)), G], ids=["unweighted", "weighted"])
def test_regression_weights(new, honest, g):
    forest = RegressionForest(n_estimators=40, honest=honest, random_state=0).fit(X, Y, g)
    weights, by_tree = forest.weights(new).toarray(), weights_by_tree(forest, new) * g
    expected = normalised((by_tree if honest else normalised(by_tree)).sum(axis=0))
    np.testing.assert_allclose(weights, expected, rtol=1e-12)
    assert (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights @ Y, forest.predict(new), atol=1e-12)


def test_bootstrap_multiplicities_are_counted():
    forest = RegressionForest(n_estimators=1, min_node_size=len(Y), random_state=0).fit(X, Y)
    draws = forest.weights(NEW[:1]).toarray()[0] * len(Y)
    np.testing.assert_allclose(draws, np.bincount(plain.tree_sample(forest, 0)[0], minlength=len(Y)))
    assert draws.min() == 0
    assert draws.max() >= 3


@queries
@pytest.mark.parametrize("group_size", [2, 3])
def test_causal_effect_and_its_error_follow_from_the_weights(new, group_size):
    forest = CausalForest(
        rules="grf", n_estimators=60, min_node_size=2, ci_group_size=group_size, random_state=0
    )
    effects, errors = forest.fit(X, Y, W, sample_weight=G).predict(new, return_std=True)
    y, w = Y - forest.y_hat_, W - forest.w_hat_
    by_tree, weights = weights_by_tree(forest, new) * G, forest.weights(new).toarray()
    for row in range(40):
        effect, intercept = np.polyfit(w, y, 1, w=np.sqrt(weights[row]))
        assert effects[row] == pytest.approx(effect)
        usable = by_tree[:, row].any(axis=1)
        alpha = by_tree[usable, row].mean(axis=0)
        centred = w - np.average(w, weights=alpha)
        influence = by_tree[:, row] @ (centred * (y - intercept - effect * w)) / (alpha @ centred**2)
        groups = influence.reshape(-1, group_size)[usable.reshape(-1, group_size).all(axis=1)]
        between = np.mean(groups.mean(axis=1) ** 2)
        noise = (np.mean(groups**2) - between) / (group_size - 1)
        spread = max(between, noise) * np.sqrt(2 / len(groups))
        posterior = stats.truncnorm((noise - between) / spread, np.inf, between - noise, spread)
        assert errors[row] ** 2 == pytest.approx(posterior.mean())


@pytest.mark.parametrize("honest", [False, True])
def test_out_of_bag_weights_leave_out_the_whole_cluster(honest):
    forest = RegressionForest(n_estimators=60, honest=honest, random_state=0).fit(X, Y, clusters=CLUSTERS)
    assert not forest.weights().toarray()[CLUSTERS[:, None] == CLUSTERS].any()


def test_paired_trees_share_a_half_sample_and_split_it_between_clusters():
    forest = CausalForest(n_estimators=4, random_state=0).fit(X, Y, W, clusters=CLUSTERS)
    samples = [[set(CLUSTERS[rows]) for rows in plain.tree_sample(forest, tree)] for tree in range(4)]
    halves = [growing | estimating for growing, estimating in samples]
    assert halves[0] == halves[1] != halves[2] == halves[3]
    assert samples[0] != samples[1]
    assert len(halves[0]) == len(set(CLUSTERS)) // 2
    assert not any(growing & estimating for growing, estimating in samples)


def test_rows_of_weight_zero_have_no_say():
    weight = np.where(np.arange(len(Y)) % 3, G, 0)

    def fit(y):
        forest = CausalForest(n_estimators=60, random_state=0).fit(X, y, W, sample_weight=weight)
        return forest.predict(NEW).tolist(), forest.average_effect()

    assert fit(Y) == fit(np.where(weight > 0, Y, 1e9))


@pytest.mark.parametrize(
    ("size", "rows"),
    [
        (1500, 1),
        (1500, 31),
        (1500, 33),
        (1500, 300),
        (1500, 1100),
        pytest.param(90_000, 1100, marks=pytest.mark.slow),
    ],
)
def test_every_way_of_routing_agrees_with_a_plain_walk(size, rows):
    X, y, _ = experiment(3, size)
    for min_node_size in (1, 100):
        forest = RegressionForest(n_estimators=1, min_node_size=min_node_size, random_state=0).fit(X, y)
        leaves = forest._fitted.trees.leaves[plain.leaf_of(forest, 0, forest._queries(X[:rows]))]
        np.testing.assert_allclose(
            forest.predict(X[:rows]), forest._fitted.offset + forest._fitted.scale * leaves[:, 1]
        )
