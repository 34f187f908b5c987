"""How time and memory grow with ten times the rows, on one thread and ten columns, or 17 skewed ones.

    python benchmarks/scaling.py [--repeats 3] [--rows 10000 100000 1000000] [--data continuous] [TASK ...]

Each run is the first of its size in a new process, as a user's is: a repeated small run would reuse its memory
and a large one could not. The least CPU time counts. Memory is the peak of what the task itself allocates.

Ranking the columns weighs on a short forest and vanishes in a long one, so each forest is also run with more
trees, and the difference is shown as the time of each further tree.

Trees deepen with the rows, so a forest's work is rows × depth. Its time may grow 1.35 times as much as that, and
any task's memory 1.1 times as much as the rows.
"""

import argparse
import multiprocessing
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from forests import Problem, Shape, simulated
from tabulate import tabulate

from replication import AutoDML, CausalForest, PaperForest, RegressionForest, SplitClasses

MOST_TIME_OVER_WORK, MOST_MEMORY_OVER_ROWS = 1.35, 1.1
ONE_THREAD = {"n_jobs": 1, "random_state": 1}


class Task(NamedTuple):
    fit: Callable[[Problem, int], Any]
    trees: int = 0
    further_trees: int = 0


TASKS = {
    "SplitClasses": Task(lambda data, _: SplitClasses().fit_transform(data["X"])),
    "CausalForest": Task(
        lambda data, trees: CausalForest(rules="grf", n_estimators=trees, **ONE_THREAD).fit(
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


def problem(rows: int, kind: str) -> Problem:
    return simulated(Shape("causal", kind, rows, 17 if kind == "skewed" else 10, 0))


def run(task: Task, data: Problem, trees: int) -> Any:
    fitted = task.fit(data, trees)
    if task.further_trees:
        fitted.predict(data["X"])
    return fitted


def measure(name: str, rows: int, kind: str, trees: int, memory: bool) -> tuple[float, float]:
    """Seconds or megabytes, and the trees' mean depth where the forest reports it."""
    task, data = TASKS[name], problem(rows, kind)
    run(task, problem(500, kind), task.trees)
    if memory:
        tracemalloc.start()
    start = time.process_time()
    fitted = run(task, data, trees)
    cost = tracemalloc.get_traced_memory()[1] / 1e6 if memory else time.process_time() - start
    return cost, getattr(fitted, "mean_depth_", np.nan)


def at_each_size(name: str, trees: int, options: argparse.Namespace, memory: bool = False) -> np.ndarray:
    """The least costs, and the depths. Sizes take turns, so that a slow spell of the machine meets them all."""
    repeats = 1 if memory else options.repeats
    runs = [(name, rows, options.data, trees, memory) for rows in options.rows] * repeats
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return np.reshape(pool.starmap(measure, runs, chunksize=1), (repeats, -1, 2)).min(axis=0).T


class Figure(NamedTuple):
    """A cost at each size, and a quantity whose growth its own may exceed `most` times."""

    label: str
    costs: np.ndarray
    yardstick: np.ndarray
    most: float


def figures(name: str, options: argparse.Namespace) -> Iterator[Figure]:
    task, rows = TASKS[name], np.array(options.rows)
    run(task, problem(500, options.data), task.trees)
    seconds, depths = at_each_size(name, task.trees, options)
    yield Figure(f"{name}, s", seconds, rows * depths, MOST_TIME_OVER_WORK)
    if task.further_trees:
        longer, depths = at_each_size(name, task.trees + task.further_trees, options)
        each = 1000 * (longer - seconds) / task.further_trees
        yield Figure(f"{name}, ms for each further tree", each, rows * depths, MOST_TIME_OVER_WORK)
    megabytes, _ = at_each_size(name, task.trees, options, memory=True)
    yield Figure(f"{name}, MB", megabytes, rows, MOST_MEMORY_OVER_ROWS)


def growth(values: np.ndarray) -> np.ndarray:
    return values[1:] / values[:-1]


def listed(factors: np.ndarray) -> str:
    return ", ".join(f"{factor:.1f}" for factor in factors if np.isfinite(factor))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", metavar="TASK", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--data", choices=["continuous", "discrete", "mixed", "skewed"], default="continuous")
    options = parser.parse_args()
    lines = []
    for name in options.tasks:
        for label, costs, yardstick, most in figures(name, options):
            grown, needed = growth(costs), growth(yardstick)
            verdict = "" if np.isnan(needed).any() else "yes" if (grown <= most * needed).all() else "NO"
            lines.append([label, *costs, listed(grown), listed(needed), verdict])
    sizes = [f"{rows:,} rows" for rows in options.rows]
    header = ["task", *sizes, "grows by", "work or rows grow by", "within the limit"]
    print(tabulate(lines, header, "github", ["", *[".3f"] * len(sizes), ".1f", ".1f"]))


if __name__ == "__main__":
    main()
