import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline

from replication import SplitClasses
from replication.classes.certificates import certify, dense_ranks, label_certificates
from replication.classes.coding import ClassDisagreementWarning

NAN = np.nan
seeded = settings(max_examples=150, deadline=None, derandomize=True)


def comparisons(column):
    return np.nan_to_num(np.sign(column[:, None] - column), nan=9)


def equivalent(a, b):
    constant = [len(np.unique(column)) == 1 for column in (a, b)]
    return all(constant) or any((comparisons(a) == comparisons(sign * b)).all() for sign in (1, -1))


def class_labels(X):
    return label_certificates(certify(dense_ranks(column)) for column in X.T)


@seeded
@given(
    arrays(float, st.tuples(st.integers(1, 4), st.just(8)), elements=st.sampled_from([-1, 0.0, -0.0, 2, NAN]))
)
def test_labels_agree_with_a_comparison_of_all_pairs(X):
    labels = class_labels(X)
    assert (labels[:, None] == labels).tolist() == [[equivalent(a, b) for b in X.T] for a in X.T]
    assert (class_labels(-X[:, ::-1]) == labels[::-1]).all()


@seeded
@given(
    st.lists(st.integers(-9, 9), min_size=2, max_size=20, unique=True),
    st.lists(st.integers(-11, 11), min_size=1),
)
def test_new_rows_take_their_place_among_the_certified_ranks(certified, new):
    ranks = SplitClasses().fit(np.c_[certified]).transform(np.c_[new]).ravel()
    plain = np.array([(sum(c < x for c in certified) + sum(c <= x for c in certified) - 1) / 2 for x in new])
    assert (ranks == plain).all() or (ranks == len(certified) - 1 - plain).all()
    assert (SplitClasses().fit(-(np.c_[certified] ** 3)).transform(-(np.c_[new] ** 3)).ravel() == ranks).all()


def test_dense_ranks():
    assert dense_ranks([3.5, -np.inf, NAN, 3.5, 0]).tolist() == [2, 0, -1, 2, 1]


AWKWARD = [0.0, -0.0, 1.0, 1 + 2**-52, 1 + 2**-51, -1.0, -1 - 2**-52, 5e-324, np.inf, -np.inf, NAN, -NAN]


@given(st.lists(st.sampled_from(AWKWARD) | st.floats()) | st.lists(st.integers(2**62, 2**62 + 9)))
def test_dense_ranks_count_the_distinct_values_below(values):
    plain = [len({other for other in values if other < value}) if value == value else -1 for value in values]
    assert dense_ranks(values).tolist() == plain


def test_groups_name_the_columns():
    income = np.array([0.0, 30, 10, 10, 50])
    table = pd.DataFrame({"income": income, "age": [20, 21, 50, 40, 30], "one": 1, "gap": 100 - income})
    with np.errstate(divide="ignore"):
        table["log"] = np.log(income)
    table["patchy"] = table.income.where(income != 30)
    classes = SplitClasses().set_output(transform="pandas").fit(table)
    assert sorted(classes.groups_) == [["age"], ["income", "gap", "log"], ["patchy"]]
    assert classes.transform(table)["income"].tolist() == [0, 2, 1, 1, 3]
    assert classes.transform(table)["patchy"].isna().tolist() == [False, True, False, False, False]


def test_equal_means_exactly_equal():
    big = 2**60 + np.array([0, 1, 2, 3])
    table = pd.DataFrame(
        {"big": big, "small": [0, 1, 2, 3], "close": [0, 1, 1 + 1e-15, 3], "tied": [0, 1, 1, 3]}
    )
    classes = SplitClasses().fit(table)
    assert (classes.groups_, classes.coarsenings_) == ([["big", "small", "close"]], {"tied": "big"})
    assert (classes.transform(table) == SplitClasses().fit_transform(table)).all()


def test_disagreement_is_reported_and_certifying_resolves_it():
    def table(x):
        return pd.DataFrame({"x": x, "square": np.square(x), "other": np.cos(np.arange(len(x)) * 2)})

    old, new = table([1.0, 2, 3, 4]), table([-3.0, 2.5, -4])
    with pytest.warns(ClassDisagreementWarning, match=r"\['x', 'square'\].* 2 of 3 new rows"):
        ranks = SplitClasses().fit(old).transform(new)
    with pytest.warns(ClassDisagreementWarning):
        assert (SplitClasses().fit(old.iloc[:, ::-1]).transform(new.iloc[:, ::-1]) == ranks).all()
    with warnings.catch_warnings(action="error"):
        assert SplitClasses().fit(old, certify=new).transform(new).shape == (3, 3)


def test_column_types():
    table = pd.DataFrame(
        {
            "region": pd.Categorical(["n", "s", "w", None, "n"]),
            "sex": pd.Categorical(list("fmmfm")),
            "male": [False, True, True, False, True],
            "grade": pd.Categorical(
                ["low", "high", "mid", "mid", None], ["low", "mid", "high"], ordered=True
            ),
            "score": pd.array([1, 9, 4, 4, None], dtype="Int64"),
            "date": pd.to_datetime(["2020-01-01", "2022-01-01", "2021-01-01", "2021-01-01", None]),
        }
    )
    classes = SplitClasses().fit(table)
    regions = [["region=n"], ["region=s"], ["region=w"]]
    assert sorted(classes.groups_) == [["grade", "score", "date"], *regions, ["sex=m", "male"]]
    recoded = table.assign(region=table.region.cat.reorder_categories(["w", "n", "s"]), sex=list("fmmfm"))
    np.testing.assert_array_equal(classes.transform(recoded), classes.transform(table))
    with pytest.warns(UserWarning, match="column 'region' holds 'e'"):
        unseen = classes.transform(table.assign(region="e"))
    np.testing.assert_array_equal(unseen, classes.transform(table.assign(region=None)))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            pd.DataFrame({"wage": ["1,200", "900"]}),
            "column 'wage' has numbers stored as text: it holds '1,200'",
        ),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column named 'a'"),
        (pd.DataFrame({"id": pd.Categorical(range(2001))}), "column 'id' has 2,001 categories"),
        (pd.DataFrame({"a": []}), "at least one row"),
        (np.zeros((8_000_001, 1), bool), "the limit is 8,000,000"),
    ],
)
def test_bad_tables_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        SplitClasses().fit(table)


def test_it_makes_another_forest_invariant():
    generator = np.random.default_rng(0)
    X, y = generator.random((120, 4)), generator.random(100)

    def predictions(X):
        model = make_pipeline(SplitClasses(), RandomForestRegressor(10, max_features=1, random_state=0))
        return model.fit(X[:100], y).predict(X[100:])

    assert (predictions(X) == predictions(np.column_stack([-np.log(X[:, ::-1]), X[:, 0] ** 2]))).all()
