"""Rebuild the study's numbers from its fold files, and compare them with the paper's."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from replication.files import read_json
from replication.frames import read_frame
from replication.studies.checks import UNREADABLE, Check, Findings, check_summary
from replication.studies.job_training.claims import claim_table
from replication.studies.job_training.comparisons import comparison_table, estimate_table
from replication.studies.job_training.integrity import rebuild_case
from replication.studies.job_training.layout import PAPER_SETTINGS, Fit, case_label, planned_fits
from replication.studies.job_training.tables import CASE, TABLES, printed

TOLERANCE = 1e-6
_TITLES = {"table3": "Table 3", "table4": "Table 4"}
_CLAIMS = "In-text claims"


def verify(results: Path, data: Path, refit: bool = False) -> Findings:
    """`refit` has no effect: this study has no shipped results, so what is checked is always a fresh run."""
    findings = Findings("Job training", source=str(results), shown=(*_TITLES.values(), _CLAIMS))
    try:
        settings = read_json(results / "settings.json")
        fits = planned_fits(settings)
    except UNREADABLE:
        problem = (
            "holds no finished run. Run `snakemake --cores all` (or `replication run --cores all`) first."
        )
        findings.require("Files", results, False, problem)
        return findings

    scores, sizes = {}, {}
    for _, case in groupby(fits, key=lambda fit: (fit.sample, fit.spec)):
        for fit, rebuilt in rebuild_case(findings, list(case), settings["trees"], results, data).items():
            scores[fit], sizes[fit] = rebuilt
    if len(scores) < len(fits):
        findings.unchecked.append("The tables and estimates, because some fits could not be read.")
        return findings

    estimates = estimate_table(scores, sizes)
    comparisons = comparison_table(scores, settings["seeds"][0])
    tables = {name: build(estimates, comparisons) for name, build in TABLES.items()}
    claims = claim_table(estimates, comparisons, data / "published")
    summaries = {"estimates": estimates, "comparisons": comparisons, "tables/claims": claims}
    for name, frame in (summaries | {f"tables/{name}": table for name, table in tables.items()}).items():
        check_summary(findings, results / f"{name}.csv", frame)

    if settings["trees"] != PAPER_SETTINGS["trees"]:
        findings.unchecked.append(f"Every published value: the run has {settings['trees']} trees, not 1,000.")
        return findings
    _check_estimates(findings, estimates, data / "published")
    for name, table in tables.items():
        _check_cells(findings, name, table, settings, data / "published")
    if set(fits) == set(planned_fits(PAPER_SETTINGS)):
        findings.checks += [
            Check(_CLAIMS, c.claim, c.paper == c.ours, c.paper, c.ours) for c in claims.itertuples()
        ]
    else:
        findings.unchecked.append("The in-text claims, which range over exactly the paper's 54 fits.")
    return findings


def _check_estimates(findings: Findings, estimates: pd.DataFrame, published: Path) -> None:
    key = list(Fit._fields)
    author = read_frame(published / "author_estimates.csv").set_index(key)
    ours = estimates.set_index(key)
    shared = [fit for fit in author.index if fit in ours.index]
    for fit in shared:
        for column in author.columns:
            paper, found = float(author.loc[fit, column]), float(ours.loc[fit, column])
            group = "Author's estimates, to 1e-6" if column in ("atet", "se") else "Author's columns and mtry"
            close = abs(paper - found) <= TOLERANCE
            findings.checks.append(Check(group, f"{Fit(*fit)} {column}", close, repr(paper), repr(found)))
    if len(shared) < len(author):
        findings.unchecked.append(
            f"{len(author) - len(shared)} of the author's {len(author)} estimates: not run."
        )


def _check_cells(
    findings: Findings, name: str, table: pd.DataFrame, settings: Mapping[str, Any], published: Path
) -> None:
    paper = read_frame(published / f"{name}.csv").set_index(CASE).stack()
    ours = table.set_index(CASE).stack().dropna()
    seeds, paper_seeds = settings["seeds"], PAPER_SETTINGS["seeds"]
    skipped = 0
    for (sample, spec, column), value in paper.items():
        same_seeds = seeds[0] == paper_seeds[0] and (
            not column.startswith("seed") or sorted(seeds) == paper_seeds
        )
        if same_seeds and (sample, spec, column) in ours.index:
            expected, found = printed(column, value), printed(column, ours[sample, spec, column])
            cell = f"{case_label(sample, spec)} {column}"
            findings.checks.append(Check(_TITLES[name], cell, expected == found, expected, found))
        else:
            skipped += 1
    if skipped:
        findings.unchecked.append(
            f"{skipped} of the {len(paper)} cells of {_TITLES[name]}: not run with the paper's fits and seeds."
        )
