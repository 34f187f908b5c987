import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from replication.frames import read_frame, write_frame
from replication.project import DATA
from replication.rcompat.forest import OriginalForest
from replication.rcompat.generator import r_generator
from replication.studies.robustness.claims import judge
from replication.studies.robustness.report import section
from replication.studies.robustness.trimming import converged_logit
from replication.studies.robustness.verification import verify
from tests.job_training import snakemake

pytestmark = pytest.mark.slow


def test_the_target_runs_and_class_sampling_changes_nothing(tmp_path):
    tiny = ["samples=[nsw]", "specs=[1]", "seeds=[1,2]", "trees=10", "robustness={seeds: 3, fold_splits: 1}"]
    snakemake(tmp_path, "robustness", "--config", *tiny)
    findings = verify(tmp_path / "results", DATA)
    assert (findings.source.split()[0], findings.failures) == ("fresh", [])
    assert section(tmp_path / "results").title == "Robustness"

    fits = read_frame(tmp_path / "results/robustness/fits.csv")
    reduced = fits[fits["variant"] == "reduced_default"].groupby("scenario")["sign_changes"].max()
    assert reduced.pop("classes") == 0
    assert (reduced > 0).all()
    assert fits.query("variant == 'full' and seed == 1 and scenario != 'bypassed'")["atet"].is_unique
    assert round(fits["experimental_atet"][0]) == 1794  # Dehejia and Wahba (1999)


def test_the_shipped_table_is_rebuilt_and_an_edit_is_caught(tmp_path):
    assert verify(tmp_path, DATA).failures == []
    folder = shutil.copytree(DATA / "robustness", tmp_path / "robustness")
    fits = read_frame(folder / "fits.csv")
    fits.loc[fits["scenario"] == "sklearn", "atet"] *= -1
    write_frame(folder / "fits.csv", fits)
    assert [check.name for check in verify(tmp_path, DATA).failures] == [str(folder / "verdicts.csv")]


@pytest.mark.parametrize(
    ("negative", "verdict"), [(1, "holds"), (2, "weakens"), (10, "weakens"), (11, "fails")]
)
def test_verdicts_follow_the_stated_rule(negative, verdict):
    fits = pd.DataFrame({"atet": np.where(np.arange(20) < negative, -1.0, 1.0)}).assign(
        change="c", scenario="s", sample="nsw", spec=1, variant="full", se=1.0,
        atet_change=np.nan, sign_changes=np.nan, significance_changes=np.nan,
    )  # fmt: skip
    verdicts = judge(fits, read_frame(DATA / "published/cns_estimates.csv")).set_index("claim")["verdict"]
    assert (verdicts["positive"], verdicts["signs"]) == (verdict, "not checked")


def test_the_converged_logit_is_statsmodels_unless_rows_are_separated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    treated = x[:, 0] + rng.logistic(size=300) > 1
    expected = sm.Logit(treated, sm.add_constant(x)).fit(disp=False).predict()
    np.testing.assert_allclose(converged_logit(x, treated)[0], expected, atol=1e-8)
    only_controls = ~treated & (x[:, 1] > 1)
    _, facts = converged_logit(np.column_stack([x, only_controls]), treated)
    assert facts == {"separated_rows": only_controls.sum(), "converged": False}


def test_bypassing_stray_leaves_keeps_other_rows_outcomes_out():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(1, 3, 400), rng.integers(1, 50, 400)]) * 1.0
    y = np.where(x[:, 0] == 1, 0.7, 10.3)
    forest = OriginalForest(50, 2, r_generator(1)).fit(x, y)
    query = np.array([[1.0, -1.0], [2.0, -1.0]])  # left of the leftover threshold, zero
    assert np.abs(forest.predict(query) - [0.7, 10.3]).max() > 0.1
    np.testing.assert_allclose(forest.bypass_stray_rows().predict(query), [0.7, 10.3])
