"""How the effect varies."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from replication.inference.estimate import Estimate
from replication.inference.grouping import read_column
from replication.inference.groups import GroupEffects
from replication.inference.rate import Rate
from replication.inputs.columns import NUMBERS, is_category, kind_of
from replication.plots.axes import arm_panels, colours, given_or_new, name_rows, short
from replication.rendering.figures import BLUE

_MOST_DOTS = 3_000


def _by_arm(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    return (
        {None: table} if table.index.nlevels == 1 else {arm: table.xs(arm) for arm in table.index.unique(0)}
    )


def _draw_effects(ax: Axes, table: pd.DataFrame, places: Any, upright: bool, **style: Any) -> Any:
    """Points with their intervals. An unbounded one is a dotted line across the axes, without a point."""
    bounded, places = np.isfinite(table["lower"]).to_numpy(), np.asarray(places)
    for place in places[~bounded]:
        (ax.axvline if upright else ax.axhline)(place, color=style["color"], linestyle=":")
    estimate, lower, upper = table.loc[bounded, ["estimate", "lower", "upper"]].to_numpy().T
    whiskers = [estimate - lower, upper - estimate]
    if upright:
        return ax.errorbar(places[bounded], estimate, yerr=whiskers, fmt="o", **style)
    return ax.errorbar(estimate, places[bounded], xerr=whiskers, fmt="o", **style)


def _unbounded(table: pd.DataFrame) -> str:
    return " (dotted: unbounded)" * bool(np.isinf(table["lower"]).any())


def distribution(model: Any, ax: Axes | None = None) -> Axes:
    """A histogram of the training rows' held-out effects, with a panel for each arm.

    Parameters
    ----------
    model : a fitted CausalForest, CausalStack, InstrumentalForest or MultiArmForest
    ax : Axes, optional
    """
    record = model.score_record()
    effects, arms = record.held_out_effects(), [*record.contrasts]
    ax, ends = given_or_new(ax, max(3.6, 1.3 * len(arms))), np.quantile(effects, [0.002, 0.998])
    panels, edges = arm_panels(ax, arms, "Predicted effect", "Rows", False), np.histogram_bin_edges(ends, 40)
    for panel, (_, values), colour in zip(panels, effects.items(), colours(), strict=False):
        panel.hist(values.clip(*ends), edges.tolist(), color=colour, alpha=0.85)
    return ax


def groups(effects: GroupEffects, ax: Axes | None = None) -> Axes:
    """Each group's effect with its 95% interval, with a panel for each arm.

    Parameters
    ----------
    effects : the result of `group_effects`
    ax : Axes, optional
    """
    tables = _by_arm(effects.table)
    ax = given_or_new(ax, 1.1 + 0.25 * len(effects.table) + 0.3 * len(tables))
    panels = arm_panels(
        ax,
        [*tables],
        "Effect, with 95% interval" + _unbounded(effects.table),
        short(effects.table.index.names[-1]),
        False,
    )
    for panel, table, colour in zip(panels, tables.values(), colours(), strict=False):
        _draw_effects(panel, table, np.arange(len(table)), False, color=colour)
        panel.axvline(0, color="black", linewidth=0.5)
        name_rows(panel, table.index)
    return ax


def along(
    model: Any, by: Any, ax: Axes | None = None, *, n_groups: int = 5, target: str | None = None
) -> Axes:
    """The effect along one covariate: held-out predictions as dots, and doubly robust means with 95% intervals.

    Parameters
    ----------
    model : a fitted CausalForest, CausalStack, InstrumentalForest or MultiArmForest
    by : a covariate's name, or one value for each training row
        Anything but numbers is drawn as by `groups`.
    ax : Axes, optional
    n_groups, target
        As in `group_effects`.
    """
    record = model.score_record()
    found, column = model.group_effects(by, n_groups=n_groups, target=target), read_column(record, by, "by")
    if is_category(column) or kind_of(column) != NUMBERS:
        return groups(found, ax)
    effects, tables = record.held_out_effects(), _by_arm(found.table)
    ax = given_or_new(ax, max(3.6, 1.3 * len(tables)))
    values = column.astype(float).replace([np.inf, -np.inf], np.nan)
    centres = values.groupby(pd.DataFrame(found.groups).iloc[:, 0].array).median().to_numpy()
    values, step = values[record.rows.used], -(-len(effects) // _MOST_DOTS)
    panels = arm_panels(ax, [*tables], short(column.name), "Effect" + _unbounded(found.table))
    for panel, (arm, table), colour in zip(panels, tables.items(), colours(), strict=False):
        dots = values.iloc[::step], effects[arm].iloc[::step]
        panel.plot(*dots, ".", color=colour, ms=2, alpha=0.15, rasterized=True)
        _draw_effects(panel, table, centres, True, color=colour, mec="black")
        panel.axhline(0, color="black", linewidth=0.5)
    return ax


def toc(rate: Rate, ax: Axes | None = None) -> Axes:
    """The targeting curve: how far the effect among the first rows by priority exceeds the average.

    Parameters
    ----------
    rate : the result of `rate`
    ax : Axes, optional
    """
    return _curve(rate.toc, rate.df, "Effect above the average", ax)


def qini(rate: Rate, ax: Axes | None = None) -> Axes:
    """The Qini curve: the gain per row from treating a share by priority, over treating as many at random.

    Parameters
    ----------
    rate : the result of `rate`
    ax : Axes, optional
    """
    curve = rate.toc.mul(rate.toc.index, axis=0).reindex([0.0, *rate.toc.index], fill_value=0.0)
    return _curve(curve, rate.df, "Gain over treating at random", ax)


def _curve(curve: pd.DataFrame, df: float, label: str, ax: Axes | None) -> Axes:
    ax, margin = given_or_new(ax), Estimate(0, 1, df=df).conf_int()[1] * curve["se"]
    ax.fill_between(
        curve.index, curve["estimate"] - margin, curve["estimate"] + margin, color=BLUE, alpha=0.2, lw=0
    )
    ax.plot(curve.index, curve["estimate"], "o-", color=BLUE, ms=3)
    ax.axhline(0, color="black", linewidth=0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="Share treated, by priority", ylabel=label)
    return ax
