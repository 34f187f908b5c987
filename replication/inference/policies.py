"""The rewards of actions, and what a rule for choosing among them is worth."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Indices, Mask
from replication.inference.assignment import ONE_TREATMENT
from replication.inference.averages import row_scores
from replication.inference.estimate import Estimate
from replication.inference.grouping import dealt_blocks
from replication.inference.guard import refuse_own_predictions
from replication.inference.record import ScoreRecord
from replication.inference.tables import estimate_frame, estimate_table
from replication.inference.variance import Moments, solve_average
from replication.inputs.covariates import as_table
from replication.inputs.options import one_of
from replication.inputs.rows import RowDesign, as_column
from replication.inputs.treatment import read_expectation
from replication.rendering.summary import Summarised, Summary
from replication.streams import Stream

_FEW_DEGREES = 5
"""With fewer degrees of freedom, an interval is over 30% wider than a normal one."""


class Rewards(NamedTuple):
    """The used rows by actions, of which the first is the baseline."""

    actions: list[Any]
    values: Floats
    alpha: Floats
    """The factor by which the row's residual enters each reward."""
    inflation: Floats | float

    def gain(self, chosen: Indices | int, rival: int, weight: Floats, cluster: Indices | None) -> Moments:
        """Of the `chosen` actions over giving everyone the `rival`."""
        rows = np.arange(len(weight))
        totals, alpha = (weight * (part[rows, chosen] - part[:, rival]) for part in (self.values, self.alpha))
        return Moments(totals, weight, alpha, cluster, self.inflation)


@dataclass(frozen=True, repr=False)
class PolicyValue(Summarised, Estimate):
    """An `Estimate` of a rule's gain per row, net of costs, over giving everyone the baseline.

    Attributes
    ----------
    table : DataFrame
        The gain over giving everyone each action: `estimate`, `se`, `lower`, `upper`, `p`, and the interval's degrees
        of freedom `df`.
    shares : Series
        The share of the judged rows that the rule gives each action.
    policy : estimator or None
        The rule, if it was learned here.
    judged : array of bool
        The training rows on which it was judged.
    """

    table: pd.DataFrame = field(compare=False)
    shares: pd.Series = field(compare=False)
    policy: Any = field(compare=False)
    judged: Mask = field(compare=False)

    def summary(self) -> Summary:
        """The rule, if it can state itself, and its gains."""
        shares = ", ".join(f"{action} {share:.0%}" for action, share in self.shares.items())
        held_out = " that it was not learned from" * (self.policy is not None)
        notes = f"Per row and net of costs, on {self.judged.sum():,} rows{held_out}. It assigns: {shares}."
        rules = self.policy.summary().blocks if hasattr(self.policy, "summary") else []
        cautions = [
            f"The interval against {action} is wide for its standard error. The rule gives another action to "
            f"{1 - self.shares[action]:.1%} of the rows, and so few rows or clusters carry that gain that it has "
            f"{df:.1f} degrees of freedom."
            for action, df in self.table["df"].items()
            if df < _FEW_DEGREES
        ]
        table = estimate_table("Gain from the rule", self.table, " ".join([notes, *cautions]))
        return Summary([*rules, table])


def net_rewards(record: ScoreRecord, cost: Any, minimise: bool) -> Rewards:
    """The baseline's predicted outcome with its own rows' correction, and that plus each arm's score."""
    (rows, outcome, *_), sign = record.first, -1 if one_of(minimise, "minimise", (True, False)) else 1
    rows.require_binary("a policy")
    scores = [row_scores(record, arm) for arm in record.contrasts]
    effect = np.mean([split.outcome.effect for split in next(iter(record.contrasts.values()))], axis=0)
    baseline = outcome.baseline - rows.arms[0] * (scores[0] - effect)
    actions, alphas = [rows.names[0]], [-rows.arms[0] * record.alpha(next(iter(record.contrasts)), "all")]
    for arm, (contrast, *_) in record.contrasts.items():
        actions.append(contrast.assignment.names[1])
        alphas.append(contrast.assignment.arms[1] * record.alpha(arm, "all"))
    values = baseline[:, None] + np.column_stack([0 * baseline, *scores])
    return Rewards(
        actions,
        sign * values - _costs(cost, actions, record.rows),
        np.column_stack(alphas),
        record.first.scores("all").inflation,
    )


