"""Checks that the tables, figures and report show the verified numbers, and that no file changed after its job."""

import html
import re
from collections.abc import Callable
from pathlib import Path

from replication.files import read_json
from replication.project import DATA, DISTRIBUTION
from replication.rendering.tables import Table
from replication.sources import source_digest
from replication.studies import provenance
from replication.studies.checks import UNREADABLE, Findings, describe
from replication.studies.exhibits import Exhibits, TableExhibit, rendered
from replication.studies.job_training import figures, formatting
from replication.studies.monte_carlo import report as monte_carlo
from replication.studies.report import report_page
from replication.studies.robustness import report as robustness
from replication.studies.shipped import SHIPPED_STUDIES, locate, results_digests
from replication.studies.theory import report as theory

_LONG_STUDIES = {
    "monte_carlo": monte_carlo.exhibits,
    "theory": theory.exhibits,
    "robustness": robustness.exhibits,
}
_RENDERED, _RECORDS = "Tables, figures and report, rendered again", "Provenance records"
_REMEDY = "Running its Snakemake target again renews it"


def verify(results: Path) -> Findings:
    findings = Findings("Files that people read", str(results))
    fresh = [study for study in _LONG_STUDIES if locate(study, results, DATA)[1] == "fresh"]
    recorded = _has_records(findings, results)
    _check_study(findings, results, results, _main_exhibits, recorded)
    for study in fresh:
        has_records = any((results / study).glob(f"*{provenance.SUFFIX}"))
        _check_study(findings, results, results / study, _LONG_STUDIES[study], has_records)
    for study in _LONG_STUDIES:
        if study not in fresh and any((results / study).glob(f"*{provenance.SUFFIX}")):
            findings.require("Files", results / study / "settings.json", False, "is missing")
    findings.checks = list(dict.fromkeys(findings.checks))  # studies share ancestors
    return findings


def _main_exhibits(results: Path) -> Exhibits:
    return {**formatting.exhibits(results), **figures.exhibits(results)}


def _has_records(findings: Findings, results: Path) -> bool:
    """Release 0.2.0 wrote none, and left its own name out of environment.json."""
    try:
        named = DISTRIBUTION in read_json(results / "environment.json")
    except UNREADABLE as error:
        named = findings.require("Files", results / "environment.json", False, describe(error))
    return named or any(results.glob(f"*{provenance.SUFFIX}"))


def _check_study(
    findings: Findings, results: Path, folder: Path, exhibits_in: Callable[[Path], Exhibits], recorded: bool
) -> None:
    files: dict[Path, bytes] = {}
    tables: dict[Path, list[Table]] = {}
    try:
        for stem, exhibit in exhibits_in(folder).items():
            contents = rendered(stem, exhibit)
            files |= contents
            if isinstance(exhibit, TableExhibit):
                tables |= {path: [exhibit.formatted] for path in contents if path.suffix != ".csv"}
        if folder == results:
            tables[results / "report.html"] = [
                found for path, (found,) in tables.items() if path.suffix == ".md"
            ]
            files[results / "report.html"] = report_page(results).encode()
    except UNREADABLE as error:
        findings.require(_RENDERED, folder, False, f"cannot be rendered, as a source {describe(error)}")

    if recorded:
        report = [results / "report.html"] if folder == results else []
        makers = _check_records(findings, [*files, *report], results)
    else:
        findings.notes.append(
            f"{folder} has no provenance records, like the results of 0.2.0. Where the layout has changed since, "
            "the rows of the tables were checked, and not the text around them."
        )
        makers, files = {}, {path: files[path] for path in files if path.suffix != ".pdf" or path.exists()}
    others = [
        path
        for path, content in files.items()
        if _check_rendering(findings, path, content, tables.get(path, []), makers.get(path), results)
    ]
    if (page := results / "report.html") in others and page in makers:
        _note_other_studies(findings, makers[page], results)
    others = [path for path in others if path in makers and not makers[path].is_from_this_software]
    if others:
        findings.notes.append(
            "Made by other software, and so checked by their records and their tables' rows: "
            f"{', '.join(map(str, others))}. Running Snakemake again renews them."
        )


