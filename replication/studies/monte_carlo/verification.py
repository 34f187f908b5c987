"""Rebuild Tables 1 and 2 from the replications, and compare them with the paper's."""

from pathlib import Path

from replication.studies.checks import Check, Findings
from replication.studies.monte_carlo.summary import (
    COLUMN_FORESTS,
    FALSE_ALARM_RATE,
    STANDARD_ERRORS,
    beside_paper,
    has_papers_design,
    printed,
    summarise,
)
from replication.studies.simulations import check_refits, open_results
lazy from replication.studies.monte_carlo.replications import replicate

_COLUMNS = ["design", "columns", "forest", "mse_1", "largest_gap"]


def verify(results: Path, data: Path, refit: bool = False) -> Findings:
    findings = Findings("Monte Carlo", shown=("Table 1", "Table 2"))
    findings.tolerances = dict.fromkeys(
        findings.shown,
        f"{STANDARD_ERRORS:.2f} standard errors, for a false-alarm rate of {FALSE_ALARM_RATE:.0%} over both tables",
    )
    found = open_results(findings, "monte_carlo", _COLUMNS, results, data)
    if found is None:
        return findings
    for forest in dict.fromkeys(
        ["classes", *found.table["forest"][~found.table["forest"].isin(COLUMN_FORESTS)]]
    ):
        gaps = found.table.query("design == 'paper' and forest == @forest")["largest_gap"]
        identical = len(gaps) >= (found.replications if forest == "classes" else 1) and (gaps == 0).all()
        findings.require("Invariance", forest, identical, "is not identical under both representations")
    if has_papers_design(found):
        for cell in beside_paper(summarise(found.table), data / "published").itertuples():
            name = f"p = {cell.columns}, {cell.forest}, {cell.measure}"
            paper, ours = (
                printed(cell.measure, cell.paper, cell.paper_se),
                printed(cell.measure, cell.mean, cell.se),
            )
            agrees = cell.agrees and cell.replications == found.replications
            findings.checks.append(Check(f"Table {cell.table}", name, bool(agrees), paper, ours))
    else:
        findings.unchecked.append("Tables 1 and 2: the Monte Carlo was not run at the paper's sizes.")
    if refit:
        check_refits(findings, found, replicate)
    return findings
