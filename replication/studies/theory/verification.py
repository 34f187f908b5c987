"""Check that the simulation shows the three regimes of Theorem 1, and the limits of its first corollary."""

from pathlib import Path

import pandas as pd

from replication.studies.checks import Check, Findings
from replication.studies.simulations import check_refits, open_results
from replication.studies.theory.model import LIMIT_DISAGREEMENT, LIMIT_REGRET, REGIMES, RULES
from replication.studies.theory.summary import MEASURES, POINT, summarise
lazy from replication.studies.theory.replications import replicate

_COLUMNS = [*POINT, *MEASURES, "inclusion", "index", "depth_1", "depth_2"]
_SMALL_INDEX, _LARGE_INDEX = 0.05, 2.5
_GROUP = "Theorem 1"


def verify(results: Path, data: Path, refit: bool = False) -> Findings:
    findings = Findings("Theory", shown=(_GROUP,), tolerances={_GROUP: "a fixed range for each measure"})
    found = open_results(findings, "theory", _COLUMNS, results, data)
    if found is None:
        return findings
    summary = summarise(found.table)
    enough = found.replications * found.settings.evaluation >= 5_000 and found.settings.training >= 2_000
    for rule in RULES:
        points = summary[summary["rule"] == rule].sort_values("index")
        if enough and points["index"].min() < _SMALL_INDEX and points["index"].max() > _LARGE_INDEX:
            findings.checks += _regime_checks(rule, points)
        else:
            findings.unchecked.append(
                f"Theorem 1 under {rule} mtry: the run is too small to reach its limits."
            )
    if refit:
        check_refits(findings, found, replicate)
    return findings


def _regime_checks(rule: str, points: pd.DataFrame) -> list[Check]:
    low, high = points.iloc[0], points.iloc[-1]
    middle = points.iloc[(points["predicted_1"] - 0.5).abs().argmin()]
    expectations = [
        (low, "disagreement", (LIMIT_DISAGREEMENT - 0.03, LIMIT_DISAGREEMENT + 0.03)),
        (low, "regret_1", (LIMIT_REGRET - 0.02, LIMIT_REGRET + 0.02)),
        (low, "regret_2", (0.0, 0.02)),
    ]
    for point, bounds in zip((low, middle, high), REGIMES.values(), strict=True):
        expectations += [(point, f"weight_{h}", bounds) for h in (1, 2)]
    return [
        Check(
            _GROUP,
            f"{rule} mtry, index {point['index']:.2g}, {measure}",
            bool(least <= point[measure] <= most),
            f"{least:.2f} to {most:.2f}",
            f"{point[measure]:.3f}",
        )
        for point, measure, (least, most) in expectations
    ]
