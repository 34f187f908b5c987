"""Time `PaperForest` and the whole job-training DAG beside R's randomForest 4.6-14.

    python benchmarks/paper_forest.py [--rscript PATH] [--trees 300] [--cores 2]

The DAG runs in an empty folder, with an empty compilation cache. Then both forests fit and predict the
first fold of each of its variants on one core. R's time for the 54 fits is scaled up from those runs.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from replication import PaperForest
from replication.auditing.variants import VARIANTS, represent
from replication.debiased.dictionary import counterfactual_stack
from replication.project import ROOT
from replication.studies.job_training.certificates import read_representatives
from replication.studies.job_training.design import read_design
from replication.studies.job_training.layout import FOLDS, PAPER_SETTINGS, Fit, planned_fits


def seconds_of(folder: Path, *command: str) -> tuple[float, float]:
    """On the clock, and of CPU."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    before = os.times()
    subprocess.run([sys.executable, *command], cwd=folder, env=environment, capture_output=True, check=True)
    after = os.times()
    cpu = [times.children_user + times.children_system for times in (before, after)]
    return after.elapsed - before.elapsed, cpu[1] - cpu[0]


def time_dag(folder: Path, cores: int) -> dict[str, tuple[float, float]]:
    run = ["-m", "snakemake", "--snakefile", str(ROOT / "Snakefile"), "--cores", str(cores)]
    return {
        "DAG, cold": seconds_of(folder, *run),
        "DAG, nothing to do": seconds_of(folder, *run),
        "verifier": seconds_of(folder, str(ROOT / "verify_replication.py")),
    }


def time_fold(fit: Fit, folder: Path, trees: int, rscript: str | None) -> tuple[float, float]:
    """CPU milliseconds a tree, ours and R's, to fit the first fold and predict it under both treatments."""
    files = fit.design_folder(folder / "results")
    design = read_design(files / "dictionary.csv")
    stack, budget = represent(
        counterfactual_stack(design.covariates),
        read_representatives(files / "classes.json"),
        VARIANTS[fit.variant],
    )
    held_out, size = design.fold == 1, len(design.fold)
    X = stack[np.arange(size) + size * design.treatment.astype(int)][~held_out]
    y, queries = design.outcome[~held_out], stack[np.tile(held_out, 2)]

    PaperForest(n_estimators=1).fit(X, y).predict(queries)
    start = time.process_time()
    PaperForest(n_estimators=trees, max_features=budget // 3, random_state=1).fit(X, y).predict(queries)
    ours, theirs = time.process_time() - start, np.nan
    if rscript:
        np.savetxt(folder / "training.csv", np.column_stack([y, X]), delimiter=",")
        np.savetxt(folder / "queries.csv", queries, delimiter=",")
        script = Path(__file__).with_suffix(".R")
        theirs = float(subprocess.check_output([rscript, script, folder, str(trees), str(budget // 3)]))
    return 1000 * ours / trees, 1000 * theirs / trees


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an R with randomForest 4.6-14")
    parser.add_argument("--trees", type=int, default=300, help="for each timed fold")
    parser.add_argument("--cores", type=int, default=2, help="for the DAG")
    options = parser.parse_args()
    probe = [options.rscript, "-e", "stopifnot(packageVersion('randomForest') == '4.6.14')"]
    if options.rscript and subprocess.run(probe, capture_output=True).returncode:
        options.rscript = None
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        totals = time_dag(folder, options.cores)
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        fits = pd.DataFrame(planned_fits(PAPER_SETTINGS))
        times = {
            fit[:3]: time_fold(fit, folder, options.trees, options.rscript)
            for fit in planned_fits(PAPER_SETTINGS | {"seeds": [1]})
        }
    fits[["ours", "R"]] = [times[fit[:3]] for fit in fits.itertuples(index=False)]
    by_case = fits.groupby(["sample", "spec"], sort=False)[["ours", "R"]].mean()
    ratios = (fits["R"] / fits["ours"]).groupby([fits["sample"], fits["spec"]])
    by_case = by_case.assign(ratio=by_case["R"] / by_case["ours"], lowest=ratios.min())
    headers = ["sample", "spec", "ours (ms a tree)", "R (ms a tree)", "R / ours", "lowest among variants"]
    print(
        tabulate(by_case.reset_index(), headers, "github", floatfmt=".2f", showindex=False).replace(
            "nan", "skipped"
        )
    )
    if options.rscript:
        r_seconds = fits["R"].sum() / 1000 * PAPER_SETTINGS["trees"] * len(FOLDS)
        clock, cpu = totals["DAG, cold"]
        totals["R's 54 fits on the same cores, scaled"] = r_seconds / options.cores, r_seconds
        totals["R / DAG"] = r_seconds / options.cores / clock, r_seconds / cpu
    rows = [[name, *seconds] for name, seconds in totals.items()]
    print("", tabulate(rows, ["", "seconds", "CPU seconds"], "github", floatfmt=".1f"), sep="\n")
    print(f"\nPeak memory: {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
