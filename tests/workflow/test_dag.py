"""How the DAG reruns, resumes and refuses, on a tiny configuration."""

import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from replication.cli.main import main
from replication.project import ROOT
from tests.job_training import snakemake, snakemake_command

pytestmark = pytest.mark.slow

TINY = ["--config", "samples=[nsw]", "specs=[1]", "variants=[full,reduced_fixed]", "seeds=[7,8]", "trees=20"]
SUMMARIES = {"compare_fits": 1, "make_tables": 1, "draw_figures": 1, "write_report": 1, "all": 1}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A copy of the project, after a run."""
    folder = tmp_path_factory.mktemp("tiny") / "a checkout"
    for name in ("replication", "workflow", "profiles", "data"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("Snakefile", "environment.yml"):
        shutil.copy(ROOT / name, folder)
    snakemake(folder, *TINY, root=folder)
    return folder


@pytest.fixture
def checkout(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def planned_jobs(folder, *settings):
    printed = snakemake(folder, "--dry-run", *TINY, *settings, root=folder)
    return {rule: int(count) for rule, count in re.findall(r"^(?!total)(\w+) +(\d+)$", printed, re.MULTILINE)}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_does_nothing(checkout):
    assert "Nothing to be done" in snakemake(checkout, *TINY, root=checkout)


def test_a_changed_setting_reruns_what_it_affects(checkout):
    assert planned_jobs(checkout, "trees=21") == {"fit_forests": 3, "score_folds": 3} | SUMMARIES
    assert planned_jobs(checkout, "seeds=[7,8,9]") == {"fit_forests": 1, "score_folds": 1} | SUMMARIES
    assert planned_jobs(checkout, "seeds=[7]") == SUMMARIES


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("rcompat/quicksort.py", {"fit_forests": 3, "score_folds": 3} | SUMMARIES),
        ("debiased/riesz.py", {"fit_riesz": 1, "score_folds": 3} | SUMMARIES),
        ("studies/job_training/figures.py", {"draw_figures": 1, "write_report": 1, "all": 1}),
        ("cli/inspect_fit.py", {}),
    ],
)
def test_changed_source_reruns_what_it_affects(checkout, source, expected):
    with (checkout / "replication" / source).open("a") as file:
        file.write("EDITED = True\n")
    assert planned_jobs(checkout) == expected


def test_a_stale_fit_is_refused_when_snakemakes_records_are_lost(checkout):
    shutil.rmtree(checkout / ".snakemake")
    (checkout / "results/estimates.csv").unlink()
    printed = snakemake(checkout, "results/estimates.csv", *TINY, "trees=21", root=checkout, check=False)
    assert "was fitted with other settings or code" in printed


def test_a_killed_run_resumed_on_one_core_gives_the_same_bytes(finished, tmp_path):
    command = snakemake_command(*TINY, root=finished)
    run = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL, start_new_session=True)
    while not list(tmp_path.glob("results/fits/**/predictions.csv")):
        assert run.poll() is None
        time.sleep(0.01)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    snakemake(tmp_path, "--cores", "1", *TINY, root=finished)
    assert contents(tmp_path / "results") == contents(finished / "results")


def test_another_configuration_is_not_called_a_replication(finished, capsys):
    assert main(["verify", "--results", str(finished / "results")]) == 0
    printed = capsys.readouterr().out
    assert "Not checked: Every published value: the run has 20 trees" in printed
    assert "REPLICATED" not in printed


@pytest.mark.parametrize(
    ("setting", "named"),
    [("samples=[nsw,cpx]", "samples: 'cpx'"), ("trees=0", "trees: 0"), ("tree=5", "'tree'")],
)
def test_a_bad_setting_is_named_without_a_traceback(tmp_path, setting, named):
    printed = snakemake(tmp_path, "--config", setting, check=False)
    assert named in printed
    assert "Traceback" not in printed


def test_the_workflow_passes_lint_and_makes_snakemakes_report(checkout):
    assert "in a good condition" in snakemake(checkout, "--lint", root=checkout)
    snakemake(checkout, "--report", "dag.html", *TINY, root=checkout)
    assert "table3.csv" in (checkout / "dag.html").read_text()
