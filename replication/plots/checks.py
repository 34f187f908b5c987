"""What an estimate rests on."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from replication.inputs.options import whole_number
from replication.plots.axes import add_legend, colours, given_or_new, name_rows
from replication.rendering.figures import BLUE, GREY


def overlap(model: Any, ax: Axes | None = None) -> Axes:
    """The propensities in each arm. With several arms, each one's propensity in all rows.

    Parameters
    ----------
    model : a fitted causal estimator
        Its treatment, or its instrument, must not be a dose.
    ax : Axes, optional
    """
    (names, arm, propensities, _), handles = model._assignment("all"), {}
    ax, edges, several = given_or_new(ax), np.linspace(0, 1, 51), len(names) > 2
    for place, (name, colour) in enumerate(zip(names, colours(baseline=True), strict=False)):
        chances = propensities[:, place] if several else propensities[arm == place, 1]
        handles[name] = ax.stairs(
            np.histogram(chances, edges)[0] / len(chances), edges, color=colour, fill=True, alpha=0.55
        )
    add_legend(ax, handles)
    ax.set(
        xlabel="Propensity", ylabel="Share of the rows" if several else "Share of the arm's rows", xlim=(0, 1)
    )
    return ax


def balance(model: Any, ax: Axes | None = None, *, top: int = 15, target: str = "all") -> Axes:
    """How far the arms differ in each covariate, before and after weighting. Of several arms, the farthest counts.

    Parameters
    ----------
    model : a fitted causal estimator
        Its treatment, or its instrument, must not be a dose.
    ax : Axes, optional
    top : int
        The number of covariates, from the least balanced.
    target : str
        The rows that the weights aim at, as in `average_effect`.
    """
    gaps = model._balance(target).abs().groupby(level=-1).max()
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
    """The split classes on which a forest splits most.

    Parameters
    ----------
    model : a fitted forest or CausalStack
    ax : Axes, optional
    top : int
        The number of classes.
    """
    shares = getattr(model, "forest_", model).importance().nlargest(whole_number(top, "top", 1))
    ax = given_or_new(ax, 1.2 + 0.22 * len(shares))
    ax.barh(range(len(shares)), shares, color=BLUE)
    name_rows(ax, shares.index)
    ax.set_xlabel("Share of the splits near the root")
    return ax
