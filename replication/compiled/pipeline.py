"""numba's compiler, less the work that is of no use to this package.

numba optimises each function together with all that it calls, and makes machine code of it. A function nested six
deep is so compiled seven times, although only the outermost copy ever runs. Here that copy is the only one.

This overrides private methods of numba's `JITCodeLibrary`, so try it on each new version of numba.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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


class KernelCompiler(Compiler):
    library = JITCodeLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # Compiling makes millions of objects that stay alive, and searching them for garbage takes a sixth of it.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class CalleeCompiler(KernelCompiler):
    """For functions that only compiled code calls."""

    library = _Unfinished
