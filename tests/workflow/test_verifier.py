"""The verifier against damaged results, on a tiny configuration."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from replication import __version__
from replication.cli import verify as verifier
from replication.files import read_json, write_json
from replication.frames import read_frame, write_frame
from replication.project import DATA, ROOT
from replication.studies import authenticity, provenance, report, staleness
from replication.studies.job_training import figures
from replication.studies.job_training.comparisons import compare_fits
from replication.studies.job_training.folds import score_fit
from replication.studies.job_training.layout import Fit
from replication.studies.job_training.verification import verify
from tests.job_training import TINY, copy_project, renew_checksums, snakemake
from tests.job_training import run_command as run

pytestmark = pytest.mark.slow

FIT = "fits/nsw/spec1/reduced_fixed/seed7"  # not the one that is refitted by default
PREPARED = [
    "samples/nsw/trimming.csv",
    "samples/nsw/trimming.json",
    *(f"samples/nsw/spec1/{name}" for name in ("dictionary.csv", "classes.json", "riesz.csv", "alpha.csv")),
]
READ_BY_PEOPLE = [
    "tables/table3.md",
    "tables/table3.tex",
    "figures/atets.png",
    "figures/atets.pdf",
    "report.html",
]
# No result rests on the codebook.
DATA_FILES = sorted(
    path.relative_to(DATA).as_posix()
    for path in DATA.rglob("*")
    if path.is_file() and path.name != "README.md"
)
KINDS = [
    *PREPARED,
    *(
        f"{FIT}/{name}"
        for name in ("predictions.csv", "fit.json", "fold3.csv", "predictions.provenance.json")
    ),
    *("estimates.csv", "comparisons.csv", "settings.json", "environment.json", "tables/table3.csv"),
    *READ_BY_PEOPLE,
    "report.provenance.json",
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    snakemake(folder, *TINY)
    return folder / "results"


@pytest.fixture
def results(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "results")


@pytest.fixture(scope="module")
def drawings(finished):
    stems = figures.exhibits(finished).items()
    pictures = {stem.name: authenticity.rendered(stem, figure) for stem, figure in stems}
    return pictures, [section(finished) for section in report.SECTIONS[1:]]


@pytest.fixture
def drawn_once(drawings, monkeypatch):
    """Spare each case the seconds that it takes to draw the same figures again."""
    pictures, sections = drawings
    render = authenticity.rendered

    def rendered(stem, exhibit):
        if stem.name in pictures:
            return {stem.with_suffix(path.suffix): content for path, content in pictures[stem.name].items()}
        return render(stem, exhibit)

    monkeypatch.setattr(verifier, "ProcessPoolExecutor", ThreadPoolExecutor)  # so that the patches apply
    monkeypatch.setattr(authenticity, "rendered", rendered)
    monkeypatch.setattr(report, "SECTIONS", [report.SECTIONS[0], *(lambda _, s=s: s for s in sections)])


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A copy of data/, which the verifier compares with its checksums."""
    monkeypatch.setattr(verifier, "DATA", shutil.copytree(DATA, tmp_path / "data"))
    return verifier.DATA


def change_one_number(path):
    def other_digit(found):
        return b"%d" % (int(found[0]) % 9 + 1)

    header, _, rows = path.read_bytes().partition(b"\n")
    path.write_bytes(header + b"\n" + re.sub(rb"\d", other_digit, rows, count=1))


def edit(path):
    content = path.read_bytes()
    path.write_bytes(content.replace(b"1", b"7"))
    assert path.read_bytes() != content


def forge_records(results):
    """Make every record fit the files as they now are."""
    for path in results.rglob(f"*{provenance.SUFFIX}"):
        record = provenance.read_record(path)
        for files in (record.inputs, record.outputs):
            files |= {name: provenance.checksum(provenance.file_named(name, results)) for name in files}
        provenance.write_record(path, record)


def failures(printed):
    return "\n".join(line for line in printed.splitlines() if line.startswith("Failed"))


def test_an_intact_run_passes_but_is_not_called_a_replication(finished, capsys):
    status, printed = run(capsys, finished, "verify", "--verbose")
    assert status == 0
    assert "Not checked: Every published value: the run has 20 trees" in printed
    assert (
        "Run here: Job training. Shipped with the package, and not run here: Monte Carlo, Theory" in printed
    )
    assert "tolerance: 3.72 standard errors, for a false-alarm rate of 1% over both tables" in printed
    assert "REPLICATED" not in printed
    assert "Note" not in printed


