"""From the findings of all studies to one verdict."""

from typing import NamedTuple

from replication.studies.checks import Findings


class Verdict(NamedTuple):
    name: str
    status: int  # the verifier's exit status
    sentence: str


def verdict_on(studies: list[Findings]) -> Verdict:
    failures = sum(len(study.failures) for study in studies)
    if failures:
        checks = sum(len(study.checks) for study in studies)
        return Verdict("mismatch", 1, f"FAILED: {failures} of {checks} checks did not pass.")
    if any(study.unchecked for study in studies):
        sentence = "PARTIAL: what could be checked passed, but this run does not establish the replication."
        return Verdict("partial", 0, sentence)
    return Verdict("replicated", 0, "REPLICATED: every check passed.")


def origins(studies: list[Findings]) -> str:
    """Which studies were run here, and which rest on the results that come with the package."""
    fresh, shipped = (
        ", ".join(study.study for study in studies if study.origin == origin) or "none"
        for origin in ("fresh", "shipped")
    )
    return f"Run here: {fresh}. Shipped with the package, and not run here: {shipped}."


def problems(studies: list[Findings]) -> list[str]:
    lines = [f"Not checked: {reason}" for study in studies for reason in study.unchecked]
    for check in (check for study in studies for check in study.failures):
        found = f"paper {check.paper}, ours {check.ours}" if check.paper else check.ours
        lines.append(f"Failed ({check.group}): {check.name}: {found}")
    lines += [f"Note: {note}" for study in studies for note in study.notes]
    return list(dict.fromkeys(lines))


def remedies(studies: list[Findings]) -> list[str]:
    return list(dict.fromkeys(remedy for study in studies for remedy in study.remedies))
