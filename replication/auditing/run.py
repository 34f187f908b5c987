"""`audit`: a user's table in, findings and files out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from replication.auditing.experiment import run_experiment
from replication.auditing.findings import Audit
from replication.auditing.learners import LEARNERS
from replication.auditing.redundancy import find_redundancy
from replication.auditing.variants import VARIANTS
from replication.compiled.threads import hides_progress
from replication.debiased.scores import ESTIMANDS
from replication.inputs.options import checked_workers, one_of, share, whole_number
from replication.inputs.table import split_table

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
    estimator: str = "dml",
    estimand: str = "atet",
    n_seeds: int = 5,
    n_estimators: int | None = None,
    top: float = 0.1,
    n_jobs: int | None = -1,
    random_state: int = 0,
    out: str | Path | None = None,
    notes: Sequence[str] = (),
    verbose: bool | None = None,
) -> Audit:
    """Find the redundant columns of `data`, and test whether they move a forest's results more than its seed does.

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
    estimator : "dml" or "causal-forest"
    estimand : "atet" or "ate"
    n_seeds : int
        Fits of each variant.
    n_estimators : int, optional
        Trees in a forest: 500 for "dml" and 2,000 for "causal-forest".
    top : float
        The share of rows in the top set.
    out : folder, optional
        Where to write audit.json, the CSV files and report.html.
    notes : sentences
        Added to the summary and the report.
    verbose : bool, optional
        Whether to show a progress bar. By default it shows on a terminal.
    """
    kind = LEARNERS[one_of(estimator, "estimator", tuple(LEARNERS))]
    settings = {
        "estimator": estimator,
        "estimand": one_of(estimand, "estimand", tuple(ESTIMANDS)),
        "seeds": whole_number(n_seeds, "n_seeds", _FEWEST_SEEDS),
        "trees": whole_number(
            kind.default_trees if n_estimators is None else n_estimators, "n_estimators", 1
        ),
        "top": share(top, "top"),
        "random_state": whole_number(random_state, "random_state", 0),
    }
    checked_workers(n_jobs, verbose)
    roles = {"outcome": outcome, "treatment": treatment, "clusters": clusters}
    sample, names, left_out = split_table(data, roles, covariates, exclude, drop_incomplete, missing)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)  # fail before the work, not after it
    redundancy = find_redundancy(sample.covariates)
    settings |= names | {"rows": len(sample.outcome)}
    found = Audit(redundancy, [*notes, *left_out], settings, overview=sample.overview)

    if redundancy.redundant:
        generator = np.random.default_rng(random_state)
        fits = 1 + len(VARIANTS) * n_seeds
        with tqdm(
            desc="Fitting", total=fits, unit="fit", disable=hides_progress(verbose), leave=False
        ) as bar:
            seed = int(generator.integers(2**31))
            learner = kind(sample, estimand, seed, n_estimators=settings["trees"], n_jobs=n_jobs)
            bar.update()
            found.fits, found.row_effects, found.comparisons = run_experiment(
                learner, redundancy, n_seeds, top, generator, bar
            )
    if out is not None:
        from replication.auditing.report import write_audit  # matplotlib is slow to import

        write_audit(found, Path(out))
    return found
