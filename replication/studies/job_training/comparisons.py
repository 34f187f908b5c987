"""Each fit's estimate, and its distance from its baseline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from replication.arrays import sign_changes
from replication.files import Columns, read_json, write_json
from replication.frames import write_frame
from replication.studies.job_training.folds import read_fit
from replication.studies.job_training.layout import Fit, planned_fits
from replication.studies.job_training.published_atet import atet

_COMPARISON_COLUMNS = ["baseline", "change", "sign_changes", "treated_sign_changes", "significance_changes"]


def estimate_table(scores: Mapping[Fit, Columns], records: Mapping[Fit, Mapping[str, Any]]) -> pd.DataFrame:
    rows = []
    for fit, table in scores.items():
        effect = atet(table)
        rows.append(
            [
                *fit,
                records[fit]["columns"],
                records[fit]["mtry"],
                effect.estimate,
                effect.se,
                *effect.conf_int(),
            ]
        )
    return pd.DataFrame(rows, columns=[*Fit._fields, "columns", "mtry", "atet", "se", "ci_lower", "ci_upper"])


def comparison_table(scores: Mapping[Fit, Columns], reference_seed: int) -> pd.DataFrame:
    """A row for each fit whose baseline is another fit in `scores`. Sign changes are in percent."""
    rows = []
    for fit, table in scores.items():
        baseline = fit.baseline(reference_seed)
        if baseline != fit and baseline in scores:
            rows.append([*fit, baseline.variant, *compare(table, scores[baseline])])
    return pd.DataFrame(rows, columns=[*Fit._fields, *_COMPARISON_COLUMNS])


def compare(scores: Columns, baseline: Columns) -> tuple[float, float, float, bool]:
    """The change in the ATET, the sign changes among all and treated rows, and whether significance changes."""
    changed = sign_changes(scores["contrast"], baseline["contrast"])
    effects = atet(scores), atet(baseline)
    significant = [lower > 0 or upper < 0 for lower, upper in (effect.conf_int() for effect in effects)]
    return (
        effects[0].estimate - effects[1].estimate,
        100 * changed.mean(),
        100 * changed[scores["treatment"] == 1].mean(),
        significant[0] != significant[1],
    )


def compare_fits(
    samples: list[str],
    specs: list[int],
    variants: list[str],
    seeds: list[int],
    trees: int,
    estimates: Path,
    comparisons: Path,
    settings: Path,
) -> None:
    """Write the estimates and comparisons of the configured fits, which lie beside `estimates`."""
    configured = {"samples": samples, "specs": specs, "variants": variants, "seeds": seeds, "trees": trees}
    results, fits = estimates.parent, planned_fits(configured)
    records = {fit: read_json(fit.folder(results) / "fit.json") for fit in fits}
    scores = {fit: read_fit(fit.fold_files(results)) for fit in fits}
    write_frame(estimates, estimate_table(scores, records))
    write_frame(comparisons, comparison_table(scores, seeds[0]))
    write_json(settings, configured)
