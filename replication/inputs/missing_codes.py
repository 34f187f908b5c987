"""Values such as -99 that stand for a missing one: those that a user declares, and those that look the part."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inputs.columns import is_category
from replication.inputs.names import find_column

_USUAL_CODE = re.compile(r"-[789]|9|-?(9+[5-9]|88+|77+)(\.9+)?")
_MISSING_LABEL = re.compile(
    r"\b(missing|refus\w+|do(n.?t| not) know|dk|not (applicable|ascertained|in universe)|inap\w*|niu|no answer|n/a)\b",
    re.IGNORECASE,
)
_SMALLEST_GAP = 6  # so that a 9 among counts of 0 to 3 is a count


class MissingCodes(NamedTuple):
    codes: list[tuple[str | None, str]]  # the column, or None for all, and the code
    complete: bool  # the user says that there are no others

    def with_labels(self, value_labels: Mapping[str, Mapping[Any, str]]) -> MissingCodes:
        """A declared word also stands for the values that have it as their label."""
        labelled = [
            (name, str(value))
            for column, code in self.codes
            for name, labels in value_labels.items()
            for value, label in labels.items()
            if column in (name, None) and label.strip().lower() == code.lower()
        ]
        return self._replace(codes=[*self.codes, *labelled])


def once_blanked(missing: Any) -> list[str]:
    """What is left to say of `missing` when its codes are gone. Blanked twice, a code of 0 would take "no" too."""
    return ["none"] if "none" in np.ravel(missing).astype(str) else []


def read_codes(missing: Any, frame: pd.DataFrame) -> MissingCodes:
    """From words such as -99, "refused", "income=999" and "none"."""
    if isinstance(missing, Mapping):
        raise ValueError('missing must be a list, such as [-99, "income=999"]')
    words = [str(word) for word in ([missing] if np.isscalar(missing) else missing)]
    parts = [word.rpartition("=") for word in words if word != "none"]
    codes = [(find_column(frame, name, "missing") if name else None, code) for name, _, code in parts]
    return MissingCodes(codes, "none" in words)


def blank_codes(frame: pd.DataFrame, declared: MissingCodes) -> tuple[pd.DataFrame, Counter[str]]:
    """The table without the codes, and how many each column held."""
    frame, counts = frame.copy(deep=False), Counter[str]()
    for name, code in declared.codes:
        for place in [name] if name else frame.columns:
            if (found := _holds(frame[place], code)).any():
                # Plain integers would become doubles, which round long ones.
                exact = frame[place].convert_dtypes() if frame[place].dtype.kind in "iu" else frame[place]
                frame[place] = exact.mask(found)
                counts[place] += int(found.sum())
    return frame, counts


def describe_blanked(counts: Counter[str]) -> list[str]:
    listed = ", ".join(f"{count:,} in {name!r}" for name, count in counts.items())
    return [f"Declared codes were read as missing: {listed}."] if counts else []


def _holds(column: pd.Series, code: str) -> pd.Series:
    number = pd.to_numeric(code, errors="coerce")
    if column.dtype.kind in "iuf":
        # In the column's own precision: 99.9 is another number in Stata's floats.
        return (column == number.item() if isinstance(number, np.generic) else column == number).fillna(False)
    text = column.astype("str").str.strip().str.lower() == code.strip().lower()
    mixed = column.dtype == object or is_category(column)
    return text | (column.isin([number]) & column.notna()) if mixed else text


def suspected_codes(values: Floats, labels: Mapping[Any, str]) -> list[float]:
    """Usual or labelled codes that lie far from all other values, and values whose label says that they are missing."""
    levels = np.unique(values[np.isfinite(values)])

    def may_be_code(value: float) -> bool:
        return value in labels or bool(
            _USUAL_CODE.fullmatch(f"{value:.7g}" if abs(value) < 1e6 else f"{value:.0f}")
        )

    named = [value for value, label in labels.items() if _MISSING_LABEL.search(label) and value in levels]
    if len(levels) < 3:
        return named
    low, high = 0, len(levels) - 1
    while low < high - 1 and levels[low] < 0 and may_be_code(levels[low]):
        low += 1
    while high > low + 1 and levels[high] > 0 and may_be_code(levels[high]):
        high -= 1
    gaps, far = np.diff(levels), max(levels[high] - levels[low], _SMALLEST_GAP)
    # In a quantity that is otherwise never negative, a negative code stands out however wide the range is.
    last_low = low - 1 if levels[low] >= 0 else max(np.flatnonzero(gaps[:low] > far), default=-1)
    first_high = high + 1 + min(np.flatnonzero(gaps[high:] > far), default=len(levels))
    below = [
        value for value in levels[: last_low + 1] if value < -_SMALLEST_GAP or levels[high] > _SMALLEST_GAP
    ]
    return sorted({*named, *below, *levels[first_high:]})


def describe_codes(name: str, codes: Sequence[float], labels: Mapping[Any, str]) -> str:
    numbers = [f"{code:.7g}" if code % 1 else f"{code:.0f}" for code in codes]
    shown = [
        number + (f" (labelled {labels[code]!r})" if code in labels else "")
        for code, number in zip(codes, numbers, strict=True)
    ]
    return (
        f"holds {' and '.join(shown)}, which may stand for a missing value. If so, pass --missing "
        + " ".join(f"{name}={number}" for number in numbers)
    )


def refuse_codes(values: Floats, role: str, name: str, labels: Mapping[Any, str]) -> None:
    if codes := suspected_codes(values, labels):
        raise ValueError(
            f"the {role} {name!r} {describe_codes(name, codes, labels)}. If not, pass --missing none "
            "(in Python, missing=[...] takes the same words)"
        )
