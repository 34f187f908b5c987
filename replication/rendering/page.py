"""A self-contained HTML page of paragraphs, tables and figures."""

import base64
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from replication.files import write_text
from replication.rendering.tables import Table


class Picture(NamedTuple):
    png: Path | bytes
    caption: str


class Section(NamedTuple):
    title: str
    blocks: list[str | Table | Picture]


def write_page(path: Path, title: str, sections: list[Section]) -> None:
    write_text(path, as_html(title, sections))


def as_html(title: str, sections: list[Section]) -> str:
    templates = FileSystemLoader(Path(__file__).parent)
    jinja = Environment(loader=templates, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.tests["table"] = lambda block: isinstance(block, Table)
    jinja.filters["base64"] = lambda png: base64.b64encode(
        png if isinstance(png, bytes) else png.read_bytes()
    ).decode()
    return jinja.get_template("page.html").render(title=title, sections=sections)
