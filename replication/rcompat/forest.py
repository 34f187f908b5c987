"""The forest of randomForest 4.6-14, bit for bit, without the start-up cost of scikit-learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.rcompat.growth import Trees, grow_trees
from replication.rcompat.routing import add_leaf_means
from replication.rcompat.scratch import allocate_scratch
from replication.rcompat.stream import borrowed_stream
from replication.rcompat.sums import r_mean
from replication.rcompat.training import encode

# Short calls into compiled code let Ctrl-C through.
_ROWS_PER_BATCH = 200_000
_QUERY_BLOCK = 4096


class OriginalForest:
    """Takes clean arrays. Successive fits continue the generator's stream, as they do in R."""

    def __init__(self, trees: int, mtry: int, generator: np.random.RandomState) -> None:
        self.trees, self.mtry, self.generator = trees, mtry, generator
        self.batches: list[Trees] = []

    def fit(self, matrix: Floats, outcome: Floats) -> Self:
        centre = r_mean(outcome)
        data = encode(matrix, outcome - centre)
        scratch = allocate_scratch(data)
        batch_size = min(self.trees, max(1, _ROWS_PER_BATCH // len(outcome)))
        capacity = 2 * len(outcome) * batch_size
        nodes: list[NDArray[Any]] = [np.empty(capacity, kind) for kind in (np.uint32, np.uint32, float, bool)]
        self.batches = []
        with borrowed_stream(self.generator) as stream:
            for grown in range(0, self.trees, batch_size):
                root = np.zeros(min(batch_size, self.trees - grown) + 1, np.int64)
                grow_trees(data, scratch, stream, self.mtry, centre, Trees(root, *nodes))
                self.batches.append(Trees(root, *(array[: root[-1]].copy() for array in nodes)))
        return self

    def predict(self, matrix: Floats) -> Floats:
        queries, totals = np.require(matrix, requirements=["C", "W"]), np.zeros(len(matrix))
        for batch in self.batches:
            for start in range(0, len(queries), _QUERY_BLOCK):
                block = slice(start, start + _QUERY_BLOCK)
                add_leaf_means(batch, queries[block], totals[block])
        return totals / self.trees

    @property
    def stray_rows(self) -> NDArray[np.int64]:
        """For each tree, the number of leaves that hold a row from elsewhere."""
        return np.concatenate([np.add.reduceat(batch.stray, batch.root[:-1]) for batch in self.batches])

    def bypass_stray_rows(self) -> Self:
        """Send every query past the leaves that hold a stray row, and change nothing else."""
        for batch in self.batches:
            batch.value[batch.stray] = -np.inf
        return self
