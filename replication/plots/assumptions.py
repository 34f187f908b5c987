"""What an estimate would be if its assumption failed, and whether a panel's seems to hold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from replication.arrays import Floats
from replication.inference.sensitivity import NONE, STATED, Sensitivity
from replication.inputs.options import one_of
from replication.panels.events import EventStudy
from replication.plots.axes import add_legend, given_or_new, short
from replication.rendering.figures import BLUE, GREY, ORANGE

_WIDEST_BAND = 3
"""Times the median band. A wider one, from two or three treated units, runs off the axes."""
_OFFSETS = [(across, up) for up in (8, -8, 20, -20, 32, -32, 44, -44) for across in (6, -6)]
"""Of a name from its point, in points and in order of preference."""


def event_study(study: EventStudy, ax: Axes | None = None) -> Axes:
    """The effects by time since treatment, with their 95% intervals and the simultaneous band.

    Parameters
    ----------
    study : the result of `event_study`
    ax : Axes, optional
    """
    table, ax = study.table, given_or_new(ax)
    times, widths = table.index.to_numpy(), table["band_upper"] - table["band_lower"]
    colours = np.where(times < 0, GREY, BLUE).tolist()
    handles = {
        "95% interval": ax.vlines(times, table["lower"], table["upper"], color=colours),
        "Simultaneous 95% band": ax.bar(times, widths, 0.4, table["band_lower"], color=colours, alpha=0.22),
    }
    ax.scatter(times, table["estimate"], color=colours, zorder=3)
    ax.plot(-1, 0, "o", color=GREY, mfc="white", zorder=3)
    ax.axhline(0, color="black", linewidth=0.5)
    ax.axvline(-0.5, color="black", linewidth=0.5, linestyle=":")
    usual = table.loc[widths <= _WIDEST_BAND * widths.median(), ["band_lower", "band_upper"]]
    shown = np.r_[0, table["estimate"], usual.to_numpy().ravel()]
    margin = 0.06 * np.ptp(shown) or 1.0
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(ax, handles)
    ax.set(
        xlabel="Periods since treatment began",
        ylabel="Effect",
        ylim=(shown.min() - margin, shown.max() + margin),
    )
    return ax


def sensitivity(result: Sensitivity, ax: Axes | None = None, *, arm: Any = None) -> Axes:
    """Contours of the bound that lies towards zero, by the confounder's strength, with the benchmarks as points.

    Parameters
    ----------
    result : the result of `sensitivity`
    ax : Axes, optional
    arm : label, optional
        With several arms, the one to draw. By default the first.
    """
    arm = next(iter(result.exposures)) if arm is None else one_of(arm, "arm", tuple(result.exposures))
    found, ax = result.exposures[arm], given_or_new(ax, 4.4)
    points = (result.table if arm is None else result.table.loc[arm]).drop(NONE)
    value, estimate = found.robustness_value(), found.effect.estimate
    ends = [
        min(1.3 * max(1.5 * value, points[name].max(), 0.01), 0.99)
        for name in ("treatment_share", "outcome_share")
    ]
    across, up = np.meshgrid(*(end * np.linspace(0, 1, 120) ** 2 for end in ends))
    bound = estimate - np.copysign(found.bias(up, across), estimate)
    ticks, span = np.array(MaxNLocator(7).tick_values(bound.min(), bound.max())), np.ptp(bound)
    # Zero gets a line of its own, and a contour near the estimate would hug the axes.
    levels = ticks[(np.abs(ticks) > 1e-9 * span) & (np.abs(ticks - estimate) > 0.06 * span)]
    lines = ax.contour(across, up, bound, levels, colors=GREY, linewidths=0.7, linestyles="solid")
    zero = ax.contour(across, up, bound, [0], colors=ORANGE, linewidths=1.8, zorder=2.5)
    handles = {
        f"{'Lower' if estimate > 0 else 'Upper'} bound = 0": zero.legend_elements()[0][0],
        f"Robustness value, {value:.1%}": ax.plot(value, value, "D", color=ORANGE, zorder=3)[0],
    }
    ax.set(xlim=(0, ends[0]), ylim=(0, ends[1]))
    places = points[["treatment_share", "outcome_share"]].to_numpy()
    for label, at in zip(points.index, places, strict=True):
        ax.plot(*at, "o", color=BLUE, mfc="white" if label == STATED else BLUE, clip_on=False, zorder=3)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    add_legend(ax, handles)
    ax.set(xlabel="Share of the treatment explained", ylabel="Share of the outcome explained")
    ax.figure.figure.draw_without_rendering()  # the layout sets how much room the labels have
    taken = [marker.get_window_extent() for marker in ax.lines[-len(places) - 1 :]]
    for label, at in zip(points.index, places, strict=True):
        _name_point(ax, short(label), at, taken)
    for level, line in zip(levels, lines.get_paths(), strict=True):
        _label_contour(ax, f"{level:,.6g}", np.asarray(line.vertices), taken)
    return ax


def _name_point(ax: Axes, name: str, at: Any, taken: list[Bbox]) -> None:
    """At the nearest place that is free. If there is none, at the first."""
    text = ax.annotate(
        name, at, (0, 0), textcoords="offset points", va="center", parse_math=False, in_layout=False
    )
    for across, up in [*_OFFSETS, _OFFSETS[0]]:
        text.set(position=(across, up), horizontalalignment="left" if across > 0 else "right")
        if _claim_room(ax, text, taken):
            break
    if abs(up) > _OFFSETS[0][1]:
        leader = {"arrowstyle": "-", "color": BLUE, "linewidth": 0.5, "shrinkA": 0}
        ax.annotate("", at, (across, up), textcoords="offset points", arrowprops=leader)


def _label_contour(ax: Axes, label: str, vertices: Floats, taken: list[Bbox]) -> None:
    """At the free place nearest the diagonal, where the contours lie furthest apart. If there is none, not at all."""
    ground = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 1}
    text = ax.text(
        0, 0, label, color=GREY, size=8, ha="center", va="center", bbox=ground, zorder=2, in_layout=False
    )
    for at in sorted(vertices[::3], key=lambda at: np.ptp(ax.transLimits.transform(at))):
        text.set_position(at)
        if _claim_room(ax, text, taken):
            return
    text.remove()


def _claim_room(ax: Axes, text: Text, taken: list[Bbox]) -> bool:
    """Whether the text lies within the axes and clear of what is `taken`, which it then joins."""
    box = text.get_window_extent()
    if free := ax.bbox.count_contains(box.corners()) == 4 and not box.padded(1).count_overlaps(taken):
        taken.append(box)
    return free
