"""A formatted table, written as Markdown or LaTeX. Every cell stays text."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from tabulate import tabulate

from replication.files import write_text
from replication.frames import write_frame

MISSING_CELL = "n/a"


class Table(NamedTuple):
    title: str
    panels: dict[str, pd.DataFrame]  # frames of text, by heading ("" for none)
    notes: str = ""
    text_columns: int = 1  # leading columns that align left; the rest align right


def save_table(table: Table, values: pd.DataFrame, csv: Path) -> None:
    """Write the unrounded values to `csv`, and the formatted table beside it as .md and .tex."""
    write_frame(csv, values)
    write_text(csv.with_suffix(".md"), as_markdown(table))
    write_text(csv.with_suffix(".tex"), as_latex(table))


def as_markdown(table: Table) -> str:
    blocks = [f"## {_markdown_text(table.title)}"]
    for heading, panel in table.panels.items():
        aligned = ["left" if i < table.text_columns else "right" for i in range(panel.shape[1])]
        header, *rows = ([_markdown_text(cell) for cell in row] for row in _rows(panel))
        blocks += [f"**{_markdown_text(heading)}**"] if heading else []
        blocks.append(tabulate(rows, header, "pipe", disable_numparse=True, colalign=aligned))
    return "\n\n".join(filter(None, [*blocks, _markdown_text(table.notes)])) + "\n"


def as_latex(table: Table) -> str:
    """Needs the booktabs package."""
    lines = [r"\begin{table}[htbp]", r"\centering\small", rf"\caption{{{_latex_text(table.title)}}}"]
    for heading, panel in table.panels.items():
        width = panel.shape[1]
        header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in _rows(panel))
        lines.append(rf"\begin{{tabular}}{{{'l' * table.text_columns}{'r' * (width - table.text_columns)}}}")
        lines += [rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_latex_text(heading)}}}}} \\"] if heading else []
        lines += [r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}\par\medskip"]
    lines.append(rf"\parbox{{\linewidth}}{{\footnotesize {_latex_text(table.notes)}}}")
    return "\n".join([*lines, r"\end{table}"]) + "\n"


def _rows(panel: pd.DataFrame) -> list[list[str]]:
    return [[str(cell) for cell in row] for row in [panel.columns, *panel.to_numpy()]]


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)


def _latex_text(text: str) -> str:
    spelled = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum"}
    spelled |= {"<": "textless", ">": "textgreater", "|": "textbar"}
    return re.sub(
        r"[\\~^<>|&%$#_{}]", lambda m: rf"\{spelled[m[0]]}{{}}" if m[0] in spelled else rf"\{m[0]}", text
    )
