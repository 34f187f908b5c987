"""Why the paper's MSE with encodings of X2 lies above ours at p = 40: its forest seeds, or its data?

    python benchmarks/monte_carlo_seeds.py --rscript PATH [--pairs 10]

R draws the paper's 100 data sets from the paper's seeds, and `CausalForest` is fitted to each. On some of them grf
is fitted twice: at the paper's seed, which is consecutive over the replications, and at one spaced by 10,000.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from replication import CausalForest
from replication.studies.monte_carlo.model import paper_baseline, paper_effect, represent

REPLICATIONS, TRAINING, COLUMNS = 100, 3_000, 40
DATA_SEED, FOREST_SEED, SPACING = 20_270_811, 20_290_811, 10_000
PAIRED_ROWS = 5_000  # of the 30,000 evaluation rows; a paired difference needs no more


def replicate(number: int, with_grf: bool, rscript: str, folder: Path) -> dict[str, float]:
    def call_r(task: str, *numbers: int) -> None:
        subprocess.run(
            [rscript, Path(__file__).with_suffix(".R"), task, folder, *map(str, numbers)], check=True
        )

    call_r("draw", DATA_SEED + number)
    covariates = np.fromfile(folder / "covariates").reshape(COLUMNS, -1).T
    w, noise = np.fromfile(folder / "treatment"), np.fromfile(folder / "noise")
    effect, truth = np.split(paper_effect(covariates), [TRAINING])
    baseline = paper_baseline(covariates[:TRAINING])
    X, y, y_hat = (
        represent(covariates, COLUMNS, encoded=2),
        baseline + w * effect + noise,
        baseline + effect / 2,
    )

    forest = CausalForest(rules="grf", n_estimators=2_000, sampling="columns", n_jobs=1, random_state=number)
    errors = (forest.fit(X[:TRAINING], y, w, y_hat=y_hat, w_hat=0.5).predict(X[TRAINING:]) - truth) ** 2
    found = {"ours": errors.mean()}
    if with_grf:
        for name, values in {"X": X[: TRAINING + PAIRED_ROWS].T, "y": y, "y_hat": y_hat}.items():
            values.tofile(folder / name)
        call_r("fit", TRAINING + PAIRED_ROWS, FOREST_SEED + number, FOREST_SEED + SPACING * number)
        predicted = np.fromfile(folder / "predicted").reshape(2, -1)
        consecutive, spaced = ((predicted - truth[:PAIRED_ROWS]) ** 2).mean(axis=1)
        found["grf: the paper's seeds less spaced ones"] = consecutive - spaced
        found["grf at spaced seeds less ours"] = spaced - errors[:PAIRED_ROWS].mean()
        found["grf at the paper's seeds less ours"] = consecutive - errors[:PAIRED_ROWS].mean()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rscript", default="Rscript", help="an R with grf 2.4.0")
    parser.add_argument("--pairs", type=int, default=10, help="data sets on which grf is fitted")
    options = parser.parse_args()
    paired = np.linspace(1, REPLICATIONS, options.pairs, dtype=int)
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            replicate(number, number in paired, options.rscript, Path(folder))
            for number in range(1, REPLICATIONS + 1)
        ]
    summary = pd.DataFrame(rows).agg(["mean", "sem", "count"]).T
    print(
        summary.to_markdown(
            headers=["MSE", "mean", "standard error", "data sets"], floatfmt=("", ".4f", ".4f", ".0f")
        )
    )


if __name__ == "__main__":
    main()
