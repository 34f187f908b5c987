"""Bounds on an average effect under confounding of a stated strength, or of an observed covariate's."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd

from replication.inference.assignment import TARGETS
from replication.inference.averages import average
from replication.inference.confounding import Bounds, Exposure, explained_shares, exposure
from replication.inference.estimate import Estimate
from replication.inference.record import ScoreRecord
from replication.inference.refits import refit, with_encodings
from replication.inference.tables import rounded_by, stacked
from replication.inputs.options import one_of, share
from replication.rendering.summary import Summarised, Summary
from replication.rendering.tables import Table

NONE, STATED = "none", "as stated"
_MOST_SHARE = 0.999


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Summarised):
    """How strong an omitted confounder must be to change a finding. `plots.sensitivity` draws it.

    A confounder's strength is two shares of what the covariates leave unexplained: `outcome_share` of the outcome's
    variance, and `treatment_share` of the variance of the weights that would make the arms comparable. With several
    arms, `table` has a level for the arm, and the robustness values an entry for each.

    Attributes
    ----------
    target : str
    table : DataFrame
        For no confounder, the stated one and each benchmark: the two shares, the effect's `lower_bound` and
        `upper_bound`, and the 95% interval around those from `lower` to `upper`.
    """

    target: str
    table: pd.DataFrame
    exposures: dict[Any, Exposure]

    @property
    def robustness_value(self) -> Any:
        """The least share, of both outcome and treatment, at which a confounder could bring the estimate to zero."""
        return self._by_arm(of_interval=False)

    @property
    def interval_robustness_value(self) -> Any:
        """The least such share at which the 95% interval could reach zero."""
        return self._by_arm(of_interval=True)

    def _by_arm(self, of_interval: bool) -> Any:
        values = {arm: found.robustness_value(of_interval) for arm, found in self.exposures.items()}
        return values[None] if None in values else pd.Series(values).rename_axis("arm")

    def bounds(
        self, outcome_share: float, treatment_share: float, *, level: float = 0.95, arm: Any = None
    ) -> Bounds:
        """The `lower_bound`, `upper_bound`, `lower` and `upper` for another strength. With several arms, name one."""
        found = self.exposures[one_of(arm, "arm", tuple(self.exposures))]
        return found.bounds(*read_shares(outcome_share, treatment_share), level)

    def summary(self) -> Summary:
        """What the robustness value means, and the bounds."""
        panels = {
            "" if arm is None else str(arm): _cells(self.table if arm is None else self.table.loc[arm], found)
            for arm, found in self.exposures.items()
        }
        notes = "Outcome and Treatment are the shares that the confounder explains, beyond the covariates."
        table = Table(f"Bounds on the effect ({TARGETS[self.target]})", panels, notes)
        return Summary([*(_meaning(arm, found) for arm, found in self.exposures.items()), table])


def _meaning(arm: Any, found: Exposure) -> str:
    estimate, interval = rounded_by(found.effect.estimate, found.effect.se), found.robustness_value(True)
    return (
        f"To bring the estimate of {estimate}{'' if arm is None else f' for {arm}'} to zero, an omitted confounder "
        f"would have to explain {found.robustness_value():.1%} of what the covariates leave unexplained in both the "
        "outcome and the treatment. "
    ) + (
        f"At {interval:.1%}, the 95% interval reaches zero."
        if interval
        else "The 95% interval holds zero already."
    )


def _cells(table: pd.DataFrame, found: Exposure) -> pd.DataFrame:
    text = table.map(rounded_by, error=found.effect.se)
    cells = {
        "Confounder": table.index,
        "Outcome": table["outcome_share"].map("{:.1%}".format),
        "Treatment": table["treatment_share"].map("{:.1%}".format),
        "Bounds": "[" + text["lower_bound"] + ", " + text["upper_bound"] + "]",
        "95% interval": "[" + text["lower"] + ", " + text["upper"] + "]",
    }
    return pd.DataFrame(cells)


def read_shares(outcome_share: Any, treatment_share: Any) -> tuple[float, float]:
    return (
        share(outcome_share, "outcome_share", zero=True),
        share(treatment_share, "treatment_share", _MOST_SHARE, zero=True),
    )


def sensitivity(
    model: Any, record: ScoreRecord, stated: tuple[float, float], benchmarks: Any, target: str
) -> Sensitivity:
    if record.instrumented:
        raise ValueError(
            "these bounds are for estimators that assume no confounding, and an instrument allows for it. "
            "placebo_test can check the instrument"
        )
    listed = benchmarks if pd.api.types.is_list_like(benchmarks) else [benchmarks] * (benchmarks is not None)
    omitted = {
        "like " + ", ".join(map(str, names if pd.api.types.is_list_like(names) else [names])): with_encodings(
            record, names, "benchmarks"
        )
        for names in listed
    }
    effects = _reported(model, record, target)
    with warnings.catch_warnings(action="ignore"):  # they would be about fits that the user never sees
        reduced = {label: refit(model, record, names).score_record() for label, names in omitted.items()}
    exposures, tables = {}, {}
    for arm, effect in effects.items():
        exposures[arm] = found = exposure(record, arm, target, effect)
        strengths = {NONE: (0.0, 0.0), STATED: stated}
        strengths |= {label: explained_shares(record, other, arm, target) for label, other in reduced.items()}
        tables[arm] = pd.DataFrame(
            [(*shares, *found.bounds(*shares)) for shares in strengths.values()],
            pd.Index(list(strengths), name="confounder"),
            ["outcome_share", "treatment_share", *Bounds._fields],
        )
    return Sensitivity(target, stacked(tables), exposures)


def _reported(model: Any, record: ScoreRecord, target: str) -> dict[Any, Estimate]:
    """As `average_effect` gives them, for the arms that are identified."""
    if isinstance(found := model.average_effect(target), Estimate):
        return {None: found}
    with warnings.catch_warnings(action="ignore"):  # they have just been raised
        return {arm: average(record, arm, target) for arm in found.index}
