"""The original forest, step by step as docs/method.md states it. Slow, and shares no code with the package."""

from itertools import pairwise


def uniform(generator):
    return int(generator.randint(2**32, dtype="uint32")) * 2.3283064365386963e-10


def quick_order(values):
    """The indices that Singleton's quicksort sorts the values to."""
    order = list(range(len(values)))

    def value(i):
        return values[order[i]]

    def swap(i, j):
        order[i], order[j] = order[j], order[i]

    fraction, first, ranges = 0.375, True, [(0, len(values) - 1)]
    while ranges:
        i, j = ranges.pop()
        if not (j - i > 10 or i == 0 < j):
            order[i : j + 1] = sorted(order[i : j + 1], key=values.__getitem__)
            continue
        if first or (i == 0 and j - i <= 10):
            fraction = fraction + 0.0390625 if fraction < 0.5898437 else fraction - 0.21875
        first = False
        h = i + int((j - i) * fraction)
        if value(i) > value(h):
            swap(i, h)
        if value(j) < value(h):
            swap(j, h)
            if value(i) > value(h):
                swap(i, h)
        pivot, low, high = value(h), i, j
        while True:
            high = next(k for k in range(high - 1, -1, -1) if value(k) <= pivot)
            low = next(k for k in range(low + 1, len(values)) if value(k) >= pivot)
            if low > high:
                break
            swap(low, high)
        ranges += [(low, j), (i, high)] if high - i <= j - low else [(i, high), (low, j)]
    return order


def left_to_right_sum(values):
    total = 0.0
    for value in values:
        total += value
    return total


def choose_split(x, y, rows, mean, mtry, generator):
    """The (column, threshold) chosen or None, and the last column drawn."""
    count, total = len(rows), len(rows) * mean
    best, column_ties, threshold, chosen = 0.0, 1, 0.0, None
    undrawn = list(range(len(x[0])))
    for _ in range(mtry):
        pick = int(len(undrawn) * uniform(generator))
        column = undrawn[pick]
        undrawn[pick] = undrawn[-1]
        undrawn.pop()
        values = [x[row][column] for row in rows]
        if min(values) == max(values):
            continue
        top, ties, left, right = 0.0, 1, 0.0, total
        for k, (place, following) in enumerate(pairwise(quick_order(values)), start=1):
            left += y[rows[place]]
            right -= y[rows[place]]
            if values[following] > values[place]:
                gain = (left * left / k + right * right / (count - k)) - total * total / count
                midpoint = (values[place] + values[following]) / 2
                if gain > top:
                    top, threshold, ties = gain, midpoint, 1
                if gain == top:
                    ties += 1
                    if uniform(generator) < 1 / ties:
                        threshold = midpoint
        if top > best:
            best, chosen, column_ties = top, (column, threshold), 1
        if top == best:
            column_ties += 1
            if uniform(generator) < 1 / column_ties:
                chosen = column, threshold
    return chosen, column


def grow_tree(x, outcome, mtry, generator):
    """Nodes in order of creation, as dicts with `mean` and, for a split, `left`, `column` and `threshold`."""
    size = len(outcome)
    rough = left_to_right_sum(outcome) / size
    centre = rough + left_to_right_sum(value - rough for value in outcome) / size
    y = [value - centre for value in outcome]
    draws = [int(size * uniform(generator)) for _ in range(size)]
    nodes = [{"start": 0, "rows": draws}]
    for node in nodes:
        rows, mean = node["rows"], 0.0
        for i, row in enumerate(rows):
            mean = (i * mean + y[row]) / (i + 1)
        node["mean"] = mean + centre
        if len(rows) <= 5 and node is not nodes[0]:
            continue
        chosen, last_column = choose_split(x, y, rows, mean, mtry, generator)
        if chosen is None:
            continue
        column, threshold = chosen
        left = [row for row in rows if x[row][column] <= threshold]
        right = [row for row in rows if x[row][column] > threshold]
        if not right:
            left, right = rows[:-1], rows[-1:]
        elif not left:
            first = quick_order([x[row][last_column] for row in rows])[0]
            left, right, node["stray"] = [draws[node["start"] + first]], rows[:-1], True
        node |= {"left": len(nodes), "column": column, "threshold": threshold}
        nodes += [{"start": node["start"], "rows": left}, {"start": node["start"] + len(left), "rows": right}]
    return nodes


def predict(trees, query):
    def leaf_mean(nodes):
        node = nodes[0]
        while "left" in node:
            node = nodes[node["left"] + (query[node["column"]] > node["threshold"])]
        return node["mean"]

    return left_to_right_sum(map(leaf_mean, trees)) / len(trees)
