"""All the fits of one scenario, sample and specification."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from replication.arrays import Floats
from replication.auditing.variants import VARIANTS
from replication.classes.certificates import certify, dense_ranks
from replication.files import replacing
from replication.forest.regression import RegressionForest
from replication.studies.job_training.certificates import read_representatives
from replication.studies.job_training.design import read_design
from replication.studies.job_training.forests import FoldFitter, OriginalLearner, cross_fit_variant
from replication.studies.robustness.scenarios import COARSENINGS


def fit_scenario(
    dictionary: Path,
    classes: Path,
    learner: str,
    without_coarsenings: bool,
    fits: list[str],
    trees: int,
    predictions: Path,
) -> None:
    """Write m0 and m1 for each of the `fits`, which are named VARIANT:SEED."""
    design, representatives = read_design(dictionary), read_representatives(classes)
    reduced_to = representatives.copy()
    if without_coarsenings:
        for coarse, fine in COARSENINGS.items():
            reduced_to[design.names.index(coarse)] = design.names.index(fine)
    held_out = {}
    for name in fits:
        variant, seed = name.split(":")
        forests = _learner(learner, variant, int(seed), trees)
        kept = reduced_to if VARIANTS[variant].reduced else representatives
        held_out[name] = np.array(cross_fit_variant(design, kept, variant, forests)[0])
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

            fold_seed = int(stream.integers(2**31))
            if kind == "sklearn":
                peer = RandomForestRegressor(
                    trees, max_features=mtry, min_samples_split=6, random_state=fold_seed
                )
                return peer.fit(matrix, outcome)
            ours = RegressionForest(n_estimators=trees, sampling="columns", n_jobs=1, random_state=fold_seed)
            if kind == "classes":
                to_ranks = _class_ranks(np.vstack([matrix, inputs]))
                on_ranks = Pipeline([("ranks", FunctionTransformer(to_ranks)), ("forest", ours)])
                return on_ranks.fit(matrix, outcome, forest__certify=to_ranks(inputs))
            return ours.set_params(max_features=mtry).fit(matrix, outcome)

        return fit

    return for_inputs


def _class_ranks(inputs: Floats) -> Callable[[Floats], Floats]:
    """The paper's remedy: from rows of `inputs` to one column of canonical ranks for each exact class.

    `RegressionForest`'s own class sampling would leave out coarsenings too.
    """
    members = {}
    for column, values in enumerate(inputs.T):
        certificate = certify(dense_ranks(values))
        if certificate.key:
            sign = -1 if certificate.reversed else 1
            members[certificate.key] = column, sign, np.unique(sign * values)
    classes = [members[key] for key in sorted(members)]
    return lambda rows: np.column_stack(
        [np.searchsorted(levels, sign * rows[:, column]) for column, sign, levels in classes]
    )
