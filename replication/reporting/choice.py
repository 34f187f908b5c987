"""The estimator that suits a treatment."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.forest.causal import CausalForest
from replication.forest.instrumental import InstrumentalForest
from replication.forest.multi_arm import MultiArmForest
from replication.inputs.arms import read_arms
from replication.inputs.table import Variables
from replication.inputs.treatment import is_binary

_MOST_NUMBERED_ARMS = 5
"""Numbers with so few values may be codes, through which a line would mean nothing."""


class Choice(NamedTuple):
    estimator: Any
    arguments: list[Any]
    """Of its `fit`, after X and y."""
    reason: str
    contrast: str
    """What the effect is an effect of. Empty for several arms."""
    dose: bool = False


def choose_estimator(
    sample: Variables, names: dict[str, str], baseline: str | None, **options: Any
) -> Choice:
    w, name = sample.treatment, names["treatment"]
    values, dose = np.unique(w), False
    if sample.arms is None and baseline is None and is_binary(w):
        kind, contrast = "is binary", name
    elif sample.arms is None and baseline is None and len(values) > _MOST_NUMBERED_ARMS:
        kind, contrast, dose = (
            f"has {len(values):,} values, and is taken for a dose",
            f"one more unit of {name}",
            True,
        )
    else:
        labels = [*map(str, sample.arms)] if sample.arms else [f"{value:.15g}" for value in values]
        column = pd.Categorical.from_codes(np.searchsorted(values, w), labels)
        arms, places = read_arms(column, np.ones(len(w), bool), _spelled(baseline, labels), name)
        kind, contrast = (
            f"has {len(arms)} arms, of which {arms[0]} is the baseline",
            f"{arms[1]} against {arms[0]}",
        )
        if len(arms) == 2:
            w = places.astype(np.float64)
        elif sample.instrument is None:
            forest = MultiArmForest(baseline=arms[0], **options)
            return Choice(forest, [column], f"MultiArmForest, because {name} {kind}", "")
        elif sample.arms is None and baseline is None:
            kind, contrast, dose = "is taken for a dose", f"one more unit of {name}", True
        else:
            raise ValueError(
                f"one instrument cannot identify the effects of the {len(arms)} arms of {name!r}"
            )
    if sample.instrument is None:
        return Choice(CausalForest(**options), [w], f"CausalForest, because {name} {kind}", contrast, dose)
    reason = f"InstrumentalForest, because {names['instrument']} is an instrument; {name} {kind}"
    return Choice(InstrumentalForest(**options), [w, sample.instrument], reason, contrast, dose)


def _spelled(baseline: str | None, labels: list[str]) -> str | None:
    """As the file spells it."""
    matches = [label for label in labels if baseline is not None and label.casefold() == baseline.casefold()]
    return matches[0] if len(matches) == 1 else baseline
