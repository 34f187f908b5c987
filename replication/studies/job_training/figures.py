"""The job-training study's figures."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.auditing.variants import VARIANTS
from replication.frames import read_frame
from replication.rendering.figures import BLUE, GREEN, GREY, ORANGE, PINK, panels, plot_sign_changes
from replication.studies.exhibits import Exhibits, save_exhibits
from replication.studies.job_training.folds import read_fit
from replication.studies.job_training.layout import Fit, case_label
from replication.studies.job_training.tables import CASE

_STYLES = {
    "full": (GREY, "o"),
    "reduced_default": (ORANGE, "s"),
    "reduced_fixed": (BLUE, "D"),
    "canonical_full": (PINK, "^"),
    "canonical_reduced": (GREEN, "v"),
}


def draw_figures(results: Path) -> None:
    save_exhibits(exhibits(results))


def exhibits(results: Path) -> Exhibits:
    fits, pairs = read_frame(results / "estimates.csv"), read_frame(results / "comparisons.csv")
    figures = {
        "atets": _atets(fits),
        "sign_changes": _sign_changes(pairs),
        "contrasts": _contrasts(pairs, results),
    }
    return {results / "figures" / name: figure for name, figure in figures.items()}


def _atets(estimates: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(height=4)
    first_seed = estimates.drop_duplicates([*CASE, "variant"])
    for variant, fits, places in _dodged(axes, first_seed):
        colour, marker = _STYLES[variant]
        reach = fits["ci_upper"] - fits["atet"]
        axes.errorbar(
            places, fits["atet"], reach, fmt=marker, color=colour, ms=4, label=VARIANTS[variant].label
        )
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_ylabel("ATET in dollars, with 95% interval")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _sign_changes(comparisons: pd.DataFrame) -> Figure:
    if comparisons.empty:
        return _nothing_to_compare()
    figure, both = panels(2, 1, height=5.5, sharex=True)
    for axes, column, rows in zip(
        both, ["sign_changes", "treated_sign_changes"], ["All", "Treated"], strict=True
    ):
        for variant, pairs, places in _dodged(axes, comparisons):
            colour, marker = _STYLES[variant]
            label = "Another seed" if variant == "full" else VARIANTS[variant].label
            axes.plot(places, pairs[column], marker, color=colour, ms=5, alpha=0.85, label=label)
        axes.set(
            title=f"{rows} rows", ylabel="Sign changes (%)", ylim=(0, 1.1 * comparisons[column].max() or 1)
        )
        axes.grid(axis="y", alpha=0.3)
    figure.legend(*both[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _contrasts(comparisons: pd.DataFrame, results: Path) -> Figure:
    pairs = (
        comparisons[comparisons["variant"] != "full"].drop_duplicates(CASE).sort_values("spec", kind="stable")
    )
    if pairs.empty:
        return _nothing_to_compare()
    specs = pairs["spec"].nunique()
    figure, grid = panels(specs, pairs["sample"].nunique(), height=0.3 + 2.8 * specs)
    for axes, pair in zip(grid, pairs.itertuples(), strict=True):
        fit = Fit(pair.sample, pair.spec, pair.variant, pair.seed)
        full, reduced = (read_fit(f.fold_files(results))["contrast"] for f in (fit.baseline(fit.seed), fit))
        plot_sign_changes(axes, full / 1000, reduced / 1000, case_label(fit.sample, fit.spec))
    figure.supxlabel(f"{VARIANTS[pair.baseline].label}: contrast in thousands of dollars", fontsize=9)
    figure.supylabel(VARIANTS[pair.variant].label, fontsize=9)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, markerscale=3)
    return figure


def _dodged(axes: Axes, fits: pd.DataFrame) -> list[tuple[str, pd.DataFrame, pd.Series]]:
    """Label the axis by case, and give each variant's fits their places side by side."""
    cases = fits.groupby(CASE, sort=False)
    labels = [case_label(*case) for case, _ in cases]
    axes.set_xticks(range(len(labels)), labels)
    axes.set_xlim(-0.5, len(labels) - 0.5)
    variants = fits.groupby("variant", sort=False)
    offsets = 0.13 * (np.arange(len(variants)) - (len(variants) - 1) / 2)
    return [
        (variant, group, cases.ngroup()[group.index] + offset)
        for (variant, group), offset in zip(variants, offsets, strict=True)
    ]


def _nothing_to_compare() -> Figure:
    figure, (axes,) = panels(height=0.6)
    axes.set_axis_off()
    axes.text(0.5, 0.5, "This configuration has no such pair of fits.", ha="center")
    return figure
