"""How the study's estimates compare with the paper's tables and claims, and with the author's unrounded values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from replication.files import read_json
from replication.frames import read_frame
from replication.studies.checks import Check, Findings
from replication.studies.job_training.claims import NOT_COMPUTED, claim_table
from replication.studies.job_training.layout import PAPER_SETTINGS, Fit, case_label, planned_fits
from replication.studies.job_training.tables import CASE, TABLES, printed

TOLERANCE = 1e-6
_TITLES = {"table3": "Table 3", "table4": "Table 4"}
_CLAIMS = "In-text claims"
_ESTIMATES = "Author's estimates, to 1e-6"


def new_findings(results: Path) -> Findings:
    shown = (*_TITLES.values(), _CLAIMS)
    tolerances = dict.fromkeys(shown, "the printed digits") | {_ESTIMATES: f"{TOLERANCE:g} dollars"}
    return Findings("Job training", str(results), "fresh", shown=shown, tolerances=tolerances)


def of_stored_estimates(results: Path, data: Path) -> Findings:
    findings = new_findings(results)
    fits = read_frame(results / "estimates.csv"), read_frame(results / "comparisons.csv")
    compare_with_paper(findings, *fits, read_json(results / "settings.json"), data / "published")
    return findings


def cells_matched(findings: Findings) -> list[str]:
    """One sentence, or none if no cell was compared."""
    cells = [check.passed for check in findings.checks if check.group in _TITLES.values()]
    return [f"{sum(cells)} of {len(cells)} cells of Tables 3 and 4 have the paper's digits."] if cells else []


def summary(findings: Findings, results: Path) -> list[str]:
    """The agreement with the paper and the main result, in a sentence each if the run has them."""
    sentences = cells_matched(findings)
    ours = read_frame(results / "tables" / "claims.csv", index_col="name")["ours"]
    if NOT_COMPUTED not in (ours["sign_changes"], ours["seed_sign_changes"]):
        sentences.append(
            f"Removing the redundant columns changes the sign of {ours['sign_changes']} percent of individual "
            f"contrasts, against {ours['seed_sign_changes']} percent for another seed. It moves the average effect "
            f"on the treated by {ours['changes']} dollars."
        )
    return sentences


def compare_with_paper(
    findings: Findings,
    estimates: pd.DataFrame,
    comparisons: pd.DataFrame,
    settings: Mapping[str, Any],
    published: Path,
) -> None:
    if settings["trees"] != PAPER_SETTINGS["trees"]:
        findings.unchecked.append(f"Every published value: the run has {settings['trees']} trees, not 1,000.")
        return
    _check_estimates(findings, estimates, published)
    for name, build in TABLES.items():
        _check_cells(findings, name, build(estimates, comparisons), settings, published)
    if set(planned_fits(settings)) == set(planned_fits(PAPER_SETTINGS)):
        claims = claim_table(estimates, comparisons, published).itertuples()
        findings.checks += [Check(_CLAIMS, c.claim, c.paper == c.ours, c.paper, c.ours) for c in claims]
    else:
        findings.unchecked.append("The in-text claims, which range over exactly the paper's 54 fits.")


def _check_estimates(findings: Findings, estimates: pd.DataFrame, published: Path) -> None:
    key = list(Fit._fields)
    author = read_frame(published / "author_estimates.csv").set_index(key)
    ours = estimates.set_index(key)
    shared = [fit for fit in author.index if fit in ours.index]
    for fit in shared:
        for column in author.columns:
            paper, found = float(author.loc[fit, column]), float(ours.loc[fit, column])
            group = _ESTIMATES if column in ("atet", "se") else "Author's columns and mtry"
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
