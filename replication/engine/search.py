"""Choosing a node's split: label its rows, draw candidates, and search them eight at a time."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.compiled.jit import inlined
from replication.compiled.lane_memory import Packed, gather, keep_rolled, load, store
from replication.compiled.lanes import WIDTH, filled, floats
from replication.engine.gains import LEAST_GAIN, UNDISCOUNTED, Split, better, summarise
from replication.engine.large_nodes import search_by_bins
from replication.engine.model import Model
from replication.engine.rows import Data, Rows
from replication.engine.sampling import TreeSample, draw_candidate_count, shuffle_front
from replication.engine.small_nodes import MOST_ROWS, best_lane, search_by_ranking, search_by_sorting
from replication.engine.workspace import TreeInputs, Workspace

UNSCREENED = -1
"""The size of a tree's shortlist before its root has been screened."""
_MOST_RANKED = 3
"""With more candidates than this, one sorting network for all was faster on the benchmark shapes."""


@inlined
def _list_candidates(
    classes: NDArray[np.uint32], drawn: int, twins: NDArray[np.int32], columns: NDArray[np.int32]
) -> int:
    """List and count the columns of the first `drawn` classes. Unused lanes repeat the first, and so lose."""
    count = 0
    for place in range(drawn):
        keep_rolled()
        twin = twins[classes[place]]
        columns[uint64(count)], columns[uint64(count + 1)] = classes[place], twin
        count += 1 + (twin >= 0)
    store(columns, count, filled(classes[0]))
    return count


@inlined
def _best_split(
    codes: Packed, rows: Rows, model: Model, count: int, least_gain: np.float32, work: Workspace
) -> Split:
    """Score the listed candidates, and find the best admissible split. Its candidate is -1 if there is none."""
    node = summarise(work.labels, len(rows), model)
    best = Split(least_gain, int64(-1), int64(0))
    for first in range(0, count, WIDTH):
        width = min(count - first, WIDTH)
        if len(rows) <= MOST_ROWS and width <= _MOST_RANKED:
            for candidate in range(first, count):
                column = work.candidates[candidate]
                gain, code = search_by_ranking(codes, rows, work.labels, node, column, work.sorting)
                work.scores[candidate] = gain * np.float32(work.discounts[column] / UNDISCOUNTED)
                best = better(best, work.scores[candidate], candidate, code)
        elif len(rows) <= min(MOST_ROWS, 8 * (width + 1)):
            eight = load(work.candidates, first)
            gains, top_codes = search_by_sorting(codes, rows, work.labels, node, eight, work.sorting)
            gains = gains * (floats(gather(work.discounts, eight, 0)) / UNDISCOUNTED)
            best = best_lane(best, gains, top_codes, first)
            store(work.scores, first, gains)
        else:
            store(work.scores, first, filled(0.0))
            columns = work.candidates[first : first + width]
            best = search_by_bins(
                codes,
                rows,
                work.labels,
                node,
                columns,
                first,
                best,
                work.scores,
                work.discounts,
                work.binning,
            )
    return best


@inlined
def choose_split(
    training: TreeInputs, data: Data, model: Model, rows: Rows, kept: int, sample: TreeSample, work: Workspace
) -> tuple[int, int]:
    """The column and code at which to split a node. The column is -1 if the node is a leaf.

    The first `kept` classes are offered besides those drawn. If `kept` is `UNSCREENED`, every class is scored
    and none is chosen.
    """
    if not model.relabel(rows, data, work.seen, work.labels):
        return -1, 0
    drawn = classes = len(work.classes)
    least_gain = np.float32(np.inf)
    if kept != UNSCREENED:
        drawn = min(kept + draw_candidate_count(sample.stream, training.candidate_counts), classes)
        shuffle_front(sample.stream, work.classes, kept, drawn, classes)
        least_gain = LEAST_GAIN
    if drawn == 0:
        return -1, 0
    count = _list_candidates(work.classes, drawn, training.twins, work.candidates)
    best = _best_split(data.codes, rows, model, count, least_gain, work)
    if best.candidate < 0:
        return -1, 0
    return work.candidates[best.candidate], best.code
