"""Checks that the tables, figures and report show the verified numbers."""

import html
import re
from collections.abc import Callable
from pathlib import Path

from replication import __version__
from replication.project import DATA
from replication.rendering.tables import Table
from replication.studies import provenance
from replication.studies.checks import UNREADABLE, Findings, describe
from replication.studies.exhibits import Exhibits, TableExhibit, rendered
from replication.studies.job_training import figures, formatting
from replication.studies.monte_carlo import report as monte_carlo
from replication.studies.report import report_page
from replication.studies.robustness import report as robustness
from replication.studies.shipped import locate
from replication.studies.staleness import has_records, report_settings
from replication.studies.theory import report as theory

_LONG_STUDIES = {
    "monte_carlo": monte_carlo.exhibits,
    "theory": theory.exhibits,
    "robustness": robustness.exhibits,
}
_RENDERED = "Tables, figures and report, rendered again"


def verify(results: Path) -> Findings:
    findings = Findings("Files that people read", str(results))
    _check_study(findings, results, results, _main_exhibits)
    for study, exhibits in _LONG_STUDIES.items():
        if locate(study, results, DATA)[1] == "fresh":
            _check_study(findings, results, results / study, exhibits)
    return findings


def _main_exhibits(results: Path) -> Exhibits:
    return {**formatting.exhibits(results), **figures.exhibits(results)}


def _check_study(
    findings: Findings, results: Path, folder: Path, exhibits_in: Callable[[Path], Exhibits]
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

    if has_records(folder):
        records = [
            found for _, found in provenance.lineage(files, results) if isinstance(found, provenance.Record)
        ]
        makers = {results / name: record for record in records for name in record.outputs}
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
        _note_outdated_report(findings, makers[page], results)
    others = [
        path
        for path in others
        if path in makers and makers[path].release == __version__ and not makers[path].is_from_this_software
    ]
    if others:
        findings.notes.append(
            "Made by other software, and so checked by their records and their tables' rows: "
            f"{', '.join(map(str, others))}. Running Snakemake again renews them."
        )


def _note_outdated_report(findings: Findings, report: provenance.Record, results: Path) -> None:
    page, settings = results / "report.html", report_settings(results)
    for then, now in zip(report.settings["studies"], settings["studies"], strict=True):
        if then != now:
            findings.notes.append(
                f"{page} shows other results than those in {locate(now.split()[0], results, DATA)[0]}, "
                "which are the ones checked here. Running Snakemake again renews it."
            )
    if report.settings.get("caveats", []) != settings["caveats"]:
        findings.notes.append(f"The verdict in {page} is that of the run that wrote it, and not today's.")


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
    if stored == content or (maker and _renders_alike_today(maker, path, results)):
        findings.require(_RENDERED, path, stored == content, "differs from what the verified numbers give")
        return False
    if not tables and not maker:
        findings.unchecked.append(f"{path}: it differs from what this software renders, and has no record.")
        return False
    shown = _words(stored.decode(errors="replace"))
    rows = [row for table in tables for panel in table.panels.values() for row in panel.to_numpy()]
    absent = [text for row in rows if _words(text := " ".join(map(str, row))) not in shown]
    return findings.require(_RENDERED, path, not absent, f"lacks the row {''.join(absent[:1])!r}")


def _renders_alike_today(maker: provenance.Record, path: Path, results: Path) -> bool:
    is_report = path == results / "report.html"
    return maker.is_from_this_software and (not is_report or maker.settings == report_settings(results))


def _words(text: str) -> str:
    """The words and signed numbers of a Markdown, LaTeX or HTML text, without its markup."""
    plain = re.sub(r"<[^>]*>|\\begin\{tabular\}\[.\]\{@\{\}.@\{\}\}|\\end\{tabular\}", " ", text)
    return " " + " ".join(re.findall(r"[-+]?\w+(?:[.,]\d+)*", html.unescape(plain).replace("$-$", "-"))) + " "
