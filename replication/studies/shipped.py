"""Where a long study's results are: fresh under results/, or shipped under data/. The Snakefile imports this."""

import hashlib
from pathlib import Path


def locate(study: str, results: Path, data: Path) -> tuple[Path, str]:
    """The folder of a study's fresh results if it has been run, otherwise of its shipped ones, and which it is."""
    fresh = (results / study / "settings.json").exists()
    return (results / study, "fresh") if fresh else (data / study, "shipped")


def results_digests(results: Path, data: Path) -> list[str]:
    """For each long study, a text that changes when `locate` finds other results."""
    digests = []
    for study in ("monte_carlo", "theory", "robustness"):
        folder, origin = locate(study, results, data)
        files = [folder / shipped.name for shipped in sorted((data / study).glob("*.*"))]
        content = b"".join(path.read_bytes() for path in files if path.exists())
        digests.append(f"{study} {origin} {hashlib.sha256(content).hexdigest()[:16]}")
    return digests
