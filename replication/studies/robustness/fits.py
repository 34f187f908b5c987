"""All the fits of one scenario, sample and specification, in one process."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from replication.arrays import Floats
from replication.auditing.variants import VARIANTS
from replication.files import replacing
from replication.studies.job_training.certificates import read_representatives
from replication.studies.job_training.design import read_design
from replication.studies.job_training.forests import FoldFitter, OriginalLearner, cross_fit_variant


def fit_scenario(
    dictionary: Path, classes: Path, learner: str, fits: list[str], trees: int, predictions: Path
) -> None:
    """Write m0 and m1 for each of the `fits`, which are named VARIANT:SEED."""
    design, representatives = read_design(dictionary), read_representatives(classes)
    held_out = {}
    for name in fits:
        variant, seed = name.split(":")
        forests = _learner(learner, variant, int(seed), trees)
        held_out[name] = np.array(cross_fit_variant(design, representatives, variant, forests)[0])
    with replacing(predictions) as partial:
        np.savez(partial, allow_pickle=False, **held_out)


def _learner(kind: str, variant: str, seed: int, trees: int) -> Callable[[Floats, int], FoldFitter]:
    original = OriginalLearner(trees, seed)
    # The permutation test needs the variants' streams to be independent; class sampling needs them in common.
    stream = np.random.default_rng([seed, 0 if kind == "classes" else list(VARIANTS).index(variant)])

    def for_inputs(inputs: Floats, mtry: int) -> FoldFitter:
        def fit(matrix: Floats, outcome: Floats) -> object:
            if kind in ("original", "bypassed"):
                forest = original(inputs, mtry)(matrix, outcome)
                return forest.bypass_stray_rows() if kind == "bypassed" else forest

            # Imported here, since most jobs need neither.
            from sklearn.ensemble import RandomForestRegressor

            from replication.forest.regression import RegressionForest

            fold_seed = int(stream.integers(2**31))
            if kind == "sklearn":
                peer = RandomForestRegressor(
                    trees, max_features=mtry, min_samples_split=6, random_state=fold_seed
                )
                return peer.fit(matrix, outcome)
            ours = RegressionForest(n_estimators=trees, n_jobs=1, random_state=fold_seed)
            if kind == "classes":
                return ours.fit(matrix, outcome, certify=inputs)
            return ours.set_params(sampling="columns", max_features=mtry).fit(matrix, outcome)

        return fit

    return for_inputs
