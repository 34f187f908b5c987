"""The DAG's stages run again from the raw data, and compared with the stored files."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from replication.files import read_json
from replication.frames import read_frame
from replication.studies.checks import UNREADABLE, Findings, describe
from replication.studies.job_training.certificates import certify_dictionary
from replication.studies.job_training.design import build_dictionary
from replication.studies.job_training.forests import fit_forests
from replication.studies.job_training.layout import PAPER_FOLD_SEED, Fit
from replication.studies.job_training.representers import fit_representers
from replication.studies.job_training.samples import trim_as_published

_TRIMMING, _RIESZ, _REFITS = "Trimming, recomputed", "Riesz stage, recomputed", "Forests, refitted"
_GROUPS = {
    "trimming": _TRIMMING,
    "dictionary": "Dictionaries, recomputed",
    "classes": "Certificates",
    "riesz": _RIESZ,
    "alpha": _RIESZ,
}
# The logit calls exp and log, and the Riesz stage BLAS. Their last bits vary by machine.
_TOLERANCES = {_TRIMMING: 1e-6, _RIESZ: 1e-9}


def prepare(
    sample: str,
    specs: Iterable[int],
    data: Path,
    folder: Path,
    trim: Callable[[Path, Path, Path, Path], None] = trim_as_published,
    fold_seed: int = PAPER_FOLD_SEED,
) -> None:
    """Write all that comes before a sample's forests, laid out as under results/samples/SAMPLE."""
    raw = data / "raw" / "nsw_treated.csv", data / "raw" / f"{sample}_controls.csv"
    trim(*raw, folder / "trimming.csv", folder / "trimming.json")
    for spec in specs:
        dictionary = folder / f"spec{spec}" / "dictionary.csv"
        build_dictionary(*raw, folder / "trimming.csv", spec, fold_seed, dictionary)
        certify_dictionary(dictionary, dictionary.with_name("classes.json"))
        fit_representers(dictionary, dictionary.with_name("riesz.csv"), dictionary.with_name("alpha.csv"))


def check_preparation(findings: Findings, again: Path, stored: Path) -> None:
    findings.tolerances |= {group: f"{size:g}, absolute plus relative" for group, size in _TOLERANCES.items()}
    for path in sorted(again.rglob("*.*")):
        _check_file(findings, _GROUPS[path.stem], path, stored / path.relative_to(again))


def check_refits(findings: Findings, fits: list[Fit], trees: int, again: Path, results: Path) -> None:
    """`again` holds the prepared samples."""

    def refit(fit: Fit) -> list[Path]:
        inputs = [fit.design_folder(again) / name for name in ("dictionary.csv", "classes.json")]
        outputs = [fit.folder(again) / name for name in ("predictions.csv", "fit.json")]
        fit_forests(inputs[0], inputs[1], fit.variant, fit.seed, trees, *outputs)
        return outputs

    for outputs in Parallel(n_jobs=-1, prefer="threads")(map(delayed(refit), fits)):
        for path in outputs:
            _check_file(findings, _REFITS, path, results / path.relative_to(again))


def _check_file(findings: Findings, group: str, recomputed: Path, stored: Path) -> None:
    problem = "differs from what the raw data give"
    read: Any = read_json if stored.suffix == ".json" else lambda path: read_frame(path).to_dict("list")
    try:
        same = stored.read_bytes() == recomputed.read_bytes() or _agree(
            read(stored), read(recomputed), _TOLERANCES.get(group, 0.0)
        )
    except UNREADABLE as error:
        same, problem = False, describe(error)
    findings.require(group, stored, same, problem)


def _agree(found: Any, expected: Any, tolerance: float) -> bool:
    """Whether nested dictionaries and lists hold all that is expected, with floats within the tolerance."""
    if isinstance(expected, dict):
        return all(_agree(found[name], value, tolerance) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(
            _agree(*pair, tolerance) for pair in zip(found, expected, strict=True)
        )
    if isinstance(expected, float):
        return abs(found - expected) <= tolerance * (1 + abs(expected))
    return found == expected
