"""Run the worked analyses, and rewrite their printed output and figures.

python docs/examples/refresh.py [PAGE ...]
"""

import contextlib
import io
import re
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

EXAMPLE = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def with_output(variables: dict[str, Any], example: re.Match[str]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(record=True) as raised:
        exec(example[2], variables)
    messages = dict.fromkeys(f"Warning: {warning.message}\n" for warning in raised)
    output = "".join(messages) + printed.getvalue()
    return example[1] + (f"\n```text\n{output}```\n" if output else "")


if __name__ == "__main__":
    with contextlib.chdir(Path(__file__).parent):
        for page in [Path(Path(name).name) for name in sys.argv[1:]] or sorted(Path().glob("*.md")):
            text = EXAMPLE.sub(partial(with_output, {}), page.read_text(encoding="utf-8"))
            page.write_text(text, encoding="utf-8")
