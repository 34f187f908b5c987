"""Compare the forests' statistics with grf's on the same data.

    python -m benchmarks.forests_agreement predictions|instrumental|coverage|store [--rscript PATH]

`store` renews the outputs of grf that the tests use.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tests.forest.designs import (
    DESIGNS,
    INSTRUMENT_DESIGNS,
    distance_ratio,
    fit_causal,
    fit_instrumental,
    fit_regression,
    parts,
    simulate,
    simulate_instrument,
)

HERE = Path(__file__).parent
SAMPLINGS = ("classes", "columns")


def run_grf(rscript: str, tables: list[pd.DataFrame], trees: int, seeds: int) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        for index, table in enumerate(tables):
            table.to_csv(Path(folder, f"{index}.csv"), index=False)
        subprocess.run([rscript, HERE / "forests_agreement.R", folder, str(trees), str(seeds)], check=True)
        return [json.loads(Path(folder, f"{index}.json").read_text()) for index in range(len(tables))]


def compare_predictions(rscript: str, designs: list[str]) -> list[dict[str, Any]]:
    """Distances from grf in units of the distance between two grf seeds, and of grf's standard errors."""
    tables, lines = [simulate(design, 2000, 1000, seed=1) for design in designs], []
    for design, data, grf in zip(designs, tables, run_grf(rscript, tables, 2000, 2), strict=True):
        queries = parts(data)[2]
        targets = [target for target in ("all", "treated", "control", "overlap") if f"{target}_1" in grf]
        mirrored = data.assign(**-data.filter(regex="^x"))
        change = np.subtract(run_grf(rscript, [mirrored], 2000, 1)[0]["prediction_1"], grf["prediction_2"])
        noise = np.subtract(grf["prediction_1"], grf["prediction_2"])
        ratio = np.linalg.norm(change) / np.linalg.norm(noise)
        lines.append({"design": design, "forest": "grf on negated columns", "effects": ratio})
        for sampling in SAMPLINGS:
            forest = fit_causal(data, sampling=sampling, random_state=1)
            predictions, errors = forest.predict(queries, return_std=True)
            regression = fit_regression(data, sampling=sampling, random_state=1).predict(queries)
            gaps = [
                abs(forest.average_effect(target).estimate - grf[f"{target}_1"][0]) / grf[f"{target}_1"][1]
                for target in targets
            ]
            lines.append(
                {
                    "design": design,
                    "forest": sampling,
                    "effects": distance_ratio(predictions, grf, "prediction"),
                    "standard errors": distance_ratio(errors, grf, "se"),
                    "regression": distance_ratio(regression, grf, "regression"),
                    "largest average gap": max(gaps),
                }
            )
    return lines


def compare_instrumental(rscript: str, designs: list[str]) -> list[dict[str, Any]]:
    """As `compare_predictions`, and grf's time over ours for a fit and a prediction on one thread."""
    designs = [design for design in designs if design in INSTRUMENT_DESIGNS]
    tables, lines = [simulate_instrument(design, 2000, 1000, seed=1) for design in designs], []
    fit_instrumental(tables[0], n_estimators=50).predict(return_std=True)  # compiles
    for design, data, grf in zip(designs, tables, run_grf(rscript, tables, 2000, 2), strict=True):
        for sampling in SAMPLINGS:
            start = time.process_time()
            forest = fit_instrumental(data, sampling=sampling, random_state=1, n_jobs=1)
            predictions, errors = forest.predict(parts(data)[2], return_std=True)
            lines.append(
                {
                    "design": design,
                    "forest": sampling,
                    "times faster": grf["seconds_1"][0] / (time.process_time() - start),
                    "effects": distance_ratio(predictions, grf, "prediction"),
                    "standard errors": distance_ratio(errors, grf, "se"),
                }
            )
    return lines


def compare_coverage(rscript: str, designs: list[str]) -> list[dict[str, Any]]:
    """The percentage of 95% intervals that cover the true effect at a query, and the true average effect."""
    lines = []
    for design in designs:
        tables = [simulate(design, 600, 200, seed) for seed in range(2, 102)]
        covered = []
        for seed, (data, grf) in enumerate(zip(tables, run_grf(rscript, tables, 400, 1), strict=True)):
            forest = fit_causal(data, n_estimators=400, random_state=seed)
            predictions, errors = forest.predict(parts(data)[2], return_std=True)
            average, truth = forest.average_effect(), data.effect[data.training == 0]
            mean = np.average(data.effect, weights=data.get("weight"))
            covered.append(
                {
                    "effects, ours": np.mean(abs(predictions - truth) < 1.96 * errors),
                    "effects, grf": np.mean(abs(grf["prediction_1"] - truth) < 1.96 * np.array(grf["se_1"])),
                    "average, ours": abs(average.estimate - mean) < 1.96 * average.se,
                    "average, grf": abs(grf["all_1"][0] - mean) < 1.96 * grf["all_1"][1],
                }
            )
        lines.append({"design": design, **(100 * pd.DataFrame(covered).mean())})
    return lines


def store_outputs(rscript: str, designs: list[str]) -> None:
    folder = HERE.parent / "tests" / "forest" / "grf"
    instrumented = [design for design in designs if design in INSTRUMENT_DESIGNS]
    outputs = run_grf(rscript, [simulate_instrument(design, 600, 200) for design in instrumented], 2000, 2)
    for design, grf in zip(instrumented, outputs, strict=True):
        kept = {name: values for name, values in grf.items() if not name.startswith("seconds")}
        (folder / f"instrument-{design}.json").write_text(json.dumps(kept) + "\n")
    outputs = run_grf(rscript, [simulate(design, 400, 200) for design in designs], 2000, 5)
    for design, grf in zip(designs, outputs, strict=True):
        second_seed = ("prediction_2", "se_2", "regression_2", "regression_se_2")
        kept = {name: values for name, values in grf.items() if name.endswith("_1") or name in second_seed}
        for name in ("all", "overlap", "treated", "control", "importance"):
            if f"{name}_1" in grf:
                kept[f"{name}_mean"] = np.mean(
                    [grf[f"{name}_{seed}"] for seed in range(1, 6)], axis=0
                ).tolist()
        (folder / f"{design}.json").write_text(json.dumps(kept) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["predictions", "instrumental", "coverage", "store"])
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    options = parser.parse_args()
    if options.rscript is None:
        print("Skipped: Rscript was not found.")
    elif options.task == "store":
        store_outputs(options.rscript, options.designs)
    else:
        compare = {
            "predictions": compare_predictions,
            "instrumental": compare_instrumental,
            "coverage": compare_coverage,
        }[options.task]
        print(
            pd.DataFrame(compare(options.rscript, options.designs)).to_markdown(index=False, floatfmt=".2f")
        )


if __name__ == "__main__":
    main()
