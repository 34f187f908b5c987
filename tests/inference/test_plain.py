import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from replication import NotIdentifiedError
from replication.inference.plain import least_squares, regressors
from replication.inputs.design import with_design
from replication.inputs.rows import read_rows

ROWS = 300
random = np.random.default_rng(0)
DATA = pd.DataFrame(random.normal(size=(ROWS, 4)), columns=["x", "c", "z1", "z2"]).assign(
    kind=random.choice([*"abc"], ROWS),
    block=random.integers(8, size=ROWS),
    year=random.integers(4, size=ROWS),
    village=random.integers(30, size=ROWS),
    weight=random.uniform(1, 3, ROWS),
    v=random.integers(2, size=ROWS),
)
DATA["w"] = DATA["z1"] + DATA["z2"] + DATA["x"] + random.normal(size=ROWS)
DATA["y"] = 1e4 * (DATA["w"] + DATA["c"] + DATA["block"] + random.normal(size=ROWS) * (1 + DATA["v"]))
Y, W = DATA["y"].to_numpy(), DATA["w"].to_numpy()


@pytest.mark.parametrize("clusters", [None, DATA["village"]])
def test_least_squares_is_that_of_statsmodels(clusters):
    rows = with_design(
        read_rows(ROWS, DATA["weight"], clusters, None), DATA[["block", "year"]], DATA["c"], Y, W
    )
    covariates = regressors(DATA[["x", "kind", "c"]].assign(twice=2 * DATA["x"], level=DATA["block"] ** 2))
    found = least_squares(Y, DATA[["w", "v"]].to_numpy(), rows, covariates)
    errors = (
        {"cov_type": "HC1"} if clusters is None else {"cov_type": "cluster", "cov_kwds": {"groups": clusters}}
    )
    formula = "y ~ w + v + x + c + kind + C(block) + C(year)"
    peer = smf.wls(formula, DATA, weights=DATA["weight"]).fit(use_t=True, **errors)
    for ours, name in zip(found, "wv", strict=True):
        expected = [peer.params[name], peer.bse[name], *peer.conf_int().loc[name]]
        np.testing.assert_allclose([ours.estimate, ours.se, *ours.conf_int()], expected, rtol=1e-6)


def test_two_stages_follow_the_textbook_formula():
    X, Z = (np.column_stack([DATA[names], DATA["x"], np.ones(ROWS)]) for names in (["w"], ["z1", "z2"]))
    loadings = np.linalg.pinv(Z @ np.linalg.lstsq(Z, X)[0])
    error = np.linalg.norm(loadings[0] * (Y - X @ loadings @ Y)) * np.sqrt(ROWS / (ROWS - 3))
    (found,) = least_squares(Y, W, read_rows(ROWS, None, None, None), regressors(DATA[["x"]]), Z[:, :2])
    np.testing.assert_allclose([found.estimate, found.se], [loadings[0] @ Y, error])


def test_a_treatment_that_the_covariates_determine_is_refused():
    with pytest.raises(NotIdentifiedError, match="no variation"):
        least_squares(Y, W, read_rows(ROWS, None, None, None), np.column_stack([W + DATA["x"], DATA["x"]]))
