"""Designs on which shrinking both nuisances gives a confident, wrong average. Unless stated, true effects are zero."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.api import OLS

from replication import (
    AutoDML,
    CausalForest,
    CausalStack,
    InstrumentalForest,
    MultiArmForest,
    NotIdentifiedError,
)
from replication.inference.fixed_effects import FixedEffects
from replication.inputs.rows import Strata

SMALL = {"n_estimators": 60, "random_state": 0, "n_jobs": 1}
both = pytest.mark.parametrize("estimator", [CausalForest, AutoDML])


def ate(estimator, X, y, w, **design):
    return estimator(**SMALL).fit(X, y, w, **design).average_effect("all")


def confounded(random, index, size=2.0):
    return size * index + random.normal(size=len(index)), random.random(len(index)) < expit(index)


def villages(seed=0, count=200, size=10):
    random, village = np.random.default_rng(seed), np.repeat(np.arange(count), size)
    return random, village, 0.8 * random.normal(size=count)[village], random.normal(size=(len(village), 2))


@both
@pytest.mark.parametrize("told", ["category", "clustered category", "clusters", "strata", "dummies", "codes"])
def test_village_effects_are_removed_however_they_are_given(estimator, told):
    random, village, level, X = villages(count=80, size=20)
    X, design = (
        pd.DataFrame(X).add_prefix("x"),
        {key: village for key in ("clusters", "strata") if key[:5] in told},
    )
    if told == "dummies":
        X = X.join(pd.get_dummies(village, prefix="village"))
    elif told == "codes" or "category" in told:
        X["village"] = village if told == "codes" else pd.Categorical(village)
    model = estimator(**SMALL).fit(X, *confounded(random, level), **design)
    found, alpha = model.average_effect("all"), model.score_record().alpha(None, "all")
    assert abs(found.estimate) < 3 * found.se < 0.21
    np.testing.assert_allclose(np.bincount(village, alpha), 0, atol=1e-6)
    assert "compared within strata" in model.summary()


def test_strata_reach_every_estimator():
    random, village, level, X = villages(1)
    y, z = confounded(random, level)
    w, arm = z & (random.random(2000) < 0.8), np.where(z, random.choice(["cash", "advice"], 2000), "none")
    stack = CausalStack(**SMALL).fit(X, y, z, strata=village)
    assert stack.average_effect() == ate(CausalForest, X, y, z, strata=village)
    instrumental, late = (
        model.fit(X, y, w, z, strata=village)
        for model in (InstrumentalForest(**SMALL), AutoDML(estimand="late", **SMALL))
    )
    arms = MultiArmForest(**SMALL).fit(X, y, arm, strata=village)
    averages = [instrumental.average_effect().estimate, late.estimate_, *arms.average_effect()["estimate"]]
    predictions = [np.median(model.predict(X)) for model in (stack, stack.forest_, instrumental, arms)]
    assert np.abs([*averages, *predictions]).max() < 0.25 and y[z].mean() - y[~z].mean() > 0.8


def test_the_ate_weights_strata_by_their_size_and_not_by_their_overlap():
    random, block = np.random.default_rng(2), np.repeat(np.arange(100), 20)
    w, effect = np.arange(2000) % 20 < np.where(block % 2, 10, 2), np.where(block % 2, 2.0, -2.0)
    forest = CausalForest(**SMALL).fit(
        random.normal(size=(2000, 2)), w * effect + random.normal(size=2000), w, strata=block
    )
    for target, truth in {"all": 0, "treated": effect[w].mean(), "overlap": 2 * (0.25 - 0.09) / 0.34}.items():
        assert forest.average_effect(target).estimate == pytest.approx(truth, abs=0.2)


def test_matched_pairs_have_the_paired_error_and_undiluted_subgroups():
    random, pair = np.random.default_rng(3), np.arange(2000) // 2
    first, young = random.random(1000) < 0.5, random.random(2000) < 0.5
    w = np.c_[first, ~first].ravel()
    y = 5 * random.normal(size=1000)[pair] + w * young + random.normal(size=2000) / 2
    forest = CausalForest(**SMALL).fit(random.normal(size=(2000, 1)), y, w, strata=pair)
    differences = pd.Series(y[w] - y[~w])
    assert forest.average_effect().estimate == pytest.approx(differences.mean(), abs=0.01)
    assert forest.average_effect().se == pytest.approx(differences.sem(), rel=0.05)
    assert forest.group_effects(young).table["estimate"].tolist() == pytest.approx([0, 1], abs=0.13)
    assert forest.best_linear_projection(young * 1.0)["estimate"].tolist() == pytest.approx([0, 1], abs=0.13)


def test_fixed_effects_equal_a_regression_on_dummies():
    random = np.random.default_rng(4)
    codes, weight, values = (
        random.integers([[9], [5], [3]], size=(3, 200)),
        random.random(200),
        random.normal(size=(200, 2)),
    )
    dummies = np.hstack([pd.get_dummies(one, dtype=float) for one in codes])
    fitted = dummies @ np.linalg.lstsq(dummies * weight[:, None] ** 0.5, values * weight[:, None] ** 0.5)[0]
    found = FixedEffects([Strata("", one) for one in codes], weight).absorb(values)
    np.testing.assert_allclose(found, values - fitted, atol=1e-7)


@both
def test_many_covariates_that_each_matter_a_little(estimator):
    random = np.random.default_rng(5)
    X = random.normal(size=(600, 100))
    y, w = confounded(random, X.sum(axis=1) / 10)
    plain = OLS(y, np.c_[w, np.ones(600), X]).fit()
    for known in (None, expit(X.sum(axis=1) / 10)):
        found = ate(estimator, X, y, w, w_hat=known)
        assert abs(found.estimate - plain.params[0]) < 0.15 and found.se < 1.4 * plain.bse[0]


def test_the_weights_do_not_follow_the_rows_own_errors():
    gaps = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = random.normal(size=(500, 100))
        y, w = X.sum(axis=1) / 5 + random.normal(size=500), X.sum(axis=1) / 10 + random.normal(size=500)
        gaps.append(ate(CausalForest, X, y, w).estimate - OLS(y, np.c_[w, np.ones(500), X]).fit().params[0])
    assert abs(np.mean(gaps)) < 0.025


@pytest.mark.parametrize("seed", range(4))
def test_one_confounder_among_hundreds_of_columns_is_balanced(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 500))
    forest = CausalForest(**SMALL).fit(X, *confounded(random, 0.7 * X[:, 0], 1.4))
    assert abs(np.mean(forest.score_record().alpha(None, "all") * X[:, 0])) < 0.05


@both
def test_confounding_through_a_curved_index(estimator):
    random = np.random.default_rng(6)
    X = random.normal(size=(1500, 10))
    found = ate(estimator, X, *confounded(random, 1.2 * (abs(X.sum(axis=1)) / 10**0.5 - 0.8)))
    assert abs(found.estimate) < 2.5 * found.se < 0.16


@both
def test_a_coarsening_costs_no_confounder_and_changes_no_bit(estimator):
    random = np.random.default_rng(7)
    X = pd.DataFrame({"age": random.uniform(18, 78, 2000), "x": random.normal(size=2000)})
    band = (X["age"] // 4).astype(int)
    y, w = confounded(random, random.normal(size=20)[band], 1.0)
    found = ate(estimator, X.assign(band=band), y, w)
    assert abs(found.estimate) < 2.5 * found.se < 0.17 and found == ate(estimator, X, y, w)


@both
def test_wide_data_with_good_overlap_are_not_refused(estimator):
    random = np.random.default_rng(8)
    X = random.normal(size=(300, 500))
    found = ate(estimator, X, *confounded(random, 0.7 * X[:, 0]))
    assert abs(found.estimate) < 3 * found.se < 0.5


@both
@pytest.mark.parametrize("dummies", [False, True])
def test_levels_that_fix_the_treatment_are_named(estimator, dummies):
    random, area, level, X = villages(9, 60, 12)
    table = pd.get_dummies(area, prefix="area") if dummies else pd.DataFrame({"area": pd.Categorical(area)})
    with pytest.raises(NotIdentifiedError, match=r"area.* fixes the treatment.*clusters"):
        ate(estimator, table.assign(x=X[:, 0]), level + random.normal(size=720), area % 2)
    assert ate(estimator, table, level + random.normal(size=720), area % 2, clusters=area).se > 0.15


@both
def test_controls_enter_on_their_own_scale(estimator):
    random = np.random.default_rng(10)
    wealth, w = random.lognormal(0, 2, 1000), random.random(1000) < 0.5
    y = wealth + random.normal(size=1000)
    plain, found = (
        OLS(y, np.c_[w, np.ones(1000), wealth]).fit(),
        ate(estimator, wealth[:, None], y, w, controls=wealth),
    )
    assert (found.estimate, found.se) == pytest.approx((plain.params[0], plain.bse[0]), abs=0.02)
    assert ate(estimator, wealth[:, None], y, w).se > 1.5 * found.se


DOSES = {
    "scale": (
        lambda random, x: random.integers(6, size=len(x)),
        lambda w: (2 * w + 1)[w < 5],
        "one more unit",
    ),
    "counts": (
        lambda random, x: random.poisson(np.exp(0.3 + 0.3 * x)),
        lambda w: (2 * w + 1)[w < w.max()],
        "one more unit",
    ),
    "uniform": (lambda random, x: 4 * random.random(len(x)), lambda w: 2 * w, "Average derivative"),
    "zeros": (
        lambda random, x: np.maximum(0.5 * x + random.normal(size=len(x)), 0),
        lambda w: 2 * w[w > 0],
        "dose is not 0",
    ),
}


@pytest.mark.parametrize("dose", DOSES)
def test_any_dose_gets_the_effect_that_is_identified(dose):
    random, (draw, slopes, label) = np.random.default_rng(11), DOSES[dose]
    X = random.normal(size=(2000, 3))
    w = draw(random, X[:, 0])
    model = AutoDML(estimand="derivative", **SMALL).fit(X, w**2 + X[:, 0] + random.normal(size=2000), w)
    assert abs(model.estimate_ - slopes(w).mean()) < 3 * model.se_ < 0.4
    assert label in model.summary()


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"strata": [1, 2]}, "strata must have a value"),
        ({"strata": np.r_[np.nan, np.ones(1999)]}, "of strata is missing"),
        ({"controls": np.arange(2000) % 2}, "copy of the treatment"),
        ({"controls": np.c_[np.arange(2000) % 2 + np.arange(2000), np.arange(2000)]}, "controls fix"),
        ({"controls": pd.DataFrame({"c": np.r_[np.inf, np.ones(1999)]})}, "'c' has infinite"),
        ({"strata": np.arange(2000) % 4}, "fixes the treatment"),
    ],
)
def test_a_bad_design_is_named(design, message):
    _, _, level, X = villages()
    with pytest.raises(ValueError, match=message):
        ate(CausalForest, X, level, np.arange(2000) % 2, **design)
    with pytest.raises(ValueError, match="need rules='adaptive'"):
        CausalForest(rules="grf").fit(X, level, np.arange(2000) % 2, strata=np.arange(2000) // 10)


@pytest.mark.parametrize("levels", ["ab", "abcd"])
def test_a_levels_indicator_is_redundant_beside_a_category_with_missing_values(levels, recwarn):
    random = np.random.default_rng(12)
    X = pd.DataFrame({"kind": random.choice([*levels, None], 400), "x": random.normal(size=400)})
    y, w, wider = (
        X["x"] + random.normal(size=400),
        random.random(400) < 0.5,
        X.join(pd.get_dummies(X["kind"])),
    )
    plain, other = (CausalForest(**SMALL).fit(table, y, w) for table in (X, wider))
    np.testing.assert_array_equal(plain.predict(X), other.predict(wider))
    assert set(other.coarsenings_) == set(levels) and not recwarn
