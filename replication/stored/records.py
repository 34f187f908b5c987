"""Fitted state is made of records: named tuples that are stored as dictionaries, under a name that never changes.

A pickle therefore does not depend on where a record's class lives. A new field needs only a default.
"""

from pkgutil import resolve_name
from typing import Any

# Each record's class, by its path in this package, so that a pickle opens whatever has been imported so far.
CLASSES = {
    "member": "classes.coding:Member",
    "coarsening": "classes.coding:Coarsening",
    "debiased fit": "debiased.estimator:DebiasedFit",
    "debiased report": "debiased.results:Report",
    "plan": "engine.training:Plan",
    "training set": "engine.training:TrainingSet",
    "trees": "engine.trees:GrownTrees",
    "centred": "forest.centred:Centred",
    "forest": "forest.fitted:FittedForest",
    "arm forests": "forest.multi_arm:ArmForests",
    "assignment": "inference.assignment:Assignment",
    "outcome fit": "inference.record:OutcomeFit",
    "scores": "inference.record:Scores",
    "contrast": "inference.record:Contrast",
    "source": "inputs.covariates:Source",
    "layout": "inputs.covariates:Layout",
    "strata": "inputs.rows:Strata",
    "rows": "inputs.rows:RowDesign",
    "weighted models": "learners.ensemble:Weighted",
    "waves": "learners.kernel:Waves",
    "network": "learners.network:Network",
    "outcome model": "learners.outcome:OutcomeModel",
    "regression": "learners.splines:Regression",
    "factor": "learners.terms:Factor",
    "treatment indexes": "learners.treatment:Indexes",
    "panel arm": "panels.cells:Arm",
    "panel cell": "panels.cells:Cell",
    "panel fit": "panels.estimator:PanelFit",
    "policy node": "policy.search:PolicyNode",
    "blend": "stack.blend:Blend",
    "compliance": "stack.compliers:Compliance",
    "shrinkage": "stack.compliers:Shrinkage",
    "complier effects": "stack.compliers:ComplierEffects",
    "stack": "stack.fitted:FittedStack",
    "prognosis": "stack.parts:Prognosis",
}
_NAMES = {f"replication.{path}": name for name, path in CLASSES.items()}


def to_plain(value: Any) -> Any:
    if name := _NAMES.get(f"{type(value).__module__}:{type(value).__qualname__}"):
        return {"record": name} | {key: to_plain(item) for key, item in value._asdict().items()}
    return [to_plain(item) for item in value] if type(value) is list else value


def from_plain(value: Any) -> Any:
    if type(value) is dict and "record" in value:
        fields = {key: from_plain(item) for key, item in value.items() if key != "record"}
        return resolve_name(f"replication.{CLASSES[value['record']]}")(**fields)
    return [from_plain(item) for item in value] if type(value) is list else value
