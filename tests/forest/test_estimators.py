"""The estimators as a user meets them: conventions, options and bad input."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from replication import CausalForest, RegressionForest, SplitClasses
from replication.compiled.jit import kernel
from replication.engine.candidates import candidate_budget, count_distribution
from replication.engine.sampling import draw_candidate_count
from replication.forest.budget import inclusion_probability
from replication.inference.rate import top_k
from tests.forest.samples import experiment

X, Y, W = experiment(0, 300)
TABLE = pd.DataFrame(X).add_prefix("c")


def expected_failures(estimator):
    if isinstance(estimator, SplitClasses):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "repeating a row changes the random draws"}


@parametrize_with_checks(
    [SplitClasses(), RegressionForest(n_estimators=20), RegressionForest(n_estimators=20, honest=True)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def fit(X=X, y=Y, w=W, settings=None, **arguments):
    return CausalForest(**{"n_estimators": 60, "random_state": 0} | (settings or {})).fit(
        X, y, w, **arguments
    )


def spoiled(values, value):
    return np.where(np.arange(len(values)) == 7, value, values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"w": np.ones(300)}, "only one treatment arm"),
        ({"sample_weight": W}, "only one treatment arm"),
        ({"y": spoiled(Y, np.nan)}, "y is missing .* in 1 rows, first at position 7"),
        ({"y": pd.Series(spoiled(Y, np.nan), dtype="Float64")}, "y is missing"),
        ({"w": spoiled(W, np.inf)}, "w is missing .* or infinite"),
        ({"y": Y[1:]}, "y must have one value for each of the 300 rows"),
        ({"X": X[:3], "y": Y[:3], "w": [0, 1, 0]}, "too few rows"),
        ({"X": X[:12], "y": Y[:12], "w": [0, 1] * 6}, "too few rows"),
        ({"clusters": np.arange(300) % 3}, "too few clusters"),
        ({"clusters": spoiled(np.arange(300), np.nan)}, "clusters is missing"),
        ({"sample_weight": spoiled(W, -1)}, "sample_weight is negative"),
        ({"w_hat": 1.5}, "w_hat must lie between 0 and 1"),
        ({"w_hat": W}, "no overlap"),
        ({"w": X[:, 1]}, "no overlap"),
        ({"w": X[:, 0] > 0}, "no overlap: column 'x0' alone"),
        ({"X": TABLE, "y": pd.Series(Y).sort_values()}, "y has the index of X in another order"),
        ({"settings": {"sampling": "class"}}, "sampling must be one of 'classes', 'columns'"),
        ({"settings": {"n_estimators": 0}}, "n_estimators must be a whole number of at least 1, got 0"),
        ({"settings": {"max_features": 1.5}}, r"max_features must be a number in \(0, 1\]"),
        ({"settings": {"max_samples": 0.8}}, "needs ci_group_size=1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**arguments)


def test_columns_that_differ_at_predict_are_named():
    forest = fit(TABLE)
    with pytest.raises(ValueError, match="c3"):
        forest.predict(TABLE.drop(columns="c3"))
    with pytest.raises(ValueError, match="same order"):
        forest.predict(TABLE.iloc[:, ::-1])
    with pytest.raises(ValueError, match="X has 9 features"):
        fit().predict(X[:, 1:])
    with pytest.raises(ValueError, match="fit was given"):
        fit(pd.DataFrame(X)).predict(pd.DataFrame(X).iloc[:, ::-1])


def test_what_cannot_be_computed_is_refused():
    with pytest.raises(ValueError, match="Raise n_estimators"):
        fit(settings={"n_estimators": 2}).predict()
    with pytest.raises(ValueError, match="honest=True"):
        RegressionForest(n_estimators=2).fit(X, Y).predict(X, return_std=True)
    with pytest.raises(ValueError, match="coded 0 and 1"):
        fit(w=W + 1).average_effect("treated")
    with pytest.raises(ValueError, match="'twice' is collinear"):
        fit().best_linear_projection(pd.DataFrame({"once": X[:, 0], "twice": 2 * X[:, 0]}))
    with pytest.raises(ValueError, match="A has the index of the data given to fit in another order"):
        fit(TABLE).best_linear_projection(TABLE.c0.sort_values())
    certain = fit(w_hat=spoiled(np.full(300, 0.5), W[7]))
    with pytest.raises(ValueError, match="certain in 1 rows"):
        certain.average_effect()
    assert np.isfinite(certain.average_effect("overlap").se)


def test_a_forest_that_cannot_split_says_so():
    with pytest.warns(UserWarning, match="no tree could split"):
        fit(X[:60], Y[:60], W[:60], {"min_node_size": 5})


def test_a_refit_forgets_the_last_fit():
    forest = fit(w=X[:, 6] + W)
    forest.average_effect()
    assert forest.fit(X, -Y, X[:, 8] + W).average_effect() == fit(y=-Y, w=X[:, 8] + W).average_effect()


def test_only_constant_columns_give_the_difference_in_means():
    forest = fit(np.ones((300, 2)), settings={"n_estimators": 2000})
    assert forest.groups_ == []
    assert forest.predict(np.zeros((1, 2))) == pytest.approx(Y[W == 1].mean() - Y[W == 0].mean(), abs=0.03)


def test_importance_is_by_class():
    importance = (
        RegressionForest(random_state=0).fit(TABLE.assign(minus=-TABLE.c3), 5 * TABLE.c3.isna()).importance()
    )
    assert importance.idxmax() == "c3, minus"
    assert len(importance) == 10


def test_selection_breaks_ties_by_row():
    assert top_k(np.array([1.0, 3, 1, 3, 2, 1]), 5).tolist() == [1, 3, 4, 0, 2]
    forest = fit()
    assert forest.oob_prediction_[forest.select(5)].tolist() == sorted(forest.oob_prediction_)[:-6:-1]


def test_rate_against_a_baseline_is_the_paired_difference():
    forest = fit()
    first, second, paired = forest.rate(X[:, 0]), forest.rate(X[:, 6]), forest.rate(X[:, 0], baseline=X[:, 6])
    assert paired.estimate == pytest.approx(first.estimate - second.estimate)
    assert forest.rate(X[:, 0], baseline=X[:, 0]).se == 0


def test_a_shortlist_finds_one_covariate_among_many():
    generator = np.random.default_rng(0)
    X, w = generator.random((1500, 200)), generator.integers(0, 2, 1500)
    effect = np.sign(X[:, 150] - 0.5)
    y = (w - 0.5) * effect + generator.normal(size=1500)
    errors = [
        np.mean(
            (fit(X, y, w, {"rules": "grf", "shortlist": shortlist}, y_hat=0, w_hat=0.5).predict() - effect)
            ** 2
        )
        for shortlist in (0, 5)
    ]
    assert errors[1] < errors[0] / 2


def test_noise_rarely_makes_a_shortlist_and_an_empty_one_changes_nothing():
    same = []
    for seed in range(200):
        generator = np.random.default_rng(seed)
        X, y, w = generator.random((800, 30)), generator.normal(size=800), generator.integers(0, 2, 800)
        options = {"n_estimators": 1, "ci_group_size": 1, "max_features": 3, "random_state": seed}
        forests = (CausalForest(rules="grf", shortlist=size, **options) for size in (0, 5))
        splits = (forest.fit(X, y, w, y_hat=0, w_hat=0.5)._fitted.trees.splits for forest in forests)
        same.append(np.array_equal(*splits))
    assert 0.9 <= np.mean(same) < 1


def test_default_budgets():
    assert [candidate_budget(None, p, grf=True) for p in (5, 48, 108, 258, 508)] == [5, 27, 31, 37, 43]
    assert [candidate_budget(None, p, grf=False) for p in (1, 19, 24)] == [1, 6, 8]
    assert fit(np.column_stack([X, -X]), settings={"rules": "grf"}).max_features_ == 10


@kernel
def draw_counts(distribution, size):
    stream = np.ones(1, np.uint64)
    return [draw_candidate_count(stream, distribution) for _ in range(size)]


@pytest.mark.parametrize(("budget", "available"), [(1, 40), (5, 5), (43, 508)])
def test_the_candidate_count_is_a_capped_poisson(budget, available):
    ours = draw_counts(count_distribution(budget, available, poisson=True), 20_000)
    reference = np.random.default_rng(0).poisson(budget, 200_000).clip(1, available)
    assert stats.ks_2samp(ours, reference).pvalue > 0.01
    assert inclusion_probability(budget, available) == pytest.approx(reference.mean() / available, rel=0.005)
