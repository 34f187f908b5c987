"""A policy tree's splits in the user's own names and units."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.classes.coding import Coding, Member
from replication.classes.restoring import in_users_units, source_of
from replication.inputs.covariates import Layout
from replication.policy.search import PolicyNode
from replication.wording import printable

OR_MISSING = " or missing"
_MOST_DIGITS = 10


class Branch(NamedTuple):
    """A node, with the condition that leads to it from its parent."""

    condition: str
    action: Any
    rows: int
    children: list[Branch]
    bound: tuple[int, int] | None = None
    """The class that the condition limits, and from which side."""

    def leaves(self, above: tuple[Branch, ...] = ()) -> Iterator[tuple[tuple[Branch, ...], Branch]]:
        """Each leaf, after the branches on the way to it."""
        if not self.children:
            yield above, self
        for child in self.children:
            yield from child.leaves((*above, child))

    def implies(self, earlier: Branch) -> bool:
        admits_missing = [branch.condition.endswith(OR_MISSING) for branch in (self, earlier)]
        return self.bound == earlier.bound and admits_missing != [True, False]

    def lines(self, indent: str = "") -> Iterator[str]:
        for child in self.children or [self]:
            decision = "" if child.children else f" {printable(str(child.action))} ({child.rows:,} rows)"
            yield f"{indent}{printable(child.condition)}:{decision}"
            if child.children:
                yield from child.lines(indent + "    ")


def worded(
    node: PolicyNode,
    actions: list[Any],
    coding: Coding,
    layout: Layout,
    incomplete: list[int],
    condition: str = "everyone",
) -> Branch:
    children = []
    if node.children:
        member = coding[node.label][0]
        conditions = _conditions(member, layout, node.threshold // 2)
        if node.threshold and node.label in incomplete:
            conditions[not node.missing_left] += OR_MISSING
        children = [
            worded(child, actions, coding, layout, incomplete, text)._replace(bound=(node.label, side))
            for side, (child, text) in enumerate(zip(node.children, conditions, strict=True))
        ]
        children = children[::-1] if member.reversed else children
    return Branch(condition, actions[node.action], node.rows, children)


def _conditions(member: Member, layout: Layout, lower: int) -> list[str]:
    """For the left and the right child, if the `lower` first values in the class's direction go left."""
    source, indicated = source_of(member, layout)
    name, step = source.name, -1 if member.reversed else 1
    if lower == 0:
        return [f"{name} is missing", f"{name} is not missing"]
    if indicated is not None and len(source.indicated) > 1:
        return [f"{name} is not {indicated}", f"{name} is {indicated}"][::step]
    values = in_users_units(source, member.levels[::step][lower - 1 : lower + 1])
    if len(member.levels) == 2:
        return [f"{name} is {_shown(value)}" for value in values]
    cut = _short_cut(*values) if values.dtype.kind == "f" else _shown(values[0])
    return [f"{name} {sign} {cut}" for sign in ((">=", "<") if member.reversed else ("<=", ">"))]


def _shown(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def _short_cut(last: float, beyond: float) -> str:
    """`last`, or if that has many digits, a shorter number that parts it from `beyond` just as well."""
    if not np.isfinite([last, beyond]).all() or float(f"{last:.{_MOST_DIGITS}g}") == last:
        return _shown(last)
    rounded = (float(f"{last / 2 + beyond / 2:.{digits}g}") for digits in range(3, 17))
    return _shown(next((cut for cut in rounded if min(last, beyond) < cut < max(last, beyond)), last))


def as_rule(path: tuple[Branch, ...]) -> str:
    """The conditions on the way to a leaf, less those that later ones imply."""
    parts = [
        branch.condition
        for place, branch in enumerate(path, start=1)
        if not any(later.implies(branch) for later in path[place:])
    ]
    parts = [f"({part})" if len(parts) > 1 and part.endswith(OR_MISSING) else part for part in parts]
    return " and ".join(parts) or "everyone"
