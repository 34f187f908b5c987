"""The placebo test: an effect on an outcome that the treatment cannot have changed is confounding."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from replication.inference.assignment import TARGETS
from replication.inference.estimate import Estimate
from replication.inference.grouping import read_column
from replication.inference.record import ScoreRecord
from replication.inference.refits import refit, with_encodings
from replication.inference.tables import estimate_frame, estimate_table, stated_p
from replication.inputs.rows import finite_vector
from replication.rendering.summary import Summarised, Summary


@dataclass(frozen=True, repr=False, eq=False)
class PlaceboTest(Summarised):
    """The estimated effect on an outcome whose true effect is zero. It prints as a table with a verdict.

    Attributes
    ----------
    outcome : str
        The placebo outcome's name.
    target : str
    table : DataFrame
        The `estimate`, `se`, 95% interval from `lower` to `upper`, and `p`: in one row, or in one for each arm.
    left_out : list
        The covariates that this fit did without.
    """

    outcome: str
    target: str
    table: pd.DataFrame
    left_out: list[Hashable]

    @property
    def p_value(self) -> float:
        """Of the test that the effect is zero. With several arms, the least p-value times their number."""
        return min(float(self.table["p"].min()) * len(self.table), 1.0)

    def summary(self) -> Summary:
        """The placebo effect, and what it says of the analysis."""
        notes = f"Fitted without {', '.join(map(str, self.left_out))}." * bool(self.left_out)
        verdict = (
            f"The test fails ({stated_p(self.p_value)}): the analysis finds an effect where there can be none, so the "
            "groups differ in ways that its covariates do not capture."
            if self.p_value < 0.05
            else f"The test finds no effect ({stated_p(self.p_value)}), but cannot rule out a bias within the interval."
        )
        return Summary([estimate_table(f"Placebo effect on {self.outcome}", self.table, notes), verdict])


def placebo_test(model: Any, record: ScoreRecord, outcome: Any, without: Any, target: str) -> PlaceboTest:
    column, used = read_column(record, outcome, "outcome"), record.rows.used
    name = outcome if pd.api.types.is_scalar(outcome) else getattr(outcome, "name", None)
    y = finite_vector(column[used], "the placebo outcome", int(used.sum()))
    if y.min() == y.max():
        raise ValueError(f"the placebo outcome is {y[0]:g} in every row")
    left_out = with_encodings(record, [name] * (name in record.encodings()), "outcome")
    left_out += with_encodings(record, () if without is None else without, "without")
    left_out = list(dict.fromkeys(left_out))
    table = refit(model, record, left_out, y).average_effect(target)
    if isinstance(table, Estimate):
        table = estimate_frame({TARGETS[target]: table}, "Target")
    label = "the placebo outcome" if name is None else str(name)
    return PlaceboTest(label, target, table, left_out)
