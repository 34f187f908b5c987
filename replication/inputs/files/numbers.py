"""Columns of text as numbers, under a decimal mark that the whole file must agree on."""

import pandas as pd

_MISSING = ["", ".", "na", "n/a", "nan", "null", "#n/a", "<na>"]
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_GROUPING = {".": "[, ']", ",": "[. ']"}  # what may separate thousands, by decimal mark
_PLAIN_SIGNS = str.maketrans("−’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "-'  ")


def typed_columns(text: pd.DataFrame, decimal: str | None, usual: str | None) -> pd.DataFrame:
    """Numbers where a whole column holds them, and otherwise text without case or outer spaces.

    Without `decimal`, the mark is the one that the values prove, or the `usual` one for this kind of file.
    """
    # Each distinct value is examined once.
    coded = {name: pd.factorize(column.astype("str").fillna("")) for name, column in text.items()}
    cleaned = {name: _cleaned(pd.Series(distinct)) for name, (_, distinct) in coded.items()}
    levels = {name: values.dropna() for name, values in cleaned.items()}
    marks = {name: [mark for mark in ".," if _reads_as(values, mark)] for name, values in levels.items()}
    decimal = decimal or _decimal_mark(levels, marks, usual)
    typed = {}
    for name, values in cleaned.items():
        if decimal in marks[name]:
            plain = values.str.replace(rf"^\+|{_GROUPING[decimal]}", "", regex=True).str.replace(decimal, ".")
            values = plain.astype("float64[pyarrow]").astype("float64")
        elif levels[name].isin(list(_TRUTH)).all():
            values = values.map(_TRUTH)
        typed[name] = values.array.take(coded[name][0])
    return pd.DataFrame(typed, text.index)


def _cleaned(values: pd.Series) -> pd.Series:
    if not values.str.isascii().all():
        values = values.str.normalize("NFC").str.translate(_PLAIN_SIGNS)
    text = values.str.strip().str.lower()
    return text.mask(text.isin(_MISSING))


def _reads_as(values: pd.Series, decimal: str) -> bool:
    whole = rf"(\d+|[1-9]\d{{0,2}}({_GROUPING[decimal]}\d{{3}})+)"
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
