"""Sentences and tables that show well in a terminal, a notebook and a paper."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any, Self

from tabulate import tabulate

from replication.files import write_text
from replication.rendering.tables import Table, as_latex
from replication.wording import printable


class Summary(str):
    """Text for a terminal, which a notebook shows as HTML and whose tables export to LaTeX.

    Attributes
    ----------
    blocks : list
        The sentences and the formatted tables, in order.
    """

    blocks: list[str | Table]

    def __new__(cls, blocks: Sequence[str | Table], text: str | None = None) -> Self:
        """A terminal shows `text`, or by default all the blocks."""
        parts = [printable(block) if isinstance(block, str) else f"\n{as_text(block)}\n" for block in blocks]
        summary = super().__new__(cls, text or "\n".join(parts).replace("\n\n\n", "\n\n").strip("\n"))
        summary.blocks = list(blocks)
        return summary

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.blocks, str(self)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        parts = [
            f"<p>{escape(block)}</p>" if isinstance(block, str) else _as_html(block) for block in self.blocks
        ]
        # Or a notebook would take the text between two dollar signs for mathematics.
        return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"

    def to_latex(self, path: str | Path | None = None) -> str:
        """The tables in LaTeX, which needs the booktabs package. With a `path`, they are also written there."""
        latex = "\n".join(as_latex(block) for block in self.blocks if isinstance(block, Table))
        if path is not None:
            write_text(Path(path), latex)
        return latex


class Summarised:
    """A result that shows itself as its summary."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def to_latex(self, path: str | Path | None = None) -> str:
        """The tables in LaTeX, which needs the booktabs package. With a `path`, they are also written there."""
        return self.summary().to_latex(path)


def as_text(table: Table) -> str:
    panels = _tabulated(table, "simple")
    lines = [part for heading, body in panels for part in (printable(heading), body)]
    return "\n".join(filter(None, [printable(table.title), *lines, printable(table.notes)]))


def _as_html(table: Table) -> str:
    panels = [
        f"<p><i>{escape(heading)}</i></p>" * bool(heading) + body
        for heading, body in _tabulated(table, "html")
    ]
    return f"<p><b>{escape(table.title)}</b></p>{''.join(panels)}<p><small>{escape(table.notes)}</small></p>"


def _tabulated(table: Table, form: str) -> list[tuple[str, str]]:
    panels = []
    for heading, panel in table.panels.items():
        header, *rows = ([printable(str(cell)) for cell in row] for row in [panel.columns, *panel.to_numpy()])
        aligned = ["left" if place < table.text_columns else "right" for place in range(len(header))]
        panels.append((heading, str(tabulate(rows, header, form, disable_numparse=True, colalign=aligned))))
    return panels
