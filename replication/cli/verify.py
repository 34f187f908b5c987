"""The verifier's verdict, as text or JSON."""

import json
from pathlib import Path

from tabulate import tabulate

from replication.project import DATA
from replication.studies.checks import Findings, check_inputs
from replication.studies.job_training import verification as job_training
from replication.studies.monte_carlo import verification as monte_carlo
from replication.studies.robustness import verification as robustness
from replication.studies.theory import verification as theory

# Each takes the results folder, the data folder, and whether to recompute some of what is shipped.
STUDIES = [
    job_training.verify,
    monte_carlo.verify,
    theory.verify,
    robustness.verify,
]
# The exit status and the last line.
VERDICTS = {
    "replicated": (0, "REPLICATED: every check passed."),
    "mismatch": (1, "FAILED: {failures} of {checks} checks did not pass."),
    "partial": (0, "PARTIAL: what could be checked passed, but this run does not establish the replication."),
}


def verify(results: Path, as_json: bool, refit: bool) -> int:
    inputs = check_inputs(DATA)
    # Nothing can be concluded from altered inputs.
    studies = [inputs] if inputs.failures else [inputs, *(study(results, DATA, refit) for study in STUDIES)]
    failures = sum(len(study.failures) for study in studies)
    verdict = (
        "mismatch" if failures else "partial" if any(study.unchecked for study in studies) else "replicated"
    )
    status, message = VERDICTS[verdict]
    if as_json:
        content = {
            "verdict": verdict,
            "replicated": verdict == "replicated",
            "studies": list(map(_as_json, studies)),
        }
        print(json.dumps(content, indent=2))
    else:
        print(*map(_as_text, studies), *_problems(studies), sep="\n")
        print(message.format(failures=failures, checks=sum(len(study.checks) for study in studies)))
    return status


def _as_json(findings: Findings) -> dict[str, object]:
    checks = [check._asdict() for check in findings.checks]
    return {
        "study": findings.study,
        "source": findings.source,
        "unchecked": findings.unchecked,
        "checks": checks,
    }


def _as_text(findings: Findings) -> str:
    blocks, counts = [f"== {findings.study}: {findings.source}"], []
    for group in dict.fromkeys(check.group for check in findings.checks):
        checks = [check for check in findings.checks if check.group == group]
        counts.append([group, f"{sum(check.passed for check in checks)} of {len(checks)} pass"])
        if group in findings.shown:
            rows = [
                [check.name, check.paper, check.ours, "ok" if check.passed else "MISMATCH"]
                for check in checks
            ]
            aligned = ("left", "right", "right", "left")
            blocks.append(
                tabulate(rows, [group, "paper", "ours", ""], disable_numparse=True, colalign=aligned)
            )
    return "\n\n".join([*blocks, tabulate(counts, tablefmt="plain")]) + "\n"


def _problems(studies: list[Findings]) -> list[str]:
    """Printed last, where a reader looks first."""
    lines = [f"Not checked: {reason}" for study in studies for reason in study.unchecked]
    for check in (check for study in studies for check in study.failures):
        found = f"paper {check.paper}, ours {check.ours}" if check.paper else check.ours
        lines.append(f"Failed ({check.group}): {check.name}: {found}")
    return lines
