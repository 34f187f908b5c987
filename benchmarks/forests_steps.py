"""Time the honest forests' single steps beside grf's, and measure threads and Ctrl-C.

python benchmarks/forests_steps.py [--rscript PATH]
"""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from forests import HERE, SHAPES, Shape, monte_carlo, simulated
from forests_worker import fit_and_predict
from tabulate import tabulate

from replication import CausalForest, RegressionForest

STEP_SHAPES = [
    Shape(forest, "continuous", *sizes)
    for forest in ("causal", "regression")
    for sizes in ((5_000, 20, 200), (50_000, 10, 60))
]
WEIGHTED_ROWS = 5_000
LONG_FIT = """
import signal
import numpy as np
from replication import CausalForest
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
X = np.random.default_rng(0).random((1_000_000, 7))
print(flush=True)
CausalForest().fit(X[:, 2:], X[:, 0], X[:, 1] > 0.5)
"""


def seconds(step: Callable[[], Any]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def steps(shape: Shape, rscript: str | None) -> list[list[Any]]:
    data, causal = simulated(shape._replace(forest="causal")), shape.forest == "causal"
    X, targets = data["X"], [data["y"], data["w"]][: 1 + causal]
    kind = partial(CausalForest, rules="grf") if causal else partial(RegressionForest, honest=True)
    forest = kind(n_estimators=shape.trees, n_jobs=1)
    ours = {
        "fit, with out-of-bag predictions": lambda: forest.fit(X, *targets).oob_prediction_,
        "predict": lambda: forest.predict(X),
        "standard errors": lambda: forest.predict(X, return_std=True),
        "weights": lambda: forest.weights(X[:WEIGHTED_ROWS]),
    } | ({"RATE": lambda: forest.rate(X[:, 0])} if causal else {})
    grf: list[Any] = [None] * len(ours)
    if rscript:
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(table := Path(folder, "data.csv"), np.c_[data["y"], data["w"], X], delimiter=",")
            arguments = [table, shape.forest, str(shape.trees), str(WEIGHTED_ROWS)]
            done = subprocess.run([rscript, HERE / "forests_steps.R", *arguments], capture_output=True)
        grf = list(map(float, done.stdout.split())) or grf
    for step in ours.values():
        step()
    return [
        [f"{shape.forest}, {shape.rows:,} rows, {name}: grf, ours", peer, seconds(step)]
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


def interrupt() -> float:
    """Seconds from Ctrl-C to exit, in a fit of a million rows."""
    command = [sys.executable, "-c", LONG_FIT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.readline()
        time.sleep(4)
        process.send_signal(signal.SIGINT)
        return seconds(process.wait)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    rscript = parser.parse_args().rscript
    lines = [*(line for shape in STEP_SHAPES for line in steps(shape, rscript)), *threads()]
    rows = [[name, first, second, first and first / second] for name, first, second in lines]
    print(tabulate(rows, ["measurement", "first", "second", "ratio"], "github", ".3g", missingval="skipped"))
    print(f"\nFrom Ctrl-C to exit: {interrupt():.2f} s")


if __name__ == "__main__":
    main()
