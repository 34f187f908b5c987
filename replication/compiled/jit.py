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

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import overload_method
from platformdirs import user_cache_path

from replication.compiled.pipeline import CalleeCompiler, KernelCompiler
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
_KERNEL_FOLDERS = {"forest": ["forest/engine", "forest/models"]}
"""Where a subpackage keeps its compiled code, if not throughout."""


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
        self._lock_file = folder / "lock"
        config: Any = numba.config
        users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            super().__init__(function)
        finally:
            config.CACHE_DIR = users_folder
        # The folder's name stands for the source, so a copied or unpacked project need not compile again.
        name = f"{function.__module__.rpartition('.')[0]}.{self._impl.filename_base}"
        self._cache_file = _CheckedFiles(str(folder), name, source_stamp=None)

    def save_overload(self, sig: Any, data: Any) -> None:
        from filelock import FileLock  # slow to import, and needed only after compiling

        with suppress(OSError), FileLock(self._lock_file):  # made here, since a lock does not survive a fork
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """A damaged file counts as absent, so its kernel is compiled and saved again."""

    def save(self, key: Any, data: Any) -> None:
        # zlib has a checksum, without which damaged machine code would be run.
        super().save(key, zlib.compress(self._dump(data), 1))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            return pickle.loads(zlib.decompress(super().load(key)))

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


@cache
def _cache_folder(subpackage: str) -> Path:
    """A folder named for all the code that a subpackage's kernels can call: its own and this one's."""
    digest = hashlib.sha256()
    folders = ["compiled", *_KERNEL_FOLDERS.get(subpackage, [subpackage])]
    for path in sorted(path for folder in folders for path in (PACKAGE / folder).rglob("*.py")):
        digest.update(path.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("replication"))
    folder = root / f"{subpackage}-{digest.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
