"""Estimators from outside the package, as functions from (X, y, w, seed) to each row's effect."""

import os
import shlex
import shutil
import subprocess
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from replication.arrays import Floats, Indices
from replication.wording import printable

_MTRY_OPTIONS = ("max_features", "colsample_bynode", "colsample_bytree")
_SHOWN_LINES = 10
_LOGS = (".log", ".Rout")  # as Stata, SAS and R name them in batch mode


def is_econml(estimator: Any) -> bool:
    return any(kind.__module__.startswith("econml.") for kind in type(estimator).__mro__)


def parts_of(estimator: Any) -> list[Any]:
    """The estimator and all those within it. EconML's have no `get_params`."""
    if isinstance(estimator, list | tuple):
        return [part for item in estimator for part in parts_of(item)]
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") or hasattr(estimator, "get_n_splits")):
        return []
    return [estimator, *parts_of([*vars(estimator).values()])]


def describe(estimator: Any) -> str:
    """Its name, and the settings that stand for mtry."""
    settings = [
        f"{option}={getattr(part, option)!r}"
        for part in parts_of(estimator)
        for option in _MTRY_OPTIONS
        if hasattr(part, option)
    ]
    mtry = f"whose mtry is set by {', '.join(dict.fromkeys(settings))}" if settings else "which shows no mtry"
    return f"{type(estimator).__name__}, {mtry}"


class EconML(NamedTuple):
    estimator: Any
    groups: Indices | None
    """Each row's cluster, which cross-fitting keeps within one fold."""

    @property
    def takes_groups(self) -> bool:
        return has_fit_parameter(self.estimator, "groups")

    @property
    def description(self) -> str:
        ignored = self.groups is not None and not self.takes_groups
        remark = ". It takes no groups, so it ignores the clusters" if ignored else ""
        return f"EconML's {describe(self.estimator)}{remark}"

    def __call__(self, X: pd.DataFrame, y: Floats, w: Floats, seed: int) -> Any:
        model, generator = deepcopy(self.estimator), np.random.default_rng(seed)
        for part in parts_of(model):
            if hasattr(part, "random_state"):
                part.random_state = int(generator.integers(2**31))
        matrix = X.to_numpy()
        if not hasattr(model, "effect"):  # the forests of econml.grf
            return model.fit(matrix, w, y).predict(matrix)
        grouping = {"groups": self.groups} if self.takes_groups else {}
        model.fit(y, w, X=matrix, inference=None, **grouping)
        return model.effect(matrix)


class Command(NamedTuple):
    """A program that is run, without a shell, with three more arguments: a data file, a file to write, and a seed.

    Each run has a folder of its own, or parallel ones would write over each other's logs.
    """

    words: list[str]
    roles: pd.DataFrame
    """The outcome, the treatment and any clusters, under their names."""
    clusters: str
    """The name of the clusters' column, or empty."""

    def __call__(self, X: pd.DataFrame, y: Floats, w: Floats, seed: int) -> Any:
        with TemporaryDirectory() as folder:
            data, effects = Path(folder, "data.csv"), Path(folder, "effects.csv")
            pd.concat([self.roles, X.reset_index(drop=True)], axis=1).to_csv(data, index=False)
            run = subprocess.run(
                [*self.words, data, effects, str(seed)],
                cwd=folder,
                env=os.environ | {"AUDIT_CLUSTERS": self.clusters},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            if run.returncode or not effects.exists() or not effects.stat().st_size:
                problem = f"ended with status {run.returncode}" if run.returncode else "wrote no effects"
                shown = [*_last_lines(run.stdout), *_ends_of_logs(Path(folder))]
                raise ValueError("\n".join([f"the command {shlex.join(self.words)!r} {problem}", *shown]))
            lines = pd.read_csv(effects, header=None, dtype="str", keep_default_na=False)
        if lines.shape[1] > 1:
            raise ValueError(
                f"the command wrote {lines.shape[1]} columns. It must write only the effects, without row names"
            )
        numbers = pd.to_numeric(lines[0], errors="coerce")
        return numbers[1:] if len(numbers) == len(X) + 1 and np.isnan(numbers[0]) else numbers


def _last_lines(text: str) -> list[str]:
    return [printable(line) for line in text.rstrip().splitlines()[-_SHOWN_LINES:]]


def _ends_of_logs(folder: Path) -> list[str]:
    lines = []
    for log in sorted(folder.iterdir()):
        if log.suffix in _LOGS and log.is_file():
            lines += [f"The end of {printable(log.name)}:", *_last_lines(log.read_text(errors="replace"))]
    return lines


def with_full_paths(words: list[str]) -> list[str]:
    """The command, such that its program and the files that it names are found from any folder."""
    # Links stay unresolved, as a virtual environment's Python needs.
    program = str(Path(shutil.which(words[0]) or words[0]).absolute())
    # `Path.is_file` fails on a word that is too long for a name, such as inline code.
    is_file = os.path.isfile
    return [program, *(str(Path(word).absolute()) if is_file(word) else word for word in words[1:])]


def check_command(words: Any) -> None:
    if not words or shutil.which(words[0]) is None:
        raise ValueError(f"the command must start with a program, but {[*words, ''][0]!r} was not found")
