"""What the simulation studies share: batches of numbered replications, and their results, fresh or shipped."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from replication.files import read_json, write_json, write_text
from replication.frames import read_frame, write_frame
from replication.studies.checks import UNREADABLE, Findings, describe
from replication.studies.shipped import locate

_REFITS = 3
_RELATIVE, _ABSOLUTE = 1e-9, 1e-12


class Settings(NamedTuple):
    """All that a replication depends on besides its number."""

    training: int
    evaluation: int
    trees: int
    seed: int
    dimensions: Sequence[int] = ()
    multiplicities: Sequence[int] = ()

    def generator(self, replication: int, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, replication, stream])


Replicate = Callable[[int, Settings, int], pd.DataFrame]
"""From a replication's number, the settings and a number of threads to its rows of results."""


class Results(NamedTuple):
    table: pd.DataFrame
    replications: int
    settings: Settings


def write_batch(
    replicate: Replicate, first: int, last: int, settings: str, threads: int, table: Path
) -> None:
    parsed = Settings(**json.loads(settings))
    write_frame(table, pd.concat([replicate(number, parsed, threads) for number in range(first, last + 1)]))


def collect(batches: list[Path], replications: int, settings: str, table: Path, record: Path) -> None:
    """Join the batches under one header, and record what made them."""
    parts = [path.read_text().split("\n", 1) for path in batches]
    write_text(table, parts[0][0] + "\n" + "".join(rows for _, rows in parts))
    write_json(record, {"replications": replications} | json.loads(settings))


def read_results(folder: Path) -> Results:
    settings = read_json(folder / "settings.json")
    return Results(
        read_frame(folder / "replications.csv"), settings.pop("replications"), Settings(**settings)
    )


def open_results(
    findings: Findings, study: str, columns: list[str], results: Path, data: Path
) -> Results | None:
    """A study's results for the verifier, or None if they are unreadable or lack a replication or a column."""
    folder, origin = locate(study, results, data)
    findings.source, findings.origin = f"{origin} results in {folder}", origin
    try:
        found = read_results(folder)
        complete = sorted(set(found.table[["replication", *columns]]["replication"])) == list(
            range(1, found.replications + 1)
        )
    except UNREADABLE as error:
        findings.require("Files", folder, False, describe(error))
        return None
    problem = f"does not hold replications 1 to {found.replications}"
    return found if findings.require("Files", folder / "replications.csv", complete, problem) else None


def check_refits(findings: Findings, found: Results, replicate: Replicate) -> None:
    """Recompute the first, the middle and the last replication."""
    findings.tolerances["Refits"] = f"{_ABSOLUTE:g} absolute plus {_RELATIVE:g} relative"
    for number in np.unique(np.linspace(1, found.replications, _REFITS, dtype=int)).tolist():
        stored = found.table[found.table["replication"] == number].reset_index(drop=True)
        problem = ""
        try:
            again = replicate(number, found.settings, -1)
            if "forest" in stored:  # a forest that only one of the two has cannot be compared
                both = set(stored["forest"]) & set(again["forest"])
                again, stored = (
                    rows[rows["forest"].isin(both)].reset_index(drop=True) for rows in (again, stored)
                )
            pd.testing.assert_frame_equal(again, stored, check_dtype=False, rtol=_RELATIVE, atol=_ABSOLUTE)
        except AssertionError:
            problem = "differs from what the code gives now"
        findings.require("Refits", f"replication {number}", not problem, problem)
