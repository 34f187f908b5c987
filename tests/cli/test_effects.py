import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure

from replication import CausalForest, PolicyTree, plots
from replication.cli.main import main

ROWS = 600
random = np.random.default_rng(0)
HOSTILE = "<b>$x_^$ & 5%"
DATA = pd.DataFrame({HOSTILE: random.normal(size=ROWS), "region": random.choice(["north", "south"], ROWS)})
OFFERED, NORTH = random.random(ROWS) < 0.5, (DATA["region"] == "north").to_numpy()
TREATMENTS = {
    "binary": OFFERED * 1,
    "instrumented": OFFERED * (random.random(ROWS) < 0.8) * 1,
    "dose": random.normal(size=ROWS).round(2),
    "arms": np.where(OFFERED, random.choice(["=cash", "advice"], ROWS), "none"),
    "codes": OFFERED + 1,
}
NOISE = DATA[HOSTILE] + random.normal(size=ROWS) / 2


def run(folder, kind, *arguments):
    w = TREATMENTS[kind]
    data = DATA.assign(
        w=w, y=NOISE + (OFFERED if kind == "arms" else w - (kind == "codes")) * (4 * NORTH - 1)
    )
    data.assign(**{"z": OFFERED} if kind == "instrumented" else {}).to_csv(folder / "data.csv", index=False)
    options = f"--outcome y --treatment w --trees 40 --cores 1 --quiet --out {folder / 'out'}"
    return main(["effects", str(folder / "data.csv"), *options.split(), *arguments])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "estimator"),
    [
        ("binary", "CausalStack"),
        ("instrumented", "InstrumentalForest"),
        ("dose", "CausalStack"),
        ("arms", "MultiArmForest"),
    ],
)
def test_each_kind_of_treatment_gets_its_estimator_and_a_whole_report(kind, estimator, tmp_path, capsys):
    assert run(tmp_path, kind, "--by", "Region", *["--instrument", "z"] * (kind == "instrumented")) == 0
    printed, out = capsys.readouterr().out, tmp_path / "out"
    assert f"Estimator: {estimator}" in printed and "left out" not in printed
    lower, upper = re.search(r"95% interval (\S+) to ([^)]+)", printed).groups()
    assert float(lower) < (4 * NORTH - 1).mean() < float(upper)
    assert re.search(r"groups of region, the effect( of \S+)? differs", printed)
    effects = pd.read_csv(out / "effects.csv")
    assert effects["row"].tolist() == [*range(1, ROWS + 1)] and effects.columns[1].startswith("effect")
    assert np.corrcoef(effects.iloc[:, 1], NORTH)[0, 1] > 0.9
    page = (out / "report.html").read_text()
    assert "<b>" not in page and "left out" not in page and page.count("data:image/png") >= 5
    assert "Whom to treat" not in page and "is better" not in printed
    if shutil.which("pdflatex") and kind == "arms":
        paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
        subprocess.run(["pdflatex", "-halt-on-error", paper], cwd=out, check=True, capture_output=True)


@pytest.mark.slow
def test_a_rule_may_seek_a_low_outcome_and_two_codes_are_arms(tmp_path, capsys):
    assert run(tmp_path, "codes", "--baseline", "1", "--minimise", "--rule-on", "region") == 0
    assert "effect of w = 2 against w = 1" in capsys.readouterr().out
    assert re.search(r"region is south\s*& w = 2", (tmp_path / "out" / "tables.tex").read_text())


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("binary", ["--by", "height"], "height"),
        ("binary", ["--by", "y"], "cannot use the outcome"),
        ("arms", ["--baseline", "loan"], "--baseline must be one of"),
        ("arms", ["--instrument", HOSTILE], "cannot identify"),
        ("arms", ["--dose"], "--dose needs numbers"),
        ("arms", ["--drop-arm", "none", "advice"], "at least two arms"),
        ("arms", ["--propensity", "0.5"], "for each arm"),
        ("arms", ["--propensity", "none=.5", "advice=.5", "=cash=.5"], "add up to one"),
        ("codes", [], "Name one of '1', '2' with --baseline"),
        ("dose", ["--cost", "1"], "--cost asks for a rule, which needs arms"),
        ("dose", ["--target", "treated"], "--target must be all or overlap"),
        ("binary", ["--cost", "0", "--instrument", "region"], "--cost cannot be used with --instrument"),
        ("binary", ["--propensity", "0.9"], "a mean chance of 0.90"),
        ("binary", ["--propensity", "50"], "between 0 and 1"),
        ("binary", ["--weights", HOSTILE], "must be positive or zero"),
        ("binary", ["--unit", "region"], "both --unit and --time"),
        ("binary", ["--strata", "w"], "--strata cannot use the treatment"),
    ],
)
def test_a_mistake_is_named_before_any_work(kind, arguments, message, tmp_path, capsys):
    assert run(tmp_path, kind, *arguments) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_anothers_report_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("mine")
    assert run(tmp_path, "binary") == 2 and "did not write" in capsys.readouterr().err


@pytest.mark.slow
def test_plots_draw_the_numbers_on_the_axes_given():
    forest = CausalForest(n_estimators=40, random_state=0).fit(DATA, NOISE + OFFERED * NORTH, OFFERED)
    found, rate, before = forest.group_effects(HOSTILE), forest.rate(NORTH), dict(rcParams)
    drawn = {}
    for plot, *arguments in [
        (plots.groups, found),
        (plots.qini, rate),
        (plots.distribution, forest),
        (plots.along, forest, HOSTILE),
        (plots.importance, forest),
        (plots.balance, forest),
        (plots.policy, PolicyTree().fit(DATA, forest.rewards())),
    ]:
        drawn[plot] = axes = Figure().subplots()
        assert plot(*arguments, ax=axes) is axes
        axes.figure.draw_without_rendering()  # the name would be invalid as mathematics
    np.testing.assert_array_equal(drawn[plots.groups].lines[0].get_xdata(), found.table["estimate"])
    assert drawn[plots.qini].lines[0].get_ydata()[5] == rate.toc["estimate"][0.5] / 2
    assert sum(bar.get_height() for bar in drawn[plots.distribution].patches) == ROWS
    gap = abs(DATA[HOSTILE][OFFERED].mean() - DATA[HOSTILE][~OFFERED].mean()) / DATA[HOSTILE].std()
    assert np.isclose(drawn[plots.balance].lines[0].get_xdata(), gap).any()
    assert dict(rcParams) == before
