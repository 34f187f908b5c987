"""Every input rule, against every estimator to which it can apply."""

import inspect
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils import estimator_html_repr

import replication
from replication.inputs.covariates import as_frame

ROWS = 300
random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": random.integers(20, 60, ROWS),
        "wage": random.integers(100, 900, ROWS) / 100,
        "region": pd.Categorical(random.choice(["north", "south", "west"], ROWS)),
    }
)
Z = pd.Series(random.integers(0, 2, ROWS))
W = Z.where(random.random(ROWS) < 0.9, 1 - Z)
Y = X["age"] / 10 + W * (X["region"] == "north") + random.normal(size=ROWS)
# The same rows as a panel: 100 units have an untreated row and then a second one.
PLACE = W.rank(method="first").to_numpy(int) - 1
PANEL = {
    "unit": np.where((PLACE >= 100) & (PLACE % 2 == 0), PLACE // 2 - 50, PLACE),
    "time": 1 * (PLACE >= 100),
}
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["age"], "D")

SETTINGS = {
    "SplitClasses": {},
    "PaperForest": {"n_estimators": 5},
    "RegressionForest": {"n_estimators": 30},
    "CausalForest": {"n_estimators": 60},
    "CausalStack": {"n_estimators": 40},
    "InstrumentalForest": {"n_estimators": 60},
    "MultiArmForest": {"n_estimators": 60},
    "PolicyTree": {},
    "AutoDML": {"n_estimators": 10},
    "DifferenceInDifferences": {},
}


def arguments_of(name):
    if name == "audit":
        return {"X", "y", "w", "clusters"}
    unused = {"SplitClasses": "y", "AutoDML": "z"}.get(name)
    return set(inspect.signature(getattr(replication, name).fit).parameters) - {unused}


def taking(*arguments):
    return pytest.mark.parametrize(
        "name",
        [
            *(name for name in SETTINGS if set(arguments) <= arguments_of(name)),
            pytest.param("audit", marks=pytest.mark.slow),
        ],
    )


predicting = pytest.mark.parametrize("name", [name for name in SETTINGS if name != "AutoDML"])


def fit(name, options=None, **changes):
    data = {"X": X, "y": Y, "w": W, "z": Z, "rewards": np.c_[0 * Y, Y - 4]} | PANEL | changes
    data = {key: value for key, value in data.items() if key in arguments_of(name)}
    if name == "audit":
        table = as_frame(data.pop("X"))
        table = table.assign(twice=2 * X["wage"].to_numpy())
        options = {"n_estimators": 2, "n_seeds": 4, "n_jobs": 1} | (options or {})
        return replication.audit(table, data.pop("y"), data.pop("w"), list(table), **data, **options)
    seeded = {} if name in ("SplitClasses", "PolicyTree") else {"random_state": 0}
    return getattr(replication, name)(**SETTINGS[name] | seeded | (options or {})).fit(**data)


def predict(model, rows):
    return model.transform(rows) if hasattr(model, "transform") else model.predict(rows)


def result(name, **changes):
    model = fit(name, **changes)
    if name == "audit":
        return model.fits["estimate"].to_numpy()
    return model.estimate_ if name == "AutoDML" else predict(model, changes.get("X", X))


SAME_TABLES = {
    "text is a category": X.astype({"region": "str"}),
    "objects": X.astype(object),
    "an unused category": X.assign(region=X["region"].cat.set_categories(["east", "north", "south", "west"])),
    "polars": pl.from_pandas(X),
    "arrow": pa.Table.from_pandas(X),
    "arrow in pandas": pa.Table.from_pandas(X).to_pandas(types_mapper=pd.ArrowDtype),
    "decimals": X.assign(wage=[Decimal(str(wage)) for wage in X["wage"]]),
    "nullable": X.convert_dtypes(),
}


@taking("X")
@pytest.mark.parametrize("table", SAME_TABLES)
def test_a_table_is_read_whatever_holds_it(name, table):
    np.testing.assert_array_equal(result(name, X=SAME_TABLES[table]), result(name))


@pytest.mark.parametrize("name", SETTINGS)
def test_dates_are_ordered_in_time(name):
    seconds = X.assign(age=(DAYS - pd.Timestamp(0)).dt.total_seconds())
    for days in (DAYS, DAYS.dt.date, DAYS.dt.tz_localize("UTC")):
        np.testing.assert_array_equal(result(name, X=X.assign(age=days)), result(name, X=seconds))


