"""Split classes as a scikit-learn transformer."""

from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats
from replication.classes.base import ClassReader
from replication.compiled.threads import Workers
from replication.inputs.covariates import read_covariates


class SplitClasses(TransformerMixin, ClassReader):
    """Replace the columns of X by one column of canonical ranks for each split class.

    Columns are in one class if they order the rows alike, or in reverse, with the same ties and the same
    missing values. The output does not change when members of a class are added, removed, reordered or
    re-encoded, so neither does any seeded model that is fitted on it. Constant columns are dropped, and so are
    coarsenings, such as a rounded or binned copy. An unordered category becomes indicators.

    Attributes
    ----------
    groups_ : list of lists
        The names of each class's columns, in the order of the output. Unnamed columns are x0, x1, ...
    coarsenings_ : dict
        Each column that is dropped as a coarsening, with the column that absorbs it.
    """

    _names_show_direction = False
    """A stored pipeline's later steps know the names that its release gave."""

    def fit(self, X: Any, y: Any = None, *, certify: Any = None) -> Self:
        """Find the classes of X, and of the further rows in `certify` if there are any."""
        self._fit(X, certify)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, certify: Any = None) -> Floats:
        return _as_ranks(self._fit(X, certify))

    def _fit(self, X: Any, certify: Any) -> NDArray[np.int32]:
        self._names_show_direction = True
        return self._fit_positions(read_covariates(X, certify), True, Workers(1))

    def transform(self, X: Any) -> Floats:
        """Dense ranks from 0. A value between two certified ones gets the half between, and NaN stays NaN."""
        return _as_ranks(self._positions(X, Workers(1)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each class is named after its first column that rises with it, or else is `name_reversed`."""
        check_is_fitted(self)
        falls = attrgetter("reversed") if self._names_show_direction else lambda _: False
        namesakes = [min(members, key=falls) for members in self._coding]
        names = [str(member.name) for member in namesakes]
        if input_features is not None:
            given = list(input_features)
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to number of features ({self.n_features_in_}), "
                    f"got {len(given)}"
                )
            if not hasattr(self, "feature_names_in_"):
                renamed = {str(old.name): new for old, new in zip(self._layout.sources, given, strict=True)}
                names = [renamed.get(name, name) for name in names]
            elif given != list(self.feature_names_in_):
                raise ValueError("input_features is not equal to feature_names_in_")
        taken = set(names)
        for place, member in enumerate(namesakes):
            while falls(member) and names[place] in taken:
                names[place] += "_reversed"
            taken.add(names[place])
        return np.array(names, dtype=object)


def _as_ranks(positions: NDArray[np.int32]) -> Floats:
    ranks = positions / 2
    ranks -= 1
    ranks[positions == 0] = np.nan
    return ranks.T