def test_the_kinds_below_are_all_that_a_run_writes(finished):
    def kind(path):
        """Tables, figures, folds and records are each of one kind for each format."""
        if path.name.endswith(provenance.SUFFIX):
            return provenance.SUFFIX
        several = path.parent.name in ("tables", "figures") or path.name.startswith("fold")
        return (path.relative_to(finished).parts[0], path.suffix) if several else path.name

    assert {kind(path) for path in finished.rglob("*.*")} == {kind(finished / name) for name in KINDS}


@pytest.mark.parametrize("damage", [edit, os.remove])
@pytest.mark.parametrize("name", KINDS)
def test_an_edited_or_deleted_file_is_named(results, capsys, drawn_once, name, damage):
    damage(results / name)
    status, printed = run(capsys, results, "verify")
    assert status == 1
    assert str(results / name) in failures(printed)


def test_edits_are_named_even_if_the_records_are_forged(results, capsys):
    for name in PREPARED + READ_BY_PEOPLE:
        edit(results / name)
    forge_records(results)
    failed = failures(run(capsys, results, "verify")[1])
    assert [name for name in PREPARED + READ_BY_PEOPLE if f"{results / name}: " not in failed] == []


@pytest.mark.parametrize("column", ["m0", "m1", "m_observed", "contrast", "alpha", "psi", "outcome", "row"])
def test_each_column_of_a_fold_file_is_rebuilt(results, column):
    path = results / FIT / "fold3.csv"
    fold = read_frame(path)
    fold.loc[10, column] += 1
    write_frame(path, fold)
    assert str(path) in {check.name for check in verify(results, DATA).failures}


@pytest.mark.parametrize(("variant", "refit"), [("full", False), ("reduced_fixed", True)])
def test_invented_predictions_with_consistent_scores_are_caught_by_a_refit(results, variant, refit):
    fit, settings = Fit("nsw", 1, variant, 7), read_json(results / "settings.json")
    path, design = fit.folder(results) / "predictions.csv", fit.design_folder(results)
    write_frame(path, read_frame(path).eval("m1 = m1 + 1"))
    score_fit(design / "dictionary.csv", design / "alpha.csv", path, fit.fold_files(results))
    outputs = [results / name for name in ("estimates.csv", "comparisons.csv", "settings.json")]
    compare_fits(*settings.values(), *outputs)
    failed = verify(results, DATA, refit).failures
    assert [check.name for check in failed if "tables" not in check.name] == [str(path)]


def test_a_result_made_from_an_earlier_input_is_named(results):
    path = results / FIT / "predictions.provenance.json"
    record = provenance.read_record(path)
    provenance.write_record(path, record._replace(inputs=dict.fromkeys(record.inputs, "earlier")))
    assert [check.name for check in staleness.verify(results).failures] == [str(path)]


def test_a_rendering_by_other_software_is_checked_by_its_rows(results, capsys, drawn_once):
    table, path = results / "tables/table3.tex", results / "tables/table3.provenance.json"
    provenance.write_record(path, provenance.read_record(path)._replace(source="another"))
    table.write_text(table.read_text().replace("footnotesize", "small"))
    forge_records(results)
    status, printed = run(capsys, results, "verify")
    assert status == 0
    assert f"their tables' rows: {table}." in printed
    edit(table)
    forge_records(results)
    assert f"{table}: lacks the row 'NSW / 1" in run(capsys, results, "verify")[1]


