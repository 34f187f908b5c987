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
from replication.inference.analysis import CLEAR_GAP, Analysis
from replication.inference.estimate import Estimate
from replication.inference.grouping import dealt_blocks
from replication.inference.residuals import ONE_TREATMENT
from replication.inference.tables import estimate_frame, estimate_table
from replication.inference.variance import Moments, solve_average
from replication.inputs.covariates import as_table
from replication.inputs.options import one_of
from replication.inputs.rows import RowDesign, as_column
from replication.inputs.treatment import read_expectation
from replication.rendering.summary import Summarised, Summary

_POLICY_STREAM = 6


class Rewards(NamedTuple):
    """The used rows by actions, of which the first is the baseline."""

    actions: list[Any]
    values: Floats
    reach: Floats
    """The factor by which the row's error enters each reward."""

    def gain(self, chosen: Indices | int, rival: int, weight: Floats, cluster: Indices | None) -> Moments:
        """Of the `chosen` actions over giving everyone the `rival`."""
        rows = np.arange(len(weight))
        totals, reach = (weight * (part[rows, chosen] - part[:, rival]) for part in (self.values, self.reach))
        return Moments(totals, weight, reach, cluster)


@dataclass(frozen=True, repr=False)
class PolicyValue(Summarised, Estimate):
    """An `Estimate` of a rule's gain per row, net of costs, over giving everyone the baseline.

    Attributes
    ----------
    table : DataFrame
        The gain over giving everyone each action: `estimate`, `se`, `lower`, `upper` and `p`.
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
        return Summary([*rules, estimate_table("Gain from the rule", self.table, notes)])


class PolicyAnalysis(Analysis):
    def _rewards(self) -> Rewards:
        raise NotImplementedError

    def _in_sample_prediction(self) -> Floats:
        """What `predict` gives for the training X."""
        raise NotImplementedError

    def _costs(self, cost: Any, actions: list[Any]) -> Floats:
        rows = self._sampled()[0]
        by_action = cost if isinstance(cost, Mapping) else dict.fromkeys(actions[1:], cost)
        if unknown := [action for action in by_action if action not in actions]:
            raise ValueError(f"cost names {unknown[0]!r}, but the actions are {actions}")
        costs = np.zeros((len(rows.weight), len(actions)))
        for action, given in by_action.items():
            rows.check_aligned(cost=given)
            costs[:, actions.index(action)] = read_expectation(
                0 if given is None else given, "cost", len(costs)
            )
        return costs[rows.used]

    def _net_rewards(self, cost: Any, minimise: bool) -> Rewards:
        rewards, sign = self._rewards(), -1 if one_of(minimise, "minimise", (True, False)) else 1
        return rewards._replace(values=sign * rewards.values - self._costs(cost, rewards.actions))

    def rewards(self, cost: Any = 0.0, *, minimise: bool = False) -> pd.DataFrame:
        """Each training row's doubly robust outcome under each action, for a `PolicyTree`.

        Parameters
        ----------
        cost : number, one for each row, or a dict of these by action
            In the units of the outcome. Without a dict, every action but the baseline has this cost.
        minimise : bool
            Whether a low outcome is the better one. The reward is then its negative, less the cost.

        Returns
        -------
        DataFrame
            A column for each arm, or "control" and "treated". NaN in rows of weight zero.
        """
        rows, rewards = self._sampled()[0], self._net_rewards(cost, minimise)
        values = np.full((len(rows.weight), len(rewards.actions)), np.nan)
        values[rows.used] = rewards.values
        return pd.DataFrame(values, rows.labels, rewards.actions)

    def policy_value(
        self, policy: Any, X: Any = None, *, cost: Any = 0.0, minimise: bool = False
    ) -> PolicyValue:
        """What a rule gains over giving everyone the same action, judged on rows that it was not learned from.

        Parameters
        ----------
        policy : an unfitted PolicyTree, or one action for each training row
            A tree is learned on half of the rows or clusters, and judged on the other half. Actions are judged on
            all rows, so they must be fixed beforehand or learned from other data. They are names of `rewards`'
            columns or, for one treatment, true and false.
        X : table, optional
            For a tree, the columns that it may use, with a row for each training row.
        cost, minimise
            As in `rewards`.

        Returns
        -------
        PolicyValue
        """
        (rows, seed), rewards = self._sampled(), self._net_rewards(cost, minimise)
        if hasattr(policy, "fit"):
            blocks = dealt_blocks(rows, 2, np.random.default_rng([seed, _POLICY_STREAM]))
            learned, chosen = _learned(policy, X, rewards, rows, blocks == 0)
            judged = blocks == 1
        else:
            learned, chosen, judged = None, _read_actions(policy, rewards.actions, rows), rows.used
            self._refuse_own_rule(chosen, self._costs(cost, rewards.actions), -1 if minimise else 1)
        weight, cluster = (rows.weight * judged)[rows.used], rows.cluster if rows.clustered else None
        gains = {}
        for rival, action in enumerate(rewards.actions):
            differs = (chosen != rival) @ weight > 0
            gains[action] = (
                solve_average(rewards.gain(chosen, rival, weight, cluster)) if differs else Estimate(0, 0)
            )
        shares = pd.Series(
            np.bincount(chosen, weight, len(gains)) / weight.sum(), rewards.actions, name="share"
        )
        first, table = gains[rewards.actions[0]], estimate_frame(gains, "Against giving all")
        return PolicyValue(first.estimate, first.se, table, shares, learned, judged, df=first.df)

    def _refuse_own_rule(self, chosen: Indices, costs: Floats, sign: int) -> None:
        used = self._sampled()[0].used
        for predicted in (self.oob_prediction_, self._in_sample_prediction()) if np.ptp(chosen) else ():
            gains = sign * np.column_stack([np.zeros(len(used)), predicted])[used] - costs
            tight = np.diff(np.sort(gains))[:, -1].min() < CLEAR_GAP * np.ptp(gains) / 2
            if tight and (gains.argmax(axis=1) == chosen).all() and not self._follow_a_covariate(chosen):
                raise ValueError(
                    "policy follows this estimator's own predictions for its training rows, so its value would be "
                    "overstated. Pass a PolicyTree, or actions that were learned from other rows"
                )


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
    if actions == ONE_TREATMENT:
        places |= {False: 0, True: 1}
    chosen = column.map(places.get)
    if chosen.hasnans:
        raise ValueError(f"policy holds {column[chosen.isna()].iloc[0]!r}, but the actions are {actions}")
    return chosen.to_numpy(np.intp)
