"""The Monte Carlo and the theorem's simulation: their pieces, their DAG on a tiny configuration, and their checks."""

import shutil
from math import exp, log, sqrt

import numpy as np
import pandas as pd
import pytest

from replication import SplitClasses
from replication.engine.candidates import candidate_budget
from replication.forest.budget import access_depth_index, inclusion_probability
from replication.frames import read_frame, write_frame
from replication.project import DATA
from replication.studies import authenticity, staleness
from replication.studies.measures import regret, sign_reversals
from replication.studies.monte_carlo import verification as monte_carlo
from replication.studies.monte_carlo.model import draw_experiment, represent
from replication.studies.monte_carlo.replications import Replication
from replication.studies.monte_carlo.summary import CELL, beside_paper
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
    classes = SplitClasses().fit(X).groups_
    assert [f"x{column}" for column in (1, *range(7, 15))] in classes
    assert len(classes) == 7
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
        for check in authenticity.verify(results).failures + staleness.verify(results).failures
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


def printed_cells():
    """The paper's cells, and our 100 replications of each as a column."""
    paper = read_frame(DATA / "published/monte_carlo.csv")
    rows = read_results(DATA / "monte_carlo").table.query("design == 'paper'").groupby(["columns", "forest"])
    draws = [rows.get_group((cell.columns, cell.forest))[cell.measure] for cell in paper.itertuples()]
    return paper, np.column_stack(draws)


def test_two_correct_runs_disagree_in_at_most_one_pair_of_a_hundred(tmp_path):
    """Both runs resample our replications, which keeps the cells' skew and correlation. One is printed as the paper."""
    paper, draws = printed_cells()
    pairs, rng = 10_000, np.random.default_rng(1)

    def resampled():
        weights = rng.multinomial(100, np.full(100, 0.01), pairs) / 100
        mean = weights @ draws
        se = np.sqrt((weights @ draws**2 - mean**2) / 99)
        cells = pd.concat([paper] * pairs, ignore_index=True).assign(mean=mean.ravel(), se=se.ravel())
        return cells.assign(design="paper", columns=cells.index)  # a key for each cell of each pair

    ours, theirs = resampled(), resampled()
    scale = np.where(theirs["table"] == 1, 100, 10_000)
    theirs[["mean", "se"]] = theirs[["mean", "se"]].mul(scale, axis=0).round().div(scale, axis=0)
    write_frame(tmp_path / "monte_carlo.csv", theirs.drop(columns="design"))
    agrees = beside_paper(ours[[*CELL, "mean", "se"]], tmp_path)["agrees"].to_numpy().reshape(pairs, -1)
    assert 0.001 < 1 - agrees.all(axis=1).mean() <= 0.01


@pytest.mark.parametrize("columns", [100, 250, 500])
def test_missing_the_papers_effect_at_one_p_fails(tmp_path, columns):
    def without_effect(table):
        """As if the encodings had been left out of the second forest."""
        rows = (table["columns"] == columns) & (table["forest"] == "columns")
        table.loc[rows, "regret_2"] = table.loc[rows, "regret_1"]
        table.loc[rows, ["sr_0", "sr_10"]] = 0.0
        return table

    findings = monte_carlo.verify(edited(tmp_path, DATA, "monte_carlo", without_effect), DATA)
    assert {check.name for check in findings.failures} == {
        f"p = {columns}, columns, {measure}" for measure in ("sr_0", "sr_10", "regret_2")
    }


@pytest.mark.parametrize("factor", [0.9, 1.1])
@pytest.mark.parametrize("measure", ["sr_0", "mse_1", "mse_2", "regret_1"])
def test_an_error_of_a_tenth_in_one_measure_fails(tmp_path, measure, factor):
    results = edited(
        tmp_path, DATA, "monte_carlo", lambda table: table.eval(f"{measure} = {measure} * {factor}")
    )
    assert any(check.name.endswith(measure) for check in monte_carlo.verify(results, DATA).failures)


def test_the_first_shipped_results_come_from_this_code():
    shipped = read_results(DATA / "monte_carlo")
    row = pd.DataFrame([next(Replication(1, shipped.settings, 2).rows())])
    pd.testing.assert_frame_equal(row, shipped.table.loc[:0, row.columns], rtol=1e-9)
    shipped = read_results(DATA / "theory")
    rows = replicate(1, shipped.settings._replace(multiplicities=[64]), 2)
    expected = shipped.table.query("replication == 1 and columns == 65").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, expected, rtol=1e-9)
