"""The whole job-training study at full size, against the published values; then `inspect` on that run."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from replication.frames import read_frame, write_frame
from replication.studies.job_training.folds import read_fit
from replication.studies.job_training.layout import Fit
from tests.job_training import CHECKPOINTS, snakemake
from tests.job_training import run_command as run

pytestmark = pytest.mark.slow

FOLD = "fits/psid/spec2/reduced_fixed/seed1/fold3.csv"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full-size")
    (folder / "printed").write_text(snakemake(folder))
    return folder / "results"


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
