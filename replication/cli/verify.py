"""The verifier's verdict, as text or JSON."""

import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tabulate import tabulate
from threadpoolctl import threadpool_limits

from replication.project import DATA
from replication.studies import authenticity
from replication.studies.checks import Findings, check_inputs
from replication.studies.job_training import verification as job_training
from replication.studies.report import LONG_STUDIES
from replication.studies.verdict import origins, problems, verdict_on


def verify(results: Path, as_json: bool, refit: bool) -> int:
    with threadpool_limits(1):  # as in the DAG
        studies = _findings(results, refit)
    verdict = verdict_on(studies)
    if as_json:
        content = {
            "verdict": verdict.name,
            "replicated": verdict.name == "replicated",
            "studies": list(map(_as_json, studies)),
        }
        print(json.dumps(content, indent=2))
    else:
        # The problems and the verdict come last, where a reader looks first.
        print(*map(_as_text, studies), *problems(studies), origins(studies), verdict.sentence, sep="\n")
    return verdict.status


def _findings(results: Path, refit: bool) -> list[Findings]:
    inputs = check_inputs(DATA)
    if inputs.failures:
        return [inputs]  # nothing can be concluded from altered inputs
    # Drawing the figures takes as long as the rest, and holds the interpreter's lock.
    with ProcessPoolExecutor(1) as pool:
        files = pool.submit(authenticity.verify, results)
        main = job_training.verify(results, DATA, refit)
        others = [study(results, DATA, refit) for study in LONG_STUDIES]
        return [inputs, main, *others, *([files.result()] if main.origin else [])]


def _as_json(findings: Findings) -> dict[str, object]:
    return {
        "study": findings.study,
        "source": findings.source,
        "origin": findings.origin,
        "unchecked": findings.unchecked,
        "notes": findings.notes,
        "tolerances": {tally.group: tally.tolerance for tally in findings.tallies()},
        "checks": [check._asdict() for check in findings.checks],
    }


def _as_text(findings: Findings) -> str:
    blocks = [f"== {findings.study}: {findings.source}"]
    for group in findings.shown:
        rows = [
            [check.name, check.paper, check.ours, "ok" if check.passed else "MISMATCH"]
            for check in findings.checks
            if check.group == group
        ]
        if rows:
            aligned = ("left", "right", "right", "left")
            blocks.append(
                tabulate(rows, [group, "paper", "ours", ""], disable_numparse=True, colalign=aligned)
            )
    counts = [
        [tally.group, f"{tally.passed} pass", f"tolerance: {tally.tolerance}"] for tally in findings.tallies()
    ]
    return "\n\n".join([*blocks, tabulate(counts, tablefmt="plain")]) + "\n"
