"""A digest of the source that a module runs, so that results can be tied to the code that made them."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from replication.project import PACKAGE


@cache
def source_digest(module: str) -> str:
    """Covers the module and all of this package that it imports, directly or not, with their HTML templates."""
    reached, waiting = set(), [_path_of(module)]
    while waiting:
        path = waiting.pop()
        if path not in reached:
            reached.add(path)
            waiting += [file for name in imported_modules(path) if (file := _path_of(name)).is_file()]
    digest = hashlib.sha256()
    for path in sorted(reached | {source.with_suffix(".html") for source in reached}):
        if path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def imported_modules(path: Path) -> frozenset[str]:
    """The names under this package that a file imports, in functions too. Some may not be modules."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    return frozenset(name for name in names if name.startswith(f"{PACKAGE.name}."))


def _path_of(module: str) -> Path:
    return PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
