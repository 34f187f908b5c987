"""The policy tree."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.classes.base import ClassReader
from replication.inputs.columns import from_arrow, is_arrow
from replication.inputs.covariates import read_covariates
from replication.inputs.options import checked_workers, whole_number
from replication.inputs.rows import finite_vector, read_rows, shared_index
from replication.policy.rules import Branch, as_rule, worded
from replication.policy.search import chosen_actions, grow, whole_rewards
from replication.rendering.summary import Summary
from replication.rendering.tables import Table

_MOST_DEPTH = 12


class PolicyTree(ClassReader):
    """The shallow tree of actions with the highest total reward (Athey and Wager 2021).

    Of trees that are equally good, the one with the fewest leaves is taken. Missing values may go to either side of
    a split, and an unordered category is split into one level and the rest. No redundant column changes a decision.

    Parameters
    ----------
    depth : int
        The most conditions in a rule. Up to 2 the tree is exactly optimal. Beyond, each node takes the first split
        of the best tree of depth 2.
    n_jobs : int
        Threads, by default one for each core. Results do not depend on it.
    verbose : bool, optional
        Whether to show the progress of a long search. By default it shows on a terminal.

    Attributes
    ----------
    actions_ : array
        The names of the rewards' columns, or their positions.
    rules_ : DataFrame
        Each leaf's `rule`, `action` and number of training `rows`.
    """

    def __init__(self, depth: int = 2, *, n_jobs: int | None = -1, verbose: bool | None = None) -> None:
        self.depth = depth
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, rewards: Any, *, sample_weight: Any = None, certify: Any = None) -> Self:
        """Search for the best tree.

        Parameters
        ----------
        X : table
            The columns on which a decision may depend.
        rewards : table
            A column for each action, such as a causal estimator's `rewards()`.
        sample_weight : one number for each row, optional
        certify : table, optional
            Further rows that help define the split classes.
        """
        self.__dict__.pop("_root", None)
        whole_number(self.depth, "depth", 0, _MOST_DEPTH)
        workers = checked_workers(self.n_jobs, self.verbose)
        index = shared_index(X=X, rewards=rewards, sample_weight=sample_weight)
        covariates = read_covariates(X, certify, dense=True)
        rows = read_rows(len(covariates.table), sample_weight, None, index)
        self._actions, values = _read_rewards(rewards, rows.used)
        positions = self._fit_positions(covariates, True, workers).compress(rows.used, axis=1)
        self._incomplete = np.flatnonzero((positions == 0).any(axis=1)).tolist()
        weight = rows.weight[rows.used, None] / rows.weight.max()
        self._root = grow(positions, whole_rewards(values * weight), self.depth, workers)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_root" in vars(self)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's action: the position of its column of rewards, or the column's name if they had names."""
        positions = self._positions(X, checked_workers(self.n_jobs, self.verbose))
        return self._actions[chosen_actions(self._root, positions)]

    def branches(self) -> Branch:
        """The root, whose `children` lead to the leaves."""
        check_is_fitted(self)
        return worded(self._root, self._actions.tolist(), self._coding, self._layout, self._incomplete)

    @property
    def actions_(self) -> NDArray[Any]:
        check_is_fitted(self)
        return self._actions.copy()

    @property
    def rules_(self) -> pd.DataFrame:
        rules = [(as_rule(path), leaf.action, leaf.rows) for path, leaf in self.branches().leaves()]
        return pd.DataFrame(rules, columns=["rule", "action", "rows"])

    def summary(self) -> Summary:
        """The rules as a table, for a terminal, a notebook or LaTeX."""
        rules = self.rules_
        cells = (
            rules.assign(rows=rules["rows"].map("{:,}".format)).astype("str").rename(columns=str.capitalize)
        )
        return Summary([Table("Treatment rule", {"": cells}, text_columns=2)])

    def __str__(self) -> str:
        return "\n".join(self.branches().lines()) if self.__sklearn_is_fitted__() else repr(self)


def _read_rewards(rewards: Any, used: Mask) -> tuple[NDArray[Any], Floats]:
    """The actions' names, and the used rows' rewards. The other rows' may be missing."""
    rewards = from_arrow(rewards) if is_arrow(rewards) else rewards
    shape = np.shape(rewards)
    if len(shape) != 2 or shape[0] != len(used) or shape[1] < 2:
        raise ValueError(
            f"rewards must have a row for each of the {len(used):,} rows and a column for each of at least two "
            f"actions, but has shape {shape}"
        )
    table = pd.DataFrame(rewards)[used]
    if table.columns.has_duplicates:
        raise ValueError(
            f"rewards has more than one column named {table.columns[table.columns.duplicated()][0]!r}"
        )
    columns = [
        finite_vector(column, f"column {name!r} of rewards", len(table)) for name, column in table.items()
    ]
    return table.columns.to_numpy(copy=True), np.column_stack(columns)
