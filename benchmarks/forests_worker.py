"""One timed fit and prediction for forests.py. Prints the seconds and the peak kilobytes."""

import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def fit_and_predict(learner: str, data: dict[str, Any], trees: int, threads: int) -> Any:
    X, y, queries = data["X"], data["y"], data["queries"]
    settings = {"n_estimators": trees, "n_jobs": threads, "random_state": 1}
    if learner == "ours":
        from replication import CausalForest, RegressionForest

        if "w" not in data:
            return RegressionForest(sampling="columns", **settings).fit(X, y).predict(queries)
        oracle = {"y_hat": data["y_hat"], "w_hat": 0.5} if "y_hat" in data else {}
        forest = CausalForest(sampling="columns" if oracle else "classes", **settings).fit(
            X, y, data["w"], **oracle
        )
        if trees >= 50:
            _ = forest.oob_prediction_  # grf's fit includes them
        return forest.predict(queries)

    if learner == "scikit-learn":
        from sklearn.ensemble import RandomForestRegressor
    else:
        from sklearnex.ensemble import RandomForestRegressor

        settings["max_bins"] = 256 if learner == "intelex-binned" else len(X)
    forest = RandomForestRegressor(max_features=max(X.shape[1] // 3, 1), min_samples_split=6, **settings)
    return forest.fit(X, y).predict(queries)


def main(learner: str, folder: Path, columns: int, trees: int, threads: int) -> None:
    present = [name for name in ("X", "queries", "y", "w", "y_hat") if (folder / name).exists()]
    data: dict[str, Any] = {name: np.fromfile(folder / name) for name in present}
    data |= {name: data[name].reshape(-1, columns) for name in ("X", "queries")}
    fit_and_predict(learner, {name: values[:300] for name, values in data.items()}, 50, threads)
    start = time.perf_counter()
    predictions = fit_and_predict(learner, data, trees, threads)
    seconds = time.perf_counter() - start
    predictions.astype(np.float64).tofile(folder / "predictions")
    print([seconds, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:]))
