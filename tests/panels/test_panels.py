"""Difference in differences, against published values, plain versions and known truths."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy import special

from replication import DifferenceInDifferences, NotIdentifiedError, plots

COUNTIES = pd.read_csv(Path(__file__).parents[1] / "checkpoints" / "minimum-wage.csv").rename(
    columns={"county": "unit", "year": "time", "lemp": "y"}
)
COUNTIES["w"] = COUNTIES["first_treated"].between(1, COUNTIES["time"])
COUNTIES["state"] = COUNTIES["unit"] // 1000


def fit(data, covariates=None, comparison="not_yet_treated", n_jobs=1, **arguments):
    model = DifferenceInDifferences(comparison=comparison, n_jobs=n_jobs, random_state=0)
    X = data[covariates] if isinstance(covariates, list) else covariates
    return model.fit(X, data["y"], data["w"], unit=data["unit"], time=data["time"], **arguments)


def draw(units=900, seed=0):
    """Units far from the mean of x grow faster and are treated more often. The effect is 2 in the north, else 1."""
    random = np.random.default_rng(seed)
    x, north = random.normal(size=units), random.random(units) < 0.5
    first = np.where(random.random(units) < special.expit(np.abs(x) - 1), random.integers(2, 4, units), 9)
    data = pd.DataFrame({"x": x, "region": np.where(north, "north", "south"), "first": first})
    data = data.reset_index(names="unit").merge(pd.DataFrame({"time": range(4)}), how="cross")
    w = data["time"] >= data["first"]
    untreated = data["unit"] % 7 + data["time"] * data["x"].abs() + random.normal(size=len(data)) / 2
    return data.assign(w=w, y=untreated + w * (1 + (data["region"] == "north")))


DRAWN = draw()
adjusted = cache(lambda: fit(DRAWN, ["x", "region"]))


def test_the_published_minimum_wage_effects():
    model = fit(COUNTIES, comparison="never_treated")
    cells, study = model.cohort_effects().query("period >= cohort"), model.event_study().table.loc[0:]
    assert cells["estimate"].round(4).tolist() == [
        -0.0105,
        -0.0704,
        -0.1373,
        -0.1008,
        -0.0046,
        -0.0412,
        -0.0261,
    ]
    assert study["estimate"].round(4).tolist() == [-0.0199, -0.0510, -0.1373, -0.1008]
    assert round(model.average_effect().estimate, 4) == -0.0400
    assert model.average_effect(cohort=2006).estimate == pytest.approx(cells.loc[2006, "estimate"].mean())


def plain_cells(data):
    y = data.pivot(index="unit", columns="time", values="y")
    units = data.groupby("unit").first()
    first, lines = units["first_treated"].replace(0, 9999), {}
    for g in (2004, 2006, 2007):
        for t in y.columns.drop(g - 1):
            change = (y[t] - y[g - 1]).dropna()
            arms = [change[arm] for arm in (first == g, first > max(g, t))]
            treated, control = (np.average(arm, weights=units["weight"][arm.index]) for arm in arms)
            lines[g, t] = treated - control, units["weight"][arms[0].index].sum(), *map(len, arms)
    return pd.DataFrame(lines, ["estimate", "mass", "treated", "controls"]).T


def plain_average(data):
    cells = plain_cells(data).loc[lambda cells: [t >= g for g, t in cells.index]]
    return np.average(cells["estimate"], weights=cells["mass"])


def test_an_unbalanced_weighted_panel_equals_plain_means_and_their_jackknife():
    data = COUNTIES.assign(weight=COUNTIES["lpop"] + 1, group=COUNTIES["unit"] % 41).sample(
        frac=0.9, random_state=0
    )
    model = fit(data, sample_weight=data["weight"], clusters=data["group"])
    # A unit that is first seen treated after a gap is taken to start then. That can only add cohorts.
    found, expected = model.cohort_effects().loc[[2004]], plain_cells(data).loc[[2004]]
    np.testing.assert_allclose(found[["treated"]], expected[["treated"]])
    assert "unbalanced" in model.summary() and "treated from the start" in model.summary()

    data = data[
        data.eval("time == first_treated").groupby(data["unit"]).transform("any")
        | (data["first_treated"] == 0)
    ]
    model = fit(data, sample_weight=data["weight"], clusters=data["group"])
    columns = ["estimate", "treated", "controls"]
    np.testing.assert_allclose(model.cohort_effects()[columns], plain_cells(data)[columns], atol=1e-12)
    left_out = np.array([plain_average(data[data["group"] != group]) for group in range(41)])
    assert model.average_effect().estimate == pytest.approx(plain_average(data))
    assert model.average_effect().se == pytest.approx(np.sqrt(40 * left_out.var()), rel=0.03)


def test_two_periods_equal_a_regression_of_the_changes():
    data = COUNTIES.query("time >= 2006 and first_treated in (0, 2007)")
    changes = data.assign(change=data.groupby("unit")["y"].diff(), w=data["w"] * 1).dropna()
    model = fit(data)
    for formula, terms, found in [
        ("change ~ w", ["w"], model.cohort_effects()),
        ("change ~ w * lpop", ["w", "w:lpop"], model.best_linear_projection(data[["lpop"]])),
    ]:
        expected = smf.ols(formula, changes).fit(cov_type="HC3")
        np.testing.assert_allclose(found["estimate"], expected.params[terms])
        np.testing.assert_allclose(found["se"], expected.bse[terms])
    assert "cannot be tested" in model.summary()


def test_a_group_is_compared_with_its_own_controls():
    large = COUNTIES["lpop"] > 3
    table = fit(COUNTIES).group_effects(large).table
    for name, line in table.iterrows():
        alone = fit(COUNTIES[large == name]).average_effect()
        assert (line["estimate"], line["se"]) == pytest.approx((alone.estimate, alone.se))


def test_covariates_remove_a_trend_that_fails_the_test_without_them():
    truth = 1 + (DRAWN["region"] == "north")[DRAWN["w"]].mean()
    plain, model = fit(DRAWN), adjusted()
    assert plain.average_effect().conf_int()[0] > truth and plain.event_study().pretrend_p_value < 0.001
    assert abs(model.average_effect().estimate - truth) < 3 * model.average_effect().se < 0.2
    assert model.event_study().pretrend_p_value > 0.01


@pytest.mark.slow
def test_groups_projections_and_predictions_find_whose_effect_is_larger():
    model = pickle.loads(pickle.dumps(adjusted()))
    groups = model.group_effects("region")
    np.testing.assert_allclose(groups.table["estimate"], [2, 1], atol=0.2)
    np.testing.assert_allclose(
        model.best_linear_projection(["region", "x"])["estimate"], [2, -1, 0], atol=0.25
    )
    new = pd.DataFrame({"x": [0.5, 0.5], "region": ["north", "south"]})
    np.testing.assert_allclose(model.predict(new), [2, 1], atol=0.3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new), model.predict(new))
    assert groups.p_value < 1e-6 and model.group_effects(n_groups=2).table["estimate"].diff().iloc[1] > 0.5


def test_redundant_columns_threads_and_pickling_change_no_bit():
    wider = DRAWN[["region"]].assign(falling=-np.exp(DRAWN["x"]), high=DRAWN["x"] > 1, x=DRAWN["x"], one=1)
    other = pickle.loads(pickle.dumps(fit(DRAWN, wider, n_jobs=2)))
    pd.testing.assert_frame_equal(other.event_study().table, adjusted().event_study().table, check_exact=True)


def test_only_the_covariates_from_before_treatment_count():
    data = COUNTIES.query("first_treated in (0, 2006)")
    changed = data.assign(lpop=data["lpop"].where(data["time"] < 2006, data["lpop"] + 5 * data["w"]))
    found, expected = (fit(table, ["lpop"]).average_effect().estimate for table in (changed, data))
    assert found == pytest.approx(expected, abs=0.002)


def test_the_band_of_independent_effects_is_sidaks():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"unit": np.repeat(range(4000), 7), "time": np.tile(range(7), 4000)})
    data = data.assign(
        w=(data["unit"] % 2 == 0) & (data["time"] > 3), y=random.normal(size=len(data)) * (data["time"] != 3)
    )
    study = fit(data).event_study()
    widths = (study.table["band_upper"] - study.table["estimate"]) / study.table["se"]
    np.testing.assert_allclose(widths, special.ndtri((1 + 0.95 ** (1 / 6)) / 2), rtol=0.015)
    assert study.pretrend_p_value == pytest.approx(1 - (1 - study.table["p"].loc[:-1].min()) ** 3, abs=0.015)
    assert fit(data).event_study((-2, 1)).table.index.tolist() == [-2, 0, 1]


def test_a_cohort_in_one_cluster_has_no_standard_error_but_counts_in_the_average():
    model = fit(COUNTIES, ["lpop"], clusters=COUNTIES["state"])
    assert model.cohort_effects().loc[2004, "se"].isna().all() and model.average_effect().se > 0
    assert "n/a" in model.summary() and "nan" not in model.summary() and "ridge" in model.summary()
    assert "tabular" in model.event_study().to_latex()
    ax = plots.event_study(model.event_study(), Figure().subplots())
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 1], model.event_study().table["estimate"])


YEARS = pd.to_datetime(COUNTIES["time"].astype("str"), format="%Y")
WORDS = ["one", "two", "three", "four", "five"]
TIMES = {
    "dates": YEARS,
    "zoned dates": YEARS.dt.tz_localize("UTC"),
    "plain dates": YEARS.dt.date,
    "periods": YEARS.dt.to_period("Y"),
    "dates as text": YEARS.astype("str"),
    "numbers as text": (COUNTIES["time"] - 1995).astype("str"),
    "quarters": COUNTIES["time"].astype("str") + "q1",
    "unordered numbers": COUNTIES["time"].astype(pd.CategoricalDtype(range(2007, 2002, -1))),
    "ordered words": pd.Categorical.from_codes(COUNTIES["time"] - 2003, WORDS, ordered=True),
}


@pytest.mark.parametrize("kind", TIMES)
def test_periods_are_put_in_order_whatever_holds_them(kind):
    model = fit(COUNTIES.assign(time=TIMES[kind]).sample(frac=1, random_state=0))
    np.testing.assert_allclose(model.cohort_effects(), fit(COUNTIES).cohort_effects())


def test_polars_and_rows_of_weight_zero():
    assert (
        fit(pl.from_pandas(COUNTIES), ["lpop"]).average_effect() == fit(COUNTIES, ["lpop"]).average_effect()
    )
    kept = COUNTIES.index % 11 > 0
    np.testing.assert_allclose(
        fit(COUNTIES, sample_weight=kept).cohort_effects(), fit(COUNTIES[kept]).cohort_effects()
    )


def test_without_never_treated_units_the_last_cohort_is_only_a_control():
    model = fit(COUNTIES.query("first_treated > 0"))
    assert model.cohort_effects().query("period >= cohort").index.tolist() == [
        (2004, 2004),
        (2004, 2005),
        (2004, 2006),
        (2006, 2006),
    ]
    assert "cohort of 2007" in model.notes_[0] and "100 of the 291" in model.notes_[1]


REFUSED = {
    "more for unit 8001 in period 2004": pd.concat([COUNTIES, COUNTIES[1:2]]),
    "switches off for unit 8001 in period 2005": COUNTIES.assign(w=COUNTIES["w"] | (COUNTIES.index == 1)),
    "no untreated units to compare with": COUNTIES.query("first_treated == 2006"),
    "no unit is seen both before and after": COUNTIES.assign(w=COUNTIES["first_treated"] > 0),
    "order is not clear": COUNTIES.assign(time=np.array(WORDS)[COUNTIES["time"] - 2003]),
    "time must have 2 to": COUNTIES.query("time == 2006"),
    "time is missing": COUNTIES.assign(time=COUNTIES["time"].mask(COUNTIES.index == 3)),
    "unit is missing": COUNTIES.assign(unit=COUNTIES["unit"].mask(COUNTIES.index == 3)),
    "w must be 0/1": COUNTIES.assign(w=COUNTIES["first_treated"]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_table_that_is_no_such_panel_is_refused(message):
    with pytest.raises(ValueError, match=message):
        fit(REFUSED[message])


def test_other_refusals():
    with pytest.raises(ValueError, match="clusters must hold whole units"):
        fit(COUNTIES, clusters=COUNTIES["time"])
    with pytest.raises(NotIdentifiedError, match="Try comparison='not_yet_treated'"):
        fit(COUNTIES.query("first_treated > 0"), comparison="never_treated")
    with pytest.raises(NotIdentifiedError, match=r"no overlap.*'first_treated'"):
        fit(COUNTIES, ["lpop", "first_treated"])
    with pytest.raises(ValueError, match="window must be"):
        fit(COUNTIES).event_study(3)
    with pytest.raises(ValueError, match="predicted from covariates"):
        fit(COUNTIES).predict(COUNTIES[["lpop"]])
