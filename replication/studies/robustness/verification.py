"""Rebuild the robustness table from each fit's summary."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from replication.auditing.variants import VARIANTS
from replication.files import read_json
from replication.frames import read_frame
from replication.studies.checks import UNREADABLE, Findings, check_summary, describe
from replication.studies.job_training.agreement import TOLERANCE
from replication.studies.job_training.layout import PAPER_SETTINGS, Fit, planned_fits
from replication.studies.robustness.claims import judge
from replication.studies.robustness.scenarios import PUBLISHED, planned_cases, planned_seeds, scenarios
from replication.studies.shipped import locate
lazy from replication.studies.robustness.refits import check_refits

_FULL_SIZE = {"seeds": 20, "fold_splits": 10}  # those of the study that the manual reports


def verify(results: Path, data: Path, refit: bool = False) -> Findings:
    folder, origin = locate("robustness", results, data)
    findings = Findings("Robustness", f"{origin} results in {folder}", origin)
    path = folder / "fits.csv"
    try:
        fits, config = read_frame(path), read_json(folder / "settings.json")
        found = [f"{f.scenario}/{f.sample}/{f.spec}/{f.variant}:{f.seed}" for f in fits.itertuples()]
        every = scenarios(config["robustness"])
        # The results of 0.2.0 do not list their scenarios, and have no coarsenings.
        required = set(every) - (
            {"coarsenings"} if origin == "fresh" and "scenarios" not in config else set()
        )
        cases = [case for case in planned_cases(config) if case[0] in config.get("scenarios", required)]
        planned = [f"{PUBLISHED}/{f.sample}/{f.spec}/{f.variant}:{f.seed}" for f in planned_fits(config)] + [
            f"{name}/{sample}/{spec}/{fit}"
            for name, sample, spec in cases
            for fit in planned_seeds(every[name], sample, spec, config["seeds"][0])
        ]
        full_size = _has_full_size(config) and required <= {name for name, *_ in cases}
        verdicts = judge(fits, read_frame(data / "published" / "cns_estimates.csv"))
    except UNREADABLE as error:
        findings.require("Files", folder, False, describe(error))
        return findings
    findings.require("Files", path, found == planned, "does not hold the fits that its settings ask for")
    if not full_size:
        findings.unchecked.append(
            f"The robustness study: it has {len(fits):,} fits of {config['trees']:,} trees, and was not run in full "
            "at the paper's settings."
        )
    check_summary(findings, folder / "verdicts.csv", verdicts)

    reduced = fits[(fits["scenario"] == "classes") & fits["variant"].map(lambda name: VARIANTS[name].reduced)]
    invariant = (reduced[["atet_change", "sign_changes"]] == 0).all(axis=None)
    findings.require(
        "Class sampling changes nothing", path, invariant, "has a class-sampled fit that changes"
    )
    if config["trees"] == PAPER_SETTINGS["trees"]:
        author = read_frame(data / "published" / "author_estimates.csv")
        paired = pd.merge(fits[fits["scenario"] == PUBLISHED], author, on=list(Fit._fields))
        close = np.allclose(paired[["atet_x", "se_x"]], paired[["atet_y", "se_y"]], rtol=0, atol=TOLERANCE)
        findings.tolerances["Its baseline is the paper's"] = f"{TOLERANCE:g} dollars"
        findings.require(
            "Its baseline is the paper's", path, close, "has a published fit that is not the author's"
        )
    if refit:
        check_refits(findings, fits, cases, config, data)
    return findings


def _has_full_size(config: dict[str, Any]) -> bool:
    return (
        config["trees"] == PAPER_SETTINGS["trees"]
        and set(planned_fits(config)) >= set(planned_fits(PAPER_SETTINGS))
        and all(config["robustness"][name] >= least for name, least in _FULL_SIZE.items())
    )
