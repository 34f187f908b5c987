"""The project's own CSV files as data frames, with floats that read back exactly."""

from pathlib import Path
from typing import Any

import pandas as pd

from replication.files import write_text


def as_csv(frame: pd.DataFrame) -> str:
    return frame.to_csv(index=False, lineterminator="\n")


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, as_csv(frame))


def read_frame(path: Path, **options: Any) -> pd.DataFrame:
    try:
        return pd.read_csv(path, **options)
    except ValueError as error:
        raise ValueError(f"{path} is not a readable table: {error}") from error
