"""`report.html`: every study on one page."""

from pathlib import Path

import pandas as pd

from replication.files import read_json
from replication.rendering.page import Section, write_page
from replication.rendering.tables import Table
from replication.studies.job_training import report as job_training
from replication.studies.monte_carlo import report as monte_carlo
from replication.studies.robustness import report as robustness
from replication.studies.theory import report as theory

# Each takes the results folder.
SECTIONS = [
    job_training.section,
    robustness.section,
    monte_carlo.section,
    theory.section,
]


def write_report(environment: Path, report: Path) -> None:
    versions = pd.DataFrame(read_json(environment).items(), columns=["Component", "Version"])
    software = Section("Software", [Table("Versions and platform", {"": versions}, text_columns=2)])
    sections = [*(section(report.parent) for section in SECTIONS), software]
    write_page(report, "Replication of Niu (2026), Representation Multiplicity in Causal Forests", sections)
