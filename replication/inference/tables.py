"""Estimates as frames of numbers, and as tables for readers."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from replication.inference.estimate import Estimate
from replication.rendering.tables import MISSING_CELL, Table


def estimate_frame(estimates: Mapping[Any, Estimate], name: Hashable = None) -> pd.DataFrame:
    """Each `estimate`, its `se`, the `lower` and `upper` end of its 95% interval, and its two-sided `p`."""
    lines = [(found.estimate, found.se, *found.conf_int(), _p_value(found)) for found in estimates.values()]
    index = pd.Index(list(estimates), name=name, tupleize_cols=False)
    return pd.DataFrame(lines, index, ["estimate", "se", "lower", "upper", "p"])


def _p_value(found: Estimate) -> float:
    return float(2 * special.stdtr(found.df, -abs(found.t_statistic())))


def stacked(parts: dict[Any, Any], axis: int = 0) -> Any:
    """The one result of a single treatment, whose key is None, or those of several arms under their names."""
    return parts[None] if None in parts else pd.concat(parts, axis=axis, names=["arm"])


def shown_p(p: float) -> str:
    return MISSING_CELL if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def stated_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {shown_p(p)}"


def rounded_by(value: float, error: float) -> str:
    """To the place of the error's second digit."""
    decimals = max(1 - math.floor(math.log10(error)), 0) if 0 < error < math.inf else 0
    return f"{value:z,.{decimals}f}"


def in_words(found: Any) -> str:
    """A row of an `estimate_frame`."""
    estimate, lower, upper = (rounded_by(found[name], found["se"]) for name in ("estimate", "lower", "upper"))
    return f"{estimate} (95% interval {'unbounded' if math.isinf(found['lower']) else f'{lower} to {upper}'})"


def estimate_table(title: str, frame: pd.DataFrame, notes: str = "", same_units: bool = True) -> Table:
    """An `estimate_frame`, which may also count `rows` and give first stages' `F`."""
    errors, bounded = frame["se"], np.isfinite(frame["lower"])
    if same_units:
        telling = errors[(errors > 0) & (bounded | ~bounded.any())]
        errors = pd.Series(np.median(telling) if len(telling) else 0, frame.index)
    text = frame[["estimate", "se", "lower", "upper"]].apply(
        lambda column: [*map(rounded_by, column, errors, strict=True)]
    )
    numbers = {
        "Estimate": text["estimate"],
        "Std. error": text["se"],
        "95% interval": ("[" + text["lower"] + ", " + text["upper"] + "]").mask(
            np.isinf(frame["lower"]), "unbounded"
        ),
        "p": frame["p"].map(shown_p),
    }
    for name, heading, form in [("F", "First-stage F", "{:,.1f}"), ("rows", "Rows", "{:,}")]:
        if name in frame:
            numbers[heading] = frame[name].map(form.format)
    cells = pd.DataFrame(numbers)
    cells.index.names = ["Arm" if name == "arm" else str(name or "") for name in frame.index.names]
    return Table(
        title, {"": cells.reset_index(allow_duplicates=True).astype("str")}, notes, frame.index.nlevels
    )