@pytest.mark.parametrize("name", [name for name in SETTINGS if name not in ("PaperForest", "AutoDML")])
def test_huge_nullable_integers_keep_their_order(name):
    age = X["age"].astype("Int64").mask(X.index % 9 == 0)
    np.testing.assert_array_equal(
        result(name, X=X.assign(age=age + 2**60)), result(name, X=X.assign(age=age))
    )


@taking("w")
@pytest.mark.parametrize(
    "w", [W == 1, W.map({0: "No", 1: "yes"}), W.map({0: "FALSE", 1: "True"}).astype("category"), pl.Series(W)]
)
def test_a_treatment_may_be_words(name, w):
    np.testing.assert_array_equal(result(name, w=w), result(name))


def shifted(values):
    return pd.Series(np.asarray(values), np.r_[0, 2 : ROWS + 1])


REFUSED = {
    "indexes that lost different rows": ({"y": shifted(Y)}, "another index"),
    "a shuffled index": ({"y": Y.sort_values()}, "in another order"),
    "indexes beside an array": ({"X": X[["age", "wage"]].to_numpy(), "w": shifted(W)}, "another index"),
    "the index of clusters": ({"clusters": shifted(X["age"])}, "another index"),
    "three arms": ({"w": pd.Series(pd.Categorical(X["age"] % 3))}, "3 unordered categories"),
    "three arms in words": ({"w": X["region"].astype("str")}, "must be 0/1, true/false or yes/no"),
    "one arm": ({"w": 0 * W}, "only one treatment arm"),
    "a propensity on another scale": (
        {"w": W + 1, "w_hat": 0.5},
        "w_hat must lie between 1 and 2|w must be 0/1",
    ),
    "a copy of the outcome": ({"X": X.assign(leak=np.exp(Y)), "w": W}, "'leak' is a copy of the outcome"),
    "a copy of the treatment": ({"X": X.assign(leak=1 - W), "w": W}, "'leak' is a copy of the treatment"),
    "numbers as text": ({"X": X.assign(age=X["age"].astype("str"))}, "'age' has numbers stored as text"),
    "a repeated name": ({"X": X.set_axis(["a", "a", "b"], axis=1)}, "more than one column named 'a'"),
    "a missing outcome": ({"y": Y.mask(Y.index == 7)}, "is missing"),
    "a short outcome": ({"y": Y[1:]}, "300 rows"),
}
ONE_TREATMENT = ("three arms", "three arms in words", "a propensity on another scale")


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        (name, rule)
        for name in [*SETTINGS, "audit"]
        for rule in REFUSED
        if set(REFUSED[rule][0]) <= arguments_of(name)
        and not (name == "MultiArmForest" and rule in ONE_TREATMENT)
    ],
)
def test_what_is_ambiguous_is_refused(name, rule):
    changes, message = REFUSED[rule]
    with pytest.raises(ValueError, match=message):
        fit(name, **changes)


@predicting
def test_a_column_keeps_its_kind(name):
    dated = X.assign(age=DAYS)
    with pytest.raises(ValueError, match="'age' held dates at fit, but in X it holds numbers"):
        predict(fit(name, X=dated), dated.assign(age=DAYS.astype("int64")))
    with pytest.raises(ValueError, match="'region' held text at fit"):
        predict(fit(name), X.assign(region=X["region"].cat.codes))


@predicting
def test_a_returned_array_is_not_the_models_own(name):
    model = fit(name)
    reads = [lambda: predict(model, X)] + [
        lambda attribute=attribute: getattr(model, attribute)
        for attribute in ("oob_prediction_", "y_hat_", "w_hat_", "z_hat_")
        if hasattr(type(model), attribute)
    ]
    for read in reads:
        before = read().copy()
        returned = read()
        returned[:] = 0
        np.testing.assert_array_equal(read(), before)


@pytest.mark.parametrize(
    ("name", "option"),
    [(name, option) for name in SETTINGS for option in getattr(replication, name)().get_params()],
)
def test_every_option_is_checked_even_where_it_has_no_effect(name, option):
    with pytest.raises(ValueError, match=option):
        fit(name, {option: "nonsense"}, folds=np.arange(ROWS) % 2)


@pytest.mark.parametrize("name", SETTINGS)
def test_showing_an_estimator_computes_nothing(name, monkeypatch):
    model = fit(name)
    monkeypatch.setattr("replication.forest.fitted.leaf_sums", lambda *_: pytest.fail("the trees were read"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert name in estimator_html_repr(model)


@pytest.mark.parametrize("name", [name for name in SETTINGS if "n_estimators" in SETTINGS[name]])
def test_too_many_trees_are_refused_at_once(name):
    with pytest.raises(ValueError, match="n_estimators must be at most 100,000"):
        fit(name, {"n_estimators": 10**9})
