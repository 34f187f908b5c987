"""What the plots share. They leave matplotlib's settings alone, and users' names stay plain text."""

from collections.abc import Iterable, Iterator
from itertools import chain, cycle
from typing import Any

from matplotlib.axes import Axes
lazy from matplotlib import pyplot

from replication.rendering.figures import BLUE, GREEN, GREY, ORANGE, PINK, SKY
from replication.wording import printable

_LONGEST_NAME = 36
_PANEL_GAP = 0.25  # of a panel and its title
_LEGEND: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "frameon": False,
    "borderaxespad": 0,
    "columnspacing": 1.2,
    "handlelength": 1.4,
    "handletextpad": 0.5,
}


def given_or_new(ax: Axes | None, height: float = 3.6) -> Axes:
    if ax is None:
        # Through pyplot, so that a notebook shows the figure.
        ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(baseline: bool = False) -> Iterator[str]:
    """Of the arms, so that each has the same in every plot."""
    return chain([GREY] * baseline, cycle([BLUE, ORANGE, GREEN, PINK, SKY, "#E69F00", "black"]))


def arm_panels(ax: Axes, arms: list[Any], xlabel: str, ylabel: str, share_y: bool = True) -> list[Axes]:
    """`ax` itself for one treatment. For several arms, a panel each within it, one above the other on one scale."""
    panels = [ax]
    if arms != [None]:
        ax.set_axis_off()
        step = 1 / (len(arms) - _PANEL_GAP)
        panels = [
            ax.inset_axes((0, place * step, 1, step * (1 - _PANEL_GAP)))
            for place in reversed(range(len(arms)))
        ]
        for panel, arm in zip(panels, arms, strict=True):
            panel.set_title(short(arm), loc="left", fontsize="medium", pad=3, parse_math=False)
            panel.spines[["top", "right"]].set_visible(False)
        for panel in panels[:-1]:
            panel.sharex(panels[-1])
            panel.tick_params(labelbottom=False)
            if share_y:
                panel.sharey(panels[-1])
    panels[-1].set_xlabel(xlabel, parse_math=False)
    panels[(len(panels) - 1) // 2].set_ylabel(ylabel, parse_math=False)
    return panels


def short(name: Any) -> str:
    text = printable(str(name))
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def name_rows(ax: Axes, names: Iterable[Any]) -> None:
    """From the top down."""
    labels = [*map(short, names)]
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def add_legend(ax: Axes, handles: dict[Any, Any]) -> None:
    """Above the axes, where it hides nothing, in as many columns as fit their width. One entry needs none."""
    if len(handles) < 2:
        return
    for columns in (3, 2, 1):
        legend = ax.legend([*handles.values()], [*map(short, handles)], ncols=columns, **_LEGEND)
        for text in legend.get_texts():
            text.set_parse_math(False)
        if legend.get_window_extent().width <= ax.bbox.width:
            return
