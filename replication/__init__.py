"""Class-sampled forests, and a replication of Niu (2026), Representation Multiplicity in Causal Forests."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

# Imported on first use, so that the command line and small DAG jobs start without numba or scikit-learn.
_HOMES = {
    "SplitClasses": "replication.classes.transformer",
    "RegressionForest": "replication.forest.regression",
    "CausalForest": "replication.forest.causal",
    "CausalStack": "replication.stack.estimator",
    "InstrumentalForest": "replication.forest.instrumental",
    "MultiArmForest": "replication.forest.multi_arm",
    "PolicyTree": "replication.policy.tree",
    "PaperForest": "replication.rcompat.estimator",
    "AutoDML": "replication.debiased.estimator",
    "DifferenceInDifferences": "replication.panels.estimator",
    "Estimate": "replication.inference.estimate",
    "NotIdentifiedError": "replication.errors",
    "audit": "replication.auditing.run",
    "read_data": "replication.inputs.files.read_data",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'replication' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
