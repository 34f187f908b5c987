"""`report.html`: the verdict, and every study, on one page."""

from pathlib import Path

import pandas as pd

from replication.files import read_json, write_text
from replication.project import DATA
from replication.rendering.page import Section, as_html
from replication.rendering.tables import Table
from replication.studies import staleness
from replication.studies.checks import Findings, check_inputs
from replication.studies.job_training import agreement
from replication.studies.job_training import report as job_training
from replication.studies.monte_carlo import report as monte_carlo
from replication.studies.monte_carlo.verification import verify as verify_monte_carlo
from replication.studies.robustness import report as robustness
from replication.studies.robustness.verification import verify as verify_robustness
from replication.studies.shipped import back_to_shipped
from replication.studies.theory import report as theory
from replication.studies.theory.verification import verify as verify_theory
from replication.studies.verdict import origins, problems, remedies, verdict_on

# Each takes the results folder.
SECTIONS = [job_training.section, robustness.section, monte_carlo.section, theory.section]
# Each takes the results folder, the data folder, and whether to recompute some of the results.
LONG_STUDIES = {"monte_carlo": verify_monte_carlo, "theory": verify_theory, "robustness": verify_robustness}
_TITLE = "Replication of Niu (2026), Representation Multiplicity in Causal Forests"


def write_report(results: Path) -> None:
    write_text(results / "report.html", report_page(results))


def report_page(results: Path) -> str:
    versions = pd.DataFrame(read_json(results / "environment.json").items(), columns=["Component", "Version"])
    table = Table("What made the job-training results", {"": versions}, text_columns=2)
    sections = [_verdict(results), *(section(results) for section in SECTIONS), Section("Software", [table])]
    return as_html(_TITLE, sections)


def headline(results: Path) -> list[str]:
    """The verdict, the main result and what stands in the way, in a few sentences."""
    studies = [*_comparisons(results), staleness.beside_the_run(results)]
    return [*_headline(studies, results), *problems(studies), *remedies(studies)]


def long_studies(results: Path, refit: bool = False) -> list[Findings]:
    studies = {name: verify(results, DATA, refit) for name, verify in LONG_STUDIES.items()}
    for name, findings in studies.items():
        if findings.origin == "fresh" and (findings.failures or findings.unchecked):
            findings.remedies.append(back_to_shipped(name, results))
    return list(studies.values())


def _comparisons(results: Path) -> list[Findings]:
    return [check_inputs(DATA), agreement.of_stored_estimates(results, DATA), *long_studies(results)]


def _headline(studies: list[Findings], results: Path) -> list[str]:
    return [verdict_on(studies).sentence, *agreement.summary(studies[1], results), origins(studies)]


def _verdict(results: Path) -> Section:
    studies = _comparisons(results)
    rows = [[study.study, *tally] for study in studies for tally in study.tallies()]
    checks = Table(
        "The checks behind the verdict",
        {"": pd.DataFrame(rows, columns=["Study", "Check", "Tolerance", "Passed"])},
        "They compare the stored results with the paper. python verify_replication.py also recomputes those results "
        "from the raw data, refits a forest, and checks every table and figure and this page.",
        text_columns=3,
    )
    studies.append(staleness.beside_the_run(results))
    return Section("Verdict", [*_headline(studies, results), *problems(studies), checks])
