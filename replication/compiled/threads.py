"""Short tasks on a pool of threads, with progress, and a prompt end on Ctrl-C."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

lazy from threadpoolctl import ThreadpoolController
lazy from tqdm import tqdm


def hides_progress(verbose: bool | None) -> bool | None:
    """tqdm's `disable`, for which None also means "unless on a terminal"."""
    return None if verbose is None else not verbose


class Workers(NamedTuple):
    threads: int
    verbose: bool | None = False
    """Whether to show progress after two seconds. None shows it on a terminal only."""

    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str
    ) -> list[Result]:
        """`function` of each task, in order. It should spend its time in code that releases the GIL."""
        pool = ThreadPoolExecutor(self.threads)
        try:
            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            # One thread gains nothing from a pool, and a small fit would lose a fifth of its time to it.
            results = (pool.map if self.threads > 1 else map)(function, tasks)
            return list(
                tqdm(
                    results,
                    label,
                    len(tasks),
                    False,
                    disable=hides_progress(self.verbose),
                    delay=2,
                    bar_format=layout,
                )
            )
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def one_blas_thread() -> Any:
    """A context in which matrix products add in one order, whatever the machine's cores.

    BLAS threads also wait for each other by spinning, which on a busy machine is many times slower than one thread.
    """
    return _blas().limit(limits=1, user_api="blas")


@cache
def _blas() -> Any:
    import_module("scipy.linalg")  # it brings a BLAS of its own, which the controller must find loaded
    return ThreadpoolController()
