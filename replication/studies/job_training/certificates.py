"""The split classes of a dictionary, certified on every row under both treatments."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from replication.arrays import Indices
from replication.auditing.variants import first_of_class
from replication.classes.certificates import certify, dense_ranks, label_certificates
from replication.debiased.dictionary import counterfactual_stack
from replication.files import read_json, write_json
from replication.studies.job_training.design import Design, read_design


def describe_classes(design: Design) -> list[dict[str, Any]]:
    """For each class, in the order of its first column: its members and a digest of their common ranks."""
    certificates = [certify(dense_ranks(column)) for column in counterfactual_stack(design.covariates).T]
    representatives = first_of_class(label_certificates(certificates))
    members = [np.flatnonzero(representatives == first).tolist() for first in np.unique(representatives)]
    return [
        {
            "columns": columns,
            "names": [design.names[column] for column in columns],
            "certificate_sha256": hashlib.sha256(certificates[columns[0]].key).hexdigest(),
        }
        for columns in members
    ]


def certify_dictionary(dictionary: Path, classes: Path) -> None:
    write_json(classes, describe_classes(read_design(dictionary)))


def read_representatives(classes: Path) -> Indices:
    """For each column of the dictionary, the first column of its class."""
    first = {column: group["columns"][0] for group in read_json(classes) for column in group["columns"]}
    return np.array([first[column] for column in sorted(first)])
