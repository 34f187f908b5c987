"""Individual effects against the truth, beside grf, BART and EconML, each at its defaults on one thread.

    python -m benchmarks.accuracy [--rscript PATH] [--figure docs/figures/accuracy.png] [--table FILE] [SET ...]

The ten ACIC 2016 sets come from the package `causallib`, and the others are simulated.
R needs grf and dbarts. Missing peers are skipped.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.families import FAMILIES
from replication import CausalForest, CausalStack
from replication.rendering.figures import BLUE, GREEN, GREY, ORANGE, PINK, as_png, panels

COLOURS = {"CausalStack": BLUE, "CausalForest": GREEN, "BART": ORANGE, "grf": GREY, "EconML": PINK}


def acic(number):
    folder = Path(find_spec("causallib").origin).parent / "datasets" / "data" / "acic_challenge_2016"
    drawn = pd.read_csv(folder / f"zymu_{number}.csv")
    return (
        pd.read_csv(folder / "x.csv"),
        drawn.y1.where(drawn.z == 1, drawn.y0),
        drawn.z,
        drawn.mu1 - drawn.mu0,
    )


def slanted_edge(random):
    """The effect jumps where a sum of four covariates changes sign."""
    X = random.normal(size=(2000, 20))
    w, effect = 1 * (random.random(2000) < expit(X[:, 0])), 2.0 * (X[:, :4].sum(axis=1) > 0)
    y = X[:, 0] + X[:, 1] + w * effect + random.normal(size=2000)
    return pd.DataFrame(X).add_prefix("x"), y, w, effect


def simulated(family):
    """From a seed that set no constant."""
    return family(np.random.default_rng(2027))


SETS = {f"ACIC {number}": partial(acic, number) for number in range(1, 11)} | {
    name: partial(simulated, family) for name, family in (FAMILIES | {"slanted edge": slanted_edge}).items()
}


def in_python(fit_and_predict, X, y, w):
    start = time.process_time()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return *fit_and_predict(X, y, w), time.process_time() - start


def ours(estimator, X, y, w):
    return estimator(n_jobs=1, random_state=1).fit(X, y, w).predict(X, return_std=True)


def econml(X, y, w):
    """With boosted nuisances, as its default search over models takes minutes."""
    from econml.dml import CausalForestDML
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    nuisances = {
        "model_y": HistGradientBoostingRegressor(),
        "model_t": HistGradientBoostingClassifier(max_depth=2),
    }
    matrix = pd.get_dummies(X, dtype=float).to_numpy()
    model = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=1, **nuisances).fit(
        y, w, X=matrix
    )
    inference = model.effect_inference(matrix)
    return inference.point_estimate, inference.stderr


def in_r(rscript, name, X, y, w):
    with tempfile.TemporaryDirectory() as folder:
        table = pd.concat([pd.DataFrame({"y": y, "w": w}), pd.get_dummies(X, dtype=int)], axis=1)
        table.to_csv(Path(folder, "data.csv"), index=False)
        subprocess.run([rscript, Path(__file__).with_suffix(".R"), name, folder], check=True)
        result = pd.read_csv(Path(folder, "result.csv"))
    return result.effect, result.se, result.seconds[0]


def measure(sets, rscript):
    methods = {kind.__name__: partial(in_python, partial(ours, kind)) for kind in (CausalStack, CausalForest)}
    methods |= {name: partial(in_r, rscript, name) for name in ("BART", "grf") if rscript}
    methods |= {"EconML": partial(in_python, econml)} if find_spec("econml") else {}
    for name in sets:
        X, y, w, truth = SETS[name]()
        for method, fit in methods.items():
            if name == sets[0] and method not in ("BART", "grf"):
                fit(X[:500], y[:500], w[:500])  # imports and compiles
            effects, errors, seconds = fit(X, y, w)
            misses = np.abs(effects - truth)
            rmse, coverage = np.sqrt(np.mean(misses**2)) / np.std(y), np.mean(misses <= 1.96 * errors)
            yield name, method, rmse, coverage, 3.92 * np.mean(errors) / np.std(y), seconds


def draw(scores, path):
    figure, (error, coverage) = panels(1, 2, height=5.6, sharey=True)
    for (method, colour), marker in zip(COLOURS.items(), "osD^v", strict=True):
        rows, style = scores[scores.method == method], {"color": colour, "ms": 5}
        style["zorder"] = 3 if method == "CausalStack" else 2
        error.plot(rows.rmse, rows.set, marker, label=method, **style)
        coverage.plot(100 * rows.coverage, rows.set, marker, **style)
    error.set(xlabel="RMSE of individual effects, in standard deviations of y", xlim=(0, None))
    error.invert_yaxis()
    coverage.set(xlabel="Coverage of 95% intervals (%)", xlim=(0, 102))
    coverage.axvline(95, color="black", linewidth=0.5)
    for axes in (error, coverage):
        axes.grid(axis="y", linewidth=0.3)
    figure.legend(loc="outside upper center", ncols=len(COLOURS))
    path.write_bytes(as_png(figure))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="*", metavar="SET", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--table", type=Path, help="a CSV file for every fit's figures")
    options = parser.parse_args()
    columns = ["set", "method", "rmse", "coverage", "width", "seconds"]
    scores = pd.DataFrame(measure(options.sets, options.rscript), columns=columns)
    if options.table:
        scores.to_csv(options.table, index=False)
    means = dict.fromkeys(columns[2:], "mean") | {"rmse": lambda values: np.exp(np.log(values).mean())}
    kinds = np.where(scores.set.str.startswith("ACIC"), "ACIC", "simulated")
    print(scores.groupby([kinds, "method"], sort=False).agg(means).round(3).to_string())
    if options.figure:
        draw(scores, options.figure)


if __name__ == "__main__":
    main()
