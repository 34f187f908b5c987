"""The robustness study's tables, figure and section of the report."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from replication.auditing.variants import VARIANTS
from replication.files import read_json
from replication.frames import read_frame
from replication.project import DATA
from replication.rendering.figures import BLUE, ORANGE, PINK, as_png, panels
from replication.rendering.page import Picture, Section
from replication.rendering.tables import MISSING_CELL, Table
from replication.studies.exhibits import Exhibits, TableExhibit, save_exhibits
from replication.studies.job_training.layout import case_label
from replication.studies.job_training.tables import CASE
from replication.studies.robustness.claims import CLAIMS, judge
from replication.studies.shipped import locate

_STYLES = {"holds": (BLUE, "o"), "weakens": (PINK, "s"), "fails": (ORANGE, "X")}


def write_outputs(fits: Path) -> None:
    save_exhibits(exhibits(fits.parent))


def exhibits(folder: Path) -> Exhibits:
    verdicts = judge(read_frame(folder / "fits.csv"), read_frame(DATA / "published" / "cns_estimates.csv"))
    return {
        folder / "verdicts.csv": TableExhibit(_verdict_table(verdicts), verdicts),
        folder / "verdicts.png": _figure(verdicts),
    }


def section(results: Path) -> Section:
    folder, origin = locate("robustness", results, DATA)
    fits = read_frame(folder / "fits.csv")
    verdicts = judge(fits, read_frame(DATA / "published" / "cns_estimates.csv"))
    trees, samples = (
        read_json(folder / "settings.json")["trees"],
        ", ".join(fits["sample"].str.upper().unique()),
    )
    introduction = (
        "The published tables rest on one seed for each reduced dictionary, one split into folds, a logit that stops "
        "early and a forest with a defect. Here each is changed in turn. Class sampling is the paper's remedy, so the "
        f"claims about sign changes are meant to fail under it. These are {origin} results, from {len(fits):,} fits "
        f"of {trees:,} trees on {samples}; snakemake --cores all robustness computes them anew."
    )
    picture = Picture(
        as_png(_figure(verdicts)), "Each measure's mean and interval. A check is judged at the dashed line."
    )
    builders = {"permutation_tests": _permutation_tests, "defect": _defect, "trimming": _trimming}
    details = [_estimates(fits), _third_specification(fits)]
    details += [build(read_frame(folder / f"{name}.csv")) for name, build in builders.items()]
    return Section(
        "Robustness", [introduction, *_sentences(verdicts), picture, _verdict_table(verdicts), *details]
    )


def _sentences(verdicts: pd.DataFrame) -> list[str]:
    sentences = []
    for name, claim in CLAIMS.items():
        rows = verdicts[verdicts["claim"] == name]
        exceptions = [
            f"{r.change}, {r.verdict} ({r.passed} of {r.checks})"
            for r in rows.itertuples()
            if r.verdict != "holds"
        ]
        held = f"“{claim.statement}” holds in {len(rows) - len(exceptions)} of the {len(rows)} settings."
        sentences.append(
            held + (f" The others, with the checks passed: {'; '.join(exceptions)}." if exceptions else "")
        )
    return sentences


def _verdict_table(verdicts: pd.DataFrame) -> Table:
    def panel(name: str) -> pd.DataFrame:
        rows = [
            [
                r.change,
                r.verdict,
                f"{r.passed} of {r.checks}",
                _number(r.mean),
                f"{_number(r.lower)} to {_number(r.upper)}",
            ]
            for r in verdicts[verdicts["claim"] == name].itertuples()
        ]
        return pd.DataFrame(rows, columns=["Change", "Verdict", "Checks passed", "Mean", "95% interval"])

    return Table(
        "The paper's claims under each change",
        {f"{claim.statement}: {claim.measure}": panel(name) for name, claim in CLAIMS.items()},
        "A claim holds if at least 95% of its checks pass, fails if fewer than half do, and otherwise weakens. "
        "Intervals are Student's over the samples and specifications, which share rows, so they describe spread.",
        text_columns=2,
    )


def _number(value: float) -> str:
    return MISSING_CELL if pd.isna(value) else f"{value:.2f}"


def _figure(verdicts: pd.DataFrame) -> Figure:
    figure, grid = panels(2, 3, height=6, sharey=True)
    changes = list(verdicts["change"].unique())
    for axes, (name, claim) in zip(grid, CLAIMS.items(), strict=True):
        for row in verdicts[(verdicts["claim"] == name) & (verdicts["checks"] > 0)].itertuples():
            (colour, marker), place = _STYLES[row.verdict], changes.index(row.change)
            axes.plot([row.lower, row.upper], [place, place], color=colour)
            axes.plot(row.mean, place, marker, color=colour, ms=5)
        axes.axvline(claim.threshold, color="black", linewidth=0.6, linestyle="--")
        axes.set_title(claim.statement, fontsize=8.5)
        axes.set_xlabel(claim.measure, fontsize=8)
    grid[0].set_yticks(range(len(changes)), changes)
    grid[0].invert_yaxis()
    keys = [
        Line2D([], [], color=colour, marker=marker, label=verdict)
        for verdict, (colour, marker) in _STYLES.items()
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=3)
    return figure


def _estimates(fits: pd.DataFrame) -> Table:
    full = fits[fits["variant"] == "full"].groupby(["change", "sample"], sort=False)[["atet", "se"]].mean()
    cells = full.apply(lambda row: f"{row['atet']:,.0f} ({row['se']:,.0f})", axis=1).unstack(sort=False)
    benchmark = "{:,.0f} ({:,.0f})".format(*fits[["experimental_atet", "experimental_se"]].iloc[0])
    cells.loc["Experimental benchmark"] = benchmark
    return Table(
        "ATETs beside the experiment",
        {"": cells.rename(columns=str.upper).rename_axis("Change").reset_index()},
        "The full dictionary's ATET and standard error in dollars, each averaged over specifications, seeds and "
        "splits. The benchmark is the NSW difference in means, untrimmed.",
    )


def _permutation_tests(tests: pd.DataFrame) -> Table:
    rows = [
        [
            case_label(t.sample, t.spec),
            VARIANTS[t.variant].label,
            f"{t.sign_changes:.2f} ({t.sign_changes_p:.5f})",
            f"{t.seed_sign_changes:.2f}",
            f"{t.atet_change:+.1f} ({t.atet_change_p:.5f})",
        ]
        for t in tests.itertuples()
    ]
    columns = ["Sample / spec.", "Variant", "Sign changes, % (p)", "From the seed, %", "ATET change (p)"]
    notes = "Means over all pairs of seeds, with permutation p-values for representation against seed noise."
    return Table(
        "The corrected forest, seed against seed", {"": pd.DataFrame(rows, columns=columns)}, notes, 2
    )


def _defect(defect: pd.DataFrame) -> Table:
    headings = {
        "stray_rows_per_tree": "Stray rows a tree",
        "contrast_rms": "Shift in contrasts (RMS, $)",
        "sign_changes": "Sign changes (%)",
        "atet_change": "Absolute ATET change ($)",
    }
    means = (
        defect[list(headings)]
        .abs()
        .groupby([defect["sample"].str.upper(), defect["variant"]], sort=False)
        .mean()
    )
    cells = means.map(_number).rename(columns=headings, index={name: v.label for name, v in VARIANTS.items()})
    notes = (
        "The published forests against the same trees with their stray leaves bypassed, averaged over fits."
    )
    return Table(
        "The stray-row defect", {"": cells.rename_axis(["Sample", "Variant"]).reset_index()}, notes, 2
    )


def _trimming(trimming: pd.DataFrame) -> Table:
    rows = []
    for sample, logits in trimming.groupby("sample", sort=False):
        unused = [
            f"{r.spec} ({r.separated_rows:,} rows separated)" for r in logits.itertuples() if not r.converged
        ]
        sizes = (f"{size:,}" for size in logits[["rows", "published_kept", "all_kept"]].iloc[0])
        rows.append([sample.upper(), *sizes, ", ".join(unused) or "none"])
    columns = ["Sample", "Rows", "Kept as published", "Kept when converged", "Specifications with no maximum"]
    return Table(
        "Converged trimming",
        {"": pd.DataFrame(rows, columns=columns)},
        "A logit with no maximum trims no row.",
    )


def _third_specification(fits: pd.DataFrame) -> Table:
    ours = fits[(fits["scenario"] == "spec3") & (fits["variant"] == "full")].drop_duplicates(CASE)
    paired = ours.merge(read_frame(DATA / "published" / "cns_estimates.csv"), on=CASE, suffixes=("", "_cns"))
    rows = [
        [p.sample.upper(), f"{p.atet:,.1f} ({p.se:,.1f})", f"{p.atet_cns:,.1f} ({p.se_cns:,.1f})"]
        for p in paired.itertuples()
    ]
    panel = pd.DataFrame(rows, columns=["Sample", "Full dictionary, reference seed", "CNS's published value"])
    return Table("Specification 3", {"": panel}, "ATETs and standard errors in dollars.")
