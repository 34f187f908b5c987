"""How time and memory grow from ten thousand to a million rows of ten columns, on one thread.

    python benchmarks/scaling.py [--repeats 3] [TASK ...]

Each run is the first of its size in a new process, as a user's is: a repeated small run would reuse its memory
and a large one could not. The least time counts. Memory is the peak of what the task itself allocates.
"""

import argparse
import multiprocessing
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

from forests import Problem, Shape, simulated
from tabulate import tabulate

from replication import AutoDML, CausalForest, PaperForest, RegressionForest, SplitClasses

SIZES = (10_000, 100_000, 1_000_000)
ONE_THREAD = {"n_jobs": 1, "random_state": 1}
TASKS: dict[str, Callable[[Problem], Any]] = {
    "SplitClasses": lambda data: SplitClasses().fit_transform(data["X"]),
    "CausalForest": lambda data: (
        CausalForest(n_estimators=8, **ONE_THREAD)
        .fit(data["X"], data["y"], data["w"], y_hat=0, w_hat=0.5)
        .predict(data["X"])
    ),
    "RegressionForest": lambda data: (
        RegressionForest(n_estimators=4, **ONE_THREAD).fit(data["X"], data["y"]).predict(data["X"])
    ),
    "PaperForest": lambda data: PaperForest(n_estimators=1).fit(data["X"], data["y"]).predict(data["X"]),
    "AutoDML": lambda data: AutoDML(n_estimators=2, **ONE_THREAD).fit(data["X"], data["y"], data["w"]),
}


def problem(rows: int, columns: int = 10) -> Problem:
    return simulated(Shape("causal", "continuous", rows, columns, 0))


def measure(task: str, rows: int, memory: bool) -> float:
    """Seconds, or megabytes."""
    data = problem(rows)
    TASKS[task](problem(500))
    if memory:
        tracemalloc.start()
    start = time.perf_counter()
    TASKS[task](data)
    return tracemalloc.get_traced_memory()[1] / 1e6 if memory else time.perf_counter() - start


def in_new_process(task: str, rows: int, memory: bool = False) -> float:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(measure, (task, rows, memory))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", metavar="TASK", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    many_values = problem(70_000, 5)  # for which the forests have other compiled code
    RegressionForest(n_estimators=1).fit(many_values["X"][:, :1], many_values["y"])
    lines = []
    for task in options.tasks:
        TASKS[task](problem(500))
        seconds = [min(in_new_process(task, rows) for _ in range(options.repeats)) for rows in SIZES]
        megabytes = [in_new_process(task, rows, memory=True) for rows in SIZES]
        for unit, (small, medium, large) in {"s": seconds, "MB": megabytes}.items():
            lines.append([f"{task}, {unit}", small, medium, large, medium / small, large / medium])
    header = ["task", *(f"{rows:,} rows" for rows in SIZES), "first growth", "second growth"]
    print(tabulate(lines, header, "github", ["", ".3f", ".2f", ".1f", ".1f", ".1f"]))


if __name__ == "__main__":
    main()
