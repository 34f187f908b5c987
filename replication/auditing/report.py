"""An audit's files: JSON, CSV, figures and one page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from replication.auditing.class_tables import redundancy_tables
from replication.auditing.findings import Audit
from replication.auditing.tables import LABELS
from replication.files import write_json
from replication.frames import write_frame
from replication.inference.estimate import CRITICAL_VALUE
from replication.rendering.figures import BLUE, GREY, panels, plot_sign_changes, save_figure
from replication.rendering.page import Picture, Section, write_page
from replication.rendering.tables import Table
from replication.wording import significant

RESULT_FILES = ("effects.csv", "fits.csv", "comparisons.csv", "effects.png", "estimates.png")
AUDIT_FILES = ("audit.json", "report.html", *RESULT_FILES)
_FORMATS: dict[str, Callable[[float], str]] = {
    "estimate_change": partial(significant, digits=2),
    "effect_change": partial(significant, digits=3),
    "sign_flips": "{:.1%}".format,
}


@rc_context()  # our style must not reach the figures that the user draws afterwards
def write_audit(found: Audit, folder: Path) -> None:
    sections = [Section("Findings", list(found.summary().split("\n")))]
    if not found.fits.empty:
        # No column name of the user's enters a CSV file, where a spreadsheet might run it as a formula.
        write_frame(
            folder / "effects.csv", found.row_effects.set_axis(_row_labels(found)).reset_index(names="row")
        )
        write_frame(folder / "fits.csv", found.fits)
        write_frame(folder / "comparisons.csv", found.comparisons.reset_index())
        sections.append(_results(found, folder))
    elif (folder / "audit.json").exists():
        for name in RESULT_FILES:  # an earlier audit's, which would pass for this one's
            (folder / name).unlink(missing_ok=True)
    sections.append(Section("Columns", [*redundancy_tables(found.redundancy)]))
    write_json(folder / "audit.json", found.to_dict())
    title = (
        f"Representation audit: the effect of {found.settings['treatment']} on {found.settings['outcome']}"
    )
    write_page(folder / "report.html", title, sections)


def _row_labels(found: Audit) -> pd.Index:
    index = found.row_effects.index
    return index if pd.api.types.is_integer_dtype(index) else pd.RangeIndex(len(index))


def _results(found: Audit, folder: Path) -> Section:
    save_figure(_effects(found), folder / "effects.png")
    save_figure(_estimates(found), folder / "estimates.png")
    settings = found.settings
    design = (
        f"Each variant was fitted at {settings['seeds']} seeds, with the same {settings['held_fixed']}. A reduced "
        "variant keeps the first column of each class, and no coarsening."
    )
    if "canonical_full" in found.comparisons.index:
        design += (
            f" Each forest has {settings['trees']:,} trees, which sample columns. The number of candidates (mtry) is "
            "recomputed or held fixed. Canonical ranks give all columns of a class the same values, so that only the "
            "sampling differs."
        )
    return Section(
        "Representation against seed",
        [
            design,
            _comparison_table(found),
            Picture(
                folder / "effects.png", "Each row's effect in the first full fit, against two other fits."
            ),
            Picture(
                folder / "estimates.png", "Each fit's average effect, with its 95% interval if it has one."
            ),
        ],
    )


def _change(row: pd.Series, key: str) -> str:
    shown, p = _FORMATS[key], row[f"{key}_p"]
    return shown(row[key]) + ("" if np.isnan(p) else f" against {shown(row[f'{key}_seed'])} ({p:.3f})")


def _comparison_table(found: Audit) -> Table:
    changes, designs = [], []
    for name, row in found.comparisons.iterrows():
        label = LABELS[name] + (": another seed" if np.isnan(row["effect_change_p"]) else "")
        changes.append([label, *(_change(row, key) for key in _FORMATS), f"{row['top_overlap']:.1%}"])
        sizes = f"{row['columns']:.0f}", f"{row['mtry']:.0f}", f"{row['access_depth_index']:.2f}"
        designs.append(
            [LABELS[name], *(size.replace("nan", "–") for size in sizes), significant(row["estimate"], 4)]
        )
    headings = ["Variant", "Estimate", "Individual effects (RMS)", "Sign flips", "Top set kept"]
    return Table(
        "Changes from the full variant",
        {
            "Mean over pairs of fits, against the seeds of both variants (permutation p-value)": pd.DataFrame(
                changes, columns=headings
            ),
            "The variants": pd.DataFrame(
                designs, columns=["Variant", "Columns", "mtry", "Access-depth index", "Estimate"]
            ),
        },
        "Canonical variants are compared with each other, and the variant without near copies with the reduced one, "
        "if there is one. A small p-value says that the variant moves results more "
        "than seeds do; it does not say that the move is large. The access-depth index is about the number of times "
        "that a path is offered a covariate with a single column. Near or below one, the forest misses much of it.",
    )


def _effects(found: Audit) -> Figure:
    figure, both = panels(1, 2, height=4, sharex=True, sharey=True)
    full = found.row_effects["full_1"].to_numpy()
    others = {"full_2": "Another seed", f"{found.comparisons.index[1]}_1": "Without the copies"}
    for axes, (column, label) in zip(both, others.items(), strict=True):
        other = found.row_effects[column].to_numpy()
        plot_sign_changes(axes, full, other, label)
        axes.set_xlabel("Effect with all columns")
    both[0].set_ylabel("Effect in the other fit")
    figure.legend(*both[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, markerscale=3)
    return figure


def _estimates(found: Audit) -> Figure:
    figure, (axes,) = panels(height=3.8)
    for place, (name, fits) in enumerate(found.fits.groupby("variant", sort=False)):
        offsets = 0.6 * (fits["seed"] - fits["seed"].mean()) / len(fits)
        colour = BLUE if name == "class_sampled" else GREY
        axes.errorbar(
            fits["estimate"],
            place + offsets,
            xerr=CRITICAL_VALUE * fits["se"],
            fmt="o",
            ms=3,
            lw=0.8,
            c=colour,
        )
    labels = [LABELS[name] for name in found.fits["variant"].unique()]
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.set_xlabel(found.settings["estimand"].upper())
    return figure
