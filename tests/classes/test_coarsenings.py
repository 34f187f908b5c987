import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from replication import SplitClasses
from replication.auditing.redundancy import find_redundancy
from replication.classes.coding import ClassDisagreementWarning

seeded = settings(max_examples=100, deadline=None, derandomize=True)


def coarsens(b, a):
    """Whether b is a weakly monotone function of a, missing with it, by a comparison of all pairs of rows."""
    at_most = a[:, None] <= a
    together = (np.isnan(a) == np.isnan(b)).all()
    return together and any((sign * b[:, None] <= sign * b)[at_most].all() for sign in (1, -1))


def indicates(b, a):
    """Whether b is complete, and marks the rows of one value, or the missing ones, of a two-valued a with gaps."""
    values = np.unique(a[~np.isnan(a)])
    levels = (
        [np.isnan(a), *(a == value for value in values)] if len(values) == 2 and np.isnan(a).any() else []
    )
    two_valued = len(np.unique(b)) == 2 and not np.isnan(b).any()
    return two_valued and any(((b == side) == level).all() for side in np.unique(b) for level in levels)


def check_against_all_pairs(X):
    classes = SplitClasses().fit(X)
    columns = {f"x{place}": column for place, column in enumerate(X.T) if len(np.unique(column)) > 1}
    coarser = {
        name
        for name, b in columns.items()
        if any(coarsens(b, a) and not coarsens(a, b) for a in columns.values())
    }
    kept = [a for name, a in columns.items() if name not in coarser]
    coarser |= {name for name, b in columns.items() if any(indicates(b, a) for a in kept)}
    assert classes.coarsenings_.keys() == coarser
    assert {name for group in classes.groups_ for name in group} == columns.keys() - coarser
    for name, absorber in classes.coarsenings_.items():
        assert absorber not in coarser
        assert coarsens(columns[name], columns[absorber]) or indicates(columns[name], columns[absorber])
    return coarser


@seeded
@given(
    arrays(float, st.tuples(st.integers(1, 5), st.just(8)), elements=st.sampled_from([0, 1, 2, 3, np.nan]))
)
def test_coarsenings_agree_with_a_comparison_of_all_pairs(X):
    check_against_all_pairs(X)


@pytest.mark.parametrize("seed", range(3))
def test_one_row_is_enough_to_keep_a_column(seed):
    generator = np.random.default_rng(seed)
    x = np.where(generator.random(300) < 0.1 * seed, np.nan, generator.normal(size=300).round(2))
    coarse = np.column_stack(
        [x.round(), -x.round(1), np.maximum(x, 0), (x > 1.5) + 0 * x, (x < -1.5) + 0 * x]
    )
    spoilt = coarse.copy()
    spoilt[generator.choice(np.flatnonzero(abs(x) < 0.3), 5, replace=False), range(5)] = [2, 2, 2, 1, 1]
    assert check_against_all_pairs(np.column_stack([coarse, spoilt, x])) == {f"x{j}" for j in range(5)}


@seeded
@given(
    st.integers(0, 8), st.integers(-1, 5), st.sampled_from([1, -1]), st.sampled_from([1, -1]), st.booleans()
)
def test_a_new_row_is_reported_if_certifying_it_would_break_the_relation(fine, coarse, up, along, missing):
    X = np.array([[3.0, 2], [1, 1], [5, 2], [7, 4], [np.nan, np.nan]]) * [up, along]
    new = np.array([[np.nan if missing else up * fine, np.nan if coarse < 0 else along * coarse]])
    classes = SplitClasses().fit(X)
    with warnings.catch_warnings(record=True, action="always") as caught:
        classes.transform(new)
    both = np.vstack([X, new])
    assert bool(caught) != coarsens(both[:, 1], both[:, 0])


def test_the_warning_names_both_columns_and_certifying_resolves_it():
    old = pd.DataFrame({"age": [70, 20, 40, 66], "retired": [1, 0, 0, 1]})
    new = pd.DataFrame({"age": [30, 80], "retired": [1, 1]})
    with pytest.warns(ClassDisagreementWarning, match="'retired' was a coarsening of 'age'.* 1 of 2 new"):
        assert SplitClasses().fit(old).transform(new).shape == (2, 1)
    with warnings.catch_warnings(action="error"):
        assert SplitClasses().fit(old, certify=new).transform(new).shape == (2, 2)


def test_a_name_tells_the_direction_of_its_column():
    age = np.array([70, 20, 40, 66])
    table = pd.DataFrame({"age": age, "age_reversed": [0, 2, 1, 3]})

    def output(table):
        return SplitClasses().set_output(transform="pandas").fit_transform(table)

    assert output(table[["age"]]).to_dict("list") == {"age_reversed": [0, 3, 2, 1]}
    assert output(table[["age"]].assign(born=2020 - age)).to_dict("list") == {"born": [0, 3, 2, 1]}
    assert output(table)["age_reversed"].tolist() == [0, 2, 1, 3]
    assert output(table)["age_reversed_reversed"].tolist() == [0, 3, 2, 1]


def test_every_kind_of_redundancy_is_named():
    generator = np.random.default_rng(0)
    age, state, job = generator.integers(18, 70, 500), *generator.integers(0, 6, (2, 500))
    table = pd.DataFrame(
        {
            "old": age > 60,
            "age": age,
            "square": age**2,
            "young": age < 30,
            "state": np.array(list("abcdef"))[state],
            "code": pd.Categorical(7 * state % 11),
            "in_c": state == 2,
            "south": state < 3,
            "job1": job == 1,
            "job2": job == 2,
            "married": generator.random(500) < 0.5,
            "job4": job == 4,
            "one": 1,
        }
    )
    found = find_redundancy(table)
    assert found.redundant == {
        "old": "age",
        "square": "age",
        "young": "age",
        "code": "state",
        "in_c": "state",
    }
    assert found.dummy_blocks == [(["job1", "job2", "job4"], 3 / 23)]
    assert find_redundancy(table.drop(columns=[*found.redundant])).redundant == {}
    assert find_redundancy(table[["one"]]).classes == []
