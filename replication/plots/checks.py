"""What an estimate rests on."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from replication.inference import balance as balancing
from replication.inference.analysis import read_target
from replication.inputs.options import whole_number
from replication.plots.axes import add_legend, arm_panels, colours, given_or_new, name_rows, short
from replication.rendering.figures import BLUE, GREY


def overlap(model: Any, ax: Axes | None = None) -> Axes:
    """The propensities in each arm. With several arms, a panel for each one's propensity in all rows.

    Parameters
    ----------
    model : a fitted causal estimator
        Its treatment, or its instrument, must not be a dose.
    ax : Axes, optional
    """
    record, handles = model.score_record(), {}
    rows, several = record.first.assignment, None not in record.contrasts
    rows.require_binary("a comparison of the arms")
    names, label = rows.names, "Propensity"
    if record.instrumented:
        instrument = short(next(iter(record.instruments or ["z"])))
        names, label = [f"{instrument} = 0", f"{instrument} = 1"], f"Chance that {instrument} = 1"
    shown = {name: rows.w_hat[members > 0] for name, members in zip(names, rows.arms, strict=True)}
    if several:
        shown = {rows.names[0]: rows.propensities[0]}
        shown |= {arm: splits[0].assignment.propensities[1] for arm, splits in record.contrasts.items()}
    ax, edges = given_or_new(ax, max(3.6, 1.3 * len(shown))), np.linspace(0, 1, 51)
    if several:
        panels = arm_panels(ax, [*shown], label, "Share of the rows")
    else:
        panels = 2 * arm_panels(ax, [None], label, "Share of the arm's rows")
    for panel, (name, chances), colour in zip(panels, shown.items(), colours(baseline=True), strict=False):
        shares = np.histogram(chances, edges)[0] / len(chances)
        handles[name] = panel.stairs(shares, edges, color=colour, fill=True, alpha=0.85 if several else 0.55)
        panel.set_xlim(0, 1)
    add_legend(ax, {} if several else handles)
    return ax


def balance(model: Any, ax: Axes | None = None, *, top: int = 15, target: str | None = None) -> Axes:
    """How far the arms differ in each covariate, before and after weighting. Of several arms, the farthest counts.

    Parameters
    ----------
    model : a fitted causal estimator
        Its treatment, or its instrument, must not be a dose.
    ax : Axes, optional
    top : int
        The number of covariates, from the least balanced.
    target : str, optional
        The rows that the weights aim at, as in `average_effect`.
    """
    record = model.score_record()
    record.first.assignment.require_binary("a comparison of the arms")
    gaps = balancing.balance(record, read_target(record, target)).abs().groupby(level=-1).max()
    gaps = gaps.loc[gaps.max(axis=1).nlargest(whole_number(top, "top", 1)).index]
    ax, heights = given_or_new(ax, 1.4 + 0.22 * len(gaps)), np.arange(len(gaps))
    ax.hlines(heights, gaps["before"], gaps["after"], color=GREY, linewidth=0.5)
    handles = {
        "Before weighting": ax.plot(gaps["before"], heights, "o", color=GREY, mfc="white")[0],
        "After": ax.plot(gaps["after"], heights, "o", color=BLUE, clip_on=False)[0],
    }
    ax.axvline(0.1, color="black", linewidth=0.5, linestyle=":")
    name_rows(ax, gaps.index)
    add_legend(ax, handles)
    ax.set(xlabel="Difference, in standard deviations", xlim=(0, None))
    return ax


def importance(model: Any, ax: Axes | None = None, *, top: int = 15) -> Axes:
    """The split classes that matter most, by the model's `importance`.

    Parameters
    ----------
    model : a fitted forest or CausalStack
    ax : Axes, optional
    top : int
        The number of classes.
    """
    shares = model.importance().nlargest(whole_number(top, "top", 1))
    ax = given_or_new(ax, 1.2 + 0.22 * len(shares))
    ax.barh(range(len(shares)), shares, color=BLUE)
    name_rows(ax, shares.index)
    ax.set_xlabel(
        "Share of the rise in held-out loss"
        if hasattr(model, "parts_")
        else "Share of the splits near the root"
    )
    return ax
