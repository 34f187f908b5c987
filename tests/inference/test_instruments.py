"""Anderson-Rubin intervals, several instruments, and effects that shrink to the LATE."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from replication import AutoDML, InstrumentalForest, plots
from replication.inference.instruments import common_ratio_statistic, local_effect
from replication.inference.variance import Moments

pytestmark = pytest.mark.filterwarnings("ignore:weak instrument")
ROWS, SMALL = 1500, {"n_estimators": 40, "random_state": 0, "n_jobs": 1}
random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(ROWS, 3)), columns=[*"abc"])
HIDDEN, NOISE = random.normal(size=(2, ROWS))
OFFER = pd.Series(random.random(ROWS) < 0.5, name="offer")
REACHED, EFFECT = (X["a"] > -0.5).to_numpy(), 1 + 2.0 * (X["b"] > 0).to_numpy()
TAKEN = 1.0 * (HIDDEN + 2.5 * OFFER * REACHED > 1)
Y = X["c"] + EFFECT * TAKEN + (HIDDEN + NOISE) / 3
Z = pd.DataFrame({"near": random.normal(size=ROWS) + X["a"] ** 2, "judge": random.choice([*"pqr"], ROWS)})
DOSE = (Z["near"] - X["a"] ** 2) / 2 + (Z["judge"] == "q") + X["b"] + HIDDEN
RESPONSE = 2 * DOSE + X["a"] ** 2 + HIDDEN + NOISE


@cache
def offered():
    return InstrumentalForest(**SMALL).fit(X, Y, TAKEN, OFFER)


@cache
def several():
    return InstrumentalForest(**SMALL).fit(X, RESPONSE, DOSE, Z)


def scores(seed, first_stage, cluster=None, rows=400):
    """Of a ratio of 2, under strong endogeneity."""
    hidden, noise = np.random.default_rng(seed).normal(size=(2, rows))
    b = first_stage + hidden
    return [Moments(part, np.ones(rows), np.ones(rows), cluster) for part in (2 * b + hidden + noise / 3, b)]


@pytest.mark.parametrize("cluster", [None, np.arange(400) // 10])
def test_the_set_holds_the_ratios_that_a_t_test_of_the_scores_accepts(cluster):
    shapes = set()
    for seed, first_stage in enumerate([0.0, 0.02, -0.05, 0.08, -0.3] * 4):
        reduced, first = scores(seed, first_stage, cluster)
        found, grid = local_effect(reduced, first), np.linspace(-20, 20, 801)
        gaps = reduced.totals - grid[:, None] * first.totals
        test = stats.ttest_1samp(gaps if cluster is None else gaps.reshape(801, 40, 10).mean(2), 0, axis=1)
        pieces = found.conf_set(0.9)
        inside = np.any([(lower <= grid) & (grid <= upper) for lower, upper in pieces], axis=0)
        np.testing.assert_array_equal(inside, test.pvalue > 0.1)
        assert abs(found.t_statistic()) == pytest.approx(abs(test.statistic[400]))
        assert found.conf_int(0.9) == (pieces[0][0], pieces[-1][1])
        shapes.add((len(pieces), np.isinf(pieces[0][0])))
    assert shapes == {(1, False), (1, True), (2, True)}


def test_the_test_of_equal_ratios_takes_the_least_joint_statistic():
    reduced, first = scores(1, np.repeat([0.0, 0.2, 0.6, 0.4], 100))
    reduced = reduced._replace(totals=reduced.totals + 0.3 * (np.arange(400) >= 300))
    gaps = (reduced.totals - np.linspace(-5, 10, 3001)[:, None] * first.totals).reshape(-1, 4, 100)
    least = (stats.ttest_1samp(gaps, 0, axis=2).statistic ** 2).sum(axis=1).min()
    members = np.repeat(np.eye(4), 100, axis=0)
    assert common_ratio_statistic(reduced, first, members) == pytest.approx(least, rel=0.01)


def test_effects_follow_the_truth_among_compliers_and_the_late_where_there_are_none():
    model, late = offered(), offered().average_effect().estimate
    for effects, errors in (model.predict(return_std=True), model.predict(X, return_std=True)):
        assert np.sqrt(np.mean((effects - EFFECT)[REACHED] ** 2)) < 0.4
        assert np.mean(np.abs(effects - EFFECT) < 1.96 * errors) > 0.88
        far = X["a"] < -1
        assert np.abs(effects - late)[far].mean() < 0.5 * np.abs(effects - late)[REACHED].mean()
        assert errors[far].mean() > 2 * errors[REACHED].mean()


def test_a_few_very_noisy_rows_do_not_hide_the_heterogeneity():
    wild = (X["c"] > 1.3).to_numpy()
    models = (InstrumentalForest(**SMALL | {"random_state": seed}) for seed in range(3))
    effects = [model.fit(X, Y + 12 * wild * NOISE[::-1], TAKEN, OFFER).predict() for model in models]
    assert np.mean([np.corrcoef(one[REACHED], EFFECT[REACHED])[0, 1] for one in effects]) > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_a_useless_instrument_gives_possible_effects_with_errors_to_match(seed):
    z = np.random.default_rng(seed).random(400) < 0.5
    model = InstrumentalForest(**SMALL).fit(X[:400], Y[:400] > 1, HIDDEN[:400] > 0, z)
    effects, errors = model.predict(X, return_std=True)
    assert np.ptp(effects) < 1e-12 and abs(effects[0]) <= 1 and (errors == 1).all()


def test_several_instruments_are_stronger_than_each_and_survive_a_pickle():
    model = pickle.loads(pickle.dumps(several()))
    late = model.average_effect()
    assert late == several().average_effect("overlap") and abs(late.estimate - 2) < 3 * late.se
    for z in (Z["near"], Z["judge"]):
        assert late.se < 0.85 * InstrumentalForest(**SMALL).fit(X, RESPONSE, DOSE, z).average_effect().se
    assert model.first_stage().estimate == pytest.approx(1, abs=0.15)
    np.testing.assert_array_equal(model.predict(X, True), several().predict(X, True))


def test_many_useless_instruments_find_no_first_stage():
    noise = np.random.default_rng(1).normal(size=(300, 60))
    model = InstrumentalForest(**SMALL).fit(X[:300], RESPONSE[:300], DOSE[:300], noise, z_hat=0 * noise)
    assert model.two_stage_least_squares().conf_int()[0] > 2
    assert model.average_effect().conf_int() == (-np.inf, np.inf)


def test_encodings_and_threads_change_no_bit_with_several_instruments():
    recoded = X.assign(a=np.exp(X["a"]), again=-X["b"]).iloc[:, ::-1]
    model = InstrumentalForest(**SMALL | {"n_jobs": 3}).fit(recoded, RESPONSE, DOSE, Z)
    assert model.average_effect() == several().average_effect()
    np.testing.assert_array_equal(model.predict(recoded, True), several().predict(X, True))


def test_a_table_of_one_instrument_is_that_instrument():
    model = InstrumentalForest(**SMALL).fit(X, Y, TAKEN, OFFER.to_frame())
    assert model.summary() == offered().summary()


def test_the_summary_shows_both_stages_once_and_the_textbook_2sls():
    model, ones = offered(), np.ones(ROWS)
    instruments, regressors = (np.column_stack([first, X, ones]).astype(float) for first in (OFFER, TAKEN))
    plain = np.linalg.solve(instruments.T @ regressors, instruments.T @ Y)[0]
    assert model.two_stage_least_squares().estimate == pytest.approx(plain)
    ratio = model.reduced_form().estimate / model.first_stage().estimate
    assert model.average_effect().estimate == pytest.approx(ratio)
    for text in (model.summary(), AutoDML(estimand="late", **SMALL).fit(X, Y, TAKEN, OFFER).summary()):
        assert text.count("F = ") == 1 and "reduced form" in text and "instrument offer" in text
        assert f"{plain:.3f}" in next(line for line in text.splitlines() if line.startswith("plain 2SLS"))


def test_auto_dml_has_the_same_kind_of_interval_over_repeats():
    model = AutoDML(estimand="late", n_repeats=3, **SMALL).fit(X, Y, TAKEN, OFFER)
    late = pickle.loads(pickle.dumps(model)).average_effect()
    assert late.estimate == model.repeats_["estimate"].median() and late.conf_set() == [model.conf_int()]
    np.testing.assert_allclose(late.conf_int(), offered().average_effect().conf_int(), atol=0.1)


def test_figures_name_the_instruments_arms_and_show_unbounded_groups():
    legend = plots.overlap(offered(), Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["offer = 0", "offer = 1"]
    ax = plots.groups(offered().group_effects(REACHED), Figure().subplots())
    assert "unbounded" in ax.get_xlabel() and np.abs(ax.get_xlim()).max() < 5


@pytest.mark.parametrize(
    ("z", "further", "message"),
    [
        (Z.assign(near=Z["near"].mask(X["a"] > 2)), {}, "column 'near' of z is missing"),
        (Z.assign(judge=Z["judge"].mask(X["a"] > 2)), {}, "column 'judge' of z is missing"),
        (Z.assign(flat=1), {}, "column 'flat' of z is 1 in every row"),
        (Z["near"].round(1).astype(str).mask(X["a"] > 2, "."), {}, "numbers stored as text"),
        (Z.assign(name=pd.Categorical(X["a"])), {}, "more than 500 instruments"),
        (Z.assign(same=X["a"]), {}, "column 'a' is a copy of the instrument"),
        (Z[:9].to_numpy(), {}, "z must have a row for each"),
        (Z, {"z_hat": 0.5}, "z_hat must have a column for each instrument"),
    ],
)
def test_bad_instruments_are_refused_by_name(z, further, message):
    with pytest.raises(ValueError, match=message):
        InstrumentalForest(**SMALL).fit(X, RESPONSE, DOSE, z, **further)


def test_auto_dml_takes_one_instrument():
    with pytest.raises(ValueError, match="For several, use InstrumentalForest"):
        AutoDML(estimand="late").fit(X, RESPONSE, DOSE, Z)
