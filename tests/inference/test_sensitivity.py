"""Sensitivity bounds and placebo tests, against DoubleML, plain versions and known truths."""

import pickle
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression

from replication import AutoDML, CausalForest, CausalStack, InstrumentalForest, MultiArmForest, plots
from replication.inference.assignment import assigned
from replication.inference.averages import score_moments
from replication.inference.confounding import exposure
from replication.inference.record import Contrast, ScoreRecord, outcome_fit
from replication.inference.variance import solve_average
from replication.inputs.rows import read_rows

ROWS = 2000
random = np.random.default_rng(0)
X = pd.DataFrame(
    {"age": random.normal(size=ROWS), "able": random.integers(2, size=ROWS), "noise": random.random(ROWS)}
)
W = 1.0 * (random.random(ROWS) < 0.25 + 0.5 * X["able"])
UNTREATED = X["age"] + 2 * X["able"] + random.normal(size=ROWS)
EARLIER = X["age"] + 2 * X["able"] + random.normal(size=ROWS)
ARM = np.where(W, random.choice(["cash", "advice"], ROWS), "none")
DOSE = X["able"] + random.normal(size=ROWS)
SMALL = {"n_estimators": 40, "random_state": 0, "n_jobs": 1}
DATA = {
    "causal": (CausalForest(**SMALL), UNTREATED + W, W),
    "grf": (CausalForest(rules="grf", **SMALL | {"n_estimators": 200}), UNTREATED + W, W),
    "stack": (CausalStack(**SMALL), UNTREATED + W, W),
    "atet": (AutoDML(n_repeats=2, **SMALL), UNTREATED + W, W),
    "derivative": (AutoDML(estimand="derivative", **SMALL), UNTREATED + DOSE, DOSE),
    "arms": (MultiArmForest(**SMALL), UNTREATED + W, ARM),
}
KINDS = [pytest.param(kind, marks=[pytest.mark.slow] * (kind != "causal")) for kind in DATA]


@cache
def fitted(kind, hidden=()):
    model, y, w = DATA[kind]
    return clone(model).fit(X.drop(columns=list(hidden)), y, w)


def exposure_of(y, w, w_hat, baseline, effect, target):
    rows = read_rows(len(y), None, None, None)
    split = Contrast(assigned(rows, w, w_hat, 0.0), outcome_fit(rows.used, y, w, baseline, effect))
    estimate = solve_average(score_moments(split.assignment, [split.scores(target)]))
    return exposure(ScoreRecord({None: [split]}, rows, 0, pd.DataFrame, list), None, target, estimate)


@pytest.mark.parametrize(("target", "score"), [("all", "ATE"), ("treated", "ATTE")])
def test_from_the_same_predictions_the_bounds_are_doublemls(target, score):
    import doubleml  # slow to import

    y, w = (UNTREATED + W).to_numpy(), W.to_numpy()
    np.random.seed(0)
    peer = doubleml.DoubleMLIRM(
        doubleml.DoubleMLData.from_arrays(X.to_numpy(), y, w),
        LinearRegression(),
        LogisticRegression(),
        score=score,
    ).fit()
    peer.sensitivity_analysis(cf_y=0.1, cf_d=0.05, level=0.975)
    m0, m1, w_hat = (peer.predictions[name].ravel() for name in ("ml_g0", "ml_g1", "ml_m"))
    found = exposure_of(y, w, w_hat, m0, m1 - m0, target)
    # Our weights are normalised in each arm, which moves the estimate itself a little.
    found = found._replace(effect=type(found.effect)(peer.coef[0], peer.se[0]))
    expected = peer.sensitivity_params
    ends = [expected[part][side][0] for part in ("theta", "ci") for side in ("lower", "upper")]
    assert found.bounds(0.1, 0.05)[:2] == pytest.approx(ends[:2], rel=1e-9)
    assert found.bounds(0.1, 0.05)[2:] == pytest.approx(ends[2:], rel=2e-3)
    assert found.robustness_value() == pytest.approx(expected["rv"][0], abs=1e-5)


