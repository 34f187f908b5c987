"""Small fits of every estimator, and the answers that a stored one must go on giving.

    python -m tests.releases.cases FOLDER

writes them with the installed release, for a new stored format's archive.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from replication import (
    AutoDML,
    CausalForest,
    CausalStack,
    DifferenceInDifferences,
    InstrumentalForest,
    MultiArmForest,
    PaperForest,
    PolicyTree,
    RegressionForest,
    SplitClasses,
)


def data():
    random = np.random.RandomState(0)  # its streams are frozen
    rows = 260
    X = pd.DataFrame(
        {
            "age": random.randint(18, 65, rows),
            "wage": np.where(random.rand(rows) < 0.1, np.nan, random.rand(rows).round(3)),
            "region": pd.Categorical(random.choice(list("nsw"), rows), list("ensw")),
            "grade": pd.Categorical(
                random.choice(["low", "high"], rows), ["low", "mid", "high"], ordered=True
            ),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(0, 400, rows), "D"),
        }
    )
    X["agesq"] = X["age"] ** 2
    w = 1.0 * (random.rand(rows) < 0.5)
    y = X["age"].to_numpy() / 20 + w * (1 + (X["region"] == "n").to_numpy()) + random.randn(rows)
    new = X[240:].assign(region=lambda frame: frame["region"].where(frame["age"] > 30, "e"))
    return X[:240], y[:240], w[:240], new, 0.5 + random.rand(240), random.randint(0, 60, 240)


def fits():
    X, y, w, _, weight, clusters = data()
    settings = {"n_estimators": 60, "random_state": 1}
    unit, time = np.divmod(np.arange(240), 3)
    adopted, z = w[unit] * (time > unit % 2), pd.DataFrame({"offer": w, "distance": weight})
    return {
        "classes": SplitClasses().fit(X),
        "breiman": RegressionForest(n_estimators=30, random_state=1).fit(X, y, weight),
        "honest": RegressionForest(honest=True, sampling="columns", **settings).fit(X, y, clusters=clusters),
        "causal": CausalForest(**settings).fit(X, y, w, sample_weight=weight, clusters=clusters),
        "dose": CausalForest(shortlist=2, **settings).fit(X, y, w + weight),
        "debiased": AutoDML(n_estimators=10, random_state=1).fit(X, y, w, clusters=clusters),
        "stack": CausalStack(**settings).fit(X, y + w * X["age"] / 8, w),
        "instrumental": InstrumentalForest(**settings).fit(X, y, w * (weight < 1.4), w),
        "arms": MultiArmForest(**settings).fit(
            X, y, np.where(w, "full", np.where(weight < 1, "half", "none"))
        ),
        "policy": PolicyTree().fit(X, np.column_stack([y, 2 + w])),
        "strata": CausalStack(**settings).fit(X, y, w, strata=clusters % 8, controls=weight),
        "steps": AutoDML(estimand="derivative", **settings).fit(X, y, w + (weight > 1)),
        "instruments": InstrumentalForest(**settings).fit(X, y, w + weight + np.sin(clusters), z),
        "panel": DifferenceInDifferences(random_state=1).fit(
            X.iloc[unit].reset_index(drop=True), y + adopted, adopted, unit=unit, time=time
        ),
        "paper": PaperForest(n_estimators=3, random_state=1).fit(X[["age", "agesq"]], y),
    }


def answers(name, model):
    X, _, _, new, _, _ = data()
    if name == "classes":
        return {"ranks": model.transform(new), "groups": np.array(str(model.groups_))}
    if name == "policy":
        return {"actions": model.predict(new)}
    if name == "steps":
        return {"effect": model.conf_int(), "summary": np.array(str(model.summary()))}
    if name == "panel":
        return {"predictions": model.predict(new), "summary": np.array(str(model.summary()))}
    if name in ("stack", "instrumental", "arms", "strata", "instruments"):
        return {"predictions": model.predict(new, return_std=True), "summary": np.array(str(model.summary()))}
    if name == "paper":
        return {"predictions": model.predict(new[["age", "agesq"]]), "stray": model.stray_rows_}
    if name == "debiased":
        tables = {"folds": model.fold_table_, "balance": model.balance_, "repeats": model.repeats_}
        return tables | {"effect": [model.estimate_, model.se_], "summary": np.array(model.summary())}
    found = {
        "predictions": model.predict(new),
        "out of bag": model.oob_prediction_,
        "weights": model.weights(new).toarray(),
        "own weights": model.weights()[:5].toarray(),
        "importance": model.importance(),
        "sizes": [model.max_features_, model.mean_depth_, model.n_features_in_],
    }
    if name != "breiman":
        found["errors"] = model.predict(new, return_std=True)[1]
    if name in ("causal", "dose"):
        targets = ["all", "overlap"] + ["treated", "control"] * (name == "causal")
        effects = [model.average_effect(target) for target in targets]
        if name == "causal":
            effects.append(model.rate(X["age"]))
        found |= {
            "nuisances": [model.y_hat_, model.w_hat_],
            "scores": model.scores(),
            "averages": [[effect.estimate, effect.se, *effect.conf_int()] for effect in effects],
            "projection": model.best_linear_projection(X[["age"]]),
            "calibration": model.calibration_test(),
        }
    return found


if __name__ == "__main__":
    for name, model in fits().items():
        # The answers come first, because a panel fits its predictor when it is first asked.
        np.savez(Path(sys.argv[1], f"{name}.npz"), **answers(name, model))
        Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(model))
