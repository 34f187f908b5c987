"""Time the forests beside their peers: fit plus prediction, with error against the truth and peak memory.

    python benchmarks/forests.py [--threads 1] [--rscript PATH] [--intelex-python PATH] [SHAPE ...]

Every fit runs in a process of its own, after a small one that loads and compiles what it needs. All learners
get the same columns, trees, candidates and threads, so ours samples columns wherever some are redundant.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
from tabulate import tabulate

from replication.debiased.dictionary import dictionary
from replication.files import read_columns
from replication.studies.job_training.design import make_design
from replication.studies.job_training.samples import read_sample, trim
from replication.studies.monte_carlo.model import draw_experiment, represent

HERE = Path(__file__).parent
Problem = dict[str, NDArray[np.float64]]


class Shape(NamedTuple):
    forest: str
    data: str
    rows: int
    columns: int
    trees: int


SHAPES = {
    "monte-carlo": Shape("causal", "monte-carlo", 3_000, 508, 2000),
    "causal-small": Shape("causal", "continuous", 500, 5, 2000),
    "causal-wide": Shape("causal", "continuous", 500, 500, 2000),
    "causal-medium": Shape("causal", "continuous", 5_000, 20, 400),
    "causal-discrete": Shape("causal", "discrete", 5_000, 20, 400),
    "causal-binary": Shape("causal", "binary", 20_000, 100, 100),
    "causal-long": Shape("causal", "continuous", 200_000, 5, 50),
    "causal-long-discrete": Shape("causal", "discrete", 200_000, 5, 50),
    "cps": Shape("regression", "cps", 4_871, 24, 500),
    "small": Shape("regression", "continuous", 500, 5, 500),
    "wide": Shape("regression", "continuous", 500, 500, 200),
    "medium": Shape("regression", "continuous", 10_000, 20, 50),
    "discrete": Shape("regression", "discrete", 10_000, 20, 100),
    "binary": Shape("regression", "binary", 20_000, 100, 30),
    "medium-wide": Shape("regression", "continuous", 10_000, 500, 6),
    "long": Shape("regression", "continuous", 200_000, 5, 16),
    "long-20": Shape("regression", "continuous", 200_000, 20, 6),
    "long-discrete": Shape("regression", "discrete", 200_000, 20, 10),
    "long-wide": Shape("regression", "continuous", 100_000, 500, 2),
    "million": Shape("regression", "continuous", 1_000_000, 10, 4),
}
SHORT_RUN = 3  # seconds
PEERS = {"causal": ["grf"], "regression": ["scikit-learn", "intelex", "intelex-binned", "ranger"]}


def simulated(shape: Shape) -> Problem:
    generator = np.random.default_rng(1)
    rows = shape.rows
    X = generator.random((rows + min(rows, 20_000), shape.columns))
    if shape.data not in ("continuous", "skewed"):
        levels = 2 if shape.data == "binary" else np.resize([2, 40, 5, 12, 3], shape.columns)
        discrete = (np.floor(X * levels) + 0.5) / levels
        X = np.where(np.arange(shape.columns) % 2, discrete, X) if shape.data == "mixed" else discrete
    mean = 2 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 4 * (X[:, 2] - 0.5) ** 2 + X[:, 3]
    if shape.data == "skewed":  # lognormal and Poisson columns in turn
        X[:, ::2], X[:, 1::2] = np.exp(special.ndtri(X[:, ::2])), generator.poisson(6 * X[:, 1::2])
    problem = {"X": X[:rows], "queries": X[rows:], "y": mean[:rows] + generator.normal(size=rows)}
    if shape.forest == "regression":
        return problem | {"truth": mean[rows:]}
    effect, w = X[:, 1] + (X[:, 4] > 0.5), 1.0 * (generator.random(rows) < 0.3 + 0.4 * X[:rows, 0])
    return problem | {"y": problem["y"] + w * effect[:rows], "w": w, "truth": effect[rows:]}


def monte_carlo() -> Problem:
    draw = draw_experiment(np.random.default_rng(1), 3_000, 30_000, 500)
    X = represent(draw.covariates, 500, 1)
    problem = {"X": X[:3_000], "queries": X[3_000:], "y": draw.outcome, "w": draw.treatment}
    return problem | {"y_hat": draw.expected_outcome, "truth": draw.evaluation_effect}


def cps_fold(folder: Path) -> Problem:
    """The first fold of the job-training study's CPS sample, specification 1. The truth is held-out earnings."""
    files = [HERE.parent / "data" / "raw" / f"{name}.csv" for name in ("nsw_treated", "cps_controls")]
    trim(files[0], files[1], folder / "kept.csv", folder / "kept.json")
    design = make_design(read_sample(*files), np.flatnonzero(read_columns(folder / "kept.csv")["kept"]), 1)
    X, y, held = dictionary(design.treatment, design.covariates), design.outcome, design.fold == 1
    return {"X": X[~held], "queries": X[held], "y": y[~held], "truth": y[held]}


