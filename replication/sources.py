"""The source and the libraries that a module runs, so that results can be tied to the code that made them."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from replication.project import PACKAGE, ROOT, WORKFLOW


@cache
def source_digest(module: str) -> str:
    """Covers the module and all of this package that it imports, directly or not, with their HTML templates."""
    sources = _reached_files(module)
    return _digest(sources | {source.with_suffix(".html") for source in sources})


def workflow_digest() -> str:
    """Covers the rules, which choose each job's function, inputs and settings."""
    return _digest({ROOT / "Snakefile", *WORKFLOW.glob("rules/*.smk")})


def _digest(files: set[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(files, key=Path.as_posix):
        if path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def imported_packages(module: str) -> set[str]:
    """The top-level packages that the same source imports."""
    return {name.partition(".")[0] for path in _reached_files(module) for name in _imports(path)}


def imported_modules(path: Path) -> frozenset[str]:
    """The names under this package that a file imports, in functions too. Some may not be modules."""
    return frozenset(name for name in _imports(path) if name.startswith(f"{PACKAGE.name}."))


@cache
def _reached_files(module: str) -> set[Path]:
    reached, waiting = set(), [_path_of(module)]
    while waiting:
        path = waiting.pop()
        if path not in reached:
            reached.add(path)
            waiting += [file for name in imported_modules(path) if (file := _path_of(name)).is_file()]
    return reached


@cache
def _imports(path: Path) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def _path_of(module: str) -> Path:
    return PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
