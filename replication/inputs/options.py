"""Checks on an estimator's options.

scikit-learn's `check_scalar` takes True for a count and NaN for a share, and needs a second to import.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np
lazy from joblib import effective_n_jobs
lazy from sklearn.utils import check_random_state

from replication.compiled.threads import Workers

MOST_TREES = 100_000


def whole_number(value: Any, name: str, least: int, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    if most is not None and int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}, got {value!r}")
    return int(value)


def tree_count(value: Any) -> int:
    return whole_number(value, "n_estimators", 1, MOST_TREES)


def share(value: Any, name: str, most: float = 1.0, zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (0 < number <= most or (zero and number == 0)):
        raise ValueError(f"{name} must be a number in {'[' if zero else '('}0, {most:g}], got {value!r}")
    return float(value)


def one_of(value: Any, name: str, options: tuple[Any, ...]) -> Any:
    if np.ndim(value) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")
    return value


def checked_workers(n_jobs: Any, verbose: Any = False) -> Workers:
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, or -1 for one on each core, got {n_jobs!r}")
    return Workers(effective_n_jobs(n_jobs), one_of(verbose, "verbose", (None, True, False)))


def checked_random_state(value: Any) -> np.random.RandomState:
    try:
        return check_random_state(value)
    except ValueError:
        raise ValueError(
            f"random_state must be None, a whole number from 0 to 2**32 - 1 or a RandomState, got {value!r}"
        ) from None
