"""A user's covariates as each variant has them."""

import pandas as pd

from replication.auditing.redundancy import Redundancy
from replication.auditing.variants import Variant
from replication.inputs.covariates import numeric_covariates


def variant_table(covariates: pd.DataFrame, redundancy: Redundancy, variant: Variant) -> pd.DataFrame:
    """Numbers only, with indicators for categories."""
    if variant.ranked:
        first = {name: members[0] for members in redundancy.classes for name in members}
        covariates = pd.DataFrame({name: covariates[first.get(name, name)] for name in covariates})
    numbers = numeric_covariates(covariates.drop(columns=[*redundancy.redundant] if variant.reduced else []))
    return numbers.rank(method="dense") if variant.ranked else numbers
