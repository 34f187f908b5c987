"""The audit of a user's estimator, and what its summary says."""

import json
import re
import shlex
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from replication import audit
from replication.cli.main import main
from tests.auditing.test_audit import table

COPIED = table().assign(square=lambda frame: frame["a"] ** 2, high=lambda frame: frame["b"] > 0.5)


def noisy(X, y, w, seed):
    """It reads every column, and the seed."""
    return X.sum(axis=1) * w - y.mean() + np.random.default_rng(seed).normal(size=len(X)) / 10


def test_a_function_gets_each_variant_at_its_own_seeds():
    calls = []

    def recorded(X, y, w, seed):
        calls.append((tuple(X), seed))
        X.iloc[:], y[:] = 0, 0
        return w + 1

    found = audit(COPIED, "y", "w", estimator=recorded, n_jobs=1)
    columns, seeds = zip(*calls, strict=True)
    assert columns == (("a", "b", "c", "square", "high"),) * 5 + (("a", "b", "c"),) * 5
    assert len(set(seeds)) == 10
    assert found.fits["estimate"].tolist() == [2] * 10
    assert "of the function recorded" in found.summary()
    assert "no evidence" in found.summary()
    assert COPIED["y"].any()


def test_rounding_is_no_evidence():
    found = audit(COPIED, "y", "w", estimator=lambda X, y, w, seed: y + 1e-14 * X.shape[1], n_jobs=1)
    assert found.comparisons.loc["reduced_default", "effect_change_p"] == 1


def test_the_summary_shows_the_two_figures_that_its_test_compares():
    """The full variant is so noisy that its own seeds lie further apart than the variants do."""

    def unequal(X, y, w, seed):
        return y + np.random.default_rng(seed).normal(size=len(y)) * (X.shape[1] > 3)

    found = audit(COPIED, "y", "w", estimator=unequal, n_jobs=1)
    shown = re.search(r"columns move individual .* by ([\d.]+) against ([\d.]+)", found.summary())
    assert [*map(float, shown.groups())] == pytest.approx([1, np.sqrt(2) / 2], rel=0.05)


@pytest.mark.slow
def test_a_regressor_is_reseeded_and_its_mtry_named():
    tree = DecisionTreeRegressor(max_features=1, random_state=0)
    found = audit(COPIED, "y", "w", estimator=tree, n_seeds=4, n_estimators=5, n_jobs=1)
    assert found.fits["estimate"].nunique() == 9
    assert "DecisionTreeRegressor, whose mtry is set by max_features=1." in found.summary()
    assert tree.random_state == 0


@pytest.mark.slow
def test_near_copies_get_a_variant_of_their_own(tmp_path):
    frame = table().assign(near=lambda frame: (frame["a"] + frame["c"] / 100).round(2))
    found = audit(frame, "y", "w", estimator=noisy, n_jobs=1, out=tmp_path)
    assert found.comparisons["columns"].to_dict() == {"full": 4, "near_reduced": 3}
    assert "The near copies move individual effects more" in found.summary()
    assert not re.search(r"\bnan\b", re.sub(r"data:image[^\"]*", "", (tmp_path / "report.html").read_text()))
    both = audit(frame.assign(minus=-frame["b"]), "y", "w", n_estimators=2, n_seeds=4)
    assert "mtry is 1 of 5 columns, and 1 of 4 without the redundant columns, and 1 of 3" in both.summary()


