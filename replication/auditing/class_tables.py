"""A table's split classes and near copies, formatted."""

import pandas as pd

from replication.auditing.redundancy import NearCopy
from replication.rendering.tables import Table
from replication.wording import printable

_HEADINGS = ["Random forest, with copies", "without", "grf, with copies", "without"]


def class_table(classes: list[list[str]], chances: pd.DataFrame) -> Table:
    panel = chances.map("{:.1%}".format).set_axis(_HEADINGS, axis=1)
    panel.insert(0, "Class", [", ".join(map(printable, members)) for members in classes])
    return Table(
        "Each class's chance of being offered at a node",
        {"": panel},
        "At default settings: a random forest draws a third of the columns, and grf a Poisson number of them.",
    )


def near_copy_table(near_copies: list[NearCopy]) -> Table:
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
