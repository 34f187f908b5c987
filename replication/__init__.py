"""Class-sampled forests, and a replication of Niu (2026), Representation Multiplicity in Causal Forests."""

# Lazy, so that the command line and small DAG jobs start without numba or scikit-learn.
lazy from replication.auditing.run import audit
lazy from replication.classes.transformer import SplitClasses
lazy from replication.debiased.estimator import AutoDML
lazy from replication.errors import NotIdentifiedError
lazy from replication.forest.causal import CausalForest
lazy from replication.forest.instrumental import InstrumentalForest
lazy from replication.forest.multi_arm import MultiArmForest
lazy from replication.forest.regression import RegressionForest
lazy from replication.inference.estimate import Estimate
lazy from replication.inputs.files.read_data import read_data
lazy from replication.panels.estimator import DifferenceInDifferences
lazy from replication.policy.tree import PolicyTree
lazy from replication.rcompat.estimator import PaperForest
lazy from replication.stack.estimator import CausalStack

__version__ = "0.4.1"
__all__ = [
    "AutoDML",
    "CausalForest",
    "CausalStack",
    "DifferenceInDifferences",
    "Estimate",
    "InstrumentalForest",
    "MultiArmForest",
    "NotIdentifiedError",
    "PaperForest",
    "PolicyTree",
    "RegressionForest",
    "SplitClasses",
    "audit",
    "read_data",
]
