"""`replication effects` says only what is true, and follows the design that it is given."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

from replication import CausalStack, MultiArmForest, plots
from replication.cli.main import main
from replication.reporting.panel_shape import refuse_panel

ROWS = 400
random = np.random.default_rng(1)
X, NOISE, OTHER = random.normal(size=(3, ROWS))
W, THREE = random.integers(2, size=ROWS), random.integers(3, size=ROWS)
DATA = pd.DataFrame({"y": X + 2 * W + NOISE, "w": W, "x": X})
ARMS = DATA.assign(w=np.array(["control", "letter", "phone"])[THREE], y=X + NOISE + THREE)


@pytest.fixture
def run(tmp_path, capsys):
    """What the command prints, which is an error only if that is expected."""

    def printed(data, arguments="", fails=False):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "data.csv", index=False)
            data = tmp_path / "data.csv"
        options = f"--treatment w --trees 60 --cores 1 --quiet --outcome y {arguments}".split()
        status, text = main(["effects", str(data), "--out", str(tmp_path), *options]), capsys.readouterr()
        assert status == 2 * fails, text.err
        assert not re.search(r"\w=['\"]|_hat\b|n_estimators|min_node_size|\bX\b|\bnan\b", text.out + text.err)
        return text.err if fails else text.out

    return printed


def lines(printed, method):
    """The estimates and standard errors in the first table."""
    return np.array(re.findall(rf"{method} +(-?[\d.]+) +([\d.]+) ", printed), float)


def near(printed, method, truth):
    estimates, errors = lines(printed, method).T
    return len(estimates) == np.size(truth) and (abs(estimates - truth) < 3 * errors).all()


@pytest.mark.parametrize("codes", [(1, 2), (0, 1)])
def test_a_labelled_control_group_is_the_baseline_whatever_its_code(codes, run, tmp_path):
    labels = {"w": dict(zip(codes, ["Treatment group", "Control group"], strict=True))}
    file = tmp_path / "data.sav"
    pyreadstat.write_sav(DATA.assign(w=np.where(W, *codes)), file, variable_value_labels=labels)
    printed = run(file, "--maximise")
    assert near(printed, "CausalStack", 2) and "best single choice is Treatment group for everyone" in printed


@pytest.mark.parametrize(
    ("w", "message"),
    [
        (np.array(["cash", "loan"])[W], "with --baseline"),
        (np.array(["control", "drug", "placebo"])[THREE], "with --baseline"),
        (THREE + 1, "--baseline 1.*--dose"),
        (np.arange(ROWS) % 7, "codes of arms.*--baseline 0.*--dose"),
        (
            ARMS["w"].mask(ARMS.index == 4, "lettr"),
            "'lettr' in only 1 of 400 rows, first in row 5.*--drop-arm lettr",
        ),
        (np.r_[11, W[1:]], "'11' in only 1 "),
        (np.array(["control", "cash", "Cash"])[THREE], "differ only in case"),
    ],
)
def test_a_treatment_that_can_be_read_in_two_ways_is_asked_about(w, message, run):
    assert re.search(message, run(DATA.assign(w=w), fails=True))


def test_numbers_are_arms_or_a_dose_as_the_user_says(run):
    data = DATA.assign(w=THREE, y=X + NOISE + 2 * (THREE == 1))
    printed = run(data)
    assert near(printed, "MultiArmForest", [2, 0]) and "--dose" in printed
    assert near(run(data, "--dose"), "CausalStack", 0)
    assert near(run(data, "--drop-arm 0 --baseline 2.0 --propensity 0=1/3 1=1/3 2=1/3"), "CausalStack", 2)


@pytest.mark.parametrize("aim", ["--maximise", "--minimise"])
def test_the_best_choice_is_the_one_with_the_best_printed_effect(aim, run):
    printed = run(ARMS.assign(y=X + NOISE), aim)
    effects = np.r_[0, lines(printed, "MultiArmForest")[:, 0]] * (1 if aim == "--maximise" else -1)
    assert f"The estimates favour {['control', 'letter', 'phone'][effects.argmax()]} for" in printed


def test_a_rule_that_has_too_few_clusters_is_left_out(run):
    data = DATA.assign(y=NOISE + W * (1 + 2 * X), village=np.arange(ROWS) % 6)
    printed = run(data, "--maximise --clusters village")
    assert all(f"{part} left out: too few clusters" in printed for part in ["rule", "curves"])


def test_a_constant_effect_is_neither_ranked_nor_drawn(run, tmp_path):
    printed, page = run(DATA), (tmp_path / "report.html").read_text()
    assert "no clear variation" in printed and "quartiles" not in page and "held-out effect" not in page
    assert pd.read_csv(tmp_path / "effects.csv")["effect"].nunique() == 1


def test_each_rows_effect_is_the_stacks(run, tmp_path):
    run(data := DATA.assign(y=NOISE + 3 * W * X))
    stack = CausalStack(n_estimators=60, random_state=0, n_jobs=1).fit(data[["x"]], data["y"], W)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "effects.csv")["effect"], stack.predict(), atol=1e-6)


def test_what_fixes_the_treatment_is_named(run):
    group = np.arange(ROWS) % 8
    named = DATA.assign(name=[f"n{code}" for code in group], w=np.array(["a", "b"])[group % 2])
    assert all("'name' fixes" in run(named, more, fails=True) for more in ["", "--baseline a"])
    dummies = DATA.assign(w=group % 2).join(pd.get_dummies(group, prefix="area", dtype=int))
    assert re.search("'area_0' to 'area_7'.*--clusters", run(dummies, fails=True))
    summed = run(DATA.assign(w=X + OTHER, other=OTHER, idle=NOISE), fails=True)
    assert "'x'" in summed and "'other'" in summed and "'idle'" not in summed


def test_a_target_that_is_not_identified_is_refused_in_the_commands_words(run):
    data = DATA.assign(w=W * (THREE > 0), region=np.array([*"abc"])[THREE])
    assert "(--target treated)" in run(data, "--target all", fails=True)
    assert "among the treated" in run(data)


def test_blocks_weights_and_controls_reach_both_estimates(run):
    block, weight = np.arange(ROWS) % 4, np.where(X > 0, 4, 1)
    chance = np.array([0.2, 0.4, 0.6, 0.8])[block]
    w = 1 * (np.random.default_rng(2).random(ROWS) < chance)
    data = DATA.assign(w=w, block=block, weight=weight, p=chance, c=OTHER)
    data["y"] = 2 * block + 3 * OTHER + 3 * w * (X > 0) + NOISE / 2
    printed = run(data, "--strata block --weights weight --propensity p --controls c --covariates x")
    assert near(printed, "CausalStack", np.average(3 * (X > 0), weights=weight))
    assert lines(printed, "CausalStack")[0, 1] < 0.15 and "stated chances" in printed
    for method, terms in [("Raw difference", ""), ("OLS", "+ x + c + C(block)")]:
        peer = smf.wls(f"y ~ w {terms}", data, weights=weight).fit(cov_type="HC1")
        np.testing.assert_allclose(lines(printed, method)[0], [peer.params["w"], peer.bse["w"]], atol=0.006)
    stack = CausalStack(n_estimators=60, random_state=0, n_jobs=1)
    stack.fit(data[["x"]], data["y"], w, w_hat=chance, sample_weight=weight, strata=block, controls=OTHER)
    assert f"{stack.sensitivity().robustness_value:.1%}" in printed


def test_several_outcomes_keep_their_own_rows_and_share_one_table(run, tmp_path):
    data = DATA.assign(second=np.r_[np.nan, OTHER[1:]], third=NOISE[::-1] + W / 8, high=DATA["y"] > 1)
    printed = run(data, "second third --drop-incomplete")
    assert "Covariates used: x." in printed and "399 rows for second" in printed
    p, adjusted = np.array(re.findall(r"Stack .*\] +<?([\d.]+) +<?([\d.]+)", printed), float).T
    order = np.argsort(p)
    holm = np.maximum.accumulate(p[order] * [3, 2, 1]).clip(max=1)
    np.testing.assert_allclose(adjusted[order], holm, atol=0.0025)
    effects = pd.read_csv(tmp_path / "effects.csv")
    assert effects[["effect_y", "effect_second", "effect_third"]].count().tolist() == [400, 399, 400]


def test_a_placebo_outcome_reveals_a_confounder(run):
    printed = run(
        DATA.assign(before=np.r_[np.nan, (OTHER + W)[1:]], sound=OTHER[::-1]), "--placebo before sound"
    )
    assert re.search("outcome before.*The test fails", printed) and re.search(
        "sound.*finds no effect", printed
    )


def test_an_experiment_needs_no_covariates(run):
    printed = run(DATA[["y", "w"]])
    assert abs(lines(printed, "CausalStack")[0, 0] - np.diff(DATA.groupby("w")["y"].mean())[0]) < 0.01


def test_several_instruments_may_hold_categories(run):
    w = X + 2 * THREE + 2 * W + OTHER
    data = DATA.assign(w=w, y=w + 3 * OTHER + NOISE, judge=np.array([*"abc"])[THREE], offer=W)
    printed = run(data, "--instrument judge offer")
    assert near(printed, "InstrumentalForest", 1) and near(printed, "2SLS", 1) and not near(printed, "OLS", 1)


def panel(unit="firm", time="year", first=2001):
    firm, period = np.divmod(np.arange(ROWS), 5)
    start = np.array([2, 3, 9, 9])[firm % 4]
    w = 1 * (period >= start)
    y = 2 * (start < 9) + period / 2 - 0.4 * w + NOISE / 4
    return pd.DataFrame({"y": y, "w": w, "x": X, unit: firm, time: first + period, "start": start})


@pytest.mark.parametrize(
    "data",
    [
        panel(),
        panel("empresa", "k", 1),
        panel("id", "Wave", 1).sample(frac=0.7, random_state=0).assign(w=lambda rows: W[: len(rows)]),
        pd.concat([panel(), panel()[:3]]),
    ],
)
def test_a_panel_is_recognised(data, run):
    unit, time = data.columns[3:5]
    assert re.search(f"a panel.*--unit {unit} --time {time}.*--cross-section", run(data, fails=True))


def test_blocks_and_birth_years_make_no_panel():
    shapes = {"block": np.arange(ROWS) // 4, "seat": np.arange(ROWS) % 4, "year": 2000 + THREE}
    frame = pd.DataFrame(shapes | {"birth_year": 1980 + np.arange(ROWS) % 4})
    refuse_panel(frame, pd.Series(W), None)
    with pytest.raises(ValueError, match="panel"):
        refuse_panel(frame.rename(columns={"seat": "round"}), pd.Series(W), None)


def test_a_panel_gets_difference_in_differences(run, tmp_path):
    data = panel()
    printed = run(data.assign(name="firm " + data["firm"].astype(str)), "--unit firm --time year")
    assert near(printed, "DifferenceInDifferences", -0.4) and "Covariates used: x." in printed
    peer = smf.ols("y ~ w + C(firm) + C(year)", data).fit()
    assert abs(lines(printed, "Two-way fixed effects")[0, 0] - peer.params["w"]) < 0.001
    effects = pd.read_csv(tmp_path / "effects.csv")["effect"]
    assert (effects.notna() == data["w"]).all()
    assert abs(effects.mean() - lines(printed, "DifferenceInDifferences")[0, 0]) < 0.001
    assert "'w' must stay 1" in run(data.assign(w=W), "--unit firm --time year", fails=True)
    assert "CausalStack" in run(data, "--cross-section --clusters firm --covariates x")


def test_each_arm_has_a_panel():
    forest = MultiArmForest(n_estimators=60, random_state=0, n_jobs=1).fit(ARMS[["x"]], ARMS["y"], ARMS["w"])
    for plot, arguments, arms in [
        (plots.distribution, [forest], ["letter", "phone"]),
        (plots.along, [forest, "x"], ["letter", "phone"]),
        (plots.groups, [forest.group_effects("x")], ["letter", "phone"]),
        (plots.overlap, [forest], ["control", "letter", "phone"]),
    ]:
        panels = plot(*arguments, ax=Figure().subplots()).child_axes
        assert [axes.get_title("left") for axes in panels] == arms and all(axes.has_data() for axes in panels)
