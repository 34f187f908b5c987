"""What a fit says at a glance."""

import numpy as np
import pandas as pd

from replication.errors import NotIdentifiedError
from replication.inference.assignment import TARGETS
from replication.inference.averages import average
from replication.inference.instrument_summary import instrument_blocks
from replication.inference.record import ScoreRecord
from replication.inference.tables import estimate_frame, estimate_table
from replication.inputs.rows import RowDesign
from replication.rendering.summary import Summary
from replication.rendering.tables import Table
from replication.wording import significant


def summarise(record: ScoreRecord, name: str) -> Summary:
    blocks: list[str | Table] = [f"{name} on {describe_rows(record.rows)}."]
    spread = [] if record.predictions is None else [_spread(record.held_out_effects())]
    if record.instrumented:
        return Summary([*blocks, *instrument_blocks(record), *spread, *describe_strata(record)])
    return Summary(
        [*blocks, *_averages(record), *spread, describe_assignment(record), *describe_strata(record)]
    )


def describe_rows(rows: RowDesign) -> str:
    return f"{rows.used.sum():,} rows" + f" in {rows.units.max():,} clusters" * rows.clustered


def _averages(record: ScoreRecord) -> list[str | Table]:
    """A line for each target or, with several arms, for each arm."""
    one = None in record.contrasts
    asked = {TARGETS[target]: (None, target) for target in record.targets}
    found, refusals = {}, []
    for label, (arm, target) in (
        asked if one else {arm: (arm, record.target) for arm in record.contrasts}
    ).items():
        try:
            found[label] = average(record, arm, target)
        except NotIdentifiedError as error:
            refusals.append(f"Not estimated for {label}: {error}.")
    notes = "Doubly robust." + " Standard errors allow for clusters." * record.rows.clustered
    tables = (
        [estimate_table("Average effect", estimate_frame(found, "Target" if one else "arm"), notes)]
        if found
        else []
    )
    return [*tables, *refusals]


def _spread(effects: pd.DataFrame) -> Table:
    lines = [
        [
            "effect" if arm is None else str(arm),
            *(significant(value, 3) for value in np.quantile(values, [0.1, 0.5, 0.9])),
        ]
        for arm, values in effects.items()
    ]
    cells = pd.DataFrame(lines, columns=["", "10%", "Median", "90%"])
    equal = effects.columns[np.ptp(effects, axis=0) == 0]
    if len(equal) == effects.shape[1]:
        notes = "Every row gets the same prediction. The true effects may still differ."
    else:
        notes = "Held out. Part of their spread is noise."
        notes += f" For {' and '.join(map(str, equal))}, every row gets the same." * (len(equal) > 0)
    return Table("Predicted effects", {"": cells}, notes)


def describe_strata(record: ScoreRecord) -> list[str]:
    rows = record.first.assignment
    if not rows.strata:
        return []
    levels = "; ".join(f"{one.name} ({one.codes.max() + 1:,} levels)" for one in rows.strata)
    lines = [f"Rows are compared within strata: {levels}."]
    twins = [one.name for one in rows.strata if rows.clustered and np.array_equal(one.codes, rows.cluster)]
    if twins and twins[0] != "the clusters":
        lines[0] += f" Standard errors are clustered by {twins[0]}."
    if not rows.dose and (idle := (rows.local_weight("all") == 0) @ rows.arms.sum(axis=0)):
        lines[0] += (
            f" {idle:,.0f} rows lie in strata with one arm only, so their effects rest on the outcome model."
        )
    return lines


def describe_assignment(record: ScoreRecord) -> str:
    rows = record.first.assignment
    if rows.dose:
        return "The treatment is a dose, so effects are slopes: per unit of it."
    if None not in record.contrasts:
        sizes = {rows.names[0]: rows.arms[0].sum()}
        sizes |= {arm: splits[0].assignment.arms[1].sum() for arm, splits in record.contrasts.items()}
        counts = ", ".join(f"{name} {count:,.0f}" for name, count in sizes.items())
        return f"Effects are against {rows.names[0]}. Rows in each arm: {counts}."
    lowest, highest = rows.w_hat.min(), rows.w_hat.max()
    chances = f"is {lowest:.3f}" if lowest == highest else f"runs from {lowest:.3f} to {highest:.3f}"
    return f"{rows.treatment.sum():,.0f} rows were treated. The propensity {chances}."
