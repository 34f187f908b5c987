"""A few fits of each change, computed again from the raw data."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from replication.studies.checks import Findings
from replication.studies.job_training.agreement import TOLERANCE
from replication.studies.job_training.recomputation import prepare
from replication.studies.job_training.samples import trim_as_published
from replication.studies.robustness.fits import fit_scenario
from replication.studies.robustness.scenarios import Scenario, design_file, scenarios
from replication.studies.robustness.summaries import fit_rows, read_scores
from replication.studies.robustness.trimming import trim_converged

_KEY = ["scenario", "sample", "spec", "variant", "seed"]
_MEASURES = ["atet", "se", "atet_change", "sign_changes"]


def check_refits(
    findings: Findings,
    stored: pd.DataFrame,
    cases: list[tuple[str, str, int]],
    config: Mapping[str, Any],
    data: Path,
) -> None:
    """For each change, the full and the reduced dictionary of its last specification in the first sample."""
    findings.tolerances["Refits"] = f"{TOLERANCE:g} dollars or points"
    by_name, first_sample = scenarios(config["robustness"]), cases[0][1]
    chosen = {by_name[name].change: (name, spec) for name, sample, spec in cases if sample == first_sample}
    for name, spec in chosen.values():
        again = _refit(name, by_name[name], first_sample, spec, config, data).set_index(_KEY)[_MEASURES]
        found = stored.drop_duplicates(_KEY).set_index(_KEY)[_MEASURES].reindex(again.index)
        same = np.allclose(found, again, rtol=0, atol=TOLERANCE, equal_nan=True)
        findings.require(
            "Refits", f"{name}/{first_sample}/spec{spec}", same, "differs from what the code gives now"
        )


def _refit(
    name: str, scenario: Scenario, sample: str, spec: int, config: Mapping[str, Any], data: Path
) -> pd.DataFrame:
    seed = config["seeds"][0]
    fits = [f"full:{seed}", *([f"reduced_default:{seed}"] if (sample, spec) != ("cps", 3) else [])]
    with TemporaryDirectory() as temporary:
        results = Path(temporary)
        dictionary = design_file(scenario, sample, spec, "dictionary.csv", results)
        trim = trim_converged if name == "trimming" else trim_as_published
        prepare(sample, [spec], data, dictionary.parents[1], trim, scenario.fold_seed)
        fit_scenario(
            dictionary,
            dictionary.with_name("classes.json"),
            scenario.learner,
            scenario.without_coarsenings,
            fits,
            config["trees"],
            results / "robustness" / name / sample / f"spec{spec}" / "predictions.npz",
        )
        return pd.DataFrame(
            fit_rows(name, scenario.change, read_scores(results, name, scenario, sample, spec), seed)
        )
