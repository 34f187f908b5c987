"""Groups, subsets, instruments, doses, arms and policies, against plain versions and known truths."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from statsmodels.stats.oneway import anova_oneway

from replication import AutoDML, CausalForest, CausalStack, InstrumentalForest, MultiArmForest, PolicyTree
from replication.inference.summary import summarise

ROWS = 1200
random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": random.integers(20, 60, ROWS),
        "wage": pd.Series(random.normal(size=ROWS)).mask(random.random(ROWS) < 0.1),
        "region": random.choice(["north", "south", "west"], ROWS),
    }
).set_axis(range(7, 7 + ROWS))
NORTH, OLD = (X["region"] == "north").to_numpy(), (X["age"] >= 40).to_numpy()
EFFECT, NOISE = 2.0 * NORTH - 0.5, X["age"].to_numpy() / 10 + random.normal(size=ROWS) / 2
W = random.random(ROWS) < 0.35 + 0.3 * OLD
COMPLIER = random.random(ROWS) < np.where(NORTH, 0.9, 0.5)
TAKEN = W & COMPLIER
ARM = np.where(W, random.choice(["cash", "advice"], ROWS), "none")
DOSE = OLD + random.normal(size=ROWS)
SMALL = {"n_estimators": 40, "random_state": 0, "n_jobs": 1}
DATA = {
    "causal": (CausalForest, {}, NOISE + W * EFFECT, W),
    "stack": (CausalStack, {}, NOISE + W * EFFECT, W),
    "ate": (AutoDML, {"estimand": "ate", "n_repeats": 2}, NOISE + W * EFFECT, W),
    "instrumental": (InstrumentalForest, {}, NOISE + COMPLIER + TAKEN * EFFECT, TAKEN, W),
    "late": (AutoDML, {"estimand": "late"}, NOISE + COMPLIER + TAKEN * EFFECT, TAKEN, W),
    "derivative": (AutoDML, {"estimand": "derivative"}, NOISE + DOSE * EFFECT, DOSE),
    "arms": (MultiArmForest, {}, NOISE + (ARM == "cash") * EFFECT + (ARM == "advice") * OLD, ARM),
}
KINDS = [pytest.param(kind, marks=[pytest.mark.slow] * (kind == "stack")) for kind in DATA]


def fit(kind, covariates=X, **arguments):
    estimator, options, *data = DATA[kind]
    return estimator(**SMALL | options).fit(covariates, *data, **arguments)


fitted = cache(fit)


def near(found, truth):
    return (np.abs(found["estimate"] - truth) < 3.5 * found["se"]).all() and (found["se"] < 0.3).all()


@pytest.mark.parametrize("kind", KINDS)
def test_groups_subsets_and_projections_find_the_truth_and_agree(kind):
    model = pickle.loads(pickle.dumps(fitted(kind)))
    groups, subset = model.group_effects("region"), model.average_effect(subset=NORTH)
    table, projection, p = groups.table, model.best_linear_projection(X["region"]), groups.p_value
    if kind == "arms":
        table, projection, p, subset = (
            table.loc["cash"],
            projection.loc["cash"],
            p["cash"],
            subset.loc["cash"],
        )
    assert near(table, [1.5, -0.5, -0.5]) and p < 1e-6
    assert (subset.estimate, subset.se) == pytest.approx(
        table.loc["north", ["estimate", "se"]].tolist(), rel=0.01
    )
    if (
        model.score_record().first.assignment.small_strata
    ):  # a subset then compares only its own rows within them
        assert near(projection, [1.5, -2, -2])
    else:
        assert projection["estimate"].iloc[0] == pytest.approx(subset.estimate)
    assert "north" in groups.to_latex() and "Std. error" in model.summary()._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_redundant_columns_change_no_bit(kind):
    wider = X[["region", "wage"]].assign(young=-(X["age"] ** 2), old=OLD, cube=X["wage"] ** 3, one=1)
    tables = [model.group_effects(NORTH).table for model in (fitted(kind), fit(kind, wider))]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_groups_are_means_of_the_scores_under_welchs_test():
    forest, labels = fitted("causal"), np.arange(ROWS) % 7 // 2
    found, scores = forest.group_effects(labels), pd.Series(forest.scores()).groupby(labels)
    np.testing.assert_allclose(found.table["estimate"], scores.mean())
    np.testing.assert_allclose(found.table["se"], scores.sem(), rtol=0.01)
    assert found.p_value == pytest.approx(anova_oneway(forest.scores(), labels).pvalue, abs=0.01)


def test_groups_within_clusters_are_compared_in_pairs():
    clusters, labels = np.arange(ROWS) // 100, np.arange(ROWS) % 2
    forest = fit("causal", clusters=clusters)
    means = pd.Series(forest.scores()).groupby([labels, clusters]).mean()
    assert forest.group_effects(labels).p_value == pytest.approx(
        stats.ttest_rel(means[0], means[1]).pvalue, abs=0.02
    )


def test_a_profile_is_in_the_users_units():
    grade = pd.Categorical.from_codes(np.arange(ROWS) % 2 * 2, ["low", "mid", "top"], ordered=True)
    table = X.assign(old=OLD, young=-X["age"], grade=grade)
    found = fit("causal", table).group_effects("wage", n_groups=3)
    assert found.table.index[-1] == "missing" and found.table["rows"].iloc[-1] == X["wage"].isna().sum()
    expected = table.assign(**{"region=west": X["region"] == "west", "grade=top": grade == "top"})
    for name in ["age", "wage", "old", "young", "region=west", "grade=top"]:
        np.testing.assert_allclose(found.profile.loc[name], expected[name].groupby(found.groups).mean())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["causal", "instrumental", "arms"])
def test_predicted_groups_are_ranked_by_other_rows(kind):
    found = fitted(kind).group_effects(n_groups=3)
    table, groups = (
        (found.table.loc["cash"], found.groups["cash"]) if kind == "arms" else (found.table, found.groups)
    )
    assert table["rows"].tolist() == [300] * 3 and groups.isna().sum() == 300
    assert NORTH[groups == "3 (highest)"].mean() > 0.7


def test_the_late_weights_compliers():
    truth = EFFECT[COMPLIER].mean()
    assert truth - EFFECT.mean() > 0.25
    for kind in ("instrumental", "late"):
        assert fitted(kind).average_effect().estimate == pytest.approx(truth, abs=0.15)
    assert fitted("instrumental").first_stage().estimate == pytest.approx(COMPLIER.mean(), abs=0.04)


def test_with_full_compliance_the_late_is_the_ate():
    y = DATA["causal"][2]
    late = InstrumentalForest(**SMALL).fit(X, y, W, W).average_effect()
    ate = fitted("causal").average_effect()
    assert (late.estimate, late.se) == pytest.approx((ate.estimate, ate.se), rel=0.01)


def test_a_weak_instrument_gives_an_unbounded_interval_and_no_projection():
    unmoved = np.arange(ROWS) % 2
    for model in (InstrumentalForest(**SMALL), AutoDML(estimand="late", **SMALL)):
        with pytest.warns(UserWarning, match="weak instrument: .* unbounded"):
            model.fit(X, NOISE, unmoved, W)
        assert model.average_effect().conf_int() == (-np.inf, np.inf)
        assert "The instrument is weak" in model.summary()
    forest = InstrumentalForest(**SMALL).fit(X, NOISE, np.where(NORTH, unmoved, W), W)
    groups = forest.group_effects("region")
    assert np.isinf(groups.table["upper"]).tolist() == [True, False, False] and "unbounded" in str(groups)
    with pytest.raises(ValueError, match="weak instrument: in some range"):
        forest.best_linear_projection(X["region"])


@pytest.mark.parametrize("outcome_model", [None, LinearRegression()])
def test_the_average_derivative_follows_a_curve_in_any_units(outcome_model):
    dose = np.random.default_rng(1).gamma(6, 1 / 3, ROWS)
    y = NOISE + (dose**2 if outcome_model is None else 4 * dose)
    model = AutoDML(estimand="derivative", outcome_model=outcome_model, **SMALL)
    estimate = model.fit(X, y, dose).estimate_
    assert estimate == pytest.approx(4, abs=0.15)  # a straight line through the curve has slope 4.7
    assert model.fit(X, y, 1000 * dose + 5).estimate_ * 1000 == pytest.approx(estimate, rel=1e-3)


def test_each_arm_gets_its_own_effects():
    forest = fitted("arms")
    effects, errors = forest.predict(X, return_std=True)
    assert forest.baseline_ == "none" and effects.index.equals(X.index)
    misses = (effects - np.c_[OLD, EFFECT]).abs()
    assert (misses.mean() < 0.2).all() and ((misses < 1.96 * errors).mean() > 0.85).all()
    assert near(forest.average_effect(), [OLD.mean(), EFFECT.mean()])
    other = MultiArmForest(baseline="cash", **SMALL).fit(X, *DATA["arms"][2:])
    assert near(other.average_effect(), [(OLD - EFFECT).mean(), -EFFECT.mean()])


def test_no_row_of_any_arm_is_predicted_from_its_own_cluster():
    clusters = np.arange(ROWS) // 30
    for fitted_forest in fit("arms", clusters=clusters)._fitted.forests:
        drawn = np.unpackbits(fitted_forest.trees.in_bag, axis=1, bitorder="little")[:, :ROWS].reshape(
            -1, 40, 30
        )
        assert (drawn == drawn[:, :, :1]).all() and drawn.mean() == 0.5


@pytest.mark.parametrize("rules", ["adaptive", "grf"])
def test_rewards_are_augmented_inverse_weights(rules):
    y, weight = DATA["causal"][2], np.r_[0, np.ones(ROWS - 1)]
    forest = CausalForest(rules=rules, **SMALL).fit(X, y, W, sample_weight=weight)
    rewards = forest.rewards(cost=X["age"])
    np.testing.assert_allclose(rewards["treated"] - rewards["control"], forest.scores() - X["age"])
    np.testing.assert_allclose(forest.rewards(-X["age"], minimise=True), -rewards)
    assert rewards["control"].mean() == pytest.approx(NOISE.mean(), abs=0.1)
    assert rewards["control"][W].std() < rewards["control"][~W].std()


@pytest.mark.parametrize("kind", ["causal", "arms", pytest.param("stack", marks=pytest.mark.slow)])
def test_a_learned_rule_is_judged_on_the_other_half(kind):
    model = fitted(kind)
    value, rewards = model.policy_value(PolicyTree(), X, cost=0.2), model.rewards(cost=0.2)
    chosen = PolicyTree().fit(X[~value.judged], rewards[~value.judged]).predict(X)
    gains = rewards.to_numpy()[np.arange(ROWS), rewards.columns.get_indexer(chosen)] - rewards.iloc[:, 0]
    assert value.judged.sum() == ROWS // 2
    assert (value.estimate, value.se) == pytest.approx(
        (gains[value.judged].mean(), gains[value.judged].sem()), rel=0.05
    )
    assert "region is north" in str(value)


def test_a_fixed_rule_is_judged_on_all_rows():
    forest = fitted("causal")
    assert forest.policy_value(NORTH).estimate == pytest.approx(np.mean(NORTH * forest.scores()))
    assert forest.policy_value(["control"] * ROWS).table["estimate"].tolist() == pytest.approx(
        [0, -forest.scores().mean()]
    )


def test_a_gain_that_rests_on_two_clusters_says_why_its_interval_is_wide():
    village = np.arange(ROWS) // 30
    value = fit("causal", clusters=village).policy_value(village >= 2)
    assert value.table["df"]["treated"] < 2 < 20 < value.table["df"]["control"]
    assert "against treated is wide for its standard error" in str(value) and "to 5.0% of the rows" in str(
        value
    )
    assert "against control is wide" not in str(value)


def test_a_summary_speaks_of_noise_only_in_predictions_that_differ():
    record = fitted("arms").score_record()

    def summary(*effects):
        predictions = record.predictions._replace(held_out=lambda: np.column_stack(effects))
        return summarise(record._replace(predictions=predictions), "A model")

    equal = np.full(ROWS, 0.1)
    assert "same prediction" in summary(equal, equal) and "noise" not in summary(equal, equal)
    assert "noise. For advice, every row gets the same." in summary(equal, EFFECT)
    assert "noise.\n" in summary(EFFECT, EFFECT)


def test_a_group_that_really_differs_is_not_taken_for_one_cut_from_predictions():
    members = NORTH & OLD
    forest = CausalForest(**SMALL).fit(X, NOISE + 9 * W * members, W)
    assert ((forest.oob_prediction_ > 4.5) == members).all()
    assert forest.average_effect(subset=members).estimate == pytest.approx(9, abs=0.3)
    assert forest.policy_value(members, cost=4.5).estimate == pytest.approx(4.5 * members.mean(), abs=0.1)


REFUSED = {
    "must name a covariate": lambda forest: forest.group_effects("height"),
    "too few rows: 0 with treatment": lambda forest: forest.group_effects(W),
    "2 to 100 groups": lambda forest: forest.group_effects(np.ones(ROWS)),
    "another index": lambda forest: forest.group_effects(pd.Series(OLD)),
    "by follows this estimator's own": lambda forest: forest.group_effects(forest.oob_prediction_),
    "subset follows": lambda forest: forest.average_effect(subset=forest.oob_prediction_ > -0.5),
    "true or false": lambda forest: forest.average_effect(subset=X["age"]),
    "holds no row": lambda forest: forest.average_effect(subset=X["age"] > 99),
    "policy follows": lambda forest: forest.policy_value(forest.oob_prediction_ > -0.5, cost=-0.5),
    "already fitted": lambda forest: forest.policy_value(PolicyTree().fit(X, forest.rewards()), X),
    "needs X": lambda forest: forest.policy_value(PolicyTree()),
    "policy holds 'none'": lambda forest: forest.policy_value(["none"] * ROWS),
    "cost names 'cash'": lambda forest: forest.rewards({"cash": 1}),
    "needs by": lambda _: fitted("ate").group_effects(),
    "needs an instrument": lambda _: AutoDML(estimand="late").fit(X, NOISE, W),
    "at least 3 values": lambda _: AutoDML(estimand="derivative").fit(X, NOISE, W),
    "limit is 20": lambda _: MultiArmForest().fit(X, NOISE, DOSE),
    "add up to one": lambda _: fit("arms", w_hat=dict.fromkeys(ARM, 0.5)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_would_mislead_is_refused(message):
    with pytest.raises(ValueError, match=message):
        REFUSED[message](fitted("causal"))
