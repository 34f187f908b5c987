"""The verifier's verdict, as text or JSON."""

import json
from pathlib import Path

from joblib.externals.loky import ProcessPoolExecutor
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from replication.project import DATA
from replication.studies import authenticity, staleness
from replication.studies.checks import Findings, check_inputs
from replication.studies.job_training import verification as job_training
from replication.studies.job_training.agreement import cells_matched
from replication.studies.report import long_studies
from replication.studies.verdict import origins, problems, remedies, verdict_on


def verify(results: Path, as_json: bool, refit: bool, verbose: bool) -> int:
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
        details = map(_in_full, studies) if verbose else [_totals(studies)]
        cells = [sentence for study in studies for sentence in cells_matched(study)]
        print(*details, *problems(studies), *remedies(studies), *cells, origins(studies), sep="\n")
        print(verdict.sentence)
    return verdict.status


def _findings(results: Path, refit: bool) -> list[Findings]:
    inputs = check_inputs(DATA)
    if inputs.failures:
        return [inputs]  # nothing can be concluded from altered inputs
    # Drawing the figures takes as long as the rest, and holds the interpreter's lock. Unlike the standard library's
    # workers, loky's do not run the caller's script again.
    with ProcessPoolExecutor(1) as pool:
        files = pool.submit(_check_renderings, results)
        main = job_training.verify(results, DATA, refit)
        others = long_studies(results, refit)
        if main.origin:
            records = staleness.verify(results)
            others += [files.result(), records]
        return [inputs, main, *others]


def _check_renderings(results: Path) -> Findings:
    with threadpool_limits(1):  # a new process does not inherit the limit
        return authenticity.verify(results)


def _as_json(findings: Findings) -> dict[str, object]:
    return {
        "study": findings.study,
        "source": findings.source,
        "origin": findings.origin,
        "unchecked": findings.unchecked,
        "notes": findings.notes,
        "remedies": findings.remedies,
        "tolerances": {tally.group: tally.tolerance for tally in findings.tallies()},
        "checks": [check._asdict() for check in findings.checks],
    }


def _totals(studies: list[Findings]) -> str:
    rows = [
        [study.study, f"{len(study.checks) - len(study.failures):,} of {len(study.checks):,}", study.source]
        for study in studies
    ]
    table = tabulate(rows, ["", "Checks passed", "Source"], colalign=("left", "right", "left"))
    return f"{table}\n\nAdd --verbose for each cell, check and tolerance."


def _in_full(findings: Findings) -> str:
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
