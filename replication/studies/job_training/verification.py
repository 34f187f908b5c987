"""Rebuild the study's numbers from the raw data and the forests' predictions, and compare them with the paper's."""

from pathlib import Path
from tempfile import TemporaryDirectory

from replication.files import read_json
from replication.studies.checks import UNREADABLE, Findings, check_summary, describe
from replication.studies.job_training.agreement import compare_with_paper, new_findings
from replication.studies.job_training.claims import claim_table
from replication.studies.job_training.comparisons import comparison_table, estimate_table
from replication.studies.job_training.integrity import rebuild_fits
from replication.studies.job_training.layout import planned_fits
from replication.studies.job_training.recomputation import check_preparation, check_refits, prepare
from replication.studies.job_training.tables import TABLES
from replication.studies.settings import checked_config

_RUN = "Run `snakemake --cores all` (or `replication run --cores all`) first."


def verify(results: Path, data: Path, refit: bool = False) -> Findings:
    """The first fit's forests are always grown again, and with `refit` those of every fit."""
    findings = new_findings(results)
    try:
        settings = checked_config(read_json(results / "settings.json"))
    except UNREADABLE as error:
        findings.origin = ""
        findings.require("Files", results / "settings.json", False, f"{describe(error)}. {_RUN}")
        return findings

    fits, trees = planned_fits(settings), settings["trees"]
    with TemporaryDirectory() as temporary:
        again = Path(temporary)
        for sample in settings["samples"]:
            prepare(sample, settings["specs"], data, again / "samples" / sample)
            check_preparation(findings, again / "samples" / sample, results / "samples" / sample)
        check_refits(findings, fits if refit else fits[:1], trees, again, results)
        scores, sizes = rebuild_fits(findings, fits, trees, again, results)
    if len(scores) < len(fits):
        findings.unchecked.append("The tables and estimates, because some fits could not be read.")
        return findings

    estimates, comparisons = estimate_table(scores, sizes), comparison_table(scores, settings["seeds"][0])
    summaries = {"estimates": estimates, "comparisons": comparisons}
    summaries |= {f"tables/{name}": build(estimates, comparisons) for name, build in TABLES.items()}
    summaries["tables/claims"] = claim_table(estimates, comparisons, data / "published")
    for name, frame in summaries.items():
        check_summary(findings, results / f"{name}.csv", frame)
    compare_with_paper(findings, estimates, comparisons, settings, data / "published")
    return findings
