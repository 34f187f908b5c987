"""The job-training study's section of the report."""

from pathlib import Path

import pandas as pd

from replication.files import read_json
from replication.frames import read_frame
from replication.rendering.page import Picture, Section
from replication.rendering.tables import Table
from replication.studies.job_training.formatting import beside_paper, formatted_tables
from replication.studies.job_training.layout import PAPER_SETTINGS, SAMPLES, planned_fits

_CAPTIONS = {
    "atets": "Each variant's ATET at the reference seed.",
    "sign_changes": "Sign changes from removing redundant columns, beside those from another seed alone.",
    "contrasts": "Each row's contrast m(1, x) - m(0, x) under the full and the reduced dictionary.",
}


def section(results: Path) -> Section:
    settings = read_json(results / "settings.json")
    values = {name: read_frame(results / "tables" / f"{name}.csv") for name in ("table3", "table4", "claims")}
    tables = formatted_tables(values, settings)
    pictures = {
        name: Picture(results / "figures" / f"{name}.png", caption) for name, caption in _CAPTIONS.items()
    }
    fits = planned_fits(settings)
    as_in_paper = fits == planned_fits(PAPER_SETTINGS) and settings["trees"] == PAPER_SETTINGS["trees"]
    introduction = (
        "The effect of job training on the 1978 earnings of the treated (ATET) is estimated by automatic debiased "
        "machine learning. Its forest sees age, education and past earnings beside their squares, which offer the "
        "same splits. The reduced dictionaries keep one column of each such pair and change nothing else."
    )
    status = (
        f"This run has {len(fits)} fits and is {'' if as_in_paper else 'not '}the paper's configuration. Like the "
        "paper's, its forests repeat the stray-row defect of randomForest 4.6-14."
    )
    samples = _samples(results, [sample for sample in SAMPLES if sample in settings["samples"]])
    findings: list[Table | Picture] = [
        beside_paper(tables["table3"], "table3"),
        *pictures.values(),
        beside_paper(tables["table4"], "table4"),
        tables["claims"],
    ]
    return Section("Job training", [introduction, status, *findings, samples])


def _samples(results: Path, samples: list[str]) -> Table:
    rows = []
    for sample in samples:
        trimming = read_json(results / "samples" / sample / "trimming.json")
        early = ", ".join(str(logit["spec"]) for logit in trimming["logits"] if not logit["converged"])
        rows.append(
            [
                sample.upper(),
                *(f"{trimming[name]:,}" for name in ("rows", "kept", "treated")),
                early or "none",
            ]
        )
    columns = ["Sample", "Rows", "Kept", "Treated", "Logits stopped early (spec.)"]
    return Table("Samples and trimming", {"": pd.DataFrame(rows, columns=columns)})
