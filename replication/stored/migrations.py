"""Stored formats, and the steps from each to the next. A step sees plain values only, and is never edited."""

from typing import Any

import numpy as np

from replication.stored.format_3 import from_format_3

FORMAT = 4
Attributes = dict[str, Any]


def migrated(state: dict[str, Any], kinds: set[str]) -> Attributes:
    """The attributes in today's format. `kinds` names the estimator's class and its bases,
    of which only the public ones may be relied on.
    """
    stored = state.get("format", 1)
    if stored > FORMAT:
        raise ValueError(f"this estimator was stored by version {state['version']}. Upgrade to open it")
    attributes = dict(state if stored == 1 else state["attributes"])
    for step in [_from_format_1, _from_format_2, from_format_3][stored - 1 :]:
        attributes = step(attributes, kinds)
    return attributes


def _from_format_2(old: Attributes, kinds: set[str]) -> Attributes:
    """Causal forests followed grf, and intervals were normal."""
    if kinds & {"CausalForest", "InstrumentalForest"}:
        old["rules"] = "grf"
    if "estimate_" in old:
        old["df_"] = np.inf
    return old


def _from_format_1(old: Attributes, kinds: set[str]) -> Attributes:
    """Version 0.2.0 stored loose attributes."""
    if "_coding" in old:
        old["_layout"] = _layout(old.pop("_sources"), old.pop("_labelled"))
        fields = ("column", "name", "levels", "reversed")
        old["_coding"] = [
            [{"record": "member", **dict(zip(fields, member, strict=True))} for member in members]
            for members in old["_coding"]
        ]
    if "_forest" in old:
        names = old.get("feature_names_in_", [f"x{index}" for index in range(old["n_features_in_"])])
        old["_layout"] = _layout([(name, None, False) for name in names], "feature_names_in_" in old)
    if old.get("_trees"):
        _gather_forest(old)
    return old


def _layout(sources: list[tuple[Any, Any, bool]], labelled: bool) -> Attributes:
    described = [
        {
            "record": "source",
            "name": name,
            "kind": None,
            "categories": categories,
            "codes": np.arange(float(len(categories))) if ordered else None,
        }
        for name, categories, ordered in sources
    ]
    return {"record": "layout", "sources": described, "labelled": labelled}


def _gather_forest(old: Attributes) -> None:
    rows = {name: old.pop(f"_{name}") for name in ("weight", "units", "clustered")} | {
        "labels": old.pop("_index", None)
    }
    training = {name: old.pop(f"_{name}") for name in ("incomplete", "by_class", "seed")}
    plan = old.pop("_plan") | {"candidates": old["max_features_"], "poisson": old.pop("_poisson")}
    causal = plan.pop("causal")
    old["_fitted"] = {
        "record": "forest",
        "training": {
            "record": "training set",
            "positions": old.pop("_training"),
            "rows": {"record": "rows", **rows},
            **training,
        },
        "plan": {"record": "plan", **plan},
        "trees": {"record": "trees", **old.pop("_trees")},
        "offset": old.pop("_offset"),
        "scale": old.pop("_scale"),
    }
    if causal:
        del old["_binary"]
        old["_centred"] = {
            "record": "centred",
            "y": old.pop("_y"),
            "w": old.pop("_w"),
            "y_hat": old.pop("y_hat_"),
            "w_hat": old.pop("w_hat_"),
        }
