import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from replication.debiased.dictionary import counterfactual_stack
from replication.files import read_json, write_json
from replication.frames import read_frame, write_frame
from replication.project import DATA
from replication.rcompat.forest import OriginalForest
from replication.rcompat.generator import r_generator
from replication.studies import authenticity, staleness
from replication.studies.checks import Findings
from replication.studies.robustness.claims import judge
from replication.studies.robustness.refits import check_refits
from replication.studies.robustness.scenarios import COARSENINGS
from replication.studies.robustness.trimming import converged_logit
from replication.studies.robustness.verification import verify
from tests.job_training import published_design, snakemake

pytestmark = pytest.mark.slow


def test_the_target_runs_and_class_sampling_changes_nothing(tmp_path):
    tiny = ["samples=[nsw]", "specs=[2]", "seeds=[1,2]", "trees=10", "robustness={seeds: 3, fold_splits: 1}"]
    snakemake(tmp_path, "robustness", "--config", *tiny)
    findings = verify(tmp_path / "results", DATA, refit=True)
    assert (findings.origin, findings.failures) == ("fresh", [])
    assert sum(check.group == "Refits" for check in findings.checks) == 8
    for files in (authenticity.verify(tmp_path / "results"), staleness.verify(tmp_path / "results")):
        assert (files.failures, files.unchecked, files.notes) == ([], [], [])

    fits = read_frame(tmp_path / "results/robustness/fits.csv")
    reduced = fits[fits["variant"] == "reduced_default"].groupby("scenario")["sign_changes"].max()
    assert reduced.pop("classes") == 0
    assert (reduced > 0).all()
    first = fits.query("seed == 1 and scenario != 'bypassed'").set_index(["variant", "scenario"])["atet"]
    assert first["full"].drop("coarsenings").is_unique
    assert first["full", "coarsenings"] == first["full", "published"]
    assert first["reduced_default"].is_unique
    assert round(fits["experimental_atet"][0]) == 1794  # Dehejia and Wahba (1999)

    fits.loc[fits["scenario"] == "corrected", "se"] += 0.001
    write_frame(tmp_path / "results/robustness/fits.csv", fits)
    failures = verify(tmp_path / "results", DATA, refit=True).failures
    assert [check.name for check in failures if check.group == "Refits"] == ["corrected/nsw/spec2"]
    named = {check.name for check in staleness.verify(tmp_path / "results").failures}
    assert str(tmp_path / "results/robustness/fits.csv") in named


def test_shipped_fits_come_from_this_code():
    shipped, findings = DATA / "robustness", Findings("Robustness")
    cases = [(name, "nsw", 2) for name in ("classes", "corrected", "coarsenings")]
    check_refits(
        findings, read_frame(shipped / "fits.csv"), cases, read_json(shipped / "settings.json"), DATA
    )
    assert [check.passed for check in findings.checks] == [True] * 3


@pytest.mark.parametrize("sample", ["nsw", "psid", "cps"])
def test_each_extra_covariate_is_a_threshold_of_another(sample):
    design = published_design(sample, 2)
    columns = dict(zip(design.names, counterfactual_stack(design.covariates).T, strict=True))
    for coarse, fine in COARSENINGS.items():
        low, high = (columns[fine][columns[coarse] == level] for level in np.unique(columns[coarse]))
        assert high.max() < low.min()


def test_results_from_before_the_coarsenings_were_added_still_verify(tmp_path):
    folder = shutil.copytree(DATA / "robustness", tmp_path / "robustness")
    for name in ("fits.csv", "verdicts.csv"):
        write_frame(folder / name, read_frame(folder / name).query("change != 'Coarsenings removed'"))
    assert verify(tmp_path, DATA).failures
    settings = read_json(folder / "settings.json")
    del settings["scenarios"]
    write_json(folder / "settings.json", settings)
    findings = verify(tmp_path, DATA)
    assert (findings.failures, findings.unchecked) == ([], [])


@pytest.mark.parametrize(
    ("kept", "settings"),
    [
        ("sample != 'cps'", lambda full: {"samples": ["nsw", "psid"]}),
        ("scenario != 'sklearn'", lambda full: {"scenarios": sorted(set(full["scenarios"]) - {"sklearn"})}),
        ("scenario != 'folds11'", lambda full: {"robustness": {"seeds": 20, "fold_splits": 9}}),
        (
            "scenario != 'corrected' or seed < 20",
            lambda full: {"robustness": {"seeds": 19, "fold_splits": 10}},
        ),
        ("seed > 0", lambda full: {"trees": 999}),
    ],
)
def test_a_study_short_of_its_full_size_in_any_way_is_partial(tmp_path, kept, settings):
    folder = shutil.copytree(DATA / "robustness", tmp_path / "robustness")
    fits, full = read_frame(folder / "fits.csv").query(kept), read_json(folder / "settings.json")
    write_frame(folder / "fits.csv", fits)
    write_frame(folder / "verdicts.csv", judge(fits, read_frame(DATA / "published/cns_estimates.csv")))
    write_json(folder / "settings.json", full | settings(full))
    findings = verify(tmp_path, DATA)
    assert (findings.failures, len(findings.unchecked)) == ([], 1)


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
