"""Columns of text as numbers, under a decimal mark that the whole file must agree on."""

import pandas as pd

_MISSING = ["", ".", "na", "n/a", "nan", "null", "#n/a", "<na>"]
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_OTHER_MARK = {".": ",", ",": "."}


def typed_columns(text: pd.DataFrame, decimal: str | None, usual: str | None) -> pd.DataFrame:
    """Numbers where a whole column holds them, and otherwise text without case or outer spaces.

    Without `decimal`, the mark is the one that the values prove, or the `usual` one for this kind of file.
    """
    cleaned = {name: _cleaned(column) for name, column in text.items()}
    # Each distinct value is examined once.
    levels = {name: pd.Series(column.dropna().unique(), dtype="str") for name, column in cleaned.items()}
    marks = {name: [mark for mark in ".," if _reads_as(values, mark)] for name, values in levels.items()}
    decimal = decimal or _decimal_mark(levels, marks, usual)
    typed = {}
    for name, column in cleaned.items():
        if decimal in marks[name]:
            plain = (
                column.str.replace(_OTHER_MARK[decimal], "").str.replace(decimal, ".").str.removeprefix("+")
            )
            typed[name] = plain.astype("float64[pyarrow]").to_numpy("float64", na_value=float("nan"))
        else:
            typed[name] = column.map(_TRUTH) if levels[name].isin(list(_TRUTH)).all() else column
    return pd.DataFrame(typed, text.index)


def _cleaned(column: pd.Series) -> pd.Series:
    text = column.astype("str").str.strip().str.lower().str.replace("−", "-")
    return text.mask(text.isin(_MISSING))


def _reads_as(values: pd.Series, decimal: str) -> bool:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]}]\d{{3}})+)"
    return bool(
        values.str.fullmatch(rf"[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf)").all()
    )


def _decimal_mark(levels: dict[str, pd.Series], marks: dict[str, list[str]], usual: str | None) -> str:
    proofs = {readings[0]: name for name, readings in marks.items() if len(readings) == 1}
    if len(proofs) == 2:
        raise ValueError(
            f"column {proofs['.']!r} has decimal points and column {proofs[',']!r} decimal commas. Use one of them"
        )
    if proofs:
        return next(iter(proofs))
    for name, values in levels.items():
        doubtful = values[values.str.contains("," if usual else "[.,]")] if marks[name] else values[:0]
        if len(doubtful):
            raise ValueError(
                f"{doubtful.iloc[0]!r} in column {name!r} could have a decimal mark or a thousands separator. "
                "Pass --decimal point or --decimal comma"
            )
    return "."
