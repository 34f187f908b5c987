"""The raw samples, and their trimming to common support."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from replication.arrays import Floats, Mask
from replication.files import Columns, as_matrix, concatenate, read_columns, write_columns, write_json
from replication.rcompat.logit import variable_metric_logit
from replication.studies.job_training.covariates import standardised_covariates

# From covariates and treatment: each row's probability, and facts about the fit.
Logit = Callable[[Floats, Mask], tuple[Floats, dict[str, Any]]]
_TRIMMING_SPECS = (1, 2, 3)


def read_sample(treated: Path, controls: Path) -> Columns:
    """The untrimmed sample: the NSW treated, then one comparison group."""
    return concatenate([read_columns(treated), read_columns(controls)])


def trim_as_published(treated: Path, controls: Path, rows: Path, summary: Path) -> None:
    trim(treated, controls, rows, summary)


def _published_logit(matrix: Floats, treated: Mask) -> tuple[Floats, dict[str, Any]]:
    fit = variable_metric_logit(matrix, treated)
    return fit.probability, {"deviance": fit.deviance, "converged": fit.converged}


def trim(treated: Path, controls: Path, rows: Path, summary: Path, logit: Logit = _published_logit) -> None:
    """Keep the rows whose propensity lies within the treated rows' range under all three specifications."""
    sample = read_sample(treated, controls)
    is_treated = sample["treatment"] == 1
    table: Columns = {"row": np.arange(len(is_treated)), "treatment": is_treated.astype(int)}
    kept = np.ones(len(is_treated), dtype=bool)
    logits = []
    for spec in _TRIMMING_SPECS:
        probability, facts = logit(as_matrix(standardised_covariates(sample, spec)), is_treated)
        inside = (probability >= probability[is_treated].min()) & (
            probability <= probability[is_treated].max()
        )
        kept &= inside
        table[f"propensity{spec}"] = probability
        logits.append({"spec": spec, "kept": int(inside.sum())} | facts)
    logging.getLogger(__name__).info("kept %d of %d rows", kept.sum(), len(kept))
    write_columns(rows, table | {"kept": kept.astype(int)})
    sizes = {"rows": len(kept), "kept": int(kept.sum()), "treated": int(is_treated.sum())}
    write_json(summary, sizes | {"logits": logits})
