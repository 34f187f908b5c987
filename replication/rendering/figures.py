"""What all figures share: one style, and files that are the same on every run."""

from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.arrays import Floats, sign_changes
from replication.files import write_bytes

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#777777"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3 fonts
    "text.parse_math": False,  # a dollar sign in a label is a dollar sign
}


def panels(
    rows: int = 1, columns: int = 1, *, height: float = 3.5, **shared: bool | str
) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the report, and its axes row by row. `shared` takes `sharex` and `sharey`."""
    matplotlib.rcParams.update(_STYLE)
    figure = Figure(figsize=(8.5, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)  # type: ignore[call-overload]


def as_png(figure: Figure) -> bytes:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=160)
    return image.getvalue()


def as_pdf(figure: Figure) -> bytes:
    document = BytesIO()
    figure.savefig(document, format="pdf", metadata={"CreationDate": None})
    return document.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    write_bytes(path, as_png(figure))


def plot_sign_changes(axes: Axes, first: Floats, second: Floats, title: str) -> None:
    """Two fits' effects against each other, with the rows that change sign in colour."""
    changed = sign_changes(first, second)
    for rows, colour, label in [(~changed, GREY, "Same sign"), (changed, ORANGE, "Sign changes")]:
        axes.plot(first[rows], second[rows], ".", color=colour, ms=3, alpha=0.6, label=label)
    axes.axhline(0, color="black", linewidth=0.5)
    axes.axvline(0, color="black", linewidth=0.5)
    axes.set_title(f"{title}: {changed.mean():.1%} change sign")
