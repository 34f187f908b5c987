"""Every analysis method against every estimator, and what follows from their sharing one record of scores."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from replication import (
    AutoDML,
    CausalForest,
    CausalStack,
    Estimate,
    MultiArmForest,
    NotIdentifiedError,
    PolicyTree,
    plots,
)
from replication.project import PACKAGE, ROOT
from tests.inference.test_analysis import (
    ARM,
    DATA,
    EFFECT,
    KINDS,
    NOISE,
    NORTH,
    OLD,
    ROWS,
    SMALL,
    TAKEN,
    W,
    X,
    fit,
    fitted,
)


def drawn(plot, *arguments):
    axes = plot(*arguments, ax=Figure().subplots())
    return [panel.dataLim.get_points() for panel in axes.child_axes or [axes]]


ALL, ARMS, PREDICTING = (
    set(DATA),
    {"causal", "stack", "ate", "arms"},
    {"causal", "stack", "instrumental", "arms"},
)
METHODS = {
    "average": (lambda model: model.average_effect(), ALL),
    "overlap-weighted": (lambda model: model.average_effect("overlap"), ALL),
    "treated": (lambda model: model.average_effect("treated"), ARMS),
    "control": (lambda model: model.average_effect("control"), ARMS),
    "subset": (lambda model: model.average_effect(subset=OLD), ALL),
    "projection": (lambda model: model.best_linear_projection(["age", "region"]), ALL),
    "groups": (lambda model: model.group_effects("region").table, ALL),
    "summary": (lambda model: len(model.summary().to_latex()), ALL),
    "first stage": (lambda model: model.first_stage(), {"instrumental", "late"}),
    "scores": (lambda model: model.scores(), ARMS | {"derivative"}),
    "calibration": (lambda model: model.calibration_test(), PREDICTING),
    "rate": (lambda model: model.rate(X["age"]), ARMS - {"arms"}),
    "select": (lambda model: model.select(5), PREDICTING - {"arms"}),
    "rewards": (lambda model: model.rewards(), ARMS),
    "policy": (lambda model: model.policy_value(PolicyTree(1), X), ARMS),
    "overlap plot": (lambda model: drawn(plots.overlap, model), ALL - {"derivative"}),
    "balance plot": (lambda model: drawn(plots.balance, model), ALL - {"derivative"}),
    "distribution plot": (lambda model: drawn(plots.distribution, model), PREDICTING),
    "plot along age": (lambda model: drawn(plots.along, model, "age"), PREDICTING),
}


def numbers(found):
    return np.asarray([found.estimate, found.se] if isinstance(found, Estimate) else found, float)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_a_method_gives_the_same_numbers_after_pickling_or_says_why_not(kind, method):
    (call, offered), model = METHODS[method], fitted(kind)
    if kind in offered:
        found = numbers(call(model))
        assert np.isfinite(found).all()
        np.testing.assert_array_equal(numbers(call(pickle.loads(pickle.dumps(model)))), found)
    else:
        with pytest.raises(ValueError, match=r"needs|must be one of|predicts no individual|ratio of two"):
            call(model)


def test_an_estimator_added_by_the_documented_steps_has_the_whole_analysis():
    page = (ROOT / "docs" / "development.md").read_text()
    source, names = re.search(r"## Adding an estimator.*?```python\n(.*?)```", page, re.DOTALL)[1], {}
    exec(source, names)
    assert len(source.splitlines()) < 40
    w, y = np.arange(ROWS) % 2, NOISE + np.arange(ROWS) % 2 * EFFECT
    model, arms = names["Experiment"]().fit(X, y, w), pd.Series(y).groupby(w)
    assert model.average_effect().estimate == pytest.approx(arms.mean().diff()[1])
    assert model.average_effect().se == pytest.approx(np.hypot(*arms.sem()), rel=0.01)
    groups = model.group_effects("region")
    assert groups.table["estimate"].idxmax() == "north"
    assert np.isfinite(
        [drawn(plots.groups, groups), drawn(plots.balance, model), drawn(plots.overlap, model)]
    ).all()
    assert "Experiment on 1,200 rows" in model.summary()


def test_plots_reports_and_commands_touch_no_private_attribute():
    files = [path for folder in ("plots", "reporting", "cli") for path in (PACKAGE / folder).glob("*.py")]
    private = re.compile(r"(?<!self)\._(?!_|replace|asdict|fields|exit)\w+")
    assert files and not [found for path in files for found in private.findall(path.read_text())]


def test_the_estimand_only_sets_the_default_target():
    y = NOISE + 2 * W * OLD
    ate, atet = (AutoDML(estimand=estimand, **SMALL).fit(X, y, W) for estimand in ("ate", "atet"))
    for target, rows in {"all": W | ~W, "treated": W, "control": ~W}.items():
        assert numbers(ate.average_effect(target)) == pytest.approx(numbers(atet.average_effect(target)))
        assert ate.average_effect(target).estimate == pytest.approx(2 * OLD[rows].mean(), abs=0.1)
    assert atet.average_effect() == atet.average_effect("treated")


@pytest.mark.parametrize("estimator", [CausalForest, CausalStack])
def test_cuts_of_in_sample_predictions_are_refused(estimator):
    model = estimator(**SMALL).fit(X, NOISE + W * (NORTH + X["age"] / 20 + X["wage"].fillna(0)), W)
    predicted = model.predict(X)
    high, middle = (
        predicted > np.median(predicted),
        abs(predicted - np.median(predicted)) < predicted.std() / 2,
    )
    calls = [
        model.group_effects,
        model.rate,
        model.policy_value,
        lambda rows: model.average_effect(subset=rows),
    ]
    for call in calls:
        for rows in (high, middle):
            with pytest.raises(ValueError, match="own predictions"):
                call(rows)


@pytest.mark.parametrize("kind", KINDS)
def test_no_public_attribute_is_live_state(kind):
    model = fit(kind)
    before = str(model.summary()), str(model.group_effects("region"))
    record = model.score_record()
    attributes = [getattr(model, name, None) for name in dir(model) if name.endswith("_") and name[0] != "_"]
    for value in [*attributes, record.rows.weight, *record.first.outcome, *record.first.assignment]:
        if isinstance(value, pd.DataFrame):
            value.iloc[:] = 0
        elif isinstance(value, list | dict):
            value.clear()
        elif isinstance(value, np.ndarray) and value.dtype != object:
            value[:] = 0
        elif isinstance(value, CausalForest):
            value.fit(X, NOISE, W)
    assert (str(model.summary()), str(model.group_effects("region"))) == before


def test_a_known_propensity_stays_known_under_grfs_rules():
    chance = np.where(np.arange(ROWS) < 100, 0.004, 0.5)
    w = np.where(np.arange(ROWS) < 100, np.arange(ROWS) == 0, W)
    forest = CausalForest(rules="grf", **SMALL).fit(X, NOISE, w, w_hat=chance)
    alpha = forest.score_record().first.scores("all").alpha
    assert alpha[0] / alpha[100:].max() == pytest.approx(0.5 / 0.004)
    np.testing.assert_array_equal(forest._refitted(np.arange(ROWS) % 2 == 0).w_hat_, chance)


def test_an_instruments_propensity_is_z_hat():
    model, chance = AutoDML(estimand="late", **SMALL), 0.35 + 0.3 * OLD
    with pytest.raises(ValueError, match="z_hat"):
        model.fit(X, NOISE, TAKEN, W, w_hat=chance)
    assert model.fit(X, NOISE, TAKEN, W, z_hat=chance).overlap_["lowest_propensity"] == 0.35


def test_a_projection_takes_names():
    forest = fitted("causal")
    pd.testing.assert_frame_equal(
        forest.best_linear_projection("age"), forest.best_linear_projection(X["age"])
    )
    with pytest.raises(ValueError, match=r"A must name a covariate.*'height'"):
        forest.best_linear_projection("height")


def test_without_heterogeneity_there_is_no_ranking():
    with pytest.raises(NotIdentifiedError, match="no ranking"):
        CausalStack(**SMALL).fit(X, NOISE[::-1] + W, W).select(10)


def test_an_arm_without_overlap_leaves_the_others_standing():
    arm = np.where(OLD & (ARM == "cash"), "advice", ARM)
    forest = MultiArmForest(**SMALL).fit(X, NOISE + (arm == "cash") * (1 + OLD), arm)
    with pytest.warns(UserWarning, match=r"'cash' is left out: no overlap.*'age'"):
        assert forest.average_effect().index.tolist() == ["advice"]
    assert forest.average_effect("treated").loc["cash", "estimate"] == pytest.approx(1, abs=0.2)
    assert "Not estimated for cash" in forest.summary()


def test_a_refusal_carries_its_finding_and_its_remedy():
    forest = CausalForest(**SMALL).fit(X, NOISE, W & ~OLD)
    with pytest.raises(NotIdentifiedError) as raised:
        forest.average_effect()
    error = pickle.loads(pickle.dumps(raised.value))
    assert "'age'" in error.finding and "target='treated'" in error.remedy
    assert str(error) == f"{error.finding}. {error.remedy}"


@pytest.mark.parametrize("kind", ["causal", "arms", "stack"])
def test_retuning_changes_no_stored_model(kind, monkeypatch):
    def answers(model):
        return [*map(numbers, model.predict(X, return_std=True)), numbers(model.average_effect())]

    stored, before = pickle.dumps(fitted(kind)), answers(fitted(kind))
    for module in ("forest.centred", "forest.causal", "forest.multi_arm"):
        monkeypatch.setattr(f"replication.{module}.BIAS_SHARE", 9.0)
    monkeypatch.setattr("replication.inference.assignment._MOST_TRUNCATED", 0.45)
    np.testing.assert_equal(answers(pickle.loads(stored)), before)
