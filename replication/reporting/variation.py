"""How the effect varies: between the user's groups, and with the covariates if held-out rows bear that out."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from replication import plots
from replication.forest.multi_arm import MultiArmForest
from replication.inference.groups import GroupEffects
from replication.inference.tables import stated_p
from replication.reporting.findings import LEVEL, Drawing, Findings, panel_lines
from replication.reporting.fits import Fit

_SECTION = "How the effect varies"


def _subject(fit: Fit, arm: Any, suffix: str) -> str:
    return "the effect" + f" of {arm}" * (arm is not None) + f" on {fit.study.outcome}" * bool(suffix)


def report_groups(found: Findings, fit: Fit, by: pd.Series, suffix: str) -> None:
    target = {} if fit.study.panel else {"target": fit.target}
    _report(found, fit, fit.scored.group_effects(by, **target), f"the groups of {by.name}", suffix)


def _report(found: Findings, fit: Fit, groups: GroupEffects, basis: str, suffix: str) -> list[Any]:
    """Returns the arms whose effect differs."""
    tests = dict(groups.p_value) if isinstance(groups.p_value, pd.Series) else {None: groups.p_value}
    for arm, p in tests.items():
        subject = _subject(fit, arm, suffix)
        if pd.isna(p):
            found.say(f"Between {basis}, the data are too thin to test whether {subject} differs.")
        else:
            doubt = "there is no clear evidence that " * bool(p >= LEVEL)
            found.say(f"Between {basis}, {doubt}{subject} differs ({stated_p(p)}).")
    effects, *profiles = groups.summary().blocks
    lines = len(groups.table) + 2 * (len(tests) - 1)
    drawing = Drawing(partial(plots.groups, groups), f"Effects by {groups.table.index.names[-1]}.", lines)
    found.add(_SECTION + suffix, effects, drawing, *profiles)
    return [arm for arm, p in tests.items() if p < LEVEL]


def varying_arms(fit: Fit) -> list[Any]:
    """Those whose predicted effects may be more than noise. A stack judges that itself, but a forest does not."""
    effects = fit.scored.record.held_out_effects()
    arms = [
        arm
        for arm, values in zip(fit.scored.record.contrasts, effects.T.to_numpy(), strict=True)
        if np.ptp(values)
    ]
    arms = [arm for arm in arms if arm in fit.arms]
    if not arms or not isinstance(fit.model, MultiArmForest):
        return arms
    tests = fit.scored.only(arms).calibration_test()["p"].xs("differential", level=-1)
    return [arm for arm in arms if tests.get(arm, 1) < LEVEL / len(arms)]


def report_variation(found: Findings, fit: Fit, suffix: str) -> None:
    if fit.study.covariates.columns.empty:
        return
    arms = varying_arms(fit)
    if steady := [arm for arm in fit.arms if arm not in arms]:
        subject = _subject(fit, " or ".join(steady) if arms else "any arm" if steady[0] else None, suffix)
        rows = "effects.csv gives every row the same"
        if isinstance(fit.model, MultiArmForest):
            rows = "the differences between rows in effects.csv may be noise"
        elif fit.study.instruments is None and fit.target != "overlap":
            rows += ": the average where treatment varies"
        found.say(f"A search of all covariates finds no clear variation in {subject}, so {rows}.")
    if not arms:
        return
    groups = fit.scored.only(arms).group_effects(target=fit.target)
    if not (arms := _report(found, fit, groups, "quartiles of the predicted effect", suffix)):
        found.say(
            f"So the differences between rows in effects.csv may be noise{suffix.replace(':', ' for', 1)}."
        )
        return
    scored, shares, lines = fit.scored.only(arms), fit.model.importance(), panel_lines(len(arms))
    blocks = [Drawing(partial(plots.distribution, scored), "Each row's held-out effect.", lines)]
    if shares.any():
        name = fit.model.source_column(int(shares.argmax()))
        leading = "The covariates that matter most for predicting the effect. They need not be its causes."
        along = (
            f"The effect along {name}. As that was chosen from these data, the differences may be overstated."
        )
        blocks += [
            Drawing(partial(plots.importance, fit.model), leading, min(len(shares), 15)),
            Drawing(partial(plots.along, scored, name, target=fit.target), along, lines),
        ]
    found.add(_SECTION + suffix, *blocks)
