"""The data of a causal estimator, under the one set of rules."""

from typing import Any, NamedTuple

from replication.arrays import Floats
from replication.inputs.copies import copies_of
from replication.inputs.covariates import Covariates, read_covariates
from replication.inputs.design import with_design
from replication.inputs.rows import RowDesign, finite_vector, read_rows, shared_index
from replication.inputs.treatment import read_treatment


class CausalSample(NamedTuple):
    covariates: Covariates
    rows: RowDesign
    y: Floats
    w: Floats


def read_sample(
    X: Any,
    y: Any,
    w: Any,
    *,
    sample_weight: Any = None,
    clusters: Any = None,
    strata: Any = None,
    controls: Any = None,
    certify: Any = None,
    binary: bool = False,
    dense: bool = False,
    **aligned: Any,
) -> CausalSample:
    """`aligned` are the estimator's other arguments with a value for each row, whose index must match too."""
    index = shared_index(
        X=X,
        y=y,
        w=w,
        sample_weight=sample_weight,
        clusters=clusters,
        strata=strata,
        controls=controls,
        **aligned,
    )
    covariates = read_covariates(X, certify, dense)
    rows = read_rows(len(covariates.table), sample_weight, clusters, index)
    outcome, treatment = finite_vector(y, "y", len(rows.weight)), read_treatment(w, "w", rows.used, binary)
    rows = with_design(rows, strata, controls, outcome, treatment)
    refuse_copies(covariates, outcome, "outcome")
    refuse_copies(covariates, treatment, "treatment, which leaves no overlap")
    return CausalSample(covariates, rows, outcome, treatment)


def refuse_copies(covariates: Covariates, target: Floats, role: str) -> None:
    named = list(covariates.possible_copies(target))
    if copies := copies_of(target, [column for _, column in named]):
        raise ValueError(f"column {named[copies[0]][0]!r} is a copy of the {role}. Leave it out of X")
