"""Numbers with value labels, as what the labels say that they are."""

from collections import Counter
from typing import Any

import pandas as pd

from replication.inputs.arms import named_like_baselines
from replication.inputs.files.numbers import TRUTH


def with_labels(
    column: pd.Series, labels: dict[Any, str], ordinal: bool, numeric: bool, arms: bool = False
) -> pd.Series:
    """0/1 for no/yes, a category if every value has a label, and otherwise the numbers.

    A column that must be `numeric`, such as an outcome on a scale of 1 to 5, keeps its numbers too. So do 0 and 1,
    unless they are `arms` of which one is labelled as the baseline.
    """
    codes = sorted(column.dropna().unique().tolist())
    if column.dtype.kind not in "iuf" or not codes or not all(code in labels for code in codes):
        return column
    names = [labels[code].strip() for code in codes]
    if all(name.lower() in TRUTH for name in names):
        return column.map({code: TRUTH[name.lower()] for code, name in zip(codes, names, strict=True)})
    if numeric or (codes == [0, 1] and not (arms and len(named_like_baselines(names)) == 1)):
        return column
    uses = Counter(names)
    names = [
        name if uses[name] == 1 else f"{name} ({code:g})" for code, name in zip(codes, names, strict=True)
    ]
    # Labels such as "18-24" or "3 children" name amounts, though "1. White" only repeats its code.
    words = pd.Series(names).str.replace(r"^\[?\d+[.:)\]] ", "", regex=True)
    amounts = words.str.match(r"\W*\d").mean() > 0.5
    places = pd.Index(codes).get_indexer(column)
    categories = pd.Categorical.from_codes(places, names, ordered=bool(ordinal or amounts))
    return pd.Series(categories, column.index, name=column.name)
