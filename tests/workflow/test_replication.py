"""NSW and PSID at full size, against the published values; then the verifier and `inspect` on that run."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from replication.cli.main import main
from replication.files import read_json, write_json
from replication.frames import read_frame, write_frame
from replication.project import ROOT
from replication.studies.job_training.folds import read_fit
from replication.studies.job_training.layout import Fit
from tests.job_training import CHECKPOINTS, snakemake

pytestmark = pytest.mark.slow

FOLD = "fits/psid/spec2/reduced_fixed/seed1/fold3.csv"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full-size")
    snakemake(folder, "--config", "samples=[nsw,psid]")
    return folder / "results"


@pytest.fixture
def results(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "results")


def run(capsys, results, *arguments):
    status = main([*arguments, "--results", str(results)])
    printed = capsys.readouterr()
    return status, printed.out + printed.err


def test_every_published_value_of_nsw_and_psid_is_matched(finished, capsys):
    status, printed = run(capsys, finished, "verify", "--json")
    verdict = json.loads(printed)
    checks = pd.DataFrame(verdict["studies"][1]["checks"])
    assert status == 0
    assert checks["passed"].all()
    counts = checks["group"].value_counts()
    assert counts[["Table 3", "Table 4", "Author's estimates, to 1e-6"]].tolist() == [4 * 14, 4 * 6, 36 * 2]
    assert (verdict["verdict"], verdict["replicated"]) == ("partial", False)
    assert "18 of the author's 54 estimates: not run." in verdict["studies"][1]["unchecked"]


def test_held_out_predictions_are_the_authors(finished):
    ours = read_fit(Fit("nsw", 1, "full", 1).fold_files(finished))
    for name, expected in pd.read_csv(CHECKPOINTS / "nsw-spec1-full-seed1.csv").items():
        np.testing.assert_allclose(ours[name], expected, rtol=1e-10, atol=1e-11)


def test_the_markdown_table_prints_the_papers_row(finished):
    row = next(
        line for line in (finished / "tables/table4.md").read_text().splitlines() if "PSID / 1" in line
    )
    cells = ["PSID / 1", "1,506.4 (971.5)", "1,646.2 (941.2)", "+139.8", "2.52"]
    assert [cell.strip() for cell in row.strip("|").split("|")] == cells


@pytest.mark.parametrize("column", ["m0", "m1", "m_observed", "contrast", "alpha", "psi", "outcome", "row"])
def test_an_edited_fold_file_is_named(results, capsys, column):
    fold = read_frame(results / FOLD)
    fold.loc[100, column] += 1
    write_frame(results / FOLD, fold)
    status, printed = run(capsys, results, "verify")
    assert status == 1
    assert FOLD in printed


def test_a_prediction_edited_consistently_everywhere_misses_the_published_cell(results, capsys):
    for path in (results / FOLD).parent.glob("*.csv"):
        table = read_frame(path)
        table[table.columns.intersection(["m0", "m1", "m_observed"])] += 100
        write_frame(path, table)
    status, printed = run(capsys, results, "verify")
    assert status == 1
    assert "Failed (Table 3): PSID / 2 fixed_atet: paper 1,345.0" in printed


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("row\nabc\n")])
def test_a_missing_or_unreadable_fold_file_is_named(results, capsys, damage):
    damage(results / FOLD)
    status, printed = run(capsys, results, "verify")
    assert status == 1
    assert FOLD in printed


def test_an_edited_summary_and_certificate_are_named(results, capsys):
    write_frame(results / "estimates.csv", read_frame(results / "estimates.csv").assign(se=1.0))
    classes = results / "samples/nsw/spec1/classes.json"
    write_json(classes, read_json(classes)[:-1])
    status, printed = run(capsys, results, "verify")
    assert status == 1
    assert "estimates.csv: differs" in printed
    assert "nsw/spec1/classes.json: differs" in printed


def test_an_edited_input_is_named(finished, tmp_path):
    for folder in ("replication", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    script = shutil.copy(ROOT / "verify_replication.py", tmp_path)
    raw = tmp_path / "data/raw/nsw_controls.csv"
    raw.write_text(raw.read_text().replace("12383.68", "12383.69"))
    done = subprocess.run([sys.executable, script, "--results", finished], capture_output=True, text=True)
    assert done.returncode == 1
    assert "data/raw/nsw_controls.csv" in done.stdout


@pytest.mark.parametrize("command", ["verify", "inspect"])
def test_without_results_the_command_to_run_is_given(tmp_path, capsys, command):
    status, printed = run(capsys, tmp_path, command)
    assert status != 0
    assert "snakemake --cores all" in printed


def test_inspect_shows_the_published_estimate_and_sign_changes(finished, capsys):
    status, printed = run(capsys, finished, "inspect", "nsw/spec1/full/seed1", "--against", "reduced_fixed")
    assert status == 0
    for expected in ("357 held-out rows: 185 treated", "3,013.6", "1,277.9", "15 of 357 rows (4.20%)"):
        assert expected in printed


def test_inspect_takes_a_fold_file_and_names_an_unknown_fit(finished, capsys):
    assert "seed1, fold 3\n182 held-out rows" in run(capsys, finished, "inspect", str(finished / FOLD))[1]
    status, printed = run(capsys, finished, "inspect", "cps/spec1")
    assert status == 2
    assert "no fit 'cps/spec1'" in printed
