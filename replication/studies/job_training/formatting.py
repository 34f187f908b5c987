"""Tables 3 and 4 and the in-text claims, laid out as in the paper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from replication.files import read_json
from replication.frames import read_frame
from replication.project import DATA
from replication.rendering.tables import MISSING_CELL, Table
from replication.studies.exhibits import Exhibits, TableExhibit, save_exhibits
from replication.studies.job_training.claims import claim_table
from replication.studies.job_training.layout import case_label
from replication.studies.job_training.tables import TABLES, printed

# Each heading shows one cell, or one with a second in parentheses.
_Layout = dict[str, tuple[str, ...]]
_TABLE3: dict[str, _Layout] = {
    "ATET in dollars (standard error)": {
        "Full dictionary": ("full_atet", "full_se"),
        "Reduced, default mtry": ("default_atet", "default_se"),
        "Reduced, fixed mtry": ("fixed_atet", "fixed_se"),
    },
    "Change in the ATET from the full dictionary": {
        "Default mtry": ("default_change",),
        "Fixed mtry": ("fixed_change",),
        "Other seeds: mean absolute (max.)": ("seed_change_mean", "seed_change_max"),
    },
    "Contrasts that change sign (%)": {
        "Default mtry": ("default_sign_changes",),
        "Fixed mtry": ("fixed_sign_changes",),
        "Other seeds: mean (max.)": ("seed_sign_changes_mean", "seed_sign_changes_max"),
    },
}
_TABLE4: _Layout = {
    "Full": ("full_atet", "full_se"),
    "Reduced": ("reduced_atet", "reduced_se"),
    "Change": ("change",),
    "Sign changes (%)": ("sign_changes",),
}
_LAYOUTS = {"table3": _TABLE3, "table4": {"": _TABLE4}}


def write_tables(results: Path) -> None:
    save_exhibits(exhibits(results))


def exhibits(results: Path) -> Exhibits:
    fits = read_frame(results / "estimates.csv"), read_frame(results / "comparisons.csv")
    values = {name: build(*fits) for name, build in TABLES.items()}
    values["claims"] = claim_table(*fits, DATA / "published")
    tables = formatted_tables(values, read_json(results / "settings.json"))
    return {results / "tables" / name: TableExhibit(table, values[name]) for name, table in tables.items()}


def beside_paper(table: Table, name: str) -> Table:
    """Table 3 or 4, with the paper's row under each of ours that it has."""
    published = read_frame(DATA / "published" / f"{name}.csv")
    panels = {}
    for heading, ours in table.panels.items():
        paper = {row[0]: row[1:] for row in _panel(published, _LAYOUTS[name][heading]).to_numpy()}
        rows = []
        for row in ours.to_numpy().tolist():
            rows += [row, [f"{row[0]}, paper", *paper[row[0]]]] if row[0] in paper else [row]
        panels[heading] = pd.DataFrame(rows, columns=ours.columns)
    return table._replace(panels=panels)


def formatted_tables(values: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> dict[str, Table]:
    reference, *others = settings["seeds"]
    fits = f"Five folds, {settings['trees']:,} trees each, seed {reference}."
    signs = "Sign changes count all rows whose cross-fitted contrast m(1, x) - m(0, x) changes sign."
    seeds = f"Other seeds ({', '.join(map(str, others)) or 'none run'}) refit the full dictionary."
    claims = values["claims"][["claim", "paper", "ours"]].set_axis(["Claim", "Paper", "This run"], axis=1)
    return {
        "table3": Table(
            "Table 3. ATETs with full and reduced dictionaries",
            {heading: _panel(values["table3"], layout) for heading, layout in _TABLE3.items()},
            f"{fits} {seeds} {signs}",
        ),
        "table4": Table(
            "Table 4. ATETs with canonical ranks",
            {"": _panel(values["table4"], _TABLE4)},
            f"Dollars, with standard errors in parentheses. Both dictionaries use the same mtry. {fits} {signs}",
        ),
        "claims": Table(
            "The paper's in-text claims",
            {"": claims},
            "Ranges cover the samples and specifications that were run. CNS is Chernozhukov, Newey and Singh (2022).",
        ),
    }


def _panel(values: pd.DataFrame, layout: _Layout) -> pd.DataFrame:
    rows = [
        [case_label(case["sample"], case["spec"]), *(_cell(case, columns) for columns in layout.values())]
        for _, case in values.iterrows()
    ]
    return pd.DataFrame(rows, columns=["Sample / spec.", *layout])


def _cell(case: pd.Series, columns: tuple[str, ...]) -> str:
    if pd.isna(case[columns[0]]):
        return MISSING_CELL
    first, *second = (printed(column, case[column]) for column in columns)
    return f"{first} ({second[0]})" if second else first
