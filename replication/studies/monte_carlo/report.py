"""The Monte Carlo's tables, figures and section of the report."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from replication.inference.estimate import CRITICAL_VALUE
from replication.project import DATA
from replication.rendering.figures import BLUE, GREEN, GREY, ORANGE, PINK, SKY, as_png, panels
from replication.rendering.page import Picture, Section
from replication.rendering.tables import MISSING_CELL, Table
from replication.studies.exhibits import Exhibits, TableExhibit, save_exhibits
from replication.studies.monte_carlo.summary import (
    CELL,
    COLUMN_FORESTS,
    beside_paper,
    has_papers_design,
    printed,
    summarise,
)
from replication.studies.shipped import locate
from replication.studies.simulations import Results, read_results

_CLASSES = "Class sampling"
_COMPARISONS = {
    "columns": "representation change",
    "seed": "forest-seed change",
    "classes": "class-sampled forest",
}
_ERRORS = "Means over {} replications, with Monte Carlo standard errors in parentheses."


class MeanCells:
    """Our means and, at the paper's sizes, the published ones."""

    def __init__(self, results: Results) -> None:
        self.summary = summarise(results.table)
        self.note = _ERRORS.format(results.replications)
        self.dimensions = sorted(results.settings.dimensions)
        self.comparable = has_papers_design(results)
        forests = [name for name in self.summary["forest"].unique() if name not in COLUMN_FORESTS]
        self.remedies = {name: _CLASSES if name == "classes" else name.capitalize() for name in forests}
        self.values = self.summary
        if self.comparable:
            paper = beside_paper(self.summary, DATA / "published")[[*CELL, "paper", "paper_se", "agrees"]]
            self.values = self.summary.merge(paper, how="left", on=CELL)
        self._by_cell = {tuple(row[name] for name in CELL): row for row in self.values.to_dict("records")}

    def number(self, columns: int, forest: str, measure: str, field: str = "mean") -> float:
        return self._by_cell["paper", columns, forest, measure][field]

    def ours(self, columns: int, forest: str, measure: str, design: str = "paper") -> str:
        cell = self._by_cell.get((design, columns, forest, measure))
        return printed(measure, cell["mean"], cell["se"]) if cell else MISSING_CELL

    def both(self, columns: int, forest: str, measures: dict[str, str]) -> dict[str, str]:
        """For each measure, by its heading: our cell, and the paper's beside it."""
        cells = {}
        for heading, measure in measures.items():
            cells[heading] = self.ours(columns, forest, measure)
            if self.comparable:
                cell = self._by_cell["paper", columns, forest, measure]
                cells[f"{heading}, paper"] = printed(measure, cell["paper"], cell["paper_se"])
        return cells


def write_outputs(replications: Path) -> None:
    save_exhibits(exhibits(replications.parent))


def exhibits(folder: Path) -> Exhibits:
    cells = MeanCells(read_results(folder))
    values = cells.values
    papers = (values["design"] == "paper") & values["forest"].isin(list(_COMPARISONS))
    parts = [
        values[papers & values["measure"].str.startswith("sr_")],
        values[papers & values["measure"].str.match("mse|regret") & (values["forest"] != "seed")],
        cells.summary[cells.summary["forest"].isin(cells.remedies)],
    ]
    return {
        folder / "table1": TableExhibit(_table1(cells), parts[0]),
        folder / "table2": TableExhibit(_table2(cells), parts[1]),
        folder / "remedies": TableExhibit(_remedies(cells), parts[2]),
        folder / "disagreement": _disagreement(cells),
        folder / "losses": _losses(cells),
    }


def section(results: Path) -> Section:
    folder, origin = locate("monte_carlo", results, DATA)
    cells = MeanCells(read_results(folder))
    introduction = (
        "Two causal forests see the same information. One also gets eight monotone encodings of X1, and the other "
        f"eight of X2. These are {origin} results, {'at' if cells.comparable else 'not at'} the paper's sizes; "
        "snakemake --cores all monte_carlo computes them anew."
    )
    disagreement = Picture(as_png(_disagreement(cells)), "Opposite signs under the two representations.")
    losses = Picture(as_png(_losses(cells)), "Both losses at the largest p, with 95% Monte Carlo intervals.")
    return Section(
        "Monte Carlo", [introduction, _table1(cells), disagreement, _table2(cells), _remedies(cells), losses]
    )


def _table1(cells: MeanCells) -> Table:
    comparisons = [(p, "columns") for p in cells.dimensions] + [
        (cells.dimensions[-1], f) for f in ("seed", "classes")
    ]
    rows = [
        {"Comparison": f"p = {p}, {_COMPARISONS[forest]}"}
        | cells.both(p, forest, {"SR0 (%)": "sr_0", "SR0.10 (%)": "sr_10"})
        for p, forest in comparisons
    ]
    notes = f"{cells.note} SRc is the share of rows with opposite signs and both magnitudes at least c."
    return Table(
        "Table 1. CATE sign disagreement under equivalent representations", {"": pd.DataFrame(rows)}, notes
    )