def _costs(cost: Any, actions: list[Any], rows: RowDesign) -> Floats:
    by_action = cost if isinstance(cost, Mapping) else dict.fromkeys(actions[1:], cost)
    if unknown := [action for action in by_action if action not in actions]:
        raise ValueError(f"cost names {unknown[0]!r}, but the actions are {actions}")
    costs = np.zeros((len(rows.weight), len(actions)))
    for action, given in by_action.items():
        rows.check_aligned(cost=given)
        costs[:, actions.index(action)] = read_expectation(0 if given is None else given, "cost", len(costs))
    return costs[rows.used]


def policy_value(record: ScoreRecord, policy: Any, X: Any, cost: Any, minimise: bool) -> PolicyValue:
    rows, rewards = record.rows, net_rewards(record, cost, minimise)
    if hasattr(policy, "fit"):
        blocks = dealt_blocks(rows, 2, Stream.POLICY.generator(record.seed))
        learned, chosen = _learned(policy, X, rewards, rows, blocks == 0)
        judged = blocks == 1
    else:
        learned, chosen, judged = None, _read_actions(policy, rewards.actions, rows), rows.used
        _refuse_own_rule(record, chosen, _costs(cost, rewards.actions, rows), -1 if minimise else 1)
    weight, cluster, gains = (rows.weight * judged)[rows.used], record.first.assignment.groups, {}
    for rival, action in enumerate(rewards.actions):
        differs = (chosen != rival) @ weight > 0
        gains[action] = (
            solve_average(rewards.gain(chosen, rival, weight, cluster)) if differs else Estimate(0, 0)
        )
    shares = pd.Series(np.bincount(chosen, weight, len(gains)) / weight.sum(), rewards.actions, name="share")
    first, table = gains[rewards.actions[0]], estimate_frame(gains, "Against giving all")
    table["df"] = [gain.df for gain in gains.values()]
    return PolicyValue(first.estimate, first.se, table, shares, learned, judged, df=first.df)


def _refuse_own_rule(record: ScoreRecord, chosen: Indices, costs: Floats, sign: int) -> None:
    """The commonest action should not be given just where it is predicted to lead all the others."""
    commonest = np.bincount(chosen).argmax()

    def leads(predicted: Floats) -> list[Floats]:
        gains = sign * np.column_stack([np.zeros(len(predicted)), predicted]) - costs
        return [gains[:, commonest] - np.delete(gains, commonest, axis=1).max(axis=1), *predicted.T]

    remedy = "Pass a PolicyTree, or actions that were learned from other rows"
    refuse_own_predictions(record, chosen == commonest, "policy", remedy, leads)


def _learned(policy: Any, X: Any, rewards: Rewards, rows: RowDesign, learning: Mask) -> tuple[Any, Indices]:
    """A copy of the policy fitted on the `learning` rows, and its choice for each used row."""
    try:
        check_is_fitted(policy)
    except NotFittedError:
        pass
    else:
        raise ValueError(
            "policy is already fitted. If it learned from these rows, its value would be overstated: pass an "
            "unfitted one. If it learned from others, pass policy.predict(X)"
        )
    if X is None:
        raise ValueError("a policy that is to be learned needs X, the columns that it may use")
    rows.check_aligned(X=X)
    if len(table := as_table(X)) != len(learning):
        raise ValueError(
            f"X must have one row for each of the {len(learning):,} rows, but has {len(table):,}"
        )
    values = pd.DataFrame(0.0, getattr(table, "index", range(len(table))), rewards.actions)
    values.loc[rows.used] = rewards.values
    fitted = clone(policy).fit(table, values, sample_weight=rows.weight * learning)
    return fitted, _read_actions(fitted.predict(table), rewards.actions, rows)


def _read_actions(given: Any, actions: list[Any], rows: RowDesign) -> Indices:
    rows.check_aligned(policy=given)
    column = as_column(given, "policy", len(rows.weight))[rows.used].astype(object)
    places = {action: place for place, action in enumerate(actions)}
    if tuple(actions) == ONE_TREATMENT:
        places |= {False: 0, True: 1}
    chosen = column.map(places.get)
    if chosen.hasnans:
        raise ValueError(f"policy holds {column[chosen.isna()].iloc[0]!r}, but the actions are {actions}")
    return chosen.to_numpy(np.intp)
