"""Cases in which a plain forest or a plain variance gives a confident, wrong interval. True effects are zero."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from replication import AutoDML, CausalForest
from replication.inference.variance import Moments, solve_projection
from replication.project import DATA

SMALL = {"n_estimators": 50, "random_state": 0, "n_jobs": 1}


def forest(X, y, w, **arguments):
    return CausalForest(min_node_size=5, **SMALL).fit(X, y, w, **arguments)


def average(estimator, estimand, X, y, w, **arguments):
    """The estimate, its standard error and its interval."""
    if estimator == "forest":
        found = forest(X, y, w, **arguments).average_effect({"ate": "all", "atet": "treated"}[estimand])
        return found.estimate, found.se, found.conf_int()
    model = AutoDML(estimand=estimand, **SMALL | {"n_estimators": 10}).fit(X, y, w, **arguments)
    return model.estimate_, model.se_, model.conf_int()


both = pytest.mark.parametrize("estimator", ["forest", "debiased"])
CONFOUNDERS = {
    "line": (5, lambda X: X.sum(axis=1) / 2),
    "product": (25, lambda X: X[:, 3] * X[:, 17]),
    "many small": (40, lambda X: X.sum(axis=1) / 6),
}


@both
@pytest.mark.parametrize("confounder", CONFOUNDERS)
def test_confounding_is_removed_whatever_its_shape_and_tails(estimator, confounder):
    random, (columns, index) = np.random.default_rng(1), CONFOUNDERS[confounder]
    X = random.normal(size=(2000, columns))
    y, w = 2 * index(X) + random.normal(size=2000), random.random(2000) < expit(index(X))
    estimate, se, _ = average(estimator, "ate", np.exp(2 * X), y, w)
    assert abs(estimate) < 3 * se < 0.22


@both
def test_confounding_by_many_rare_levels_is_removed(estimator):
    random = np.random.default_rng(2)
    level = random.integers(300, size=6000)
    index = random.normal(size=300)[level]
    y, w = index + random.normal(size=6000), random.random(6000) < expit(0.7 * index)
    estimate, se, _ = average(estimator, "ate", pd.DataFrame({"town": pd.Categorical(level)}), y, w)
    assert abs(estimate) < 3 * se < 0.12


@both
def test_the_level_of_the_outcome_changes_nothing(estimator):
    random = np.random.default_rng(3)
    X, y, w = random.normal(size=(300, 2)), random.normal(size=300), random.random(300) < 0.3
    assert average(estimator, "atet", X, y + 1000, w)[:2] == pytest.approx(
        average(estimator, "atet", X, y, w)[:2]
    )


@both
def test_covariates_of_randomised_clusters_are_no_lack_of_overlap(estimator, recwarn):
    random, cluster = np.random.default_rng(4), np.repeat(np.arange(40), 25)
    X, w = random.normal(size=(40, 4))[cluster], cluster % 2
    y = X[:, 0] + random.normal(size=40)[cluster] + random.normal(size=1000)
    estimate, se, _ = average(estimator, "ate", X, y, w, clusters=cluster)
    assert abs(estimate) < 3 * se and 0.25 < se < 0.5
    assert not recwarn


@both
def test_effects_that_vary_by_cluster_widen_the_interval(estimator):
    random, cluster = np.random.default_rng(5), np.repeat(np.arange(100), 10)
    effect, w = 2 * random.normal(size=100)[cluster], random.random(1000) < 0.5
    data = effect[:, None], w * effect + random.normal(size=1000), w
    assert average(estimator, "atet", *data, clusters=cluster)[1] == pytest.approx(0.22, rel=0.2)
    _, se, (lower, upper) = average(estimator, "ate", *data, clusters=np.maximum(cluster, 50))
    assert upper - lower > 5 * se, "one cluster of half the rows leaves few degrees of freedom"


@both
def test_rows_that_are_never_treated_leave_only_the_effect_on_the_treated(estimator):
    random = np.random.default_rng(6)
    X = pd.DataFrame(random.normal(size=(1500, 3)), columns=["age", "need", "size"])
    y, w = X["need"] + random.normal(size=1500), (X["need"] > 0.8) & (random.random(1500) < 0.4)
    with pytest.raises(ValueError, match=r"no overlap.*'need'.*effect on the treated"):
        average(estimator, "ate", X, y, w)
    estimate, se, _ = average(estimator, "atet", X, y, w)
    assert abs(estimate) < 3 * se < 0.5


@both
@pytest.mark.filterwarnings("ignore:poor overlap")
@pytest.mark.parametrize("controls", ["psid", "cps"])
def test_survey_controls_recover_the_experiment_and_identify_no_ate(estimator, controls):
    data = pd.concat(
        [pd.read_csv(DATA / "raw" / name) for name in ("nsw_treated.csv", f"{controls}_controls.csv")],
        ignore_index=True,
    )
    X, y, w = data.drop(columns=["treatment", "re78"]), data["re78"], data["treatment"]
    lower, upper = average(estimator, "atet", X, y, w)[2]
    assert lower < 1794 < upper < lower + 5000
    with pytest.raises(ValueError, match="no overlap"):
        average(estimator, "ate", X, y, w)


@both
def test_weights_and_a_known_propensity_set_the_target(estimator):
    random = np.random.default_rng(7)
    X, chance = random.integers(2, size=(3000, 1)), random.uniform(0.2, 0.8, 3000)
    w = random.random(3000) < chance
    y = 3 * chance + 4 * w * X[:, 0] + random.normal(size=3000)
    estimate, se, _ = average(estimator, "ate", X, y, w, w_hat=chance, sample_weight=3 - 2 * X[:, 0])
    assert abs(estimate - 1) < 3 * se < 0.25


def test_a_dose_that_is_fixed_in_half_the_rows():
    random = np.random.default_rng(8)
    X = random.normal(size=(2000, 3))
    w = np.where(X[:, 1] > 0, 2 + random.normal(size=2000), 0)
    fitted = CausalForest(**SMALL | {"n_estimators": 200}).fit(X, w + X[:, 1] + random.normal(size=2000), w)
    assert np.abs(fitted.oob_prediction_ - 1).max() < 0.5
    assert fitted.average_effect("overlap").estimate == pytest.approx(1, abs=0.1)
    for refused in (fitted.average_effect, fitted.best_linear_projection):
        with pytest.raises(ValueError, match=r"hardly varies.*'x1'.*overlap"):
            refused()


def test_rate_is_not_fooled_by_its_own_predictions():
    random = np.random.default_rng(9)
    X, y, w = random.normal(size=(1000, 4)), random.normal(size=1000), random.random(1000) < 0.5
    placebo = forest(X, y, w)
    for own in (placebo.predict(X), np.exp(placebo.oob_prediction_)):
        with pytest.raises(ValueError, match="own predictions"):
            placebo.rate(own)
    split, real = placebo.rate(), forest(X, y + 2 * w * X[:, 0], w).rate()
    assert abs(split.estimate) < 2.5 * split.se and real.estimate > 5 * real.se
    assert (placebo.rate(np.ones(1000)).estimate, placebo.rate(np.ones(1000)).se) == (0, 0)


def test_a_projection_takes_missing_values_and_any_names():
    random = np.random.default_rng(10)
    X = pd.DataFrame(
        {"intercept": random.normal(size=1000), "a=b": random.normal(size=1000), "a": [*"ab"] * 500}
    )
    X.loc[::4, "intercept"], w = np.nan, random.random(1000) < 0.5
    table = forest(X, w * X["intercept"].fillna(3) + random.normal(size=1000), w).best_linear_projection(X)
    assert list(table.index) == ["(intercept)", "intercept", "intercept is missing", "a=b", "a=b"]
    assert (abs(table["estimate"] - [0, 1, 3, 0, 0]) < 3 * table["se"]).all()


@pytest.mark.parametrize("clustered", [False, True])
def test_the_variance_is_the_jackknife(clustered):
    random = np.random.default_rng(11)
    design, totals, masses = random.normal(size=(60, 3)), random.normal(size=60), random.random(60)
    cluster = np.minimum(np.arange(60) // 3, 12) if clustered else np.arange(60)

    def solved(rows):
        return np.linalg.solve(
            design[rows].T @ (design * masses[:, None])[rows], design[rows].T @ totals[rows]
        )

    shifts = np.array([solved(cluster != one) - solved(cluster >= 0) for one in np.unique(cluster)])
    found = solve_projection(Moments(totals, masses, masses, cluster if clustered else None), design)
    np.testing.assert_allclose(found.covariance, shifts.T @ shifts * (1 - 1 / len(shifts)), rtol=1e-6)
