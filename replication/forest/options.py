"""A forest's options, checked and turned into the engine's plan."""

import math
from typing import Any, NamedTuple

from replication.engine.candidates import candidate_budget
from replication.engine.training import Plan
from replication.inputs.options import one_of, share, tree_count, whole_number


class Options(NamedTuple):
    """As the user gave them. None leaves one open."""

    n_estimators: Any = None
    max_features: Any = None
    min_node_size: Any = None
    honest: Any = True
    max_samples: Any = None
    honest_fraction: Any = 0.5
    alpha: Any = None
    ci_group_size: Any = 2
    shortlist: Any = 0

    def plan(self, classes: int, bootstrap: bool = False) -> Plan:
        """With Breiman's defaults if the forest draws a `bootstrap`, and otherwise grf's."""
        trees, fraction, alpha = (500, 1.0, 0.0) if bootstrap else (2000, 0.5, 0.05)
        trees = tree_count(trees if self.n_estimators is None else self.n_estimators)
        fraction = share(fraction if self.max_samples is None else self.max_samples, "max_samples")
        group_size = whole_number(self.ci_group_size, "ci_group_size", 1)
        growing_fraction = share(self.honest_fraction, "honest_fraction", 0.99)
        if bootstrap:
            group_size = 1
        if group_size > 1 and fraction > 0.5:
            raise ValueError(
                f"max_samples above 0.5 needs ci_group_size=1 (no standard errors), got {fraction}"
            )
        return Plan(
            trees=math.ceil(trees / group_size) * group_size,
            bootstrap=bootstrap,
            sample_fraction=fraction,
            growing_fraction=growing_fraction if one_of(self.honest, "honest", (True, False)) else 1.0,
            group_size=group_size,
            min_node_size=whole_number(
                5 if self.min_node_size is None else self.min_node_size, "min_node_size", 1
            ),
            alpha=share(alpha if self.alpha is None else self.alpha, "alpha", 0.25, zero=True),
            candidates=candidate_budget(self.max_features, classes, not bootstrap),
            poisson=not bootstrap and self.max_features != "all",
            shortlist=whole_number(self.shortlist, "shortlist", 0),
        )


def options_of(estimator: Any) -> Options:
    return Options(**{name: getattr(estimator, name) for name in Options._fields if hasattr(estimator, name)})
