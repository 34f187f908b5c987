"""Run the manual's examples, and rewrite their printed output and figures.

python docs/examples/refresh.py [PAGE ...]

By default it takes every page that shows the output of a Python example. The output of commands is not renewed.
"""

import contextlib
import io
import re
import shutil
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

DOCS = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def with_output(variables: dict[str, Any], example: re.Match[str]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(record=True) as raised:
        exec(example[2], variables)
    messages = dict.fromkeys(f"Warning: {warning.message}\n" for warning in raised)
    output = "".join(messages) + printed.getvalue()
    return example[1] + (f"\n```text\n{output}```\n" if output else "")


def refresh(page: Path) -> None:
    """Of the files that its examples write, only the figures that the page shows are kept."""
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = EXAMPLE.sub(partial(with_output, {}), page.read_text())
        for figure in Path().glob("*.png"):
            if f"]({figure})" in text:
                shutil.copy(figure, page.parent)
    page.write_text(text)


if __name__ == "__main__":
    pages = {page.name: page for page in sorted(DOCS.rglob("*.md"))}
    names = [Path(name).name for name in sys.argv[1:]] or [
        name
        for name, page in pages.items()
        if any(example[3] for example in EXAMPLE.finditer(page.read_text()))
    ]
    for name in names:
        refresh(pages[name])
