"""The Monte Carlo and the theorem's simulation: their pieces, their DAG on a tiny configuration, and their checks."""

import shutil
from math import exp, log, sqrt

import numpy as np
import pandas as pd
import pytest

from replication.classes.certificates import class_labels
from replication.engine.candidates import candidate_budget
from replication.forest.budget import access_depth_index, inclusion_probability
from replication.frames import read_frame, write_frame
from replication.project import DATA
from replication.studies import authenticity
from replication.studies.measures import regret, sign_reversals
from replication.studies.monte_carlo import verification as monte_carlo
from replication.studies.monte_carlo.model import draw_experiment, represent
from replication.studies.monte_carlo.replications import Replication
from replication.studies.simulations import read_results
from replication.studies.theory import verification as theory
from replication.studies.theory.replications import replicate
from tests.job_training import snakemake

pytestmark = pytest.mark.slow

STUDIES = {"monte_carlo": monte_carlo, "theory": theory}
SIZES = "training: 400, evaluation: 100, trees: 20"


def run(folder, *arguments, replications=3, batch=2):
    shared = f"replications: {replications}, batch: {batch}, {SIZES}"
    settings = [
        f"monte_carlo={{{shared}, dimensions: [8, 12]}}",
        f"theory={{{shared}, multiplicities: [1, 50]}}",
    ]
    return snakemake(folder, *arguments, "--config", *settings)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulations")
    run(folder, *STUDIES)
    return folder


def edited(tmp_path, source, study, edit):
    """A results folder with an edited copy of a study's results."""
    table = shutil.copytree(source / study, tmp_path / study) / "replications.csv"
    write_frame(table, edit(read_frame(table)))
    return tmp_path


def test_the_eight_encodings_join_their_covariates_class():
    X = represent(draw_experiment(np.random.default_rng(0), 300, 700, 9).covariates, 7, encoded=2)
    labels = class_labels(X)
    assert np.flatnonzero(labels == labels[1]).tolist() == [1, *range(7, 15)]
    assert len(set(labels)) == 7
    assert np.unique(X, axis=1).shape == X.shape
    assert (np.corrcoef(X.T)[1, 7:] < 0).sum() == 1


def test_measures():
    first, second = np.array([0.3, -0.05, 0.0, 0.2]), np.array([-0.1, 0.4, -1.0, 0.2])
    assert [sign_reversals(first, second, margin) for margin in (0, 0.1)] == [0.5, 0.25]
    assert regret(first, second) == pytest.approx((0.1 + 0.4) / 4)


def test_inclusion_and_index_have_the_rates_of_corollary_2():
    assert inclusion_probability(3, 1000) == pytest.approx((3 + exp(-3)) / 1000)
    assert inclusion_probability(1, 2) == pytest.approx(1 - exp(-1))
    assert inclusion_probability(3, 12, poisson=False) == 0.25
    columns = 4_000_000
    assert inclusion_probability(candidate_budget(None, columns, True), columns) * sqrt(
        columns
    ) == pytest.approx(1.01)
    assert access_depth_index(3, 1000, 1500, 5) == pytest.approx(log(300) * (3 + exp(-3)) / 1000)


def test_both_targets_write_their_tables_and_figures(tiny):
    results = tiny / "results"
    assert "p = 12, forest-seed change" in (results / "monte_carlo/table1.md").read_text()
    assert len(read_frame(results / "theory/recovery.csv")) == 4
    for suffix in ("png", "pdf"):
        assert {path.stem for path in results.glob(f"*/*.{suffix}")} == {"disagreement", "losses", "regimes"}


def test_a_fresh_studys_edited_files_are_named(tiny, tmp_path):
    results = shutil.copytree(tiny / "results", tmp_path / "results")
    damaged = [
        results / name for name in ("theory/recovery.tex", "theory/regimes.pdf", "theory/batches/1-2.csv")
    ]
    for path in damaged:
        path.write_bytes(path.read_bytes().replace(b"1", b"7"))
    (results / "monte_carlo/settings.json").unlink()
    named = {
        check.name
        for check in authenticity.verify(results).failures
        if "theory" in check.name or "monte" in check.name
    }
    assert named == {*map(str, damaged), str(results / "monte_carlo/settings.json")}


def test_batching_changes_no_byte(tiny, tmp_path):
    run(tmp_path, *(f"results/{study}/replications.csv" for study in STUDIES), batch=3)
    for study in STUDIES:
        name = f"results/{study}/replications.csv"
        assert (tmp_path / name).read_bytes() == (tiny / name).read_bytes()


def test_more_replications_keep_the_finished_batches(tiny):
    planned = run(tiny, "--dry-run", "monte_carlo", replications=4)
    assert "output: results/monte_carlo/batches/3-4.csv" in planned
    assert "output: results/monte_carlo/batches/1-2.csv" not in planned


@pytest.mark.parametrize("study", STUDIES)
def test_refits_of_a_fresh_run_pass_and_notice_an_edit(tiny, tmp_path, study):
    findings = STUDIES[study].verify(tiny / "results", DATA, refit=True)
    assert findings.source.startswith("fresh")
    assert findings.unchecked
    assert not findings.failures

    def nudge(table):
        return table.assign(regret_1=table.regret_1 + 1e-6 * (table.replication == 2))

    findings = STUDIES[study].verify(edited(tmp_path, tiny / "results", study, nudge), DATA, refit=True)
    assert [check.name for check in findings.failures] == ["replication 2"]


@pytest.mark.parametrize("study", STUDIES)
def test_the_shipped_results_pass(tmp_path, study):
    findings = STUDIES[study].verify(tmp_path, DATA)
    assert findings.source.startswith("shipped")
    assert len(findings.checks) > 15
    assert not findings.failures
    assert not findings.unchecked


@pytest.mark.parametrize(
    ("study", "edit", "group"),
    [
        ("monte_carlo", lambda table: table.assign(mse_2=0.98 * table.mse_2), "Table 2"),
        ("monte_carlo", lambda table: table.assign(largest_gap=table.largest_gap + 1e-16), "Invariance"),
        ("monte_carlo", lambda table: table[table.replication != 7], "Files"),
        ("monte_carlo", lambda table: table.drop(index=0), "Table 1"),
        ("theory", lambda table: table.assign(weight_1=table.weight_1 / 2), "Theorem 1"),
        ("theory", lambda table: table.drop(columns="index"), "Files"),
    ],
)
def test_wrong_results_fail(tmp_path, study, edit, group):
    findings = STUDIES[study].verify(edited(tmp_path, DATA, study, edit), DATA)
    assert group in {check.group for check in findings.failures}


def test_the_first_shipped_results_come_from_this_code():
    shipped = read_results(DATA / "monte_carlo")
    row = pd.DataFrame([next(Replication(1, shipped.settings, 2).rows())])
    pd.testing.assert_frame_equal(row, shipped.table.loc[:0, row.columns], rtol=1e-9)
    shipped = read_results(DATA / "theory")
    rows = replicate(1, shipped.settings._replace(multiplicities=[64]), 2)
    expected = shipped.table.query("replication == 1 and columns == 65").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, expected, rtol=1e-9)
