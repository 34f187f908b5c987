"""Agreement with stored outputs of grf 2.4.0, which `benchmarks/forests_agreement.py store` renews."""

import json
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.forest.designs import DESIGNS, distance_ratio, fit_causal, fit_regression, parts, simulate

BINARY = [design for design in DESIGNS if design != "continuous"]


@cache
def case(design):
    grf = json.loads((Path(__file__).parent / "grf" / f"{design}.json").read_text())
    return simulate(design, 400, 200), grf


@cache
def with_grfs_fits(design):
    """A forest that holds grf's nuisances and predictions, so that its summaries must equal grf's."""
    data, grf = case(design)
    forest = fit_causal(
        data, {"y_hat": grf["y_hat_1"], "w_hat": grf["w_hat_1"]}, n_estimators=2, random_state=0
    )
    forest._out_of_bag = np.array(grf["oob_1"])
    if design == "continuous":
        w, y = forest._centred.w - forest.w_hat_, forest._centred.y - forest.y_hat_
        forest._treatment_variance = w * (y - forest._out_of_bag * w) / (grf["scores_1"] - forest._out_of_bag)
    return forest


def targets(design):
    return ["all", "overlap", "treated", "control"] if design in BINARY else ["all", "overlap"]


@pytest.mark.parametrize("design", DESIGNS)
def test_forests_are_as_close_to_grf_as_another_seed(design):
    data, grf = case(design)
    queries = parts(data)[2]
    forest = fit_causal(data, sampling="columns", random_state=1)
    effects = forest.predict(queries, return_std=True)
    means = fit_regression(data, sampling="columns", random_state=1).predict(queries, return_std=True)
    for ours, name in zip(
        [*effects, *means], ["prediction", "se", "regression", "regression_se"], strict=True
    ):
        assert distance_ratio(ours, grf, name) <= 1.2, name


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("sampling", ["classes", "columns"])
def test_average_effects_and_importance_agree(design, sampling):
    """On the means of five seeds: with so few rows, one seed moves grf itself by 0.1 standard errors."""
    data, grf = case(design)
    forests = [fit_causal(data, sampling=sampling, random_state=seed) for seed in range(5)]
    for target in targets(design):
        ours = np.mean([astuple(forest.average_effect(target)) for forest in forests], axis=0)
        estimate, se = grf[f"{target}_mean"]
        assert abs(ours[0] - estimate) <= 0.15 * se, target
        assert ours[1] == pytest.approx(se, rel=0.03), target
    importance = np.mean([forest.importance().sort_index() for forest in forests], axis=0)
    np.testing.assert_allclose(importance, grf["importance_mean"], atol=0.03)


@pytest.mark.parametrize("design", DESIGNS)
def test_summaries_of_the_same_fit_are_equal(design):
    (data, grf), forest = case(design), with_grfs_fits(design)
    A = parts(data)[1][["x3", "x4"]]
    tables = {"calibration": forest.calibration_test(), "projection": forest.best_linear_projection(A)}
    if design in BINARY:
        tables["overlap_projection"] = forest.best_linear_projection(A, "overlap")
        np.testing.assert_allclose(forest.scores(), grf["scores_1"], atol=1e-8)
    for name, table in tables.items():
        np.testing.assert_allclose(table.to_numpy().ravel("F"), grf[f"{name}_1"], rtol=1e-6, err_msg=name)
    for target in targets(design):
        ours = forest.average_effect(target)
        np.testing.assert_allclose([ours.estimate, ours.se], grf[f"{target}_1"], rtol=1e-7, err_msg=target)


@pytest.mark.parametrize("design", BINARY)
@pytest.mark.parametrize("target", ["autoc", "qini"])
def test_rate_of_the_same_fit(design, target):
    (data, grf), forest = case(design), with_grfs_fits(design)
    rate = forest.rate(np.floor(10 * parts(data)[1]["x3"]), target)
    estimate, se, *curve = grf[f"{target}_1"]
    np.testing.assert_allclose([rate.estimate, *rate.toc["estimate"]], [estimate, *curve], atol=1e-8)
    # Each side has 200 random half-samples, so their ratio has a standard deviation of 7%.
    assert rate.se == pytest.approx(se, rel=0.25)
