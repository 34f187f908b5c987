"""The decorators that compile this package's numba code, and the cache that they share.

None allows `fastmath`: results must not depend on the processor.
"""

import hashlib
import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import overload_method
from platformdirs import user_cache_path

from replication.compiled.pipeline import CalleeCompiler, KernelCompiler
from replication.files import write_bytes
from replication.project import PACKAGE

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_KERNEL = _OPTIONS | {"nogil": True, "pipeline_class": KernelCompiler}
_STEP = _OPTIONS | {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_rewrites": True,  # they serve array expressions, which allocate
    "pipeline_class": CalleeCompiler,
}
_INLINED = _STEP | {"forceinline": True}


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls.

    It runs without reference counts, which makes passing tuples of arrays free, so it cannot allocate.
    """
    return numba.njit(**_STEP)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A `step` that is always inlined. A real call copies seven words for each array that it passes."""
    return numba.njit(**_INLINED)(function)


def declare_method(declared: Callable[..., Any]) -> None:
    """Let compiled code call a protocol's method on any named tuple. The tuple's own class supplies it, `inlined`."""

    @wraps(declared)
    def implementation(owner: Any, *_: Any) -> Any:
        return getattr(owner.instance_class, declared.__name__, None)

    register = overload_method(
        numba.types.BaseNamedTuple, declared.__name__, jit_options=_INLINED, strict=False
    )
    register(implementation)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(function, _KERNEL)


def borrowing_kernel(function: Callable[..., Any]) -> Any:
    """A `kernel` that, like a `step`, has no reference counts and cannot allocate. It compiles faster."""
    return _cached(function, _KERNEL | {"_nrt": False})


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    compiled: Any = numba.njit(**options)(function)
    # With nowhere to write, each process compiles for itself.
    with suppress(OSError, RuntimeError):
        compiled._cache = _SharedCache(function)
    return compiled


class _SharedCache(FunctionCache):
    """numba's cache, kept outside the install, safe between processes, and renewed when a callee changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        folder = _cache_folder(function.__module__.split(".")[1])
        config: Any = numba.config
        users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            super().__init__(function)
        finally:
            config.CACHE_DIR = users_folder
        # The folder's name stands for the source, so a copied or unpacked project need not compile again.
        name = f"{function.__module__.rpartition('.')[0]}.{self._impl.filename_base}"
        self._cache_file = _KernelFiles(folder, name)


class _KernelFiles:
    """One file for each of numba's keys, which hold a kernel's argument types and the processor's name and features.

    numba's own store writes an index first, which after a failed write points to another kernel's code. Here a file
    holds its own key, and one that is damaged counts as absent.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def save(self, key: Any, code: Any) -> None:
        with suppress(OSError):
            # zlib has a checksum, without which damaged machine code would be run.
            write_bytes(self._path(key), zlib.compress(dumps((key, code)), 1))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            saved_key, code = pickle.loads(zlib.decompress(self._path(key).read_bytes()))
            return code if saved_key == key else None

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._name}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc"


@cache
def _cache_folder(subpackage: str) -> Path:
    """A folder named for the compiler, and for all the code that a subpackage's kernels can call."""
    digest = hashlib.sha256(f"numba {numba.__version__}, llvmlite {llvmlite.__version__}".encode())
    folders = ["compiled", subpackage]
    for path in sorted(path for folder in folders for path in (PACKAGE / folder).rglob("*.py")):
        digest.update(path.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("replication"))
    folder = root / f"{subpackage}-{digest.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
