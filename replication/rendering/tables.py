"""A formatted table, written as Markdown or LaTeX. Every cell stays text."""

import re
import textwrap
from typing import NamedTuple

import pandas as pd
from tabulate import tabulate

MISSING_CELL = "n/a"

# What fits on a page of LaTeX's `article` in footnote size, in characters and lines.
_PAGE_WIDTH, _PAGE_HEIGHT = 80, 46
_COLUMN_GAP = 2
_PANEL_MARGIN = 4  # lines for a panel's heading and rules
_SPELLED = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # like the star, an argument if it follows a line break
    "*": "{*}",
    "−": "$-$",
    "κ": r"$\kappa$",
} | {character: "\\" + character for character in "&%$#_{}"}


class Table(NamedTuple):
    title: str
    panels: dict[str, pd.DataFrame]  # frames of text, by heading ("" for none)
    notes: str = ""
    text_columns: int = 1  # leading columns that align left; the rest align right


def as_markdown(table: Table) -> str:
    blocks = [f"## {_markdown_text(table.title)}"]
    for heading, panel in table.panels.items():
        aligned = ["left" if i < table.text_columns else "right" for i in range(panel.shape[1])]
        header, *rows = ([_markdown_text(cell) for cell in row] for row in _rows(panel))
        blocks += [f"**{_markdown_text(heading)}**"] if heading else []
        blocks.append(tabulate(rows, header, "pipe", disable_numparse=True, colalign=aligned))
    return "\n\n".join(filter(None, [*blocks, _markdown_text(table.notes)])) + "\n"


def as_latex(table: Table, label: str = "") -> str:
    """A float that fits a page of `article`, or several if it is long. It needs the booktabs package.

    LaTeX numbers the table, so a title's own "Table 3." is left out.
    """
    title = _latex_text(re.sub(r"^Table \d+\. ", "", table.title))
    begin = [r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
    lines = [*begin, rf"\caption{{{title}}}", *([rf"\label{{{label}}}"] if label else []), r"\smallskip"]
    filled = 0
    for heading, panel in table.panels.items():
        cells = _wrapped(_rows(panel))
        height = _PANEL_MARGIN + sum(max(map(len, row)) for row in cells)
        if filled and filled + height > _PAGE_HEIGHT:
            lines += [r"\end{table}", *begin, rf"{title} (continued)\par\medskip"]
            filled = 0
        filled += height
        lines += [rf"\emph{{{_latex_text(heading)}}}\par\smallskip"] if heading else []
        lines.append(_tabular(cells, table.text_columns) + r"\par\medskip")
    lines += [rf"\parbox{{\linewidth}}{{{_latex_text(table.notes)}}}"] if table.notes else []
    return "\n".join([*lines, r"\end{table}"]) + "\n"


def _rows(panel: pd.DataFrame) -> list[list[str]]:
    return [[str(cell) for cell in row] for row in [panel.columns, *panel.to_numpy()]]


def _wrapped(rows: list[list[str]]) -> list[list[list[str]]]:
    """Each cell's lines. The column that most exceeds its longest word narrows until all fit, headings first."""
    columns = list(zip(*rows, strict=True))
    widths = [max(map(len, column)) for column in columns]
    words = [max(map(len, " ".join(column).split()), default=1) for column in columns]
    bodies = [max([word, *map(len, column[1:])]) for word, column in zip(words, columns, strict=True)]
    for least in (bodies, words):
        while sum(widths) + _COLUMN_GAP * len(widths) > _PAGE_WIDTH:
            slack, widest = max((width - least[i], i) for i, width in enumerate(widths))
            if slack <= 0:
                break
            widths[widest] -= 1
    return [
        [
            textwrap.wrap(cell, max(width, 1), break_on_hyphens=False)
            for cell, width in zip(row, widths, strict=True)
        ]
        for row in rows
    ]


def _tabular(cells: list[list[list[str]]], text_columns: int) -> str:
    sides = ["l" if i < text_columns else "r" for i in range(len(cells[0]))]
    header, *body = (
        [_stacked(lines, side, "t" if number else "b") for lines, side in zip(row, sides, strict=True)]
        for number, row in enumerate(cells)
    )
    # pandas' own escaping lets <, >, | and [ through.
    frame = pd.DataFrame(body, columns=header)
    return frame.to_latex(index=False, escape=False, column_format=f"@{{}}{''.join(sides)}@{{}}").rstrip()


def _stacked(lines: list[str], side: str, baseline: str) -> str:
    text = r"\\".join(map(_latex_text, lines))
    return (
        rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text
    )


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)


def _latex_text(text: str) -> str:
    with_minus_signs = re.sub(r"(?<![^ (])-(?=\d| )", "−", text)
    return with_minus_signs.translate(str.maketrans(_SPELLED))
