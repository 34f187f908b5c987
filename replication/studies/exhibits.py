"""What people read: each table and figure of a study, and the files that it is written to."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from replication.files import write_bytes
from replication.frames import as_csv
from replication.rendering.figures import as_pdf, as_png
from replication.rendering.tables import Table, as_latex, as_markdown

matplotlib.rcdefaults()  # or a user's matplotlibrc would change the files


class TableExhibit(NamedTuple):
    formatted: Table
    values: pd.DataFrame  # unrounded


Exhibit = TableExhibit | Figure
Exhibits = Mapping[Path, Exhibit]
"""By path. Each format puts its own suffix on it."""


def rendered(stem: Path, exhibit: Exhibit) -> dict[Path, bytes]:
    if isinstance(exhibit, Figure):
        contents = {".png": as_png(exhibit)}
        exhibit.set_layout_engine("none")  # keep the layout just found
        contents[".pdf"] = as_pdf(exhibit)
    else:
        contents = {
            ".csv": as_csv(exhibit.values).encode(),
            ".md": as_markdown(exhibit.formatted).encode(),
            ".tex": as_latex(exhibit.formatted, f"tab:{stem.stem}").encode(),
        }
    return {stem.with_suffix(suffix): content for suffix, content in contents.items()}


def save_exhibits(exhibits: Exhibits) -> None:
    for stem, exhibit in exhibits.items():
        for path, content in rendered(stem, exhibit).items():
            write_bytes(path, content)
