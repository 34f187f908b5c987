import pickle
import re

import numpy as np
import pandas as pd
import pytest

from replication import PolicyTree
from replication.policy import search


def brute_force(X, rewards, depth):
    """The highest total reward, and minus the fewest leaves that reach it."""
    best = (rewards.sum(axis=0).max(), -1)
    for column in X.T if depth else []:
        for cut in [-np.inf, *np.unique(column[~np.isnan(column)])]:
            for left in (column <= cut, ~(column > cut)):
                if 0 < left.sum() < len(left):
                    sides = [brute_force(X[side], rewards[side], depth - 1) for side in (left, ~left)]
                    best = max(best, tuple(np.sum(sides, axis=0)))
    return best


def small_problem(seed):
    random = np.random.default_rng(seed)
    rows, columns, actions = random.integers(2, 26), random.integers(1, 4), random.integers(2, 5)
    X = random.integers(0, random.integers(2, 12, columns), (rows, columns)).astype(float)
    X[random.random(X.shape) < random.choice([0, 0.25], columns)] = np.nan
    return X, random.integers(-3, 4, (rows, actions)) if seed % 2 else random.normal(size=(rows, actions))


def total(tree, X, rewards):
    return rewards[np.arange(len(X)), tree.predict(X)].sum()


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_the_tree_equals_a_brute_force_search(depth):
    for seed in range(80):
        X, rewards = small_problem(seed)
        tree = PolicyTree(depth, n_jobs=1).fit(X, rewards)
        value, leaves = brute_force(X, rewards, depth)
        assert total(tree, X, rewards) == pytest.approx(value, abs=1e-9)
        if seed % 2:
            assert len(tree.rules_) == -leaves


def test_looking_ahead_finds_what_no_single_split_shows():
    X = np.random.default_rng(0).integers(0, 6, (600, 4))
    best = np.where((X[:, 0] > 2) ^ (X[:, 1] > 2), 2, X[:, 2] > 2)
    assert (PolicyTree(3).fit(X, np.eye(3)[best]).predict(X) == best).all()


def test_weights_count_as_repeated_rows():
    X, rewards = small_problem(7)
    times = np.arange(len(X)) % 3
    weighted = PolicyTree().fit(X, np.where(times[:, None], rewards, np.nan), sample_weight=times)
    repeated = X.repeat(times, axis=0), rewards.repeat(times, axis=0)
    assert total(weighted, *repeated) == brute_force(*repeated, 2)[0]


def test_encodings_and_threads_change_no_decision():
    random = np.random.default_rng(1)
    X, rewards = random.normal(size=(400, 3)), random.integers(0, 2, (200, 3))
    X[::7, 0] = np.nan
    other = np.column_stack([-X[:, 2], np.round(X[:, 1]), np.exp(X), np.ones(400)])
    expected = PolicyTree(3, n_jobs=1).fit(X[:200], rewards).predict(X)
    stored = pickle.dumps(PolicyTree(3, n_jobs=2).fit(other[:200], rewards))
    assert (pickle.loads(stored).predict(other) == expected).all()
    assert stored.count(b"replication.") == 1


def holds(condition, table):
    condition, missing = condition.strip("()").removesuffix(" or missing"), "or missing" in condition
    name, sign, value = re.fullmatch(r"(\w+) (is not|is|[<>]=?) (.*)", condition).groups()
    column = table[name]
    if value == "missing":
        return column.isna() == (sign == "is")
    literal = value if column.dtype.kind in "fi" else repr(value)
    met = table.eval(f"{name} {({'is': '==', 'is not': '!='}).get(sign, sign)} {literal}", engine="python")
    return met.where(column.notna(), missing)


@pytest.mark.parametrize("seed", range(8))
def test_the_printed_rules_are_the_tree(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "wage": random.normal(size=60),
            "age": random.integers(20, 30, 60),
            "married": random.integers(0, 2, 60),
            "sex": random.choice(["f", "m"], 60),
            "region": random.choice(["north", "south", "west"], 60),
            "grade": pd.Categorical(
                random.choice(["low", "mid", "top"], 60), ["low", "no", "mid", "top"], True
            ),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 9, 60), "D"),
        }
    )
    table = table.mask(random.random(table.shape) < 0.15 * (seed % 2))
    table = table.iloc[:, 2:6] if seed > 3 else table
    tree = PolicyTree(3, n_jobs=1).fit(table, pd.DataFrame(random.normal(size=(60, 3)), columns=[*"abc"]))
    for rule, action, rows in tree.rules_.to_numpy():
        members = np.all([holds(part, table) for part in rule.split(" and ")], axis=0)
        assert members.sum() == rows and set(tree.predict(table)[members]) == {action}


def test_a_rule_reads_as_a_person_would_write_it():
    table = pd.DataFrame({"age": [20, 30, 40, 50] * 2, "region": ["north"] * 4 + ["south"] * 4})
    gain = np.where((table["age"] > 30) & (table["region"] == "north"), 1, -1)
    tree = PolicyTree().fit(table, pd.DataFrame({"wait": 0, "train": gain}))
    assert str(tree).count("\n") == 3 and "train (2 rows)" in str(tree)
    assert "region is north" in tree.summary().to_latex()


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        (np.zeros(4), "a column for each of at least two"),
        (np.zeros((3, 2)), "each of the 4 rows"),
        (pd.DataFrame({"a": [0, 1, np.nan, 0], "b": 1}), "'a' of rewards is missing"),
        (pd.DataFrame(np.zeros((4, 2)), [3, 2, 1, 0]), "another order"),
        (pd.DataFrame(np.zeros((4, 2)), columns=["a", "a"]), "more than one column named 'a'"),
    ],
)
def test_bad_rewards_are_refused(rewards, message):
    with pytest.raises(ValueError, match=message):
        PolicyTree().fit(pd.DataFrame({"x": range(4)}), rewards)


def test_a_search_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(search, "MOST_STEPS", 10)
    with pytest.raises(ValueError, match="Use fewer columns"):
        PolicyTree().fit(np.arange(9)[:, None], np.eye(9, 2))