def make_problem(shape: Shape, folder: Path) -> Problem:
    if shape.data == "cps":
        return cps_fold(folder)
    return monte_carlo() if shape.data == "monte-carlo" else simulated(shape)


def commands(rscript: str | None, intelex_python: str) -> dict[str, list[str]]:
    """How to start each learner that is installed."""

    def works(*command: str) -> bool:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    worker = str(HERE / "forests_worker.py")
    found = {name: [sys.executable, worker] for name in ("ours", "scikit-learn")}
    if works(intelex_python, "-c", "import sklearnex"):
        found |= {name: [intelex_python, worker] for name in ("intelex", "intelex-binned")}
    for package in ("grf", "ranger"):
        if rscript and works(rscript, "-e", f"library({package})"):
            found[package] = [rscript, str(HERE / "forests_worker.R")]
    return found


def measure(command: list[str], learner: str, shape: Shape, threads: int, folder: Path) -> list[float]:
    """Seconds, root mean squared error, and peak megabytes."""
    arguments = [learner, str(folder), *map(str, (shape.columns, shape.trees, threads))]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.run(
        [*command, *arguments], env=environment, stdout=subprocess.PIPE, check=True
    ).stdout
    seconds, kilobytes = json.loads(output)
    errors = np.fromfile(folder / "predictions") - np.fromfile(folder / "truth")
    return [seconds, float(np.sqrt(np.mean(errors**2))), kilobytes / 1024]


def typical(*arguments: Any) -> list[float]:
    """The median of three runs if they are short, since those vary most."""
    runs = [measure(*arguments)]
    if runs[0][0] < SHORT_RUN:
        runs += [measure(*arguments), measure(*arguments)]
    return sorted(runs)[len(runs) // 2]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--trees", type=int, help="instead of each shape's own number")
    parser.add_argument("--peer", choices=PEERS["regression"], help="instead of all the peers")
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--intelex-python", default=sys.executable, help="a Python with scikit-learn-intelex")
    options = parser.parse_args()
    if unknown := set(options.shapes) - set(SHAPES):
        parser.error(f"no such shape: {', '.join(unknown)}")
    installed, lines = commands(options.rscript, options.intelex_python), []
    for name in options.shapes:
        shape = SHAPES[name]._replace(trees=options.trees or SHAPES[name].trees)
        learners = ["ours", *(peer for peer in PEERS[shape.forest] if options.peer in (None, peer))]
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            for part, values in make_problem(shape, folder).items():
                values.tofile(folder / part)
            results = {
                learner: typical(installed[learner], learner, shape, options.threads, folder)
                for learner in learners
                if learner in installed
            }
        for learner in learners:
            figures = results.get(learner)
            cells = [*figures, figures[0] / results["ours"][0]] if figures else [None] * 4
            lines.append([name, shape.rows, shape.columns, shape.trees, learner, *cells])
    header = ["shape", "rows", "columns", "trees", "learner", "seconds", "RMSE", "peak MB", "time / ours"]
    print(
        tabulate(
            lines, header, "github", ["", "", "", "", "", ".3f", ".3f", ".0f", ".1f"], missingval="skipped"
        )
    )


if __name__ == "__main__":
    main()
