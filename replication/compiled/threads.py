"""Short tasks on a pool of threads, with progress, and a prompt end on Ctrl-C."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def hides_progress(verbose: bool | None) -> bool | None:
    """tqdm's `disable`, for which None also means "unless on a terminal"."""
    return None if verbose is None else not verbose


class Workers(NamedTuple):
    threads: int
    verbose: bool | None = False
    """Whether to show progress after two seconds. None shows it on a terminal only."""

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str) -> list[Result]:
        """`function` of each task, in order. It should spend its time in code that releases the GIL."""
        from tqdm import tqdm  # the DAG's short jobs do without

        pool = ThreadPoolExecutor(self.threads)
        try:
            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            results = pool.map(function, tasks)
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
