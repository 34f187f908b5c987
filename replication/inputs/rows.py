"""What comes with one value for each row of X: outcomes, weights, clusters, and the index that ties them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from sklearn.utils import column_or_1d

from replication.arrays import Floats, Indices, Mask
from replication.inputs.columns import NUMBERS, as_doubles, as_numbers, from_arrow, is_arrow, kind_of, plain

MOST_FURTHER_LEVELS = 5_000
"""In all sets of strata but the one with the most."""


class Strata(NamedTuple):
    """One division of the rows into groups that each have an effect of their own."""

    name: str
    """As a message would call it."""
    codes: Indices
    binned: bool = False
    """Whether the groups are mere bins of an ordered covariate."""
    learnable: bool = False
    """Whether learners can find the groups' effects from X, as they can for bins and for a few large levels."""
    stated: bool = False
    """Whether the user gave them."""

    def among(self, kept: Mask) -> Strata:
        return self._replace(codes=pd.factorize(self.codes[kept])[0])

    def spread(self, kept: Mask) -> Strata:
        """Undoes `among`. The other rows join the first level."""
        codes = np.zeros(len(kept), np.intp)
        codes[kept] = self.codes
        return self._replace(codes=codes)


class RowDesign(NamedTuple):
    """How much each row counts, and which rows were sampled together."""

    weight: Floats
    """With a mean of one."""
    units: NDArray[np.uint32]
    """The rows, or their clusters, numbered from 1 in order of appearance. Rows of weight zero get 0."""
    clustered: bool
    labels: NDArray[Any] | None
    """The index that the pandas inputs share, if there are any."""
    strata: Sequence[Strata] = ()
    controls: Floats | None = None
    """Rows by columns of mean zero and variance one."""

    @property
    def used(self) -> Mask:
        return self.weight > 0

    @property
    def cluster(self) -> Indices:
        """For the used rows, from 0 without gaps."""
        return self.units[self.used].astype(np.intp) - 1

    def among(self, kept: Mask) -> RowDesign:
        """With the other rows' weights set to zero."""
        rows = read_rows(len(kept), self.weight * kept, self.units if self.clustered else None, None)
        return self._replace(weight=rows.weight, units=rows.units)

    def compressed(self) -> RowDesign:
        """The used rows alone."""
        used, weight = self.used, self.weight[self.used]
        strata = [one.among(used) for one in self.strata]
        controls = None if self.controls is None else self.controls[used]
        return RowDesign(weight / weight.mean(), self.units[used], self.clustered, None, strata, controls)

    def spread(self, values: Floats) -> Floats:
        """Values of the used rows, in their places among all. The others get NaN."""
        placed = np.full((len(self.weight), *values.shape[1:]), np.nan)
        placed[self.used] = values
        return placed

    def check_aligned(self, **by_row: Any) -> None:
        if self.labels is not None:
            shared_index(**{"the data given to fit": pd.DataFrame(index=self.labels)}, **by_row)


def read_rows(rows: int, sample_weight: Any, clusters: Any, index: pd.Index | None) -> RowDesign:
    weight = _sample_weights(sample_weight, rows)
    labels = np.arange(rows) if clusters is None else label_numbers(clusters, "clusters", rows)
    units = np.zeros(rows, np.uint32)
    kept = labels[weight > 0]
    units[weight > 0] = 1 + (np.arange(len(kept)) if clusters is None else pd.factorize(kept)[0])
    return RowDesign(
        weight, units, clusters is not None, None if index is None else index.to_numpy(copy=True)
    )


def shared_index(**inputs: Any) -> pd.Index | None:
    """Rows are matched by position, so pandas inputs that label them differently are a mistake."""
    indexes = {
        name: given.index for name, given in inputs.items() if isinstance(given, pd.Series | pd.DataFrame)
    }
    first, index = next(iter(indexes.items()), ("", None))
    for name, other in indexes.items():
        if index is None or len(other) != len(index) or other.equals(index):
            continue  # unequal lengths get a message of their own
        problem = (
            f"{name} has the index of {first} in another order"
            if other.isin(index).all()
            else f"{name} has another index than {first}, as when each lost different rows"
        )
        raise ValueError(f"{problem}. Align them, or pass {name}.to_numpy() to match rows by position")
    return index


def as_column(values: Any, name: str, rows: int) -> pd.Series:
    """One value of any type for each row."""
    if values is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None")
    if is_arrow(values):
        values = from_arrow(values)
    elif isinstance(values, list | tuple):
        values = pd.Series(values, dtype=object) if np.ndim(values) == 1 else np.asarray(values)
    elif not isinstance(values, pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asanyarray(values)
    if values.shape == (rows, 1):
        column_or_1d(np.zeros((1, 1)), warn=True)  # for scikit-learn's usual warning
        values = pd.DataFrame(values).iloc[:, 0]
    if values.shape != (rows,):
        raise ValueError(
            f"{name} must have one value for each of the {rows:,} rows, but has shape {values.shape}"
        )
    return plain(pd.Series(values, name=name, copy=False))


def finite_vector(values: Any, name: str, rows: int) -> Floats:
    """One finite number for each row, in an array of its own."""
    column = as_column(values, name, rows)
    kind = kind_of(column)
    if kind not in (NUMBERS, None):
        try:
            column = column.astype("str").astype(np.float64)
        except ValueError as error:
            raise ValueError(f"{name} must be numeric: {error}") from None
    vector = as_doubles(as_numbers(column, kind and NUMBERS)).copy()
    bad = np.flatnonzero(~np.isfinite(vector))
    if len(bad):
        raise ValueError(
            f"{name} is missing (NaN) or infinite in {len(bad):,} rows, first at position {bad[0]}"
        )
    return vector


def label_numbers(labels: Any, name: str, rows: int) -> Indices:
    """The labels numbered from 0 in order of appearance."""
    numbers = pd.factorize(as_column(labels, name, rows))[0]
    if (numbers < 0).any():
        raise ValueError(f"{name} is missing in {(numbers < 0).sum():,} rows")
    return numbers


def _sample_weights(values: Any, rows: int) -> Floats:
    if values is None:
        return np.ones(rows)
    weights = finite_vector(values, "sample_weight", rows)
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in {(weights < 0).sum():,} rows")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row")
    weights /= weights.max()
    return weights / weights.mean()
