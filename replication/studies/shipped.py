"""The files under data/, and whether a long study's results are those or fresh ones. The Snakefile imports this."""

import hashlib
from pathlib import Path

from replication.studies.provenance import checksum

SHIPPED_STUDIES = ("monte_carlo", "theory", "robustness")
_CHECKSUMS = "SHA256SUMS"


def data_problems(data: Path) -> dict[str, str]:
    """What is wrong with each file under data/, by its name there. An intact file has an empty text."""
    try:
        lines = (data / _CHECKSUMS).read_text().splitlines()
        # sha256sum puts a star before each name on Windows.
        expected = {name.lstrip("*"): digest for digest, name in map(str.split, filter(None, lines))}
    except OSError, ValueError:
        return {_CHECKSUMS: "is missing, or is not a list of checksums"}
    present = [path for pattern in ("*/[!.]*.csv", "*/[!.]*.json") for path in data.glob(pattern)]
    names = {*expected, *(path.relative_to(data).as_posix() for path in present)}
    return {name: _problem(data / name, expected.get(name)) for name in sorted(names)}


def _problem(path: Path, expected: str | None) -> str:
    if expected is None:
        return f"has no checksum in data/{_CHECKSUMS}"
    if not path.is_file():
        return "is missing"
    if checksum(path) == expected:
        return ""
    if (
        hashlib.sha256(b"".join(line + b"\n" for line in path.read_bytes().splitlines())).hexdigest()
        == expected
    ):
        return "differs from the original only in its line endings. Copy or unpack it again without converting them"
    return f"differs from its checksum in data/{_CHECKSUMS}"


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
