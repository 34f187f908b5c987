"""The files under data/, and whether a long study's results are those or fresh ones. The Snakefile imports this."""

import csv
import hashlib
from pathlib import Path
from typing import NamedTuple

from replication.studies.provenance import SHIPPED_STUDIES, checksum

_CHECKSUMS = "SHA256SUMS"


class _Published(NamedTuple):
    """The size of a file of published values. A renewed checksum cannot make the paper shorter."""

    key_columns: int
    values: int
    content: str


_PUBLISHED = {
    "published/table3.csv": _Published(2, 6 * 14, "120 cells in Tables 3 and 4"),
    "published/table4.csv": _Published(2, 6 * 6, "120 cells in Tables 3 and 4"),
    "published/author_estimates.csv": _Published(4, 54 * 4, "54 estimates, each with four values"),
    "published/claims.csv": _Published(2, 14, "14 claims in section 5.2"),
    "published/monte_carlo.csv": _Published(4, 30 * 2, "30 cells in Tables 1 and 2, each with its error"),
    "published/cns_estimates.csv": _Published(
        2, 9 * 2, "9 earlier estimates in its package, each with its error"
    ),
}


def data_problems(data: Path) -> dict[str, str]:
    """What is wrong with each file under data/, by its name there. An intact file has an empty text."""
    try:
        lines = (data / _CHECKSUMS).read_text().splitlines()
        # sha256sum puts a star before each name on Windows.
        expected = {name.lstrip("*"): digest for digest, name in map(str.split, filter(None, lines))}
    except OSError, ValueError:
        return {_CHECKSUMS: "is missing, or is not a list of checksums"}
    present = [path for pattern in ("*/[!.]*.csv", "*/[!.]*.json") for path in data.glob(pattern)]
    names = {*expected, *_PUBLISHED, *(path.relative_to(data).as_posix() for path in present)}
    return {
        name: _problem(data / name, expected.get(name)) or _incompleteness(data / name, _PUBLISHED.get(name))
        for name in sorted(names)
    }


def _problem(path: Path, expected: str | None) -> str:
    if not path.is_file():
        return "is missing"
    if expected is None:
        return f"has no checksum in data/{_CHECKSUMS}"
    if checksum(path) == expected:
        return ""
    if (
        hashlib.sha256(b"".join(line + b"\n" for line in path.read_bytes().splitlines())).hexdigest()
        == expected
    ):
        return "differs from the original only in its line endings. Copy or unpack it again without converting them"
    return f"differs from its checksum in data/{_CHECKSUMS}"


def _incompleteness(path: Path, published: _Published | None) -> str:
    if published is None:
        return ""
    keys, rows = published.key_columns, list(csv.reader(path.read_text().splitlines()))[1:]
    values = sum({tuple(row[:keys]): sum(map(bool, row[keys:])) for row in rows}.values())
    if values == published.values:
        return ""
    return f"holds {values} values in place of {published.values}: the paper has {published.content}"


def back_to_shipped(study: str, results: Path) -> str:
    """The remedy for a long study's results that stand in the way of the verdict."""
    return (
        f"To use the shipped results, delete {results / study} and run `snakemake --cores all`. That is much "
        f"quicker than running the target {study} again."
    )


def locate(study: str, results: Path, data: Path) -> tuple[Path, str]:
    """The folder of a study's fresh results if it has been run, otherwise of its shipped ones, and which it is."""
    fresh = (results / study / "settings.json").exists()
    return (results / study, "fresh") if fresh else (data / study, "shipped")


def results_digests(results: Path, data: Path) -> list[str]:
    """For each long study, a text that changes when `locate` finds other results."""
    digests = []
    for study in SHIPPED_STUDIES:
        folder, origin = locate(study, results, data)
        files = [folder / shipped.name for shipped in sorted((data / study).glob("*.*"))]
        content = b"".join(path.read_bytes() for path in files if path.exists())
        digests.append(f"{study} {origin} {hashlib.sha256(content).hexdigest()[:16]}")
    return digests
