"""The paper's empirical claims under each change, judged by a fixed rule.

A claim is checked once for each fit or pair of fits that it is about. It holds if at least 95% of its checks
pass, fails if fewer than half do, and otherwise weakens.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from replication.studies.job_training.tables import CASE

_HOLDS, _FAILS = 0.95, 0.5


class Claim(NamedTuple):
    statement: str
    measure: str
    passes: Callable[[pd.Series], pd.Series]
    threshold: float  # for the figure


# Differences of equal rates may round to either side of zero.
_NONE = 1e-9
CLAIMS = {
    "signs": Claim(
        "Reduction flips more signs than a seed", "excess sign changes (points)", lambda x: x > _NONE, 0
    ),
    "canonical": Claim(
        "It does so under canonical ranks too", "excess sign changes (points)", lambda x: x > _NONE, 0
    ),
    "stable": Claim("The ATET moves little", "absolute change (standard errors)", lambda x: x <= 0.5, 0.5),
    "positive": Claim("The ATET is positive", "ATET (thousands of dollars)", lambda x: x > 0, 0),
    "significance": Claim("Significance at 5% is unchanged", "pairs that change (%)", lambda x: x == 0, 0),
    "near_cns": Claim(
        "The full ATET is close to CNS's", "distance (CNS's standard errors)", lambda x: x <= 0.1, 0.1
    ),
}


def judge(fits: pd.DataFrame, cns: pd.DataFrame) -> pd.DataFrame:
    """For each change and claim: the checks, the verdict, and the measure's mean with a 95% interval.

    The interval is Student's, over the means of the samples and specifications.
    """
    rows = []
    for change, group in fits.groupby("change", sort=False):
        for name, values in _measures(group, cns).items():
            passed = CLAIMS[name].passes(values)
            by_case = values.groupby([group[key] for key in CASE]).mean().dropna()
            margin = stdtrit(len(by_case) - 1, 0.975) * by_case.sem() if len(by_case) > 1 else np.nan
            mean = by_case.mean()
            rows.append(
                [
                    change,
                    name,
                    _verdict(passed),
                    passed.sum(),
                    len(passed),
                    mean,
                    mean - margin,
                    mean + margin,
                ]
            )
    return pd.DataFrame(
        rows, columns=["change", "claim", "verdict", "passed", "checks", "mean", "lower", "upper"]
    )


def _measures(fits: pd.DataFrame, cns: pd.DataFrame) -> dict[str, pd.Series]:
    """Each claim's measure, indexed by the rows of `fits` that it is checked on."""
    variant = fits["variant"]
    is_full, is_reduced = variant == "full", variant.str.contains("reduced")
    seed_rate = (
        fits["sign_changes"]
        .where(is_full)
        .groupby([fits[key] for key in ["scenario", *CASE]])
        .transform("mean")
    )
    excess = fits["sign_changes"] - seed_rate
    published = fits[CASE].join(cns.set_index(CASE), on=CASE)
    measures = {
        "signs": excess[variant.str.startswith("reduced")],
        "canonical": excess[variant == "canonical_reduced"],
        "stable": (fits["atet_change"].abs() / fits["se"])[is_reduced],
        "positive": fits["atet"] / 1000,
        "significance": 100.0 * fits["significance_changes"][is_reduced],
        "near_cns": ((fits["atet"] - published["atet"]).abs() / published["se"])[is_full],
    }
    return {name: values.dropna() for name, values in measures.items()}


def _verdict(passed: pd.Series) -> str:
    if passed.empty:
        return "not checked"
    return "holds" if passed.mean() >= _HOLDS else "weakens" if passed.mean() >= _FAILS else "fails"
