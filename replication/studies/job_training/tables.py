"""The cells of the paper's Tables 3 and 4, one row for each sample and specification."""

import pandas as pd

CASE = ["sample", "spec"]


def table3(estimates: pd.DataFrame, comparisons: pd.DataFrame) -> pd.DataFrame:
    """Full against reduced dictionaries, beside the full dictionary at other seeds."""
    names = {"full": "full", "default": "reduced_default", "fixed": "reduced_fixed"}
    cells = _estimate_cells(estimates, names)
    seeds = comparisons[comparisons["variant"] == "full"].set_index(CASE)
    for measure in ("change", "sign_changes"):
        for name in ("default", "fixed"):
            cells[f"{name}_{measure}"] = _at_reference_seed(comparisons, names[name])[measure]
        for statistic in ("mean", "max"):
            cells[f"seed_{measure}_{statistic}"] = seeds[measure].abs().groupby(CASE).agg(statistic)
    return _by_case(estimates, cells)


def table4(estimates: pd.DataFrame, comparisons: pd.DataFrame) -> pd.DataFrame:
    """Full against reduced dictionaries under canonical ranks."""
    cells = _estimate_cells(estimates, {"full": "canonical_full", "reduced": "canonical_reduced"})
    reduced = _at_reference_seed(comparisons, "canonical_reduced")
    return _by_case(estimates, cells | {"change": reduced["change"], "sign_changes": reduced["sign_changes"]})


TABLES = {"table3": table3, "table4": table4}


def printed(column: str, value: float) -> str:
    """A cell as the paper prints it."""
    if "sign_changes" in column:
        return f"{value:.2f}"
    return f"{value:+,.1f}" if column.endswith("change") else f"{value:,.1f}"


def _estimate_cells(estimates: pd.DataFrame, variants: dict[str, str]) -> dict[str, pd.Series]:
    return {
        f"{name}_{statistic}": _at_reference_seed(estimates, variant)[statistic]
        for name, variant in variants.items()
        for statistic in ("atet", "se")
    }


def _at_reference_seed(fits: pd.DataFrame, variant: str) -> pd.DataFrame:
    """Fits are listed with the reference seed first."""
    return fits[fits["variant"] == variant].drop_duplicates(CASE).set_index(CASE)


def _by_case(estimates: pd.DataFrame, cells: dict[str, pd.Series]) -> pd.DataFrame:
    """Cells that the configuration leaves out are NaN."""
    cases = pd.MultiIndex.from_frame(estimates[CASE].drop_duplicates())
    return pd.DataFrame(
        {name: cell.reindex(cases) for name, cell in cells.items()}, dtype=float
    ).reset_index()
