"""Time the forests' single steps beside grf's, and measure threads, scaling, the shortlist, cold start and Ctrl-C.

python benchmarks/forests_steps.py [--rscript PATH]
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from forests import HERE, SHAPES, Shape, monte_carlo, simulated
from forests_worker import fit_and_predict
from tabulate import tabulate

from replication import CausalForest, SplitClasses
from replication.studies.monte_carlo.replications import SHORTLIST

SMALL_FIT = """
import numpy as np
from replication import CausalForest
X = np.random.default_rng(0).random(({rows}, 7))
print(flush=True)
CausalForest(n_estimators={trees}).fit(X[:, 2:], X[:, 0], X[:, 1] > 0.5).predict(X[:, 2:], return_std=True)
"""


def seconds(step: Callable[[], Any]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def steps(rscript: str | None) -> list[list[Any]]:
    shape = Shape("causal", "continuous", 5_000, 20, 200)
    data, forest = simulated(shape), CausalForest(n_estimators=shape.trees, n_jobs=1)
    X = data["X"]
    ours = {
        "fit, with out-of-bag effects": lambda: forest.fit(X, data["y"], data["w"]).oob_prediction_,
        "predict": lambda: forest.predict(X),
        "standard errors": lambda: forest.predict(X, return_std=True),
        "weights": lambda: forest.weights(X),
        "RATE": lambda: forest.rate(X[:, 0]),
    }
    grf: list[Any] = [None] * len(ours)
    if rscript:
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(table := Path(folder, "data.csv"), np.c_[data["y"], data["w"], X], delimiter=",")
            done = subprocess.run(
                [rscript, HERE / "forests_steps.R", table, str(shape.trees)], capture_output=True
            )
        grf = list(map(float, done.stdout.split())) or grf
    for step in ours.values():
        step()
    return [
        [f"{name}: grf, ours", peer, seconds(step)]
        for (name, step), peer in zip(ours.items(), grf, strict=True)
    ]


def threads() -> list[list[Any]]:
    problems = {"monte-carlo": (monte_carlo(), 2000), "medium": (simulated(SHAPES["medium"]), 500)}
    return [
        [
            f"{name}: one thread, two",
            *(seconds(partial(fit_and_predict, "ours", data, trees, n)) for n in (1, 2)),
        ]
        for name, (data, trees) in problems.items()
    ]


def scaling() -> list[list[Any]]:
    def certify(data: dict[str, Any]) -> None:
        SplitClasses().fit(data["X"])

    def causal(data: dict[str, Any]) -> None:
        CausalForest(n_estimators=8, n_jobs=1).fit(data["X"], data["y"], data["w"], y_hat=0, w_hat=0.5)

    def regression(data: dict[str, Any]) -> None:
        fit_and_predict("ours", {name: data[name] for name in ("X", "y", "queries")}, 4, 1)

    problems = [simulated(Shape("causal", "continuous", rows, 10, 0)) for rows in (1_000_000, 100_000)]
    lines = []
    for step in (certify, causal, regression):
        step(problems[1])
        times, peaks = [], []
        for data in problems:
            tracemalloc.start()
            times.append(seconds(partial(step, data)))
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        lines += [
            [f"{step.__name__}, {unit}: 1,000,000 rows, 100,000", *both]
            for unit, both in (("s", times), ("MB", peaks))
        ]
    return lines


def shortlist() -> list[list[Any]]:
    data = monte_carlo()

    def run(**options: Any) -> None:
        forest = CausalForest(n_jobs=1, **options)
        forest.fit(data["X"], data["y"], data["w"], y_hat=data["y_hat"], w_hat=0.5).predict(data["queries"])

    default, ours = seconds(run), seconds(partial(run, **SHORTLIST))
    return [["shortlist, class sampling", ours, default], ["blend, class sampling", ours + default, default]]


def start_and_stop() -> list[list[Any]]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", SMALL_FIT.format(rows=1000, trees=2000)]
        run = partial(subprocess.check_output, command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        lines: list[list[Any]] = [
            ["small fit in a new process: first ever, later", seconds(run), seconds(run)]
        ]
    command = [sys.executable, "-c", SMALL_FIT.format(rows=1_000_000, trees=2000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.readline()
        time.sleep(4)
        process.send_signal(signal.SIGINT)
        return [*lines, ["from Ctrl-C to exit, 1,000,000 rows", seconds(process.wait), np.nan]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    lines = [*steps(parser.parse_args().rscript), *threads(), *scaling(), *shortlist(), *start_and_stop()]
    rows = [[name, first, second, first and first / second] for name, first, second in lines]
    print(tabulate(rows, ["measurement", "first", "second", "ratio"], "github", ".3g", missingval="skipped"))


if __name__ == "__main__":
    main()