@pytest.mark.parametrize("target", ["all", "treated", "control", "overlap"])
def test_the_scale_and_the_standard_errors_match_repeated_samples(target):
    random, found = np.random.default_rng(1), []
    for _ in range(400):
        chance = special.expit(random.uniform(-2, 1, 500))
        w = 1.0 * (random.random(500) < chance)
        found.append(
            exposure_of(random.exponential(size=500), w, chance, np.ones(500), np.zeros(500), target)
        )
    e = special.expit(np.linspace(-2, 1, 10_000))
    nu = {
        "all": np.mean(1 / (e * (1 - e))),
        "treated": np.mean(e / (1 - e)) / e.mean() ** 2,
        "control": np.mean((1 - e) / e) / (1 - e.mean()) ** 2,
        "overlap": 1 / np.mean(e * (1 - e)),
    }
    assert np.mean([one.scale.estimate for one in found]) == pytest.approx(np.sqrt(nu[target]), rel=0.02)
    bounds = np.array([one.bounds(0.3, 0.3) for one in found])
    np.testing.assert_allclose(
        np.abs(bounds[:, 2:] - bounds[:, :2]).mean(axis=0) / 1.97, bounds[:, :2].std(axis=0), rtol=0.12
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_benchmark_finds_a_covariates_strength_and_that_bounds_its_bias(kind):
    model, arm = fitted(kind), "cash" if kind == "arms" else None
    result = pickle.loads(pickle.dumps(model.sensitivity(benchmarks=["able", "noise"])))
    table, effect = result.table.loc[arm] if arm else result.table, model.average_effect()
    interval = effect.loc[arm, ["lower", "upper"]].tolist() if arm else effect.conf_int()
    assert table.loc["none", ["lower", "upper"]].tolist() == pytest.approx(interval)
    shares = table.loc["like able", ["outcome_share", "treatment_share"]].tolist()
    assert shares == pytest.approx([0.44, {"derivative": 0.2, "atet": 0.4}.get(kind, 0.25)], abs=0.08)
    assert table.loc["like noise", "upper_bound"] - table.loc["like noise", "lower_bound"] < 0.2
    hidden = fitted(kind, ("able",)).sensitivity()
    assert hidden.bounds(0, 0, arm=arm).lower > 1.2 and hidden.bounds(*shares, arm=arm).lower < 1.05


def test_the_robustness_values_are_where_the_bound_and_its_interval_reach_zero():
    for sign, side in [(1, 0), (-1, 1)]:
        result = CausalForest(**SMALL).fit(X, sign * (UNTREATED + W), W).sensitivity()
        value, of_interval = result.robustness_value, result.interval_robustness_value
        assert result.bounds(value, value)[side] == pytest.approx(0, abs=1e-9)
        assert result.bounds(of_interval, of_interval)[2 + side] == pytest.approx(0, abs=1e-9)
        assert f"would have to explain {value:.1%}" in result.summary()
        ax = plots.sensitivity(result, Figure().subplots())
        across, up = ax.collections[1].get_paths()[0].vertices[10]
        assert result.bounds(up, across)[side] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("width", [3.5, 6.4])
def test_the_plots_labels_are_clear_of_each_other_and_its_legend_fits(width):
    result, figure = fitted("causal").sensitivity(), Figure((width, 4), layout="constrained")
    for name, shares in {
        "like age": (0.04, 0.02),
        "like wage": (0.03, 0.025),
        "like able": (0.3, 0.3),
    }.items():
        result.table.loc[name, ["outcome_share", "treatment_share"]] = shares
    ax = plots.sensitivity(result, figure.subplots())
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert len(boxes) >= 4 + 3 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert ax.get_legend().get_window_extent().x1 <= ax.bbox.x1


@pytest.mark.parametrize("kind", KINDS)
def test_a_placebo_fails_only_when_a_confounder_is_missing(kind):
    assert fitted(kind).placebo_test(EARLIER).p_value > 0.01
    failed = fitted(kind).placebo_test(EARLIER, without="able")
    assert failed.p_value < 1e-6 and "fails" in failed.summary()


def test_a_placebo_is_the_same_analysis_with_its_weights_clusters_and_propensity():
    design = {"sample_weight": X["noise"] + 0.5, "clusters": X.index // 4, "w_hat": 0.25 + 0.5 * X["able"]}
    model = CausalForest(**SMALL).fit(X.assign(earlier=EARLIER, rich=EARLIER > 1), UNTREATED, W, **design)
    expected = CausalForest(**SMALL).fit(X, EARLIER, W, **design).average_effect("treated")
    found = model.placebo_test("earlier", target="treated")
    assert found.left_out == ["earlier", "rich"]
    assert found.table.iloc[0, :2].tolist() == pytest.approx([expected.estimate, expected.se], rel=1e-4)


def test_redundant_columns_change_no_bit():
    wider = X.assign(unable=1 - X["able"], old=X["age"] > 1, cube=X["age"] ** 3)
    other = CausalForest(**SMALL).fit(wider, UNTREATED + W, W)
    for call in (
        lambda model: model.sensitivity(benchmarks=["able", "age"]),
        lambda model: model.placebo_test("age"),
    ):
        pd.testing.assert_frame_equal(call(other).table, call(fitted("causal")).table, check_exact=True)


@pytest.mark.slow
def test_an_instrument_has_a_placebo_test_and_no_bounds():
    taken = W * (X["noise"] < 0.8)
    model = InstrumentalForest(**SMALL).fit(X, UNTREATED + taken, taken, W)
    expected = InstrumentalForest(**SMALL).fit(X, EARLIER, taken, W).average_effect()
    assert model.placebo_test(EARLIER).table["estimate"].item() == pytest.approx(expected.estimate)
    with pytest.raises(ValueError, match="an instrument"):
        model.sensitivity()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.sensitivity(3, 0.1), "outcome_share must be"),
        (lambda model: model.sensitivity(0.1, 1), "treatment_share must be"),
        (lambda model: model.sensitivity(benchmarks="height"), "benchmarks must name covariates.*'height'"),
        (lambda model: model.placebo_test("height"), "outcome must name a covariate"),
        (lambda model: model.placebo_test(EARLIER.sort_values()), "in another order"),
        (lambda model: model.placebo_test(EARLIER.mask(X.index == 3)), "placebo outcome is missing"),
        (lambda model: model.placebo_test(EARLIER, without="height"), "without must name covariates"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted("causal"))


def test_strata_count_as_observed_in_bounds_and_stay_in_a_placebo():
    model = CausalForest(**SMALL).fit(X[["age", "noise"]], UNTREATED + W, W, strata=X["able"])
    assert model.sensitivity().exposures[None].scale.estimate == pytest.approx(
        np.sqrt(1 / 0.25 + 1 / 0.75), rel=0.06
    )
    assert model.placebo_test(EARLIER).p_value > 0.01
