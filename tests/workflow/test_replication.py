"""The whole job-training study at full size, against the published values; then the verdict and `inspect`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from replication import __version__
from replication.frames import read_frame, write_frame
from replication.studies.job_training.folds import read_fit
from replication.studies.job_training.layout import Fit
from tests.job_training import CHECKPOINTS, copy_project, renew_checksums, snakemake
from tests.job_training import run_command as run

pytestmark = pytest.mark.slow

FOLD = "fits/psid/spec2/reduced_fixed/seed1/fold3.csv"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full-size")
    (folder / "printed").write_text(snakemake(folder))
    return folder / "results"


@pytest.fixture
def checkout(finished, tmp_path):
    """A copy of the project that holds the finished run."""
    shutil.copytree(finished, tmp_path / "results")
    return copy_project(tmp_path)


@pytest.fixture(scope="module")
def small_robustness(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    small = ["samples=[nsw]", "specs=[1]", "seeds=[1,2]", "trees=20", "robustness={seeds: 2, fold_splits: 1}"]
    snakemake(folder, "results/robustness/verdicts.csv", "--config", *small)
    return folder / "results/robustness"


def verify(checkout):
    """The exit status of the checkout's own verifier, the first word of its verdict, and all that it printed."""
    done = subprocess.run(
        [sys.executable, "verify_replication.py"], cwd=checkout, capture_output=True, text=True
    )
    assert done.stderr == ""
    return done.returncode, done.stdout.splitlines()[-1].partition(":")[0], done.stdout


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def edit_source(checkout, name):
    with (checkout / "replication" / name).open("a") as file:
        file.write("EDITED = True\n")


def test_the_verdict_is_replicated(finished, capsys):
    status, printed = run(capsys, finished, "verify", "--json")
    verdict = json.loads(printed)
    assert (status, verdict["verdict"], verdict["replicated"]) == (0, "replicated", True)
    counts = pd.DataFrame(verdict["studies"][1]["checks"])["group"].value_counts()
    assert counts[["Table 3", "Table 4", "Author's estimates, to 1e-6"]].tolist() == [6 * 14, 6 * 6, 54 * 2]
    assert [study["origin"] for study in verdict["studies"][1:5]] == [
        "fresh",
        "shipped",
        "shipped",
        "shipped",
    ]
    assert not any(study["notes"] for study in verdict["studies"])


def test_the_run_and_the_report_give_the_verdict_first(finished):
    page = (finished / "report.html").read_text()
    assert page.split("<p>")[1].startswith("REPLICATED")
    assert "PSID / 2, paper" in page
    assert "REPLICATED: every check passed.\n120 of 120 cells" in finished.with_name("printed").read_text()


def test_the_verifier_fits_one_screen_unless_it_is_verbose(finished, capsys):
    brief, verbose = (run(capsys, finished, "verify", *option)[1] for option in ([], ["--verbose"]))
    assert len(brief.splitlines()) <= 24
    assert brief.endswith("REPLICATED: every check passed.\n")
    assert "120 of 120 cells" in brief
    assert "3,013.6" in verbose


def test_code_that_was_edited_and_not_run_is_partial(checkout):
    edit_source(checkout, "rcompat/quicksort.py")
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (0, "PARTIAL")
    assert "it has changed since these rules ran: fit_forests, write_report." in printed


def test_a_rule_that_was_edited_and_not_run_is_partial(checkout):
    replace(checkout / "workflow/rules/job_training.smk", "fold_seed=PAPER_FOLD_SEED", "fold_seed=7")
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (0, "PARTIAL")
    assert "workflow/rules/: they have changed since the last run" in printed


def test_the_same_edit_in_another_release_gets_a_note(checkout):
    edit_source(checkout, "rcompat/quicksort.py")
    replace(checkout / "replication/__init__.py", __version__, "99.0.0")
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (0, "REPLICATED")
    assert f"Note: Release {__version__} made the results" in printed


