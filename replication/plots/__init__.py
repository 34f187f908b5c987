"""Figures for a paper. Each function draws on the axes `ax`, or on new ones, and returns them."""

from replication.plots.assumptions import event_study, sensitivity
from replication.plots.checks import balance, importance, overlap
from replication.plots.heterogeneity import along, distribution, groups, qini, toc
from replication.plots.rules import policy

__all__ = [
    "along",
    "balance",
    "distribution",
    "event_study",
    "groups",
    "importance",
    "overlap",
    "policy",
    "qini",
    "sensitivity",
    "toc",
]
