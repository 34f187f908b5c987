"""How the DAG reruns, resumes and refuses, on a tiny configuration."""

import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from replication.files import read_json
from replication.studies import provenance
from tests.job_training import TINY, copy_project, snakemake, snakemake_command

pytestmark = pytest.mark.slow

SUMMARIES = dict.fromkeys(
    ["compare_fits", "make_tables", "draw_figures", "record_environment", "write_report", "all"], 1
)
FITS = {"fit_forests": 3, "score_folds": 3} | SUMMARIES
FIGURES = {"draw_figures": 1, "record_environment": 1, "write_report": 1, "all": 1}
# A fit that takes minutes.
LONG_FIT = ["--config", "samples=[nsw]", "specs=[1]", "variants=[full]", "seeds=[7]", "trees=100000"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A copy of the project, after a run."""
    folder = copy_project(tmp_path_factory.mktemp("tiny") / "a checkout")
    (folder / "printed").write_text(snakemake(folder, *TINY, root=folder))
    return folder


@pytest.fixture
def checkout(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


@pytest.fixture
def deposit(checkout):
    """As a journal's archive holds it: without Snakemake's records, and with one date on every file."""
    shutil.rmtree(checkout / ".snakemake")
    for path in checkout.rglob("*"):
        os.utime(path, (1e9, 1e9))
    return checkout


def planned_jobs(folder, *settings, env=None):
    printed = snakemake(folder, "--dry-run", *TINY, *settings, root=folder, env=env)
    return {rule: int(count) for rule, count in re.findall(r"^(?!total)(\w+) +(\d+)$", printed, re.MULTILINE)}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_does_nothing(checkout):
    assert "Nothing to be done" in snakemake(checkout, *TINY, root=checkout)


def test_the_screen_shows_progress_and_the_log_shows_the_jobs(finished):
    printed = (finished / "printed").read_text()
    assert "16 of 16 steps" in printed
    assert "rule fit_forests" not in printed
    assert "Out of date" not in printed
    (log,) = finished.glob(".snakemake/log/*")
    assert log.name in printed
    assert "rule fit_forests" in log.read_text()


@pytest.mark.parametrize(("options", "detailed"), [([], False), (["-p"], True), (["--verbose"], True)])
def test_an_error_is_always_shown_and_the_jobs_on_request(checkout, options, detailed):
    (checkout / "results/tables/table3.md").unlink()
    (checkout / "results/tables/.partial.table3.md").mkdir()
    printed = snakemake(checkout, *options, *TINY, root=checkout, check=False)
    assert "Error in rule make_tables" in printed
    assert "error: [Errno" in printed
    assert ("localrule make_tables" in printed) == detailed


def test_newer_dates_on_unchanged_files_rerun_nothing(deposit):
    for path in [*deposit.glob("data/*/*"), *deposit.glob("results/samples/**/*.csv")]:
        path.touch()
    assert planned_jobs(deposit) == {}


def test_another_python_is_named_as_the_reason(deposit):
    for path in deposit.rglob(f"*{provenance.SUFFIX}"):
        record = provenance.read_record(path)
        provenance.write_record(path, record._replace(versions=record.versions | {"python": "3.0.1"}))
    printed = snakemake(deposit, "--dry-run", *TINY, root=deposit)
    reason = f"fit_forests (versions): python was 3.0.1, and is now {platform.python_version()}\n"
    assert printed.count(reason) == 1


def test_touch_is_refused_and_changes_nothing(deposit):
    printed = snakemake(deposit, "--touch", *TINY, "trees=21", root=deposit, check=False)
    assert "--touch does not apply" in printed
    assert {path.stat().st_mtime for path in deposit.glob("results/**/*.*")} == {1e9}


def test_altered_data_never_reach_the_report(finished, checkout):
    path = checkout / "data/robustness/permutation_tests.csv"
    path.write_text(path.read_text().replace("0.0", "0.9"))
    printed = snakemake(checkout, *TINY, root=checkout, check=False)
    assert "data/robustness/permutation_tests.csv differs" in printed
    assert "Traceback" not in printed
    assert contents(checkout / "results") == contents(finished / "results")


def test_a_changed_setting_reruns_what_it_affects(checkout):
    assert planned_jobs(checkout, "trees=21") == FITS
    assert planned_jobs(checkout, "seeds=[7,8,9]") == {"fit_forests": 1, "score_folds": 1} | SUMMARIES
    assert planned_jobs(checkout, "seeds=[7]") == SUMMARIES


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("rcompat/quicksort.py", FITS),
        ("debiased/riesz.py", {"fit_riesz": 1, "score_folds": 3} | SUMMARIES),
        ("studies/job_training/figures.py", FIGURES),
        ("cli/inspect_fit.py", {}),
    ],
)
def test_changed_source_reruns_what_it_affects(deposit, source, expected):
    with (deposit / "replication" / source).open("a") as file:
        file.write("EDITED = True\n")
    assert planned_jobs(deposit) == expected


def test_without_snakemakes_records_a_changed_setting_still_reruns(deposit):
    assert planned_jobs(deposit) == {}
    assert planned_jobs(deposit, "trees=21") == FITS
    printed = snakemake(deposit, *TINY, "trees=21", root=deposit)
    assert read_json(deposit / "results/fits/nsw/spec1/full/seed8/fit.json")["trees"] == 21
    assert "Out of date: fit_forests (settings): trees was 20, and is now 21" in printed
    assert "PARTIAL" in printed
    assert f"The report is {deposit / 'results/report.html'}" in printed


def test_an_edited_result_is_made_again(deposit):
    (deposit / "results/figures/atets.pdf").write_text("edited")
    os.utime(deposit / "results/figures/atets.pdf", (1e9, 1e9))
    assert planned_jobs(deposit) == FIGURES


def test_a_changed_library_reruns_the_jobs_that_use_it(deposit, tmp_path):
    def with_another(library):
        """An environment in which the library reports another version."""
        folder = tmp_path / library / f"{library}-99.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {library}\nVersion: 99\n")
        return os.environ | {"PYTHONPATH": str(folder.parent)}

    assert planned_jobs(deposit, env=with_another("jinja2")) == {"write_report": 1, "all": 1}
    snakemake(deposit, *TINY, root=deposit, env=with_another("llvmlite"))
    results = deposit / "results"
    assert read_json(results / "environment.json")["llvmlite"] == "99"
    record = read_json(results / "fits/nsw/spec1/full/seed7/predictions.provenance.json")
    assert (record["versions"]["llvmlite"], record["settings"]["trees"]) == ("99", 20)


def run_without_a_home(folder, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder in a file
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG", "MPL"))}
    environment["HOME"] = str(tmp_path / "file/home")
    command = [sys.executable, "-c", "from replication.cli.main import main; exit(main())", "run", *TINY]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_command_runs_without_a_writable_home(checkout, tmp_path):
    (checkout / "results/report.html").unlink()
    done = run_without_a_home(checkout, tmp_path)
    assert done.returncode == 0, done.stderr
    assert "The report is" in done.stdout
    assert "file/home" not in done.stderr


def test_a_folder_that_cannot_be_written_in_is_named(tmp_path):
    (tmp_path / ".snakemake").touch()
    for printed in (snakemake(tmp_path, check=False), run_without_a_home(tmp_path, tmp_path).stderr):
        assert str(tmp_path) in printed.splitlines()[-1]
        assert "Traceback" not in printed


def start_long_fit(folder, command):
    """A run that has begun to fit, and the processes that it has started."""
    log = folder / "logs/fit_forests/nsw/spec1/full/seed7.log"
    log.unlink()
    run = subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # under nohup it is born ignored
    )
    while not log.exists():
        assert run.poll() is None
        time.sleep(0.05)
    return run, psutil.Process(run.pid).children(recursive=True)


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_any_signal_stops_the_run_and_its_jobs(checkout, stop):
    script = "from replication.cli.main import main; main()"
    run, children = start_long_fit(checkout, [sys.executable, "-c", script, "run", *LONG_FIT])
    try:
        run.send_signal(getattr(signal, stop))
        assert run.wait(timeout=10) == -getattr(signal, stop)
        assert children == []
    finally:
        run.kill()


def test_an_orphaned_job_ends_when_another_run_starts(finished, checkout):
    # Without the default profile each job is a process of its own, as it is on a cluster.
    command = snakemake_command("--workflow-profile", "none", *LONG_FIT, root=checkout)
    run, orphans = start_long_fit(checkout, command)
    run.kill()
    run.wait()

    def running():
        return [job for job in orphans if job.is_running() and job.status() != psutil.STATUS_ZOMBIE]

    try:
        assert running()
        snakemake(checkout, *TINY, root=checkout)
        assert not running()
    finally:
        for job in running():
            job.kill()
    assert contents(checkout / "results") == contents(finished / "results")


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