@pytest.mark.parametrize(("treated", "fitted"), [(2000, 1000), (400, 2000), (150, 4000)])
def test_a_large_table_is_sampled_and_the_summary_says_so(treated, fitted):
    frame = table(4000).assign(minus=lambda frame: -frame["a"], w=np.arange(4000) < treated)
    found = audit(frame, "y", "w", estimator=lambda X, y, w, seed: y, max_rows=1000, n_jobs=1)
    assert found.row_effects["full_1"].equals(frame["y"].loc[found.row_effects.index])
    assert len(found.row_effects) == fitted
    assert (found.row_effects.index < treated).mean() == treated / 4000
    assert (f"a random {fitted:,} of the 4,000 rows" in found.summary()) == (fitted < 4000)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        ("grf", "estimator must be 'dml'"),
        (RandomForestRegressor, "estimator must be 'dml'"),
        (RandomForestClassifier(), "estimator must be 'dml'"),
        (lambda X, y, w, seed: y[1:], "400 rows"),
        (lambda X, y, w, seed: y * np.nan, "result.* is missing"),
        (["no-such-program"], "'no-such-program' was not found"),
        ([sys.executable, "-c", "pass"], "wrote no effects"),
        ([sys.executable, "-c", "raise SystemExit('no licence')"], "ended with status 1\nno licence"),
        ([sys.executable, "-c", "import sys, shutil; shutil.copy(*sys.argv[1:3])"], "wrote 7 columns"),
    ],
)
def test_a_bad_estimator_is_explained(estimator, message):
    with pytest.raises(ValueError, match=message):
        audit(COPIED, "y", "w", estimator=estimator, n_jobs=1)


@pytest.mark.parametrize("header", ["", "effect"])
def test_a_command_gives_what_the_same_function_does(tmp_path, header):
    script = tmp_path / "my fit; $HOME.py"
    script.write_text(
        "import sys\n"
        "data, effects, seed = sys.argv[1:]\n"
        "rows = [[*map(float, line.split(','))] for line in open(data).readlines()[1:]]\n"
        f"print({header!r}, *(row[0] * row[1] + row[-1] + int(seed) % 7 for row in rows), sep='\\n', "
        "file=open(effects, 'w'))"
    )
    COPIED.to_csv(tmp_path / "data.csv", index=False)
    roles = ["--outcome", "y", "--treatment", "w", "--out", str(tmp_path), "--quiet"]
    command = shlex.join([sys.executable, "-S", str(script)])
    assert main(["audit", str(tmp_path / "data.csv"), *roles, "--command", command]) == 0
    expected = audit(
        COPIED, "y", "w", estimator=lambda X, y, w, seed: y * w + X.iloc[:, -1] + seed % 7, n_jobs=1
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "effects.csv", index_col=0), expected.row_effects)
    assert script.name in json.loads((tmp_path / "audit.json").read_text())["settings"]["description"]


def audit_with(command, *options):
    """Run in the current folder, on a table with clusters."""
    COPIED.assign(village=np.arange(len(COPIED)) // 10).to_csv("data.csv", index=False)
    roles = ["--outcome", "y", "--treatment", "w", "--out", "out", "--quiet"]
    return main(["audit", "data.csv", *roles, *options, "--command", f'"{sys.executable}" -S {command}'])


def test_a_command_keeps_its_backslashes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "echo.py").write_text("import sys; print(*sys.argv[1:-3], sep='\\n')")
    assert audit_with(r"""echo.py C:\new\#1.R "\\host\O'Brien s\"""", "--cores", "1") == 2
    assert capsys.readouterr().err.splitlines()[-2:] == [r"C:\new\#1.R", "\\\\host\\O'Brien s\\"]


