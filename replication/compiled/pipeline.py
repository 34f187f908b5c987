"""numba's compiler, less the work that is of no use to this package.

numba optimises each function together with all that it calls, and makes machine code of it. A function nested six
deep is so compiled seven times, although only the outermost copy ever runs. Here that copy is the only one.

This leans on numba's private `JITCodeLibrary` and `BaseFunction`, so pyproject.toml bounds numba's version. A patch
of numba is worth keeping only while it saves a second. Of a first `CausalForest` fit, which takes 9 CPU seconds,
`_Unfinished` saves 5 and `_remembered_signature` 1.4.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types.functions import BaseFunction

from replication.compiled.lanes import Lanes


class _Unfinished(JITCodeLibrary):
    """One function in LLVM's intermediate form, and the libraries of those that it calls."""

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """What a kernel takes in: this function and, once each, all that it can reach."""
        # The linker drops a function that nothing calls yet, so callers go first.
        own, *called = map(JITCodeLibrary._get_module_for_linking, reversed(_callees_first(self, {})))
        module = own.clone()
        for callee in called:
            module.link_in(callee, preserve=True)
        return module

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        """numba asks `codegen` to write a pointer into the machine code, of which there is none."""


def _callees_first(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    if library not in found:
        for callee in library._linking_libraries if isinstance(library, _Unfinished) else ():
            _callees_first(callee, found)
        found[library] = None
    return found


_find_signature = BaseFunction.get_call_type
_signatures: dict[Any, Any] = {}


def _remembered_signature(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """numba tries all its definitions of `+` or `[]` in turn, each time that it meets one."""
    key = function, tuple(arguments), tuple(dict(keywords).items())
    found = _signatures.get(key) or _find_signature(function, context, arguments, keywords)
    # What returns an array must be compiled for each caller, with or without reference counts.
    if isinstance(found.return_type, types.Number | types.Boolean | types.NoneType | Lanes):
        _signatures[key] = found
    return found


@contextmanager
def _without_repeated_work() -> Iterator[None]:
    """Remember signatures, and do not search the compiler's millions of live objects for garbage.

    numba compiles under one lock, so no one else's function is compiled meanwhile.
    """
    finder, collecting = BaseFunction.get_call_type, gc.isenabled()
    BaseFunction.get_call_type = _remembered_signature
    gc.disable()
    try:
        yield
    finally:
        BaseFunction.get_call_type = finder
        if collecting:
            gc.enable()


class KernelCompiler(Compiler):
    library = JITCodeLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _without_repeated_work():
            return super().compile_extra(function)


class CalleeCompiler(KernelCompiler):
    """For functions that only compiled code calls."""

    library = _Unfinished
