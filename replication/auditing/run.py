"""`audit`: a user's table in, findings and files out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from replication.auditing.experiment import run_experiment
from replication.auditing.findings import Audit
from replication.auditing.learners import Task, learner_kind
from replication.auditing.redundancy import find_redundancy
from replication.auditing.tables import chosen_variants, subsample
from replication.compiled.threads import hides_progress
from replication.inputs.options import checked_workers, one_of, share, whole_number
from replication.inputs.table import split_table
lazy from replication.auditing.report import write_audit

# With fewer, no p-value can fall below 0.05.
_FEWEST_SEEDS = 4


def audit(
    data: Any,
    outcome: Any,
    treatment: Any,
    covariates: Sequence[str] | None = None,
    *,
    exclude: Sequence[str] = (),
    clusters: Any = None,
    drop_incomplete: bool = False,
    missing: Sequence[Any] = (),
    estimator: Any = "dml",
    estimand: str = "atet",
    n_seeds: int = 5,
    n_estimators: int | None = None,
    max_rows: int | None = None,
    top: float = 0.1,
    n_jobs: int | None = -1,
    random_state: int = 0,
    out: str | Path | None = None,
    notes: Sequence[str] = (),
    verbose: bool | None = None,
) -> Audit:
    """Find the redundant columns of `data`, and test whether they move an estimator's results more than its seed.

    Parameters
    ----------
    data : DataFrame or array
    outcome, treatment, clusters : column name, or one value for each row
    covariates, exclude : column names
        By default the covariates are all other columns, less identifiers, constants and recodings of the
        outcome or the treatment, which the summary names.
    drop_incomplete : bool
        Leave out rows with a missing outcome, treatment or cluster, which otherwise are an error.
    missing : list
        Codes for missing values, such as ``[-99, "income=999"]``. ``"none"`` says that there are no others.
    estimator : "dml", "causal-forest", estimator, function or list of str
        One of this package's forests, sampling columns; a scikit-learn regressor, as Auto-DML's outcome model; an
        EconML estimator; a function `(X, y, w, seed)` that returns each row's effect; or the words of a command,
        which is run with a data file, a file for the effects and a seed. The audit sets every `random_state`.
    estimand : "atet" or "ate"
    n_seeds : int
        Fits of each variant.
    n_estimators : int, optional
        Trees in a forest: 500 for "dml" and 2,000 for "causal-forest".
    max_rows : int, optional
        A larger table is audited on a random sample of about this many rows, with at least 200 in each arm. By
        default 10,000 for this package's forests, and no limit for your own estimator.
    top : float
        The share of rows in the top set.
    n_jobs : int
        Fits at a time, by default one for each core. They go through joblib, and results do not depend on it.
    random_state : int
    out : folder, optional
        Where to write audit.json, the CSV files and report.html.
    notes : sentences
        Added to the summary and the report.
    verbose : bool, optional
        Whether to show a progress bar. By default it shows on a terminal.

    Returns
    -------
    Audit
        With `summary()`, `to_dict()`, `classes`, `coarsenings`, `near_copies`, `comparisons`, `fits` and
        `row_effects`.
    """
    kind = learner_kind(estimator)
    if n_estimators is not None and kind.default_trees is None:
        raise ValueError(
            "n_estimators (--trees) is for this package's forests. Set the trees in your own estimator"
        )
    trees = kind.default_trees if n_estimators is None else whole_number(n_estimators, "n_estimators", 1)
    most_rows = kind.most_rows if max_rows is None else whole_number(max_rows, "max_rows", 1)
    settings = {
        "estimator": estimator if isinstance(estimator, str) else "user's",
        "estimand": one_of(estimand, "estimand", ("atet", "ate")),
        "seeds": whole_number(n_seeds, "n_seeds", _FEWEST_SEEDS),
        "trees": trees,
        "top": share(top, "top"),
        "random_state": whole_number(random_state, "random_state", 0),
    }
    threads = checked_workers(n_jobs, verbose).threads
    roles = {"outcome": outcome, "treatment": treatment, "clusters": clusters}
    sample, names, left_out = split_table(data, roles, covariates, exclude, drop_incomplete, missing)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)  # fail before the work, not after it
    redundancy, rows = find_redundancy(sample.covariates), len(sample.outcome)
    found = Audit(
        redundancy, [*notes, *left_out], settings | names | {"rows": rows}, overview=sample.overview
    )

    variants = chosen_variants(redundancy, kind.sets_mtry)
    if len(variants) > 1:
        generator = np.random.default_rng(random_state)
        sample = subsample(sample, most_rows or rows, random_state)
        task = Task(sample, names, estimand, trees, int(generator.integers(2**31)), threads)
        fits = len(variants) * n_seeds
        with tqdm(
            desc="Fitting", total=fits, unit="fit", disable=hides_progress(verbose), leave=False
        ) as bar:
            learner = kind(estimator, task)
            found.fits, found.row_effects, found.comparisons = run_experiment(
                learner, task, redundancy, n_seeds, top, generator, bar
            )
        found.settings |= {"description": learner.description, "held_fixed": learner.held_fixed}
    if out is not None:
        write_audit(found, Path(out))
    return found
