"""The same analysis once more, without some covariates or with another outcome."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from replication.arrays import Floats
from replication.inference.record import ScoreRecord

_KEPT_BITS = 40


def with_encodings(record: ScoreRecord, given: Any, argument: str) -> list[Hashable]:
    """The covariates of that name or those names, and all that are finer, coarser or other encodings of them."""
    found, encodings = [], record.encodings()
    for name in given if pd.api.types.is_list_like(given) else [given]:
        if not isinstance(name, Hashable) or name not in encodings:
            raise ValueError(f"{argument} must name covariates that vary, got {name!r}")
        found += [name, *encodings[name]]
    return list(dict.fromkeys(found))


def refit(model: Any, record: ScoreRecord, without: list[Hashable], y: Floats | None = None) -> Any:
    """A copy of the model, fitted to the used rows. `y` has those rows too, and is by default the model's own."""
    rows, used, first = record.first.assignment, record.rows.used, record.first
    X = record.table().drop(columns=without)[used].rename(columns=str)
    arguments: dict[str, Any] = {
        "sample_weight": None if np.ptp(rows.weight) == 0 else record.rows.weight[used],
        "clusters": rows.groups,
    }
    if stated := [one.codes for one in rows.strata if one.stated]:
        arguments["strata"] = np.column_stack(stated)
    if record.rows.controls is not None:
        arguments["controls"] = record.rows.controls[used]
    copy = clone(model)
    if not isinstance(model.random_state, int | np.integer):
        copy.set_params(random_state=record.seed % 2**32)
    if None not in record.contrasts:
        copy.set_params(baseline=rows.names[0])
        arguments |= _arms(record)
    elif first.uptake is None:
        arguments |= {"w": rows.treatment, "w_hat": rows.w_hat if rows.known_propensity else None}
    else:
        arguments |= {"w": _tidy(first.uptake.observed(rows.treatment)), "z": rows.treatment}
        arguments["z_hat"] = rows.w_hat if rows.known_propensity else None
    return copy.fit(
        X if X.shape[1] else np.zeros((len(X), 1)), _outcome(record) if y is None else y, **arguments
    )


def _arms(record: ScoreRecord) -> dict[str, Any]:
    first, others = record.first.assignment, [splits[0].assignment for splits in record.contrasts.values()]
    names, chances = [first.names[0], *record.contrasts], [first.propensities[0]]
    arm = np.argmax([first.arms[0], *(rows.arms[1] for rows in others)], axis=0)
    chances += [rows.propensities[1] for rows in others]
    known = dict(zip(names, chances, strict=True)) if first.known_propensity else None
    return {"w": pd.Categorical.from_codes(arm, names), "w_hat": known}


def _outcome(record: ScoreRecord) -> Floats:
    y = np.zeros(len(record.first.assignment.weight))
    for split, *_ in record.contrasts.values():
        y = np.where(split.assignment.compared, split.outcome.observed(split.assignment.treatment), y)
    return _tidy(y)


def _tidy(values: Floats) -> Floats:
    """Without the rounding errors of a sum, so that zeros, ones and ties are what they were."""
    step = 2.0 ** (np.frexp(np.abs(values).max())[1] - _KEPT_BITS)
    return np.round(values / step) * step
