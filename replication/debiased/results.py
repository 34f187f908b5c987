"""What `AutoDML` reports of its own estimand, beside the methods that every estimator has."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from replication.arrays import Floats
from replication.debiased.crossfit import Predictions
from replication.debiased.dose import dose_steps
from replication.debiased.representer import filled
from replication.debiased.scores import score_table
from replication.inference.averages import score_moments, solve_effect
from replication.inference.balance import differences
from replication.inference.estimate import Estimate
from replication.inference.instruments import LocalEffect, median_effect
from replication.inference.overlap import judge_overlap
from replication.inference.record import Contrast, ScoreRecord
from replication.inference.tables import estimate_frame, estimate_table
from replication.rendering.summary import Summary
from replication.rendering.tables import Table
from replication.wording import printable, significant

LABELS = {"atet": "ATET", "ate": "ATE", "late": "LATE", "derivative": "Average derivative"}


class Report(NamedTuple):
    estimand: str
    estimate: float
    se: float
    df: float
    repeats: pd.DataFrame
    fold_table: pd.DataFrame
    overlap: dict[str, float]
    balance: pd.DataFrame
    n_clusters: int | None
    label: str = ""
    """What is estimated, if that depends on the dose."""
    strength: float | None = None
    correlation: float = 0.0
    """Both as in `LocalEffect`."""

    @property
    def effect(self) -> Estimate:
        if self.strength is None:
            return Estimate(self.estimate, self.se, df=self.df)
        return LocalEffect(
            self.estimate, self.se, df=self.df, strength=self.strength, correlation=self.correlation
        )

    def summary(self, further: list[str], instrument: Sequence[str | Table] = ()) -> Summary:
        """The blocks on an `instrument` take the place of the estimate's own line and table."""
        found, label = self.effect, self.label or LABELS[self.estimand]
        rows, dose = self.fold_table[self.fold_table["repeat"] == 1], self.estimand == "derivative"
        (lower, upper), gaps, overlap = found.conf_int(), self.balance.abs(), self.overlap
        treated = "" if dose else f", of which {rows['treatment'].sum():,} "
        treated += "with z = 1" if self.estimand == "late" else "treated" * (not dose)
        clustered = f", in {self.n_clusters:,} clusters" if self.n_clusters else ""
        expected, gap = (
            ("expected doses", "correlation") if dose else ("propensities", "standardised difference")
        )
        lack = "lie where the dose hardly varies" if dose else "lack a counterpart in the other arm"
        lines = [
            f"{label} {significant(self.estimate, 4)} (standard error {significant(self.se, 4)}), "
            f"95% interval {significant(lower, 4)} to {significant(upper, 4)}",
            f"Rows: {len(rows):,}{treated}{clustered}. Folds: {rows['fold'].nunique()}. Repeats: {len(self.repeats)}.",
            f"Overlap: {expected} run from {overlap['lowest_propensity']:.3f} to "
            f"{overlap['highest_propensity']:.3f}, and {overlap['share_without_counterpart']:.1%} of the target rows "
            f"{lack}.",
            f"Balance: the largest {gap} is {gaps['before'].max():.3f} before weighting by alpha "
            f"and {gaps['after'].max():.3f} after ({gaps['after'].idxmax()}). "
            f"Alpha runs from {significant(rows['alpha'].min(), 3)} to {significant(rows['alpha'].max(), 3)}.",
            *further,
        ]
        if instrument:
            return Summary([lines[1], *instrument, *lines[2:]])
        table = estimate_table(
            "Automatic debiased machine learning", estimate_frame({label: found}, "Estimand")
        )
        return Summary([*lines, table], "\n".join(map(printable, lines)))


def report(
    record: ScoreRecord, estimand: str, frame: pd.DataFrame, y: Floats, w: Floats, folds: list[Any]
) -> Report:
    """`frame`, `y` and `w` are those of the used rows."""
    rows, alpha = record.first.assignment, record.alpha(None, record.target)
    overlap = {
        "lowest_propensity": float(rows.w_hat.min()),
        "highest_propensity": float(rows.w_hat.max()),
        "share_without_counterpart": judge_overlap(rows, record.covariates, record.target, alpha),
    }
    tables = [
        pd.DataFrame(
            {"repeat": repeat, "fold": labels} | _columns(split, record.target, estimand, y, w), frame.index
        )
        for repeat, (labels, split) in enumerate(zip(folds, record.contrasts[None], strict=True), start=1)
    ]
    effects = [_average(record._replace(contrasts={None: [split]})) for split in record.contrasts[None]]
    found, complete = median_effect(effects), filled(frame)
    return Report(
        estimand,
        found.estimate,
        found.se,
        found.df,
        pd.DataFrame(
            [[effect.estimate, effect.se] for effect in effects],
            pd.RangeIndex(1, len(effects) + 1, name="repeat"),
            ["estimate", "se"],
        ),
        pd.concat(tables),
        overlap,
        differences(complete.loc[:, complete.max() > complete.min()], rows, alpha),
        int(rows.cluster.max() + 1) if rows.clustered else None,
        dose_steps(w, 0.0).label if rows.dose else "",
        *((found.strength, found.correlation) if isinstance(found, LocalEffect) else ()),
    )


def _average(record: ScoreRecord) -> Estimate:
    moments = score_moments(record.first.assignment, [record.first.scores(record.target)])
    return solve_effect(record, moments, record.target)


def _columns(split: Contrast, target: str, estimand: str, y: Floats, w: Floats) -> dict[str, Any]:
    treatment, alpha, (m0, effect, _) = split.assignment.treatment, split.scores(target).alpha, split.outcome
    if estimand == "atet":
        alpha = (treatment - alpha).round(12)  # so that it is zero where the two cancel
    columns = score_table(
        treatment,
        y,
        Predictions(m0, m0 + effect),
        alpha,
        estimand,
    )
    if split.uptake is None:
        return columns
    return columns | {"uptake": w, "uptake_psi": split.uptake.effect + alpha * split.uptake.residual}
