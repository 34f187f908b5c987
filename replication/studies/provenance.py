"""The record that each job leaves beside its outputs: the code, libraries, settings and inputs that made them."""

import hashlib
import json
import platform
from collections.abc import Iterable, Iterator, Mapping
from errno import ENOENT
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from replication import __version__
from replication.files import read_json, write_json
from replication.project import DATA, DISTRIBUTION
from replication.sources import imported_packages, source_digest

SUFFIX = ".provenance.json"
# The libraries that can change an output, by the package whose import brings them in.
_LIBRARIES = {
    "jinja2": ["jinja2"],
    "matplotlib": ["matplotlib", "pillow"],
    "numba": ["numba", "llvmlite"],
    "numpy": ["numpy"],
    "pandas": ["pandas"],
    "scipy": ["scipy"],
    "sklearn": ["scikit-learn"],
    "statsmodels": ["statsmodels"],
    "tabulate": ["tabulate"],
}
FROM_DATA = "data/"
SHIPPED_STUDIES = ("monte_carlo", "theory", "robustness")


class Record(NamedTuple):
    stage: str  # MODULE:FUNCTION, under `replication.studies`
    source: str
    versions: dict[str, str]
    settings: dict[str, Any]
    inputs: dict[str, str]  # SHA-256 by file, named from the results folder or from data/
    outputs: dict[str, str]
    rule: str = ""  # of the DAG; releases before 0.4.1 did not record it

    @property
    def release(self) -> str:
        return self.versions[DISTRIBUTION]

    @property
    def is_from_this_software(self) -> bool:
        return self.release == __version__ and (self.source, self.versions) == software(self.stage)


class Change(NamedTuple):
    """Why a job's record no longer holds."""

    field: str
    detail: str


def module_of(stage: str) -> str:
    return f"{__package__}.{stage.partition(':')[0]}"


@cache
def software(stage: str) -> tuple[str, dict[str, str]]:
    """The digest of a stage's source, and the versions that it would run on."""
    module = module_of(stage)
    packages = imported_packages(module)
    libraries = [name for package, names in _LIBRARIES.items() if package in packages for name in names]
    system = {
        "platform": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        DISTRIBUTION: __version__,
    }
    return source_digest(module), system | {name: version(name) for name in libraries}


def record_path(first_output: Path) -> Path:
    return first_output.with_suffix(SUFFIX)


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def checksums(paths: Iterable[Path], results: Path) -> dict[str, str]:
    return {_name_of(path, results): checksum(path) for path in paths}


def file_named(name: str, results: Path) -> Path:
    return DATA / name.removeprefix(FROM_DATA) if name.startswith(FROM_DATA) else results / name


def study_of(name: str) -> str:
    """The long study in whose folder a file lies, or "" for any other."""
    folder = name.partition("/")[0]
    return folder if folder in SHIPPED_STUDIES else ""


def _name_of(path: Path, results: Path) -> str:
    """The same wherever the project and the results lie."""
    if path.is_relative_to(results):
        return path.relative_to(results).as_posix()
    return FROM_DATA + path.absolute().relative_to(DATA).as_posix()


def write_record(path: Path, record: Record) -> None:
    write_json(path, record._asdict() | {"checksum": _own_checksum(record._asdict())})


def read_record(path: Path) -> Record:
    fields = read_json(path)
    if not isinstance(fields, dict) or fields.pop("checksum", None) != _own_checksum(fields):
        raise ValueError("it differs from its own checksum")
    return Record(**fields)


def _own_checksum(fields: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def first_change(
    stage: str, settings: Mapping[str, Any], outputs: list[Path], results: Path
) -> Change | None:
    """None if the outputs are intact, and were made by this software from these settings and today's inputs."""
    path = record_path(outputs[0])
    try:
        record = read_record(path)
    except FileNotFoundError:
        return Change("record", f"{path} is missing")
    except OSError, ValueError:
        return Change("record", f"{path} is damaged")

    source, versions = software(stage)
    for field, then, now in [
        ("versions", record.versions, versions),
        ("settings", record.settings, settings),
    ]:
        if changed := [name for name in {**then, **now} if then.get(name) != now.get(name)]:
            details = (_difference(name, then.get(name), now.get(name)) for name in changed)
            return Change(field, "; ".join(details))
    if (record.stage, record.source) != (stage, source):
        return Change("source", f"the code behind {stage} has changed")
    written = {_name_of(output, results): "" for output in outputs} | record.outputs
    for field, files in [("inputs", record.inputs), ("outputs", written)]:
        for name, expected in files.items():
            file = file_named(name, results)
            if not file.is_file():
                return Change(field, f"{file} is missing")
            if checksum(file) != expected:
                return Change(field, f"{file} has changed")
    return None


def _difference(name: str, then: Any, now: Any) -> str:
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = next((old, new) for old, new in zip(then, now, strict=True) if old != new)
        return f"{name} had {then}, and now has {now}"
    return f"{name} was {then}, and is now {now}"


def lineage(files: Iterable[Path], results: Path) -> Iterator[tuple[Path, Record | Exception]]:
    """The records of the jobs that made the files, of those that made their inputs, and so on, each by its path.

    They are followed within each file's own study. A record that is missing or cannot be read gives its error.
    """
    records_in = cache(_records_in)
    waiting, seen = list(files), set[Path]()
    for file in waiting:
        records, name = records_in(file.parent), _name_of(file, results)
        readable = {path: record for path, record in records.items() if isinstance(record, Record)}
        maker = next((path for path, record in readable.items() if name in record.outputs), None)
        if maker is None and file.parent not in seen:
            seen.add(file.parent)
            damaged = [(path, error) for path, error in records.items() if path not in readable]
            yield from damaged or [
                (record_path(file), FileNotFoundError(ENOENT, "missing", record_path(file)))
            ]
        elif maker is not None and maker not in seen:
            seen.add(maker)
            inputs = [read for read in readable[maker].inputs if not read.startswith(FROM_DATA)]
            waiting += [results / read for read in inputs if study_of(read) == study_of(name)]
            yield maker, readable[maker]


def _records_in(folder: Path) -> dict[Path, Record | Exception]:
    records: dict[Path, Record | Exception] = {}
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            records[path] = read_record(path)
        except (OSError, ValueError) as error:
            records[path] = error
    return records


def record_environment(made: list[Path], environment: Path) -> None:
    """Gather the versions in the records of the given files and of all that they come from."""
    versions: dict[str, str] = {}
    for path, record in lineage(made, environment.parent):
        if isinstance(record, Exception):
            raise ValueError(f"{path} cannot be read: {record}")
        versions |= record.versions
    write_json(environment, versions)
