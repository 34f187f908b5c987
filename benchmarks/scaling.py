"""How time and memory grow from ten thousand to a million rows of ten columns, on one thread.

    python benchmarks/scaling.py [--repeats 3] [TASK ...]

Each run is the first of its size in a new process, as a user's is: a repeated small run would reuse its memory
and a large one could not. The least time counts. Memory is the peak of what the task itself allocates.

Ranking the columns weighs on a short forest and vanishes in a long one, so each forest is also run with more
trees, and the difference is shown as the time of each further tree.
"""

import argparse
import multiprocessing
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from forests import Problem, Shape, simulated
from tabulate import tabulate

from replication import AutoDML, CausalForest, PaperForest, RegressionForest, SplitClasses

SIZES = (10_000, 100_000, 1_000_000)
ONE_THREAD = {"n_jobs": 1, "random_state": 1}


class Task(NamedTuple):
    fit: Callable[[Problem, int], Any]
    trees: int = 0
    further_trees: int = 0


TASKS = {
    "SplitClasses": Task(lambda data, _: SplitClasses().fit_transform(data["X"])),
    "CausalForest": Task(
        lambda data, trees: CausalForest(n_estimators=trees, **ONE_THREAD).fit(
            data["X"], data["y"], data["w"], y_hat=0, w_hat=0.5
        ),
        8,
        40,
    ),
    "RegressionForest": Task(
        lambda data, trees: RegressionForest(n_estimators=trees, **ONE_THREAD).fit(data["X"], data["y"]),
        4,
        20,
    ),
    "PaperForest": Task(
        lambda data, trees: PaperForest(n_estimators=trees, random_state=1).fit(data["X"], data["y"]), 1, 8
    ),
    "AutoDML": Task(
        lambda data, trees: AutoDML(n_estimators=trees, **ONE_THREAD).fit(data["X"], data["y"], data["w"]), 2
    ),
}


def problem(rows: int, columns: int = 10) -> Problem:
    return simulated(Shape("causal", "continuous", rows, columns, 0))


def run(task: Task, data: Problem, trees: int) -> Any:
    fitted = task.fit(data, trees)
    if task.further_trees:
        fitted.predict(data["X"])
    return fitted


def measure(name: str, rows: int, trees: int, memory: bool) -> tuple[float, float]:
    """Seconds or megabytes, and the trees' mean depth where the forest reports it."""
    task, data = TASKS[name], problem(rows)
    run(task, problem(500), task.trees)
    if memory:
        tracemalloc.start()
    start = time.perf_counter()
    fitted = run(task, data, trees)
    cost = tracemalloc.get_traced_memory()[1] / 1e6 if memory else time.perf_counter() - start
    return cost, getattr(fitted, "mean_depth_", np.nan)


def at_each_size(name: str, trees: int, repeats: int = 1, memory: bool = False) -> np.ndarray:
    """The least costs, and the depths. Sizes take turns, so that a slow spell of the machine meets them all."""
    runs = [(name, rows, trees, memory) for rows in SIZES] * repeats
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return np.reshape(pool.starmap(measure, runs, chunksize=1), (repeats, -1, 2)).min(axis=0).T


def figures(name: str, repeats: int) -> dict[str, np.ndarray]:
    task = TASKS[name]
    run(task, problem(500), task.trees)
    seconds, _ = at_each_size(name, task.trees, repeats)
    found = {"s": seconds, "MB": at_each_size(name, task.trees, memory=True)[0]}
    if task.further_trees:
        longer, depths = at_each_size(name, task.trees + task.further_trees, repeats)
        found["ms for each further tree"] = 1000 * (longer - seconds) / task.further_trees
        if np.isfinite(depths).all():
            found["rows × depth, in millions"] = depths * SIZES / 1e6
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", metavar="TASK", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    many_values = problem(70_000, 5)  # for which the forests have other compiled code
    RegressionForest(n_estimators=1).fit(many_values["X"][:, :1], many_values["y"])
    lines = [
        [f"{name}, {unit}", small, medium, large, medium / small, large / medium]
        for name in options.tasks
        for unit, (small, medium, large) in figures(name, options.repeats).items()
    ]
    header = ["task", *(f"{rows:,} rows" for rows in SIZES), "first growth", "second growth"]
    print(tabulate(lines, header, "github", ["", ".3f", ".2f", ".1f", ".1f", ".1f"]))


if __name__ == "__main__":
    main()