def test_a_setting_that_was_edited_and_not_run_is_partial(checkout):
    replace(checkout / "workflow/config.yaml", "\ntrees: 1000", "\ntrees: 50")
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (0, "PARTIAL")
    assert "The setting trees: workflow/config.yaml has 50, but the results were made with 1000" in printed


def test_a_small_robustness_study_shipped_for_the_full_one_is_partial(checkout, small_robustness):
    for shipped in (checkout / "data/robustness").iterdir():
        shutil.copy(small_robustness / shipped.name, shipped)
    renew_checksums(checkout / "data")
    assert "\nPARTIAL" in snakemake(checkout, root=checkout)
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (0, "PARTIAL")
    fits = len(read_frame(small_robustness / "fits.csv"))
    assert f"Not checked: The robustness study: it has {fits} fits of 20 trees" in printed


def test_published_values_without_their_cps_rows_are_a_mismatch(checkout):
    for name in ("table3", "table4", "author_estimates"):
        path = checkout / f"data/published/{name}.csv"
        write_frame(path, read_frame(path).query("sample != 'cps'"))
    renew_checksums(checkout / "data")
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (1, "FAILED")
    for text in (printed, snakemake(checkout, root=checkout, check=False)):
        assert "the paper has 120 cells" in text
        assert "the paper has 54 estimates" in text


def test_an_edit_of_the_source_does_not_excuse_one_of_a_shipped_result(checkout):
    replace(checkout / "data/robustness/permutation_tests.csv", "0.0", "0.9")
    renew_checksums(checkout / "data")
    edit_source(checkout, "studies/report.py")
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (1, "FAILED")
    assert "data/robustness/permutation_tests.csv: has changed since" in printed


def test_a_leftover_study_gets_one_verdict_and_a_remedy_that_works(checkout, small_robustness):
    leftover = shutil.copytree(small_robustness, checkout / "results/robustness")
    ran = snakemake(checkout, root=checkout)
    status, verdict, printed = verify(checkout)
    assert (status, verdict) == (0, "PARTIAL")
    assert "\nPARTIAL" in ran
    assert "<p>PARTIAL" in (checkout / "results/report.html").read_text()
    for text in (ran, printed):
        assert "left over from another run" in text
        assert text.count("delete results/robustness and run `snakemake --cores all`") == 1
    shutil.rmtree(leftover)
    ran = snakemake(checkout, root=checkout)
    assert "2 of 2 steps" in ran
    assert "\nREPLICATED" in ran
    assert verify(checkout)[:2] == (0, "REPLICATED")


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


def test_a_prediction_edited_consistently_everywhere_misses_the_published_cell(finished, tmp_path, capsys):
    results = shutil.copytree(finished, tmp_path / "results")
    for path in (results / FOLD).parent.glob("*.csv"):
        table = read_frame(path)
        table[table.columns.intersection(["m0", "m1", "m_observed"])] += 100
        write_frame(path, table)
    status, printed = run(capsys, results, "verify")
    assert status == 1
    assert "Failed (Table 3): PSID / 2 fixed_atet: paper 1,345.0" in printed


def test_inspect_shows_the_published_estimate_and_sign_changes(finished, capsys):
    status, printed = run(capsys, finished, "inspect", "nsw/spec1/full/seed1", "--against", "reduced_fixed")
    assert status == 0
    for expected in ("357 held-out rows: 185 treated", "3,013.6", "1,277.9", "15 of 357 rows (4.20%)"):
        assert expected in printed


def test_inspect_takes_a_fold_file_and_names_an_unknown_fit(finished, capsys):
    assert "seed1, fold 3\n182 held-out rows" in run(capsys, finished, "inspect", str(finished / FOLD))[1]
    status, printed = run(capsys, finished, "inspect", "cps/spec3")
    assert status == 2
    assert "no fit 'cps/spec3'" in printed


def test_a_cold_run_prints_under_200_lines(finished):
    assert len(finished.with_name("printed").read_text().splitlines()) < 200
