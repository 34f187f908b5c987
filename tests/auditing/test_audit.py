import json

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom, permutation_test, poisson

from replication import RegressionForest, audit
from replication.auditing.measures import compare_with_seeds
from replication.auditing.redundancy import find_redundancy, offer_chance


def table(rows=400):
    """The effect depends on b, which many copies of a crowd out."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
    frame["w"] = rng.integers(2, size=rows)
    return frame.assign(y=frame["w"] * np.sign(frame["b"] - 0.5) + rng.normal(size=rows) / 2)


@pytest.mark.parametrize("estimator", ["dml", "causal-forest"])
def test_many_copies_are_found_to_matter(tmp_path, estimator):
    frame = table()
    copies = pd.DataFrame({f"a{power}": frame["a"] ** power for power in range(2, 42)})
    found = audit(frame.join(copies), "y", "w", estimator=estimator, n_estimators=100, out=tmp_path)
    saved = json.loads((tmp_path / "audit.json").read_text())
    assert saved["classes"] == [["a", *copies], ["b"], ["c"]]
    full, reduced = found.comparisons.loc["full"], found.comparisons.loc["reduced_default"]
    assert reduced["effect_change_p"] == 2 / 252
    assert "The redundant columns move individual effects more" in found.summary()
    assert (full["columns"], reduced["columns"]) == (43, 3)

    effects = pd.read_csv(tmp_path / "effects.csv", index_col="row")
    signs = np.sign(effects)
    flips = [
        signs[f"full_{i}"].ne(signs[f"reduced_default_{j}"]).mean() for i in range(1, 6) for j in range(1, 6)
    ]
    assert reduced["sign_flips"] == pytest.approx(np.mean(flips))
    tops = [set(effects[f"full_{i}"].nlargest(40).index) for i in range(1, 6)]
    assert full["top_overlap"] == pytest.approx(
        np.mean([len(a & b) / 40 for a in tops for b in tops if a is not b])
    )


def test_without_redundant_columns_nothing_is_fitted_and_old_results_go(tmp_path):
    frame = table()
    audit(frame.assign(minus=-frame["a"]), "y", "w", n_estimators=2, out=tmp_path)
    found = audit(frame[["a", "b"]].to_numpy(), frame["y"], frame["w"], out=tmp_path)
    assert found.summary().startswith("Covariates used: x0, x1.\nNo redundant column")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["audit.json", "report.html"]


def test_writing_figures_leaves_the_users_plot_style_alone(tmp_path):
    frame, style = table(), {"font.size": 17, "text.parse_math": True}
    with matplotlib.rc_context(style):
        audit(frame.assign(minus=-frame["a"]), "y", "w", n_estimators=2, out=tmp_path)
        assert {name: matplotlib.rcParams[name] for name in style} == style


def test_the_permutation_test_is_scipys_for_a_difference_in_means():
    values = np.random.default_rng(0).normal(size=10) + np.repeat([0, 0.8], 5)
    expected = permutation_test(
        (values[:5], values[5:]), lambda a, b: abs(a.mean() - b.mean()), alternative="greater"
    )
    assert compare_with_seeds(values[:5], values[5:], lambda a, b: (a - b) ** 2).p == pytest.approx(
        expected.pvalue
    )


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "tests"), [(5, 200), (10, 30)])
def test_the_permutation_test_holds_its_size_when_only_seeds_differ(seeds, tests):
    frame = table(60)
    X, y = frame[["a", "b"]].to_numpy(), frame["y"].to_numpy()
    fits = [
        RegressionForest(n_estimators=3, n_jobs=1, random_state=s).fit(X, y).predict(X)
        for s in range(2 * seeds * tests)
    ]
    groups = np.reshape(fits, (tests, 2 * seeds, -1))
    p_values = np.array(
        [
            compare_with_seeds(group[:seeds], group[seeds:], lambda a, b: np.linalg.norm(a - b)).p
            for group in groups
        ]
    )
    for level in (0.05, 0.5):
        assert abs(np.mean(p_values <= level) - level) < 3 * np.sqrt(level * (1 - level) / tests)


def test_offer_chances_are_hypergeometric():
    assert offer_chance(2, 24, grf=False) == pytest.approx(hypergeom.sf(0, 24, 2, 8))
    counts = np.arange(200)
    expected = poisson.pmf(counts, 43) @ hypergeom.sf(0, 508, 9, np.maximum(counts, 1))
    assert offer_chance(9, 508, grf=True) == pytest.approx(expected)


def test_rounded_copies_are_listed_but_not_merged():
    rng = np.random.default_rng(0)
    income = pd.Series(rng.lognormal(size=500) * (rng.random(500) > 0.2))
    logarithm = np.log(income.mask(income == 0))
    frame = pd.DataFrame(
        {
            "income": income,
            "log": logarithm.round(),
            "related": income + rng.random(500),
            "poor": 1.0 * (income < 1),
        }
    )
    found = find_redundancy(frame)
    assert found.redundant == {"poor": "income"}
    assert [near.columns for near in found.near_copies] == [["income", "log"]]


def test_columns_that_cannot_be_covariates_are_named():
    frame = table()
    frame = frame.assign(
        serial=np.arange(400) + 1000, name=[f"p{i}x" for i in range(400)], leak=frame["y"].round(3) * 2,
        group=frame["w"].map({0: "control", 1: "treated"}), day="2020-01-0" + (frame.index % 9 + 1).astype(str),
    )  # fmt: skip
    found = audit(frame, "Y", "W")
    assert found.classes == [["a"], ["b"], ["c"], ["day"]]
    for note in (
        "'serial' looks like an id",
        "'name' looks like an id",
        "'leak' is a copy of the outcome",
    ):
        assert note in found.summary()
    with pytest.raises(ValueError, match="'group' is a copy of the treatment"):
        audit(frame, "y", "w", ["a", "group"])


def test_incomplete_rows_are_dropped_only_on_request():
    frame = table()
    frame.loc[[7, 9], "y"] = np.nan
    with pytest.raises(ValueError, match="'y' is missing in 2 of 400 rows, first in row 7"):
        audit(frame, "y", "w")
    assert audit(frame, "y", "w", drop_incomplete=True).settings["rows"] == 398
