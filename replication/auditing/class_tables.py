"""A table's split classes and near copies, formatted."""

import pandas as pd

from replication.auditing.redundancy import NearCopy, Redundancy
from replication.rendering.tables import Table
from replication.wording import printable

_HEADINGS = ["Random forest, with copies", "without", "grf, with copies", "without"]


def redundancy_tables(redundancy: Redundancy) -> list[Table]:
    near = [_near_copy_table(redundancy.near_copies)] if redundancy.near_copies else []
    return [_class_table(redundancy), *near]


def _class_table(redundancy: Redundancy) -> Table:
    def label(members: list[str]) -> str:
        text, width = ", ".join(map(printable, members)), redundancy.widths[members[0]]
        if members[0] in redundancy.coarsenings:
            return f"{text} (absorbed by {printable(redundancy.coarsenings[members[0]])})"
        return f"{text} ({width:,} levels)" if width > 1 else text

    panel = redundancy.offer_chances().map("{:.1%}".format).set_axis(_HEADINGS, axis=1)
    panel.insert(0, "Class", [label(members) for members in redundancy.classes])
    return Table(
        "Each class's chance of being offered at a node",
        {"": panel},
        "At default settings: a random forest draws a third of the columns, and grf a Poisson number of them. "
        "With copies, a category has a column for each level.",
    )


def _near_copy_table(near_copies: list[NearCopy]) -> Table:
    rows = [
        [
            ", ".join(map(printable, columns)),
            "same order, other ties or gaps" if coarsened else "nearly the same order",
            f"{correlation:.4f}",
        ]
        for columns, correlation, coarsened in near_copies
    ]
    panel = pd.DataFrame(rows, columns=["Columns", "Relation", "Rank correlation"])
    return Table("Near copies, not merged", {"": panel}, text_columns=2)
