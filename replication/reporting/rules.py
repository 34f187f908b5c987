"""Whom to treat, for a user who has said which way is better."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from replication import plots
from replication.inference.tables import estimate_frame, estimate_table, in_words
from replication.inputs.covariates import read_covariates
from replication.policy.tree import PolicyTree
from replication.reporting.findings import Drawing, Findings
from replication.reporting.fits import Fit
from replication.reporting.request import Request
from replication.reporting.variation import varying_arms

_SECTION = "Whom to treat"
_MOST_UNASKED_WORK = 3e8
"""Columns squared, times rows, times ordered pairs of actions: a few seconds' search for a rule."""


def report_rule(found: Findings, fit: Fit, request: Request) -> None:
    aim = {"cost": request.cost or 0.0, "minimise": request.minimise}
    rewards, weight = fit.scored.rewards(**aim).fillna(0), fit.study.rows.weight
    best = rewards.columns[np.argmax(weight @ rewards.to_numpy())]
    # On all rows, so that these gains are the printed effects or their differences.
    gains = fit.scored.policy_value(pd.Series(best, rewards.index), **aim).table.drop(best)
    rival = gains["estimate"].idxmin()
    verdict = f"the best single choice is {best} for everyone"
    if not (gains["lower"] > 0).all():
        verdict = f"no single choice is clearly best. The estimates favour {best} for everyone"
    found.say(
        f"If {'lower' if request.minimise else 'higher'} {fit.study.outcome} is better and treatment costs "
        f"{aim['cost']:g}, {verdict}. Over {rival} for everyone, it gains "
        f"{in_words(gains.loc[rival])} per row."
    )
    columns = fit.study.columns("rule_on") if request.rule_on else fit.study.covariates
    if columns.columns.empty:
        return
    width, actions = len(read_covariates(columns).layout.names), rewards.shape[1]
    if not request.rule_on and width**2 * len(columns) * actions * (actions - 1) > _MOST_UNASKED_WORK:
        found.say(
            "Treatment rule left out: a search of all covariates would be slow. Name some with --rule-on."
        )
        return
    value = fit.scored.policy_value(PolicyTree(n_jobs=request.cores, verbose=False), columns, **aim)
    if (value.shares > 0).sum() == 1:
        found.say("The search for a rule found no reason to treat some rows differently from others.")
        return
    line = value.table.loc[best]
    verdict = "gains"
    if line["lower"] <= 0:
        verdict = f"is {'worse' if line['upper'] < 0 else 'not clearly better'}: it gains"
    found.say(f"Against {best} for everyone, a rule of depth 2 {verdict} {in_words(line)} per held-out row.")
    caption = "The rule, learned on half of the rows." + " It may be fitted to noise." * bool(
        line["lower"] <= 0
    )
    rule, table = replace(value, table=value.table.loc[[best]]).summary().blocks
    found.add(_SECTION, Drawing(partial(plots.policy, value.policy), caption, 7), rule, table)


def report_targeting(found: Findings, fit: Fit, request: Request) -> None:
    """The curves rank rows from the highest effect down, which suits one treatment and a high outcome."""
    if request.minimise or varying_arms(fit) != [None]:
        return
    rate = fit.scored.rate()
    notes = "Priorities were learned on some rows, and judged on the other half."
    found.add(
        _SECTION,
        estimate_table("Gain from treating by predicted effect", estimate_frame({"AUTOC": rate}), notes),
        Drawing(partial(plots.toc, rate), "The targeting curve, with pointwise 95% intervals."),
        Drawing(partial(plots.qini, rate), "The Qini curve, with pointwise 95% intervals."),
    )
