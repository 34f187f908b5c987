"""Column-sampled causal forests on many copies of one covariate and a single copy of the other."""

from pathlib import Path

import numpy as np
import pandas as pd

from replication.engine.candidates import candidate_budget
from replication.forest.budget import forest_access_index, inclusion_probability
from replication.forest.causal import CausalForest
from replication.studies.measures import regret, sign_reversals
from replication.studies.monte_carlo.model import state
from replication.studies.simulations import Settings, write_batch
from replication.studies.theory.model import COEFFICIENTS, MIN_NODE_SIZE, NOISE_REACH, RULES


def run_batch(first: int, last: int, settings: str, threads: int, table: Path) -> None:
    write_batch(replicate, first, last, settings, threads, table)


def replicate(number: int, settings: Settings, threads: int) -> pd.DataFrame:
    """One row for each rule and multiplicity. A measure that ends in h is for the forest that repeats Xₕ."""
    generator, rows = settings.generator(number, 0), settings.training
    X = generator.random((rows + settings.evaluation, 2))
    w, seed = generator.integers(0, 2, rows), int(generator.integers(2**32))
    components = state(X) * COEFFICIENTS
    effect = components.sum(axis=1)
    y = w * effect[:rows] + generator.uniform(-NOISE_REACH, NOISE_REACH, rows)

    def fit(columns: list[int], max_features: int | None) -> tuple[CausalForest, np.ndarray]:
        training, evaluation = np.split(X.T[columns].T, [rows])
        forest = CausalForest(
            rules="grf",
            n_estimators=settings.trees,
            max_features=max_features,
            min_node_size=MIN_NODE_SIZE,
            sampling="columns",
            n_jobs=threads,
            random_state=seed,
        )
        return forest.fit(training, y, w, y_hat=effect[:rows] / 2, w_hat=0.5), forest.predict(evaluation)

    # A tree that never splits on the single covariate is a tree grown on the repeated one alone.
    failure_depths = [fit([repeated], 1)[0].mean_depth_ for repeated in (0, 1)]
    lines = []
    for rule, max_features in RULES.items():
        for copies in sorted(settings.multiplicities):
            budget = candidate_budget(max_features, copies + 1, grf=True)
            line = {
                "replication": number,
                "rule": rule,
                "columns": copies + 1,
                "inclusion": inclusion_probability(budget, copies + 1),
                "index": forest_access_index(budget, copies + 1, rows // 2, MIN_NODE_SIZE, causal=True),
            }
            predictions = [fit([repeated] * copies + [1 - repeated], max_features)[1] for repeated in (0, 1)]
            for repeated, predicted in enumerate(predictions):
                weights = np.linalg.lstsq(np.c_[components[rows:], np.ones(len(predicted))], predicted)[0]
                line[f"weight_{repeated + 1}"] = weights[1 - repeated]
                line[f"depth_{repeated + 1}"] = failure_depths[repeated]
                line[f"regret_{repeated + 1}"] = regret(predicted, effect[rows:])
            line["disagreement"] = sign_reversals(predictions[0], predictions[1], min(COEFFICIENTS) / 2)
            lines.append(line)
    return pd.DataFrame(lines)
