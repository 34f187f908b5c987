"""The base of every estimator."""

from typing import Any

from sklearn.base import BaseEstimator

from replication import __version__
from replication.stored.migrations import FORMAT, migrated
from replication.stored.records import from_plain, to_plain


class StoredEstimator(BaseEstimator):
    """A scikit-learn estimator whose pickle is one record with a format version."""

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: to_plain(value) for name, value in vars(self).items()}
        return {"format": FORMAT, "version": __version__, "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = migrated(state, {kind.__name__ for kind in type(self).__mro__})
        self.__dict__.update({name: from_plain(value) for name, value in attributes.items()})
