"""What a category costs a causal forest: accuracy, coverage and memory.

python benchmarks/categories.py [REPLICATIONS]
"""

import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd

from replication import CausalForest

ROWS, NEW_ROWS = 3_000, 1_000
FIRST_SEED = 200
DESIGNS = {"useless, 300 levels": 300, "sets the effect, 50 levels": 50, "constant effect, 300 levels": 300}


def draw(design: str, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    generator, rows, levels = np.random.default_rng(seed), ROWS + NEW_ROWS, DESIGNS[design]
    X = pd.DataFrame(generator.normal(size=(rows, 5))).add_prefix("x")
    level = generator.permutation(rows) % levels
    effects = {
        "useless": 1.0 * (X["x0"] > 0),
        "sets": generator.normal(size=levels)[level],
        "constant": np.ones(rows),
    }
    effect, w = np.asarray(effects[design.split()[0].rstrip(",")]), generator.integers(0, 2, rows)
    y = X["x1"].to_numpy() + w * effect + generator.normal(size=rows)
    return X.assign(group=pd.Categorical(level)), y, w, effect


def accuracy(design: str, seed: int) -> list[dict[str, object]]:
    X, y, w, effect = draw(design, seed)
    tables = {"without it": X.drop(columns="group"), "with it": X}
    lines = []
    for name, table in tables.items():
        forest = CausalForest(random_state=seed, n_jobs=1).fit(table[:ROWS], y[:ROWS], w[:ROWS])
        predicted, errors = forest.predict(table[ROWS:], return_std=True)
        gaps = predicted - effect[ROWS:]
        lines.append(
            {
                "design": design,
                "fitted": name,
                "MSE": np.mean(gaps**2),
                "coverage": np.mean(abs(gaps) <= 1.96 * errors),
            }
        )
    return lines


def memory(rows: int = 100_000) -> pd.DataFrame:
    """Megabytes of a small forest, so that the trees do not hide the table."""
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(rows, 5))).add_prefix("x")
    y, w = generator.normal(size=rows), generator.integers(0, 2, rows)
    added = {
        "a number": {"z": generator.random(rows)},
        "2,000 levels": {"z": pd.Categorical(generator.integers(0, 2_000, rows))},
    }
    sizes = {}
    for name in [*added] * 2:  # the first round compiles
        table = X.assign(**added[name])
        tracemalloc.start()
        forest = CausalForest(n_estimators=50, random_state=0, n_jobs=1).fit(table, y, w, y_hat=0, w_hat=0.5)
        sizes[name] = {
            "peak": tracemalloc.get_traced_memory()[1] / 1e6,
            "stored": len(pickle.dumps(forest)) / 1e6,
        }
        tracemalloc.stop()
    return pd.DataFrame(sizes).T


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + (int(sys.argv[1]) if len(sys.argv) > 1 else 12))
    lines = pd.DataFrame([line for design in DESIGNS for seed in seeds for line in accuracy(design, seed)])
    print(
        lines.groupby(["design", "fitted"], sort=False).agg(["mean", "sem"]).round(4),
        memory().round(1),
        sep="\n\n",
    )
