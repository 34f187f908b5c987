import numpy as np
import pandas as pd
import pytest

from replication.files import read_columns, read_json
from replication.studies.job_training.certificates import describe_classes
from replication.studies.job_training.design import build_dictionary
from replication.studies.job_training.representers import fit_representers
from replication.studies.job_training.samples import trim
from tests.job_training import CHECKPOINTS, published_design, published_folds, raw_files


@pytest.mark.parametrize(
    ("sample", "kept", "deviance", "converged"),
    [
        ("nsw", [439, 435, 364], 342.2226, False),
        ("psid", [1029, 1805, 2521], 2757.9156, True),
        ("cps", [7872, 13511, 13634], 22123.3519, False),
    ],
)
def test_trimming_folds_and_riesz_coefficients_are_the_authors(tmp_path, sample, kept, deviance, converged):
    trimming, dictionary, rho = (tmp_path / name for name in ("trimming.csv", "dictionary.csv", "rho.csv"))
    trim(*raw_files(sample), trimming, tmp_path / "trimming.json")
    logits = read_json(tmp_path / "trimming.json")["logits"]
    assert [logit["kept"] for logit in logits] == kept
    assert (round(logits[2]["deviance"], 4), logits[2]["converged"]) == (deviance, converged)

    for spec in (1, 2):
        build_dictionary(*raw_files(sample), trimming, spec, 1, dictionary)
        for column in ("row", "fold"):
            assert np.array_equal(read_columns(dictionary)[column], published_folds(sample)[column])
        fit_representers(dictionary, rho, tmp_path / "alpha.csv")
        expected = pd.read_csv(CHECKPOINTS / "riesz.csv").query("sample == @sample and spec == @spec")
        expected = expected.pivot(index="column", columns="fold", values="rho")
        np.testing.assert_allclose(pd.read_csv(rho, index_col="term"), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("sample", ["nsw", "psid", "cps"])
def test_the_redundant_columns_are_the_squares(sample):
    pairs = [
        group["names"] for group in describe_classes(published_design(sample, 2)) if len(group["names"]) > 1
    ]
    squared = ["age", "education", "re74", "re75", *(["treatment*education"] if sample != "psid" else [])]
    assert pairs == [[name, f"{name}^2"] for name in squared]
