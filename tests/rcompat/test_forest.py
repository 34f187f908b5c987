import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from replication import PaperForest
from replication.debiased.dictionary import dictionary
from replication.rcompat.generator import r_generator
from replication.rcompat.training import MOST_BINS
from tests.job_training import CHECKPOINTS, published_design
from tests.rcompat import plain_forest

OUTCOMES = {
    "continuous": lambda rng, n: rng.normal(size=n),
    "three values": lambda rng, n: rng.integers(3, size=n) * 0.1,
    "zeros and a top code": lambda rng, n: np.clip(rng.normal(5e3, 2e4, n), 0, 25564.67).round(2),
    "constant": lambda rng, n: np.full(n, 0.7),
    "nearly constant": lambda rng, n: 1e6 * rng.integers(2, size=n) + 1e-9 * rng.integers(3, size=n),
    "one outlier": lambda rng, n: np.append(rng.normal(size=n - 1), 1e13),
    "underflowing": lambda rng, n: rng.integers(4, size=n) * 1e-161,
    "huge": lambda rng, n: rng.integers(4, size=n) * 1e130,
}


def tied_columns(rng, rows, width):
    kinds = [
        lambda: rng.integers(2, size=rows),
        lambda: rng.random(rows) < 0.08,
        lambda: rng.integers(-2, 4, size=rows),
        lambda: rng.integers(1, 200, size=rows),
        lambda: rng.normal(size=rows) * (rng.random(rows) < 0.1),
        lambda: 1 + rng.integers(4, size=rows) * 2.0**-52,  # midpoints round to an end
        lambda: np.ones(rows),
        lambda: columns[rng.integers(len(columns))] ** 3,
        lambda: -columns[rng.integers(len(columns))],
    ]
    columns = [rng.integers(5, size=rows) * 1.0]
    while len(columns) < width:
        columns.append(np.clip(kinds[rng.integers(len(kinds))]() * 1.0, -1e30, 1e30))
    return np.column_stack(columns)


def assert_equals_plain_forest(x, y, mtry, trees, seed):
    """Returns the number of stray rows, so that callers can tell that the defect was exercised."""
    fast_generator, plain_generator = r_generator(seed), r_generator(seed)
    fast = PaperForest(n_estimators=trees, max_features=mtry, random_state=fast_generator).fit(x, y)
    plain = [plain_forest.grow_tree(x.tolist(), y.tolist(), mtry, plain_generator) for _ in range(trees)]
    queries = np.vstack([x, (x + x[::-1]) / 2])
    assert fast.predict(queries).tolist() == [
        plain_forest.predict(plain, query) for query in queries.tolist()
    ]
    assert plain_forest.uniform(fast_generator) == plain_forest.uniform(plain_generator)
    assert fast.stray_rows_.tolist() == [sum("stray" in node for node in tree) for tree in plain]
    return fast.stray_rows_.sum()


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_equals_the_plain_forest_bit_for_bit_on_tied_inputs(outcome):
    stray_rows = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        rows, width = rng.choice([1, 2, 5, 6, 12, 40, 150, 300]), rng.integers(1, 12)
        x, y = tied_columns(rng, rows, width), OUTCOMES[outcome](rng, rows)
        stray_rows += assert_equals_plain_forest(x, y, rng.integers(1, width + 1), 3, seed)
    assert stray_rows > 0 or outcome not in ("constant", "three values", "zeros and a top code")


@pytest.mark.parametrize(("rows", "width", "mtry"), [(80, 200, 60), (5000, 3, 2)])
def test_equals_the_plain_forest_past_one_word_of_columns_or_one_block_of_ranks(rows, width, mtry):
    rng = np.random.default_rng(0)
    x = np.column_stack([tied_columns(rng, rows, width - 1), rng.normal(size=rows)])
    assert_equals_plain_forest(x, OUTCOMES["zeros and a top code"](rng, rows), mtry, 1, seed=3)


@pytest.mark.parametrize("outcome", ["continuous", "zeros and a top code", "one outlier"])
def test_equals_the_plain_forest_where_rows_are_packed_and_sorted(outcome):
    rng, rows = np.random.default_rng(0), 22_000
    # Two columns have too many levels for bins, and one of them has ties. An outlier forces the original's sums.
    many_levels = [rng.normal(size=rows), rng.integers(2 * rows, size=rows)]
    assert len(np.unique(many_levels[1])) > MOST_BINS
    x = np.column_stack(
        [*many_levels, *(rng.random((3, rows)) < [[0.1], [0.5], [0.9]]), tied_columns(rng, rows, 4)]
    )
    y = OUTCOMES[outcome](rng, rows) + (outcome == "continuous") * (x[:, 0] + x[:, 3])
    assert_equals_plain_forest(x, y, 2, 1, seed=3)


def test_the_plain_forest_grows_the_first_tree_of_r():
    design = published_design("nsw", 1)
    training = design.fold != 1
    x, y = dictionary(design.treatment, design.covariates)[training], design.outcome[training]
    generator = r_generator(1)
    ours = pd.DataFrame(plain_forest.grow_tree(x.tolist(), y.tolist(), 8, generator))
    expected = pd.read_csv(CHECKPOINTS / "nsw-spec1-first-tree.csv")
    exact = ["left", "column", "threshold"]
    pd.testing.assert_frame_equal(ours[exact], expected[exact], check_exact=True)
    np.testing.assert_allclose(ours["mean"], expected["mean"], rtol=0, atol=1e-9)
    assert plain_forest.uniform(generator) == 0.9671970484778285
    assert_equals_plain_forest(x, y, 8, 5, seed=1)


def test_the_plain_sort_orders_ties_as_r_does():
    assert plain_forest.quick_order([i % 2 for i in range(10)]) == [0, 4, 2, 8, 6, 7, 5, 3, 1, 9]
    expected = "0 15 12 18 21 24 27 9 3 6 19 4 25 16 22 1 13 28 10 7 2 23 26 20 8 17 5 14 11 29"
    assert plain_forest.quick_order([7 * i % 3 for i in range(30)]) == list(map(int, expected.split()))


def test_an_integer_seed_is_rs_seed_and_survives_pickling():
    x = np.random.default_rng(0).normal(size=(50, 4))
    seeded = pickle.loads(pickle.dumps(PaperForest(n_estimators=5, random_state=7).fit(x, x[:, 0])))
    streamed = PaperForest(n_estimators=5, random_state=r_generator(7)).fit(x, x[:, 0])
    assert np.array_equal(seeded.predict(x), streamed.predict(x))


@pytest.mark.parametrize(
    ("options", "scale", "named"),
    [
        ({"n_estimators": 0}, 1, "n_estimators"),
        ({"max_features": 3}, 1, "max_features"),
        ({"random_state": 2**31}, 1, "seeds"),
        ({}, 1e200, "y must lie"),
    ],
)
def test_bad_arguments_are_named(options, scale, named):
    with pytest.raises(ValueError, match=named):
        PaperForest(**options).fit(np.eye(2), np.array([0.0, scale]))


@parametrize_with_checks([PaperForest(n_estimators=10)])
def test_is_a_scikit_learn_regressor(estimator, check):
    check(estimator)
