"""The raw samples, and their trimming to common support."""

import logging
from pathlib import Path

import numpy as np

from replication.files import Columns, as_matrix, concatenate, read_columns, write_columns, write_json
from replication.rcompat.logit import variable_metric_logit
from replication.studies.job_training.covariates import standardised_covariates

_TRIMMING_SPECS = (1, 2, 3)


def read_sample(treated: Path, controls: Path) -> Columns:
    """The untrimmed sample: the NSW treated, then one comparison group."""
    return concatenate([read_columns(treated), read_columns(controls)])


def trim(treated: Path, controls: Path, rows: Path, summary: Path) -> None:
    """Keep the rows whose propensity lies within the treated rows' range under all three specifications."""
    sample = read_sample(treated, controls)
    is_treated = sample["treatment"] == 1
    table: Columns = {"row": np.arange(len(is_treated)), "treatment": is_treated.astype(int)}
    kept = np.ones(len(is_treated), dtype=bool)
    logits = []
    for spec in _TRIMMING_SPECS:
        fit = variable_metric_logit(as_matrix(standardised_covariates(sample, spec)), is_treated)
        support = fit.probability[is_treated]
        inside = (fit.probability >= support.min()) & (fit.probability <= support.max())
        kept &= inside
        table[f"propensity{spec}"] = fit.probability
        logits.append(
            {"spec": spec, "kept": int(inside.sum()), "deviance": fit.deviance, "converged": fit.converged}
        )
    logging.getLogger(__name__).info("kept %d of %d rows", kept.sum(), len(kept))
    write_columns(rows, table | {"kept": kept.astype(int)})
    write_json(
        summary,
        {"rows": len(kept), "kept": int(kept.sum()), "treated": int(is_treated.sum()), "logits": logits},
    )