def _table2(cells: MeanCells) -> Table:
    forests = [(p, "columns", h, f"Encodings of X{h}") for p in cells.dimensions for h in (1, 2)]
    rows = [
        {"p": p, "Forest": label} | cells.both(p, forest, {"MSE": f"mse_{h}", "Regret": f"regret_{h}"})
        for p, forest, h, label in [*forests, (cells.dimensions[-1], "classes", 1, _CLASSES)]
    ]
    return Table("Table 2. CATE accuracy and treatment-rule regret", {"": pd.DataFrame(rows)}, cells.note, 2)


def _remedies(cells: MeanCells) -> Table:
    measures = {
        "SR0 (%)": "sr_0",
        "MSE": "mse_1",
        "MSE change": "mse_change",
        "Regret": "regret_1",
        "Regret change": "regret_change",
        "Coverage (%)": "coverage",
    }
    by_design = {}
    coverage = cells.summary.query("measure == 'coverage'").drop_duplicates("design")
    for design, p in coverage[["design", "columns"]].itertuples(index=False):
        rows = [
            {"Forest": label}
            | {name: cells.ours(p, forest, measure, design) for name, measure in measures.items()}
            for forest, label in cells.remedies.items()
        ]
        name = "The paper's design" if design == "paper" else f"A {design} effect"
        by_design[f"{name}, p = {p}"] = pd.DataFrame(rows)
    notes = (
        "Not in the paper. The adaptive forest is CausalForest at its defaults, which fits its offers and its leaves "
        "to the data. It, and every design but the paper's, is run in every fourth replication. Changes are paired, "
        "against class sampling. Coverage is that of pointwise 95% intervals. Monte Carlo standard errors are in "
        "parentheses."
    )
    return Table("Remedies that depend on classes alone", by_design, notes)


def _mark_paper(axes: Axes, x: ArrayLike, y: ArrayLike) -> None:
    axes.plot(x, y, "x", color="black", ms=6, zorder=3, label="Paper")


def _disagreement(cells: MeanCells) -> Figure:
    figure, both_axes = panels(1, 2, sharey=True)
    widest = cells.dimensions[-1]
    for axes, measure, title in zip(
        both_axes, ("sr_0", "sr_10"), ("Any magnitude", "Both at least 0.10"), strict=True
    ):
        mean, se = (
            np.array([cells.number(p, "columns", measure, f) for p in cells.dimensions])
            for f in ("mean", "se")
        )
        axes.errorbar(
            cells.dimensions,
            mean,
            CRITICAL_VALUE * se,
            fmt="o-",
            color=ORANGE,
            ms=4,
            label="Representation change",
        )
        axes.plot(
            widest,
            cells.number(widest, "seed", measure),
            "s",
            color=GREY,
            ms=9,
            mfc="none",
            label="Seed change",
        )
        axes.plot(
            widest, cells.number(widest, "classes", measure), "D", color=BLUE, ms=4, label="Class sampling"
        )
        if cells.comparable:
            _mark_paper(
                axes,
                cells.dimensions,
                [cells.number(p, "columns", measure, "paper") for p in cells.dimensions],
            )
        axes.set(title=title, xlabel="Baseline covariates, p", xticks=cells.dimensions)
    both_axes[0].set_ylabel("Rows with opposite signs (%)")
    figure.legend(*both_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _losses(cells: MeanCells) -> Figure:
    figure, (axes,) = panels(height=4)
    p = cells.dimensions[-1]
    points = [("columns", h, f"Encodings of X{h}", colour) for h, colour in ((1, ORANGE), (2, PINK))]
    points += [
        (forest, 1, label, colour)
        for (forest, label), colour in zip(cells.remedies.items(), (BLUE, GREEN, SKY), strict=False)
    ]
    published = []
    for forest, h, label, colour in points:
        mean, se = (
            [cells.number(p, forest, f"{loss}_{h}", f) for loss in ("mse", "regret")] for f in ("mean", "se")
        )
        axes.errorbar(
            mean[0],
            mean[1],
            xerr=CRITICAL_VALUE * se[0],
            yerr=CRITICAL_VALUE * se[1],
            fmt="o",
            color=colour,
            ms=5,
            label=label,
        )
        if cells.comparable and forest in _COMPARISONS:
            published.append([cells.number(p, forest, f"{loss}_{h}", "paper") for loss in ("mse", "regret")])
    if published:
        _mark_paper(axes, *np.transpose(published))
    axes.set(xlabel="Mean squared error of the effect", ylabel="Regret", xlim=(0, None), ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=6)
    return figure
