import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from replication import AutoDML
from replication.debiased import representer
from replication.debiased.riesz import _coordinate_descent


def simulate(rows=600, seed=0):
    """The ATE is 1."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.integers(20, 60, rows), "income": rng.lognormal(size=rows), "z": rng.normal(size=rows)}
    )
    w = 1 * (rng.random(rows) < expit(0.8 * X["z"]))
    return X, 2 * X["z"] + X["age"] / 20 + w * (1 + X["z"]) + rng.normal(size=rows), w


def fit(X, y, w, folds=None, clusters=None, **options):
    return AutoDML(**{"n_estimators": 30, "random_state": 1} | options).fit(
        X, y, w, folds=folds, clusters=clusters
    )


@pytest.mark.parametrize(("estimand", "truth"), [("ate", 1.0), ("atet", 1.351)])
def test_recovers_a_known_effect_under_confounding(estimand, truth):
    X, y, w = simulate(6000)
    model = fit(X, y, w, estimand=estimand)
    assert y[w == 1].mean() - y[w == 0].mean() > truth + 1
    assert abs(model.estimate_ - truth) < 3 * model.se_ < 0.15
    assert model.balance_.loc["z", "before"] > 0.6
    assert model.balance_["after"].abs().max() < 0.06
    assert f"{estimand.upper()} {model.estimate_:.3f}" in pickle.loads(pickle.dumps(model)).summary()


@pytest.mark.parametrize("estimand", ["ate", "atet"])
def test_equals_a_plain_version_on_the_same_folds(estimand):
    X, y, w = simulate()
    folds, clusters = np.arange(600) // 200, np.arange(600) // 4
    model = fit(X, y, w, folds, clusters, estimand=estimand, outcome_model=LinearRegression())
    m = np.empty((2, 600))
    for fold in range(3):
        for arm in (0, 1):
            used = (folds != fold) & (w == arm)
            m[arm, folds == fold] = LinearRegression().fit(X[used], y[used]).predict(X[folds == fold])
    correction = model.fold_table_["alpha"] * (y - np.where(w, m[1], m[0]))
    # Both estimands solve a just-identified moment, mean(score − θ·weight) = 0.
    score, weight = (
        (m[1] - m[0] + correction, np.ones(600)) if estimand == "ate" else (w * (y - m[0]) - correction, w)
    )
    estimate = score.mean() / weight.mean()
    net = model.score_record().first.scores({"ate": "all", "atet": "treated"}[estimand])
    assert model.estimate_ == pytest.approx(estimate, rel=1e-10)
    score = net.share * net.effect + net.alpha * net.residual  # net of what α balances
    left_out = np.array([score[clusters != one].sum() / weight[clusters != one].sum() for one in range(150)])
    assert model.se_**2 == pytest.approx(((left_out - estimate) ** 2).sum() * 149 / 150, rel=1e-8)


def test_alpha_approaches_the_inverse_propensity_weights():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=40_000)
    propensity = 0.3 + 0.4 * x
    w = 1 * (rng.random(len(x)) < propensity)
    alpha = fit(x[:, None], rng.normal(size=len(x)), w, estimand="ate", n_estimators=2).fold_table_["alpha"]
    np.testing.assert_allclose(alpha, w / propensity - (1 - w) / (1 - propensity), rtol=0.06)


def test_the_lasso_meets_its_optimality_conditions():
    rng = np.random.default_rng(0)
    basis, target, rho = rng.normal(size=(50, 8)), rng.normal(size=8), np.zeros(8)
    gram = basis.T @ basis / 50
    assert _coordinate_descent(gram, target.copy(), np.full(8, 0.5), 1000, rho)
    slack = target - gram @ rho
    assert 0 < np.count_nonzero(rho) < 8
    np.testing.assert_allclose(slack[rho != 0], 0.5 * np.sign(rho[rho != 0]), atol=1e-4)
    assert (np.abs(slack[rho == 0]) <= 0.5).all()


def test_encodings_and_threads_change_no_bit():
    X, y, w = simulate()
    X.loc[::9, "income"] = np.nan
    encoded = X.assign(agesq=X["age"] ** 2, log=np.log(X["income"]), minus=-X["z"]).iloc[:, ::-1]
    plain, other = fit(X, y, w, n_jobs=1).fold_table_, fit(encoded, y, w, n_jobs=2).fold_table_
    assert plain.equals(other)


def test_units_and_collinear_columns_do_not_matter():
    X, y, w = simulate()
    rescaled = X.assign(income=X["income"] * 1e200, months=12 * X["age"] + 3, one=1)
    assert fit(rescaled, y * 1024, w).estimate_ == pytest.approx(1024 * fit(X, y, w).estimate_, rel=1e-9)


def test_text_missing_values_and_a_category_in_one_arm_lose_no_row():
    X, y, w = simulate()
    X["region"] = np.resize(["north", "south", None, "east"], 600)
    X.loc[X.index[w == 0][:12], "region"] = "island"
    for outcome_model in (None, LinearRegression()):
        model = fit(X, y, w.map({1: "Yes", 0: "no"}), estimand="ate", outcome_model=outcome_model)
        assert model.fold_table_.index.equals(X.index)
        assert abs(model.estimate_ - 1) < 3 * model.se_ < 0.6


def test_repeats_take_the_median_and_keep_clusters_whole():
    X, y, w = simulate()
    clusters = np.arange(600) // 10
    model = fit(X, y, w, clusters=clusters, n_repeats=3)
    assert model.estimate_ == sorted(set(model.repeats_["estimate"]))[1]
    assert (model.fold_table_.groupby(["repeat", np.tile(clusters, 3)])["fold"].nunique() == 1).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y, w: {"w": w * 0}, "one treatment arm"),
        (lambda X, y, w: {"w": w * 2}, "w must be 0/1"),
        (lambda X, y, w: {"w": 1 * (X["z"] > 0)}, "no overlap.*'z'"),
        (lambda X, y, w: {"w": np.arange(600) < 2}, "too few rows"),
        (lambda X, y, w: {"y": y.mask(y > 3)}, "y is missing"),
        (lambda X, y, w: {"X": X.assign(leak=np.exp(y))}, "'leak' is a copy of the outcome"),
        (lambda X, y, w: {"X": X.assign(leak=1 - w)}, "'leak' is a copy of the treatment"),
        (lambda X, y, w: {"X": X.assign(age=X["age"].astype(str))}, "'age' has numbers stored as text"),
        (lambda X, y, w: {"X": X.assign(z=np.inf)}, "'z' has infinite"),
        (lambda X, y, w: {"X": X * 0}, "every column of X is constant"),
        (lambda X, y, w: {"folds": [1, 2]}, "folds must have a label"),
        (
            lambda X, y, w: {"folds": np.arange(600) % 2, "clusters": np.arange(600) // 2},
            "each cluster whole",
        ),
        (lambda X, y, w: {"estimand": "att"}, "estimand"),
        (lambda X, y, w: {"outcome_model": LogisticRegression()}, "must be a scikit-learn regressor"),
    ],
)
def test_bad_input_is_named(change, message):
    X, y, w = simulate()
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "y": y, "w": w} | change(X, y, w))


def test_an_unconverged_lasso_is_an_error(monkeypatch):
    monkeypatch.setattr(representer, "MAX_SWEEPS", 0)
    with pytest.raises(ValueError, match="did not converge"):
        fit(*simulate())
