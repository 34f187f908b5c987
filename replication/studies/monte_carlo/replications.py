"""Replications of the Monte Carlo. Each depends on its own number and the settings, and on nothing else."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.forest.causal import CausalForest
from replication.studies.measures import regret, sign_reversals
from replication.studies.monte_carlo.model import (
    Draw,
    broad_effect,
    decaying_effect,
    dense_effect,
    draw_experiment,
    represent,
    smooth_effect,
    softplus_effect,
)
from replication.studies.simulations import Settings, write_batch

_FURTHER_DESIGNS = {
    "dense": dense_effect,
    "smooth": smooth_effect,
    "broad": broad_effect,
    "decaying": decaying_effect,
    "softplus": softplus_effect,
}
_FURTHER_COLUMNS = 100
_FURTHER_EVERY = 4
_INTERVAL_ROWS = 3_000


class Predicted(NamedTuple):
    effects: Floats
    errors: Floats
    """Standard errors for the first evaluation rows. Empty if they were not asked for."""


def run_batch(first: int, last: int, settings: str, threads: int, table: Path) -> None:
    write_batch(replicate, first, last, settings, threads, table)


def replicate(number: int, settings: Settings, threads: int) -> pd.DataFrame:
    """One row for each comparison. Measures that end in 1 and 2 belong to its first and its second fit."""
    rows, started = [], time.perf_counter()
    for row in Replication(number, settings, threads).rows():
        rows.append({"replication": number} | row)
        now = time.perf_counter()
        logging.getLogger(__name__).info(
            "replication %d, %s, p = %d, %s: %.1f s",
            number,
            row["design"],
            row["columns"],
            row["forest"],
            now - started,
        )
        started = now
    measures = ["mse_1", "mse_2", "regret_1", "regret_2", "sr_0", "sr_10", "largest_gap", "coverage"]
    return pd.DataFrame(rows, columns=["replication", "design", "columns", "forest", *measures])


class Replication(NamedTuple):
    """All dimensions and representations share the data and the forest's seed, as in the paper."""

    number: int
    settings: Settings
    threads: int

    def rows(self) -> Iterator[dict[str, Any]]:
        settings, widest = self.settings, max(self.settings.dimensions)
        draw = draw_experiment(
            self.settings.generator(self.number, 0), settings.training, settings.evaluation, widest
        )
        for columns in sorted(settings.dimensions):
            pair = [represent(draw.covariates, columns, encoded) for encoded in (1, 2)]
            usual = [self._fit(draw, X, sampling="columns") for X in pair]
            yield _row("paper", columns, "columns", draw, usual)
        reseeded = self._fit(draw, pair[0], sampling="columns", stream=2)
        yield _row("paper", widest, "seed", draw, [usual[0], reseeded])
        yield self._class_row("paper", widest, draw, pair)

        if (self.number - 1) % _FURTHER_EVERY == 0:
            yield self._adaptive_row("paper", widest, draw, pair)
            for stream, (design, effect) in enumerate(_FURTHER_DESIGNS.items(), start=3):
                sizes = settings.training, min(settings.evaluation, _INTERVAL_ROWS), _FURTHER_COLUMNS
                draw = draw_experiment(self.settings.generator(self.number, stream), *sizes, effect)
                yield self._class_row(design, _FURTHER_COLUMNS, draw, [draw.covariates])
                yield self._adaptive_row(design, _FURTHER_COLUMNS, draw, [draw.covariates])

    def _class_row(self, design: str, columns: int, draw: Draw, matrices: list[Floats]) -> dict[str, Any]:
        """The paper's remedy, certified on the evaluation rows too."""
        fits = [self._fit(draw, X, certify=True, intervals=X is matrices[0]) for X in matrices]
        return _row(design, columns, "classes", draw, fits)

    def _adaptive_row(self, design: str, columns: int, draw: Draw, matrices: list[Floats]) -> dict[str, Any]:
        """The default forest, which does without them."""
        fits = [
            self._fit(draw, X, intervals=X is matrices[0], rules="adaptive", n_estimators=None)
            for X in matrices
        ]
        return _row(design, columns, "adaptive", draw, fits)

    def _fit(
        self,
        draw: Draw,
        X: Floats,
        stream: int = 1,
        certify: bool = False,
        intervals: bool = False,
        **options: Any,
    ) -> Predicted:
        training, evaluation = np.split(X, [self.settings.training])
        seed = int(self.settings.generator(self.number, stream).integers(2**32))
        settings: dict[str, Any] = {"rules": "grf", "n_estimators": self.settings.trees, **options}
        forest = CausalForest(n_jobs=self.threads, random_state=seed, **settings)
        oracle = {"y_hat": draw.expected_outcome, "w_hat": 0.5}
        forest.fit(training, draw.outcome, draw.treatment, **oracle, certify=evaluation if certify else None)
        errors = forest.predict(evaluation[:_INTERVAL_ROWS], return_std=True)[1] if intervals else np.empty(0)
        return Predicted(forest.predict(evaluation), errors)


def _row(design: str, columns: int, forest: str, draw: Draw, fits: list[Predicted]) -> dict[str, Any]:
    truth = draw.evaluation_effect
    row: dict[str, Any] = {"design": design, "columns": columns, "forest": forest}
    for number, fit in enumerate(fits, start=1):
        row[f"mse_{number}"] = np.mean((fit.effects - truth) ** 2)
        row[f"regret_{number}"] = regret(fit.effects, truth)
    if len(fits) == 2:
        first, second = (fit.effects for fit in fits)
        row["sr_0"], row["sr_10"] = (100 * sign_reversals(first, second, margin) for margin in (0.0, 0.10))
        row["largest_gap"] = np.abs(first - second).max()
    if len(errors := fits[0].errors):
        row["coverage"] = 100 * np.mean(np.abs(fits[0].effects - truth)[: len(errors)] <= 1.96 * errors)
    return row
