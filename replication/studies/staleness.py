"""Whether results are what their jobs wrote, and what today's code, settings and inputs would write."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from replication import __version__
from replication.files import read_json
from replication.project import DATA, DISTRIBUTION, WORKFLOW
from replication.sources import workflow_digest
from replication.studies import provenance
from replication.studies.checks import UNREADABLE, Findings, describe
from replication.studies.job_training.layout import PAPER_SETTINGS
from replication.studies.provenance import FROM_DATA, Record, study_of
from replication.studies.settings import checked_config
from replication.studies.shipped import back_to_shipped, locate, results_digests
from replication.studies.verdict import problems

# A file of each study's last job, from which the records lead to all its others.
_LAST_OUTPUTS = {"monte_carlo": "table1.csv", "theory": "recovery.csv", "robustness": "verdicts.csv"}
_RECORDS = "Provenance records"


def verify(results: Path) -> Findings:
    findings = beside_the_run(results)
    if has_records(results):
        _check_study(findings, "the job-training study", results / "report.html", results)
    return findings


def beside_the_run(results: Path) -> Findings:
    """What a run of the job-training study does not renew: the long studies, and settings that it overrode."""
    findings = Findings("Provenance", str(results))
    _check_config(findings, results)
    for study, last_output in _LAST_OUTPUTS.items():
        if has_records(results / study):
            faults = len(findings.failures) + len(findings.unchecked)
            _check_study(findings, f"the {study} study", results / study / last_output, results)
            if len(findings.failures) + len(findings.unchecked) > faults:
                findings.remedies.append(back_to_shipped(study, results))
    return findings


def caveats(results: Path) -> list[str]:
    return problems([beside_the_run(results)])


def report_settings(results: Path) -> dict[str, Any]:
    """What the report's verdict rests on besides its inputs. It is written again when this changes."""
    return {
        "studies": results_digests(results, DATA),
        "caveats": caveats(results),
        "workflow": workflow_digest(),
    }


def has_records(folder: Path) -> bool:
    """Release 0.2.0 wrote none, and left its own name out of environment.json."""
    with suppress(*UNREADABLE):
        if DISTRIBUTION in read_json(folder / "environment.json"):
            return True
    return any(folder.glob(f"*{provenance.SUFFIX}"))


def _check_config(findings: Findings, results: Path) -> None:
    """An edited setting that the results do not have. One that only the results have was given with --config."""
    try:
        config = checked_config(yaml.safe_load((WORKFLOW / "config.yaml").read_text()))
    except OSError, ValueError, TypeError, yaml.YAMLError:
        findings.unchecked.append("The settings in workflow/config.yaml, which is missing or not valid.")
        return
    with suppress(*UNREADABLE):  # each study reports its own unreadable files
        _check_settings(findings, "", config, PAPER_SETTINGS, read_json(results / "settings.json"))
    for study in _LAST_OUTPUTS:
        with suppress(*UNREADABLE):
            files = (folder / "settings.json" for folder in (DATA / study, locate(study, results, DATA)[0]))
            shipped, made = (settings.get(study, settings) for settings in map(read_json, files))
            _check_settings(findings, f"{study}.", config[study], shipped, made)


def _check_settings(
    findings: Findings, prefix: str, config: dict[str, Any], original: dict[str, Any], made: dict[str, Any]
) -> None:
    findings.unchecked += [
        f"The setting {prefix}{name}: workflow/config.yaml has {config[name]}, but the results were made with "
        f"{made[name]}. Undo the edit, or run Snakemake again."
        for name in original
        if config[name] not in (original[name], made[name])
    ]


def _check_study(findings: Findings, title: str, last_output: Path, results: Path) -> None:
    records = {}
    for path, found in provenance.lineage([last_output], results):
        if isinstance(found, Exception):
            findings.require(_RECORDS, path, False, describe(found))
        else:
            records[path] = found
    written = {name: digest for record in records.values() for name, digest in record.outputs.items()}
    for name, digest in written.items():
        problem = "was changed after its job wrote it" if (results / name).is_file() else "is missing"
        findings.require(_RECORDS, results / name, _has_checksum(results / name, digest), problem)
    for path, record in records.items():
        outdated = [name for name, read in record.inputs.items() if written.get(name, read) != read]
        problem = (
            f"its job read another {''.join(outdated[:1])}. Running its Snakemake target again renews it"
        )
        findings.require(_RECORDS, path, not outdated, problem)
    _check_data_read(findings, list(records.values()), results)
    _check_code(findings, title, list(records.values()))
    if last_output.parent != results and _is_left_over(list(records.values()), results):
        findings.unchecked.append(
            f"The results of {title}: they are left over from another run of the job-training study."
        )


def _check_data_read(findings: Findings, records: list[Record], results: Path) -> None:
    """A changed input is a mismatch even if data/SHA256SUMS was changed with it."""
    read = {
        (name, digest)
        for record in records
        for name, digest in record.inputs.items()
        # Each release ships its own results.
        if name.startswith(FROM_DATA)
        and (record.release == __version__ or not study_of(name.removeprefix(FROM_DATA)))
    }
    for name, digest in sorted(read):
        same = _has_checksum(provenance.file_named(name, results), digest)
        findings.require(_RECORDS, name, same, "has changed since these results were made from it")


def _check_code(findings: Findings, title: str, records: list[Record]) -> None:
    """Other code under another version is a release. Under this version it is an edit."""
    if releases := sorted({record.release for record in records} - {__version__}):
        findings.notes.append(
            f"Release {' and '.join(releases)} made the results of {title}, and this is {__version__}. "
            "Running Snakemake again makes them with today's code."
        )
    own, workflow = [record for record in records if record.release == __version__], workflow_digest()
    if any(record.settings.get("workflow", workflow) != workflow for record in own):
        findings.unchecked.append(
            "Today's Snakefile and workflow/rules/: they have changed since the last run. Run Snakemake again."
        )
    if stale := {record.rule for record in own if record.source != provenance.software(record.stage)[0]}:
        findings.unchecked.append(
            f"Today's code of {title}: it has changed since these rules ran: {', '.join(sorted(stale))}. "
            "Run its Snakemake target again."
        )


def _is_left_over(records: list[Record], results: Path) -> bool:
    """Whether a long study read files of the job-training study that have since been replaced."""
    read = {pair for record in records for pair in record.inputs.items()}
    return not all(
        _has_checksum(results / name, digest)
        for name, digest in read
        if not name.startswith(FROM_DATA) and not study_of(name)
    )


def _has_checksum(path: Path, expected: str) -> bool:
    return path.is_file() and provenance.checksum(path) == expected
