"""What an estimate would be if its assumption failed, and whether a panel's seems to hold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from replication.inference.sensitivity import NONE, STATED, Sensitivity
from replication.inputs.options import one_of
from replication.panels.events import EventStudy
from replication.plots.axes import add_legend, given_or_new, short
from replication.rendering.figures import BLUE, GREY, ORANGE

_WIDEST_BAND = 3
"""Times the median band. A wider one, from two or three treated units, runs off the axes."""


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
    levels = ticks[
        (np.abs(ticks) > 1e-9 * span) & (np.abs(ticks - estimate) > 0.06 * span)
    ]  # or they hug the axes
    lines = ax.contour(across, up, bound, levels, colors=GREY, linewidths=0.7, linestyles="solid")
    ax.clabel(lines, fmt=lambda level: f"{level:,.6g}", fontsize=8)
    zero = ax.contour(across, up, bound, [0], colors=ORANGE, linewidths=1.8)
    handles = {
        f"The {'lower' if estimate > 0 else 'upper'} bound is zero": zero.legend_elements()[0][0],
        f"Robustness value, {value:.1%}": ax.plot(value, value, "D", color=ORANGE)[0],
    }
    for place, (label, point) in enumerate(points.sort_values("treatment_share").iterrows()):
        at = point["treatment_share"], point["outcome_share"]
        ax.plot(*at, "o", color=BLUE, mfc="white" if label == STATED else BLUE, clip_on=False)
        below = place % 2 and at[1] > 0.1 * ends[1]  # so that neighbours' names do not collide
        ax.annotate(short(label), at, (5, -11 if below else 4), textcoords="offset points", parse_math=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    add_legend(ax, handles)
    ax.set(xlabel="Share of the treatment explained", ylabel="Share of the outcome explained")
    return ax
