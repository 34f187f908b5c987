"""From format 3, in which tuned constants were read from the code and some public attributes were live state."""

from typing import Any

import numpy as np

Attributes = dict[str, Any]
_REPORTED = ("estimate", "se", "df", "repeats", "fold_table", "overlap", "balance", "n_clusters")


def from_format_3(old: Attributes, kinds: set[str]) -> Attributes:
    old.pop("groups_", None)
    if "actions_" in old:
        old["_actions"] = old.pop("actions_")
    if "_centred" in old:
        centred = old["_centred"]
        centred.pop("confounders", None)
        if centred.get("model"):
            _average_folds(centred["model"]["regression"])
        assigned = centred["w"] if centred.get("z") is None else centred["z"]
        centred |= {"truncation": _truncation(assigned[_weight(old) > 0]), "bias_share": 0.6}
        if centred.get("z") is not None:
            old["_symmetric"] = True
    if "arms_" in old and "_fitted" in old:
        _gather_arms(old["_fitted"], [old.pop("baseline_"), *old.pop("arms_")])
    if "forest_" in old:
        prior, old["_forest"] = np.array([0.7, 0.2, 0.0, 0.1]), old.pop("forest_")
        for model in (model for fit in old["_fitted"]["models"] for model in fit):
            _average_folds(model["regression"])
        parts = ["splines", "boosted trees", "ridge", "forest"]
        old["_fitted"] |= {"parts": parts, "gap_weights": 0.3 * prior, "spread_weights": prior[:-1]}
    if "estimate_" in old:
        _gather_debiased(old)
    return old


def _weight(old: Attributes) -> Any:
    return old["_fitted"]["training"]["rows"]["weight"]


def _truncation(treatment: Any) -> float:
    binary = np.isin(treatment, [0, 1]).all()
    return min(float(5 / (np.sqrt(len(treatment)) * np.log(len(treatment)))), 0.05) if binary else 0.05


def _average_folds(regression: Attributes) -> Attributes:
    regression["coefficients"] = regression["coefficients"].mean(axis=0)
    return regression


def _assignment(rows: Attributes, treatment: Any, **fields: Any) -> Attributes:
    used = rows["weight"] > 0
    return fields | {
        "record": "assignment",
        "treatment": treatment,
        "weight": rows["weight"][used] / rows["weight"].sum(),
        "cluster": rows["units"][used].astype(np.intp) - 1,
        "clustered": rows["clustered"],
        "truncation": _truncation(treatment),
    }


def _gather_arms(fitted: Attributes, names: list[Any]) -> None:
    learned, rows, contrasts = fitted.pop("nuisances"), fitted["training"]["rows"], []
    y, arm, means, chances = (
        part[rows["weight"] > 0]
        for part in (fitted["y"], fitted["arm"], learned["means"], learned["propensities"])
    )
    for place in range(1, len(names)):
        pair = chances[:, [0, place]].sum(axis=1)
        assignment = _assignment(
            rows,
            (arm == place) * 1.0,
            w_hat=chances[:, place] / pair.clip(1e-300),
            known_propensity=fitted["known_propensity"],
            names=[names[0], names[place]],
            compared=np.isin(arm, [0, place]) * 1.0,
            compared_chance=pair,
        )
        outcome = {
            "baseline": means[:, 0],
            "effect": means[:, place] - means[:, 0],
            "residual": y - means[np.arange(len(y)), arm],
        }
        contrasts.append(
            {"record": "contrast", "assignment": assignment, "outcome": {"record": "outcome fit", **outcome}}
        )
    fitted |= {
        "propensities": learned["propensities"],
        "effects": learned["means"][:, 1:] - learned["means"][:, :1],
        "model": _average_folds(learned["regression"]),
        "indexes": {"record": "treatment indexes"},
        "contrasts": contrasts,
        "names": names,
        "bias_share": 0.6,
    }


def _gather_debiased(old: Attributes) -> None:
    """The scores were read from the public table of folds."""
    design = old.get("_fitted", old)
    estimand, table = design["estimand"], old["fold_table_"]
    old["_report"] = {"record": "debiased report", "estimand": estimand} | {
        name: old.pop(f"{name}_") for name in _REPORTED
    }
    if "_fitted" in old:
        target = "treated" if estimand == "atet" else "all"
        splits = [_contrast(design, target, rows) for _, rows in table.groupby("repeat")]
        old["_fitted"] = {
            "record": "debiased fit",
            "training": design["training"],
            "splits": splits,
            "target": target,
        }


def _contrast(design: Attributes, target: str, table: Any) -> Attributes:
    rows, column = (
        design["training"]["rows"],
        {name: table[name].to_numpy(float) for name in table if name != "fold"},
    )
    w, residual = column["treatment"], column["outcome"] - column["m_observed"]
    assignment = _assignment(
        rows, w, **{name: design[name] for name in ("w_hat", "known_propensity", "dose_variance")}
    )
    share, alpha = (w, w - column["alpha"]) if target == "treated" else (np.ones(len(w)), column["alpha"])
    fit = {"effect": column["contrast"], "residual": residual}
    contrast: Attributes = {
        "record": "contrast",
        "assignment": assignment,
        "outcome": {"record": "outcome fit", "baseline": column["m0"], **fit},
        "learned": [{"record": "scores", "target": target, "share": share, "alpha": alpha, **fit}],
    }
    if "uptake_psi" in column:  # only its whole score was kept
        contrast["symmetric"] = True
        contrast["uptake"] = {
            "record": "outcome fit",
            "baseline": 0 * w,
            "effect": column["uptake_psi"],
            "residual": 0 * w,
        }
    return contrast | ({"targets": ["all"]} if design["estimand"] in ("late", "derivative") else {})
