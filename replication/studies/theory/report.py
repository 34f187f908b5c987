"""The theorem's table, figure and section of the report."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from replication.inference.estimate import CRITICAL_VALUE
from replication.project import DATA
from replication.rendering.figures import BLUE, GREY, ORANGE, as_png, panels
from replication.rendering.page import Picture, Section
from replication.rendering.tables import Table
from replication.studies.exhibits import Exhibits, TableExhibit, save_exhibits
from replication.studies.shipped import locate
from replication.studies.simulations import read_results
from replication.studies.theory.model import COEFFICIENTS, LIMIT_DISAGREEMENT, LIMIT_REGRET, REGIMES, RULES
from replication.studies.theory.summary import summarise

_STYLES = {"fixed": (ORANGE, "o", "mtry = 1"), "default": (BLUE, "s", "default mtry")}


def write_outputs(replications: Path) -> None:
    save_exhibits(exhibits(replications.parent))


def exhibits(folder: Path) -> Exhibits:
    summary = summarise(read_results(folder).table)
    return {
        folder / "recovery": TableExhibit(_table(summary), summary),
        folder / "regimes": _regimes(summary),
    }


def section(results: Path) -> Section:
    folder, origin = locate("theory", results, DATA)
    found = read_results(folder)
    summary = summarise(found.table)
    introduction = (
        f"The effect is {COEFFICIENTS[0]}·s1 + {COEFFICIENTS[1]}·s2, where each s is ±1 by the half in which its "
        "covariate lies. One covariate is repeated and the other appears once. Theorem 1 says that the single one "
        "is omitted, attenuated or recovered as the access-depth index tends to zero, a constant or infinity. "
        f"These are {origin} results, from {found.replications} replications of {found.settings.training:,} rows; "
        "snakemake --cores all theory computes them anew."
    )
    caveat = (
        "The curve is a limit in which every offer of the single covariate is taken and its cut is exact. In a "
        "finite tree an offer can lose to the repeated covariate or come in a node too small to place the cut, so "
        "the weight stops short of one. It falls shortest where the repeated covariate is the stronger and is "
        "offered at the same nodes."
    )
    picture = Picture(as_png(_regimes(summary)), "The three regimes. Dashed lines are the paper's limits.")
    return Section("Theorem 1", [introduction, picture, caveat, _table(summary)])


def _table(summary: pd.DataFrame) -> Table:
    headings = {
        "weight_1": "Weight of X2",
        "predicted_1": "Limit for X2",
        "weight_2": "Weight of X1",
        "predicted_2": "Limit for X1",
        "disagreement": "Opposite signs",
        "regret_1": "Regret, X1 repeated",
    }
    by_rule = {}
    for rule, points in summary.groupby("rule", sort=False):
        sizes = {
            "Columns": points["columns"].map("{:,}".format),
            "Index": points["index"].map("{:.2g}".format),
        }
        means = (
            points[list(headings)].rename(columns=headings).map(lambda value: f"{round(value, 3) + 0:.3f}")
        )
        by_rule[_STYLES[rule][2]] = pd.DataFrame(sizes).join(means)
    notes = (
        "A weight is the share of the single covariate's component in the prediction, and its limit is "
        f"1 − exp(−κd). Opposite signs count where both magnitudes are at least {min(COEFFICIENTS) / 2}."
    )
    return Table("Recovery of the single covariate", by_rule, notes, 0)


def _regimes(summary: pd.DataFrame) -> Figure:
    figure, all_axes = panels(2, 2, height=6.2, sharex=True)
    index = np.geomspace(summary["index"].min() / 1.3, summary["index"].max() * 2.5, 200)
    for h, axes in enumerate(all_axes[:2], start=1):
        d = summary[f"d_{h}"].mean()
        limit = -np.expm1(-index * d)
        axes.plot(index, limit, "--", color=GREY, label="limit")
        for name, (low, high) in REGIMES.items():
            if len(inside := index[(limit >= low) & (limit <= high)]):
                axes.axvspan(inside[0], inside[-1], color=GREY, alpha=0.1 * (name == "attenuated"), lw=0)
                axes.text(np.sqrt(inside[0] * inside[-1]), 1.06, name, ha="center", color=GREY, size=8)
        title = f"X{h} repeated: 1 − exp(−κd) with d = {d:.2f}"
        axes.set(title=title, ylabel=f"Recovered weight of X{3 - h}", ylim=(-0.05, 1.14))
    limits = {"Share with opposite signs": LIMIT_DISAGREEMENT, "Regret with X1 repeated": LIMIT_REGRET}
    for axes, (label, value) in zip(all_axes[2:], limits.items(), strict=True):
        axes.axhline(value, ls="--", color=GREY)
        axes.set(ylabel=label, xlabel="Access-depth index, κ", xscale="log", xlim=(index[0], index[-1]))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    for axes, measure in zip(all_axes, ("weight_1", "weight_2", "disagreement", "regret_1"), strict=True):
        for rule in RULES:
            colour, marker, label = _STYLES[rule]
            points = summary[summary["rule"] == rule]
            reach = CRITICAL_VALUE * points[f"{measure}_se"]
            axes.errorbar(
                points["index"], points[measure], reach, fmt=marker, color=colour, ms=4, label=label
            )
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