def test_each_fit_has_its_own_folder_and_a_failed_one_shows_its_log(tmp_path, monkeypatch, capsys):
    """Like Stata in batch mode, the program logs to its current folder, prints nothing and ends with status 0."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "do").mkdir()
    (tmp_path / "do" / "fit.py").write_text(
        "import sys\n"
        "print(*range(50), sys.argv[1], 'r(111);', sep='\\n', file=open('fit.log', 'x'))\n"
        "if sys.argv[2] == 'succeed': open(sys.argv[-2], 'w').write('1\\n' * 400)"
    )
    assert audit_with("do/fit.py do succeed", "--cores", "2") == 0
    assert audit_with("do/fit.py do fail", "--cores", "1") == 2
    problem, *shown = capsys.readouterr().err.splitlines()
    assert problem.endswith("wrote no effects")
    assert shown == ["The end of fit.log:", *map(str, range(42, 50)), "do", "r(111);"]
    assert not list(tmp_path.rglob("*.log"))


@pytest.mark.parametrize(("role", "shown"), [("--clusters", "[village] village"), ("--exclude", "[] a")])
def test_a_command_is_told_which_column_holds_the_clusters(tmp_path, monkeypatch, capsys, role, shown):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "third.py").write_text(
        "import os, sys\n"
        "print('[%s]' % os.getenv('AUDIT_CLUSTERS', ''), open(sys.argv[1]).readline().split(',')[2])"
    )
    assert audit_with("third.py", role, "village", "--cores", "1") == 2
    assert capsys.readouterr().err.splitlines()[-1] == shown


@pytest.mark.slow
def test_econml_keeps_clusters_within_a_fold_or_is_said_not_to():
    pytest.importorskip("econml")
    from econml import dml, metalearners

    class Watchful(DecisionTreeRegressor):
        def fit(self, X, y):
            rows_by_cluster.extend(np.unique(X[:, 0], return_counts=True)[1])
            return super().fit(X, y)

    rows_by_cluster, villages = [], np.arange(len(COPIED)) // 10
    frame = COPIED.assign(a=villages, square=villages**2, village=[f"v{number}" for number in villages])
    options = {"clusters": "village", "n_seeds": 4, "n_jobs": 1}
    found = audit(frame, "y", "w", estimator=dml.LinearDML(model_y=Watchful(), model_t=Watchful()), **options)
    assert set(rows_by_cluster) == {10}
    assert "ignores the clusters" not in found.summary()
    found = audit(frame, "y", "w", estimator=metalearners.TLearner(models=Watchful()), **options)
    assert "It takes no groups, so it ignores the clusters." in found.summary()


@pytest.mark.slow
def test_the_audit_holds_its_size_when_only_seeds_differ():
    def blind(X, y, w, seed):
        return noisy(X[["a", "b"]], y, w, seed)

    audits = (
        audit(COPIED[:40], "y", "w", estimator=blind, n_jobs=1, random_state=seed) for seed in range(200)
    )
    rejected = np.mean(["no evidence" not in found.summary() for found in audits])
    assert 0 < rejected < 0.05 + 2 * np.sqrt(0.05 * 0.95 / 200)


@pytest.mark.slow
def test_econml_is_audited_reproducibly():
    pytest.importorskip("econml")
    from econml import dml, grf, metalearners

    forest = RandomForestRegressor(4, max_features=2)
    estimators = {
        "CausalForestDML, whose mtry is set by max_features=2": dml.CausalForestDML(
            model_y=forest, model_t=forest, n_estimators=16, max_features=2, n_jobs=1, random_state=0
        ),
        "TLearner, whose mtry is set by max_features=2": metalearners.TLearner(models=forest),
        "CausalForest, whose mtry is set by max_features='auto'": grf.CausalForest(16, n_jobs=1),
    }
    for description, estimator in estimators.items():
        first, second = (audit(COPIED, "y", "w", estimator=estimator, n_seeds=4, n_jobs=1) for _ in range(2))
        assert first.row_effects.equals(second.row_effects)
        assert first.fits["estimate"].nunique() == 8
        assert first.row_effects.mean(axis=1).corr(np.sign(COPIED["b"] - 0.5)) > 0.8
        assert description in first.summary()


@pytest.mark.slow
def test_processes_and_a_dask_cluster_give_the_same_results():
    distributed = pytest.importorskip("distributed")

    def results(n_jobs):
        own = audit(COPIED, "y", "w", n_estimators=3, n_seeds=4, n_jobs=n_jobs)
        return own.to_dict(), audit(COPIED, "y", "w", estimator=noisy, n_jobs=n_jobs).to_dict()

    expected = results(1)
    assert results(2) == expected
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**options) as client, joblib.parallel_config("dask"):
        with distributed.get_task_stream(client) as stream:
            assert results(-1) == expected
        assert stream.data
