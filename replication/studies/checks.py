"""What the verifier finds for one study."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

lazy import pandas as pd

from replication.studies.shipped import data_problems
lazy from replication.frames import read_frame

UNREADABLE = (OSError, ValueError, KeyError, IndexError, TypeError, AttributeError)
_RELATIVE, _ABSOLUTE = 1e-12, 1e-9


class Check(NamedTuple):
    group: str  # what is being checked, such as "Table 3"
    name: str  # the cell or file
    passed: bool
    paper: str = ""  # what was expected
    ours: str = ""  # what was found


class Tally(NamedTuple):
    group: str
    tolerance: str
    passed: str  # such as "83 of 84"


@dataclass
class Findings:
    study: str
    source: str = ""  # where the checked results come from
    origin: str = ""  # "fresh" or "shipped", for a study that has results
    checks: list[Check] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # what could not be checked, and why
    notes: list[str] = field(default_factory=list)  # what a reader should know, but is no gap in the verdict
    remedies: list[str] = field(default_factory=list)  # not for the report, as they name paths
    tolerances: dict[str, str] = field(default_factory=dict)  # by group; the others must agree exactly
    shown: tuple[str, ...] = ()  # the groups that are printed in full with --verbose

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    def tallies(self) -> list[Tally]:
        passed: dict[str, list[bool]] = {}
        for check in self.checks:
            passed.setdefault(check.group, []).append(check.passed)
        return [
            Tally(group, self.tolerances.get(group, "none"), f"{sum(each)} of {len(each)}")
            for group, each in passed.items()
        ]

    def require(self, group: str, name: object, passed: object, problem: str) -> bool:
        """Record a check that has no published value, and return whether it passed."""
        self.checks.append(Check(group, str(name), bool(passed), ours="" if passed else problem))
        return bool(passed)


def check_inputs(data: Path) -> Findings:
    """Compare the raw data, the published values and the shipped results with their recorded checksums."""
    findings = Findings("Inputs", source=str(data))
    for name, problem in data_problems(data).items():
        findings.require("Checksums", f"{data.name}/{name}", not problem, problem)
    return findings


def check_summary(findings: Findings, path: Path, rebuilt: pd.DataFrame) -> None:
    findings.tolerances["Summaries"] = f"{_ABSOLUTE:g} absolute plus {_RELATIVE:g} relative"
    problem = ""
    try:
        pd.testing.assert_frame_equal(
            read_frame(path), rebuilt, check_dtype=False, rtol=_RELATIVE, atol=_ABSOLUTE
        )
    except AssertionError:
        problem = "differs from the table rebuilt from its sources"
    except UNREADABLE as error:
        problem = describe(error)
    findings.require("Summaries", path, not problem, problem)


def describe(error: Exception) -> str:
    return (
        f"{error.filename} is missing" if isinstance(error, FileNotFoundError) else f"cannot be read: {error}"
    )
