"""Treating rows in order of priority: who is selected, and what the order is worth (Yadlowsky et al. 2025)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.errors import NotIdentifiedError
from replication.inference.averages import row_scores
from replication.inference.estimate import Estimate
from replication.inference.grouping import require_blocks
from replication.inference.guard import refuse_own_predictions
from replication.inference.record import ScoreRecord
from replication.inference.variance import Moments, solve_average
from replication.inputs.options import whole_number
from replication.inputs.rows import finite_vector
from replication.streams import Stream

_SHARES = np.arange(1, 11) / 10
_HALF_SAMPLES = 200


@dataclass(frozen=True)
class Rate(Estimate):
    toc: pd.DataFrame = field(repr=False, compare=False)
    """By share treated: how far the average effect among the treated exceeds the overall one, with its error."""


def top_k(priorities: Floats, k: int) -> Indices:
    """The positions of the k highest priorities, best first. Ties go to the earlier row."""
    if whole_number(k, "k", 0) > len(priorities):
        raise ValueError(f"k must be at most the number of rows, {len(priorities):,}, got {k}")
    return np.argsort(-priorities, kind="stable")[:k]


def select(effects: Floats, k: int) -> Indices:
    if effects.ndim > 1:
        raise ValueError("select needs one treatment. With several arms, rank a column of predict()")
    chosen = top_k(effects, k)
    if 0 < k < len(effects) and np.ptp(effects) == 0:
        raise NotIdentifiedError(
            "there is no ranking, because every row has the same predicted effect",
            "Any choice of rows is as good",
        )
    return chosen


def _area_and_curve(scores: Floats, tie: Indices, weight: Floats, target: str) -> Floats:
    """The area under the targeting curve, then the curve at `_SHARES`. Rows come in order of priority."""
    if tie[0] == tie[-1]:
        return np.zeros(1 + len(_SHARES))
    weight = weight / weight.sum()
    shared = np.bincount(tie, weight * scores)[tie] / np.bincount(tie, weight)[tie]
    treated, gained = np.cumsum(weight), np.cumsum(weight * shared)
    curve = gained / treated - gained[-1]
    area = (weight * curve * (treated if target == "qini" else 1)).sum()
    on_grid = np.interp(_SHARES, np.r_[0, treated], np.r_[0, gained]) / _SHARES - gained[-1]
    return np.r_[area, on_grid]


def rate(record: ScoreRecord, priorities: Any, target: str, baseline: Any) -> Rate:
    rows, generator = record.rows, Stream.RATE.generator(record.seed)
    if None not in record.contrasts:
        raise ValueError("rate needs one treatment. With several arms, use policy_value")
    record.first.assignment.require_binary("rate")
    rows.check_aligned(priorities=priorities, baseline=baseline)
    scores, judged = rows.spread(row_scores(record, None)), rows.used
    if priorities is None:
        require_blocks(rows, 2)
        judged = judged & (generator.permutation(rows.units.max() + 1)[rows.units] % 2 == 0)
        rules = [record.predictor("rate needs priorities").refitted(rows.used & ~judged)]
    else:
        rules = [_read_priorities(record, priorities, "priorities")]
    if baseline is not None:
        rules.append(_read_priorities(record, baseline, "baseline"))
    rules, cluster = [rule[judged] for rule in rules], np.unique(rows.units[judged], return_inverse=True)[1]
    corrected = rows.clustered and not record.grf
    return _weighted_effect(scores[judged], rules, rows.weight[judged], cluster, target, generator, corrected)


def _read_priorities(record: ScoreRecord, given: Any, argument: str) -> Floats:
    priorities = finite_vector(given, argument, len(record.rows.weight))
    remedy = "Call rate() without them, or learn them from other rows"
    refuse_own_predictions(record, priorities[record.rows.used], argument, remedy)
    return priorities


def _weighted_effect(
    scores: Floats,
    rules: list[Floats],
    weight: Floats,
    cluster: Indices,
    target: str,
    generator: np.random.Generator,
    corrected: bool,
) -> Rate:
    """The rank-weighted average effect of one rule, or of the first less the second, with half-sample errors.

    If `corrected`, the interval allows for few or unequal clusters.
    """
    orders = [top_k(priorities, len(priorities)) for priorities in rules]
    ties = [np.unique(-priorities, return_inverse=True)[1] for priorities in rules]

    def evaluate(drawn: Mask) -> Floats:
        kept = [order[drawn[cluster[order]]] for order in orders]
        values = [
            _area_and_curve(scores[rows], tie[rows], weight[rows], target)
            for rows, tie in zip(kept, ties, strict=True)
        ]
        return values[0] - sum(values[1:])

    clusters = cluster.max() + 1
    half = np.arange(clusters) < clusters // 2
    estimate = evaluate(np.ones(clusters, bool))
    se = np.std([evaluate(generator.permutation(half)) for _ in range(_HALF_SAMPLES)], axis=0, ddof=1)
    df = np.inf
    if corrected:
        moments = Moments(weight * scores, weight, weight, cluster)
        mean = solve_average(moments)
        plain = np.linalg.norm(np.bincount(cluster, weight * (scores - mean.estimate))) / weight.sum()
        se, df = se * (mean.se / plain if plain else 1), mean.df
    curve = pd.DataFrame({"estimate": estimate[1:], "se": se[1:]}, pd.Index(_SHARES, name="share"))
    return Rate(float(estimate[0]), float(se[0]), curve, df=df)
