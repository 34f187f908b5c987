"""What the steps of an analysis add to: sentences for the terminal, and sections of tables and figures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from replication.rendering.tables import Table

LEVEL = 0.05


class Drawing(NamedTuple):
    draw: Callable[..., Any]
    """Takes `ax`."""
    caption: str
    lines: int = 10
    """Of text, to which its height amounts."""


@dataclass
class Findings:
    printed: list[str | Table] = field(default_factory=list)
    sections: dict[str, list[str | Table | Drawing]] = field(default_factory=dict)

    def say(self, *blocks: str | Table) -> None:
        for block in blocks:
            if isinstance(block, Table) or block not in self.printed:
                self.printed.append(block)

    def add(self, section: str, *blocks: str | Table | Drawing) -> None:
        self.sections.setdefault(section, []).extend(blocks)


def panel_lines(arms: int) -> int:
    """The height of a figure with a panel for each arm."""
    return max(10, 6 * arms)