def _check_records(findings: Findings, files: list[Path], results: Path) -> dict[Path, provenance.Record]:
    """Follow the records back from the files. Returns the record of each file that has one."""
    records = {}
    for path, found in provenance.lineage(files, results):
        if isinstance(found, Exception):
            findings.require(_RECORDS, path, False, describe(found))
        else:
            records[path] = found
    makers, written = {}, {}
    for record in records.values():
        for name, expected in record.outputs.items():
            file = results / name
            makers[file], written[name] = record, expected
            if file.is_file():
                intact = provenance.checksum(file) == expected
                findings.require(_RECORDS, file, intact, "was changed after its job wrote it")
            else:
                findings.require(_RECORDS, file, False, "is missing")
    for path, record in records.items():
        _check_data_read(findings, record)
        outdated = [name for name, read in record.inputs.items() if written.get(name, read) != read]
        findings.require(
            _RECORDS, path, not outdated, f"its job read another {''.join(outdated[:1])}. {_REMEDY}"
        )
    return makers


def _check_data_read(findings: Findings, record: provenance.Record) -> None:
    """A changed input is a mismatch even if data/SHA256SUMS was changed with it."""
    other_release = record.source != source_digest(provenance.module_of(record.stage))
    for name, read in record.inputs.items():
        if name.startswith(provenance.FROM_DATA):
            file = DATA / name.removeprefix(provenance.FROM_DATA)
            if other_release and file.parent.name in SHIPPED_STUDIES:
                continue  # each release ships its own; `_note_other_studies` says if they differ
            same = file.is_file() and provenance.checksum(file) == read
            findings.require(_RECORDS, name, same, "has changed since these results were made from it")


def _note_other_studies(findings: Findings, report: provenance.Record, results: Path) -> None:
    for then, now in zip(report.settings["studies"], results_digests(results, DATA), strict=True):
        if then != now:
            study = now.split()[0]
            findings.notes.append(
                f"{results / 'report.html'} shows other results than those in {locate(study, results, DATA)[0]}, "
                "which are the ones checked here. Running Snakemake again renews it."
            )


def _check_rendering(
    findings: Findings,
    path: Path,
    content: bytes,
    tables: list[Table],
    maker: provenance.Record | None,
    results: Path,
) -> bool:
    """Returns whether the file passed although this software renders it otherwise."""
    if not path.is_file():
        return findings.require(_RENDERED, path, False, "is missing")
    stored = path.read_bytes()
    same_studies = maker and maker.settings.get("studies") in (None, results_digests(results, DATA))
    if stored == content or (maker and maker.is_from_this_software and same_studies):
        findings.require(_RENDERED, path, stored == content, "differs from what the verified numbers give")
        return False
    if not tables and not maker:
        findings.unchecked.append(f"{path}: it differs from what this software renders, and has no record.")
        return False
    shown = _words(stored.decode(errors="replace"))
    rows = [row for table in tables for panel in table.panels.values() for row in panel.to_numpy()]
    absent = [text for row in rows if _words(text := " ".join(map(str, row))) not in shown]
    return findings.require(_RENDERED, path, not absent, f"lacks the row {''.join(absent[:1])!r}")


def _words(text: str) -> str:
    """The words and signed numbers of a Markdown, LaTeX or HTML text, without its markup."""
    plain = re.sub(r"<[^>]*>|\\begin\{tabular\}\[.\]\{@\{\}.@\{\}\}|\\end\{tabular\}", " ", text)
    return " " + " ".join(re.findall(r"[-+]?\w+(?:[.,]\d+)*", html.unescape(plain).replace("$-$", "-"))) + " "