def test_the_results_of_0_2_0_verify_and_their_edits_are_named(tmp_path, capsys):
    with tarfile.open(ROOT / "tests/releases/0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    results = tmp_path / "results"
    status, printed = run(capsys, results, "verify")
    assert status == 0
    assert "has no provenance records" in printed
    edited = [results / name for name in ("tables/table3.md", "tables/table3.tex", "report.html")]
    for path in [*edited, results / "figures/atets.png"]:
        edit(path)
    printed = run(capsys, results, "verify")[1]
    assert all(str(path) in failures(printed) for path in edited)
    assert f"Not checked: {results / 'figures/atets.png'}" in printed
    (results / "figures/contrasts.png").unlink()
    assert "contrasts.png: is missing" in failures(run(capsys, results, "verify")[1])


def test_unusable_settings_are_named(results, capsys):
    write_json(
        results / "settings.json", read_json(results / "settings.json") | {"specs": ["one"], "trees": 0}
    )
    status, printed = run(capsys, results, "verify")
    assert status == 1
    assert "settings.json" in failures(printed)


@pytest.mark.parametrize("release", ["0.3.0", "0.4.0"])
def test_the_results_of_an_earlier_release_verify_with_a_note(tmp_path, capsys, release):
    with tarfile.open(ROOT / f"tests/releases/{release}-results.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    status, printed = run(capsys, tmp_path / "results", "verify", "--json")
    verdict = json.loads(printed)
    assert (status, verdict["verdict"]) == (0, "partial")  # it has two of the 54 fits
    assert [study["study"] for study in verdict["studies"] if study["unchecked"]] == ["Job training"]
    assert (
        f"Release {release} made the results of the job-training study, and this is {__version__}" in printed
    )
    edit(tmp_path / "results/report.html")
    assert "report.html" in failures(run(capsys, tmp_path / "results", "verify")[1])


@pytest.mark.parametrize("name", DATA_FILES)
def test_one_changed_number_in_any_data_file_is_named(finished, data, capsys, name):
    change_one_number(data / name)
    status, printed = run(capsys, finished, "verify")
    assert status == 1
    (failure,) = failures(printed).splitlines()
    assert f"data/{name}" in failure
    assert "line endings" not in failure


def test_other_line_endings_are_called_that(finished, data, capsys):
    for name in DATA_FILES:
        (data / name).write_bytes((data / name).read_bytes().replace(b"\n", b"\r\n"))
    failed = failures(run(capsys, finished, "verify")[1])
    assert failed.count("only in its line endings") == len(DATA_FILES) - 1  # SHA256SUMS reads the same


def test_a_file_does_not_escape_by_losing_its_checksum(finished, data, capsys):
    listed = data / "SHA256SUMS"
    listed.write_text(re.sub(r".*defect.csv\n", "", listed.read_text()))
    assert "data/robustness/defect.csv: has no checksum" in run(capsys, finished, "verify")[1]
    listed.unlink()
    assert "data/SHA256SUMS: is missing" in run(capsys, finished, "verify")[1]


@pytest.mark.parametrize(
    "shorten",
    [
        lambda table: table[:-1],
        lambda table: table.iloc[:, :-1],
        lambda table: table.iloc[[0, *range(len(table) - 1)]],
    ],
    ids=["without a row", "without a column", "with a row in place of another"],
)
@pytest.mark.parametrize("name", [name for name in DATA_FILES if name.startswith("published")])
def test_no_published_value_can_be_left_out(finished, data, capsys, name, shorten):
    write_frame(data / name, shorten(read_frame(data / name)))
    renew_checksums(data)
    status, printed = run(capsys, finished, "verify")
    assert status == 1
    assert f"data/{name}: holds" in failures(printed)


def test_an_input_changed_together_with_its_checksum_is_named(finished, tmp_path):
    data = copy_project(tmp_path) / "data"
    names = ["raw/cps_controls.csv", "robustness/defect.csv"]
    for name in names:
        change_one_number(data / name)
    renew_checksums(data)
    command = [sys.executable, tmp_path / "verify_replication.py", "--results", finished]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert all(f"data/{name}: has changed since" in done.stdout for name in names)
    assert "other software" not in done.stdout


@pytest.mark.parametrize("command", ["verify", "inspect"])
def test_without_results_the_command_to_run_is_given(tmp_path, capsys, command):
    status, printed = run(capsys, tmp_path, command)
    assert status != 0
    assert "snakemake --cores all" in printed


def test_a_script_without_a_main_guard_can_verify(finished, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"from replication.cli.main import main\nmain(['verify', '--results', {str(finished)!r}])"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout.count("PARTIAL"), done.stderr) == (1, "")


def test_the_worker_limits_its_own_threads(monkeypatch):
    monkeypatch.setattr(authenticity, "verify", lambda _: {pool["num_threads"] for pool in threadpool_info()})
    with threadpool_limits(2):
        assert verifier._check_renderings(None) == {1}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("trees: 2000", "trees: 50", "The setting monte_carlo.trees: workflow/config.yaml has 50"),
        (
            "fold_splits: 10",
            "fold_splits: 3",
            "The setting robustness.fold_splits: workflow/config.yaml has 3",
        ),
        ("trees: 1000", "trees: [", "The settings in workflow/config.yaml, which is missing or not valid"),
        ("trees: 1000", "trees: 20", None),  # as the results have it
        ("batch: 4", "batch: 1", None),  # no result depends on it
    ],
)
def test_only_an_edited_setting_that_the_results_lack_is_named(
    finished, tmp_path, monkeypatch, old, new, named
):
    config = (staleness.WORKFLOW / "config.yaml").read_text()
    assert old in config
    (tmp_path / "config.yaml").write_text(config.replace(old, new))
    monkeypatch.setattr(staleness, "WORKFLOW", tmp_path)
    found = staleness.verify(finished).unchecked
    assert [reason[: len(named or "")] for reason in found] == ([named] if named else [])
