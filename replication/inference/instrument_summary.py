"""What a referee asks of an instrument: the first stage, the reduced form, their ratio, and plain 2SLS beside it."""

import numpy as np
import pandas as pd

from replication.errors import NotIdentifiedError
from replication.inference.assignment import TARGETS
from replication.inference.averages import average, first_stage_moments, score_moments
from replication.inference.estimate import Estimate
from replication.inference.instruments import LocalEffect, describe_weakness, strength
from replication.inference.plain import least_squares, regressors
from replication.inference.record import ScoreRecord
from replication.inference.tables import estimate_frame, estimate_table
from replication.inference.variance import solve_average
from replication.inputs.columns import is_category
from replication.inputs.rows import Strata
from replication.rendering.tables import Table

PLAIN = "plain 2SLS"
_MOST_NAMED = 8
_MOST_CELLS, _MOST_COLUMNS = 50_000_000, 3_000
"""Of 2SLS's regressors, so that a summary takes seconds."""


def two_stage_least_squares(record: ScoreRecord) -> Estimate:
    """With the instruments, covariates, weights and clusters of the fit."""
    (rows, outcome, uptake, *_), instruments = record.first, record.instruments
    if uptake is None or instruments is None:
        raise NotIdentifiedError("the fit holds no instruments")
    y, w = outcome.observed(rows.treatment), uptake.observed(rows.treatment)
    design, table = record.rows.compressed(), record.table()[record.rows.used]
    strata = [one for one in design.strata if one.stated]
    levels = {name: column.nunique() for name, column in table.items() if is_category(column)}
    if levels and not strata:  # the largest category is absorbed, which costs no columns
        name = max(levels, key=levels.__getitem__)
        strata.append(Strata(str(name), pd.factorize(table.pop(name), use_na_sentinel=False)[0]))
    columns = sum(levels.get(name, 1) for name in table)
    if columns > _MOST_COLUMNS or columns * len(table) > _MOST_CELLS:
        raise NotIdentifiedError(f"{columns:,} regressors in {len(table):,} rows are too many")
    z = np.column_stack([*instruments.values()])
    covariates = regressors(table.replace([np.inf, -np.inf], np.nan))
    return least_squares(y, w, design._replace(strata=strata), covariates, z)[0]


def instrument_blocks(record: ScoreRecord, headline: Estimate | None = None) -> list[str | Table]:
    """A `headline` replaces the average for the default target."""
    found, sentences = {}, []
    for target in sorted(record.targets, key=lambda target: target != record.target):
        try:
            stated = headline if target == record.target else None
            found[f"LATE, {TARGETS[target]}"] = stated or average(record, None, target)
        except NotIdentifiedError as error:
            sentences.append(f"Not estimated for {TARGETS[target]}: {error}.")
    if not found:
        return [*sentences]
    label, effect = next(iter(found.items()))
    target = next(target for target, words in TARGETS.items() if label.endswith(words))
    if weakness := describe_weakness(effect):
        sentences.append(f"The instrument is weak: {weakness}.")
    notes = "The LATE is the reduced form over the first stage, both doubly robust."
    notes += " Its interval is Anderson and Rubin's." * isinstance(effect, LocalEffect)
    notes += " All allow for clusters." * record.rows.clustered
    try:
        found[PLAIN] = two_stage_least_squares(record)
        sentences.append(
            "2SLS can differ from the LATE because it takes every covariate as a straight line, and gives more weight "
            "to rows where the instrument varies most, as the overlap-weighted LATE does. Its interval holds only "
            "if the instrument is strong."
            + " It also fits its first stage in sample, which draws it towards OLS."
            * (len(record.instruments or ()) > 1)
        )
    except NotIdentifiedError as error:
        sentences.append(f"There is no plain 2SLS, since {error.finding}.")
    effects = estimate_table(
        "Effect of the treatment among compliers", estimate_frame(found, "Estimator"), notes
    )
    return [*_combination(record), _stages(record, target), effects, *sentences]


def _stages(record: ScoreRecord, target: str) -> Table:
    first = solve_average(first_stage_moments(record, target))
    reduced = score_moments(record.first.assignment, [one.scores(target) for one in record.contrasts[None]])
    stages = {"the treatment (first stage)": first, "the outcome (reduced form)": solve_average(reduced)}
    names = [*(record.instruments or ["z"])]
    name = (
        "the combined instrument" if len(names) > 1 else "the instrument" + f" {names[0]}" * (names != ["z"])
    )
    notes = f"The first stage has F = {strength(first):,.1f}."
    notes += " Both are overlap-weighted." * (target == "overlap")
    return estimate_table(f"Effects of {name}", estimate_frame(stages, "On"), notes, same_units=False)


def _combination(record: ScoreRecord) -> list[str]:
    if len(names := [*(record.instruments or ())]) < 2:
        return []
    listed = ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
    return [
        f"The {len(names)} instruments ({listed}) are combined into the change in treatment that they predict, by a "
        "fit to other rows. A first stage of 1 means that the prediction holds in full."
    ]
