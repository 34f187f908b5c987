"""Rebuild the robustness table from each fit's summary."""

from pathlib import Path

import numpy as np
import pandas as pd

from replication.auditing.variants import VARIANTS
from replication.files import read_json
from replication.frames import read_frame
from replication.studies.checks import UNREADABLE, Findings, check_summary, describe
from replication.studies.job_training.agreement import TOLERANCE
from replication.studies.job_training.layout import PAPER_SETTINGS, Fit
from replication.studies.robustness.claims import judge
from replication.studies.robustness.scenarios import PUBLISHED, planned_cases, planned_seeds, scenarios
from replication.studies.shipped import locate
lazy from replication.studies.robustness.refits import check_refits


def verify(results: Path, data: Path, refit: bool = False) -> Findings:
    folder, origin = locate("robustness", results, data)
    findings = Findings("Robustness", f"{origin} results in {folder}", origin)
    path = folder / "fits.csv"
    try:
        fits, config = read_frame(path), read_json(folder / "settings.json")
        changed = fits[fits["scenario"] != PUBLISHED]
        found = [f"{f.scenario}/{f.sample}/{f.spec}/{f.variant}:{f.seed}" for f in changed.itertuples()]
        # The settings of 0.2.0, which had no coarsenings, do not list their scenarios.
        names = config.get("scenarios", set(scenarios(config["robustness"])) - {"coarsenings"})
        cases = [case for case in planned_cases(config) if case[0] in names]
        planned = [
            f"{name}/{sample}/{spec}/{fit}"
            for name, sample, spec in cases
            for fit in planned_seeds(scenarios(config["robustness"])[name], sample, spec, config["seeds"][0])
        ]
        verdicts = judge(fits, read_frame(data / "published" / "cns_estimates.csv"))
    except UNREADABLE as error:
        findings.require("Files", folder, False, describe(error))
        return findings
    findings.require("Files", path, found == planned, "does not hold the fits that its settings ask for")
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
