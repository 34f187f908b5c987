"""Atomic writes, and numeric CSV files that read back exactly without the start-up cost of pandas."""

import csv
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats

Columns = dict[str, NDArray[Any]]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name, so that the next attempt clears what a killed one left.
    partial = path.with_name(f".partial.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def write_columns(path: Path, columns: Mapping[str, Any]) -> None:
    with replacing(path) as partial, partial.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True))


def read_columns(path: Path) -> Columns:
    """A CSV file of numbers under one header row."""
    with path.open() as file:
        try:
            names = file.readline().strip().split(",")
            return dict(zip(names, np.loadtxt(file, delimiter=",", ndmin=2).T.copy(), strict=True))
        except ValueError as error:
            raise ValueError(f"{path} is not a comma-separated table of numbers: {error}") from error


def as_matrix(columns: Columns) -> Floats:
    return np.column_stack(list(columns.values()))


def concatenate(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def take_rows(columns: Columns, rows: NDArray[Any]) -> Columns:
    return {name: column[rows] for name, column in columns.items()}
