"""The best split of one node on one feature.

Costs are impurities times weight, less a constant that cancels in every gain. Regression is the
case of one class, whose sum is that of the targets: variance and Gini are then one formula.

Numba's cache of a kernel does not notice edits to other files. After editing this one, delete
`__pycache__`.
"""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import (
    GAIN_RATIO,
    GAP,
    GINI,
    INLINE,
    INNER,
    KNOWN,
    LEFT,
    NODE_TALLY,
    PURE_LEAVES,
    RIGHT,
    ROW,
    SIZE,
    SUMS,
    VARIANCE,
    WEIGHT,
    Settings,
    Work,
)  # fmt: skip

NO_SPLIT = -1.0
_NOTHING = 1e-9
_MOST_GROUPS_TRIED_IN_FULL = 12
_LARGEST_LEAST_SIZE = 25.0


@mlw.kernel(**INLINE)
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


@mlw.kernel(**INLINE)
def is_constant(lane: Array) -> bool:
    return bool((lane[0] ^ lane[len(lane) - 1]) <= ROW)


@mlw.kernel(**INLINE)
def _is_entropy(settings: Settings) -> bool:
    return settings.criterion != GINI and settings.criterion != VARIANCE


@mlw.kernel(**INLINE)
def _cost(tally: Array, is_entropy: bool) -> float:
    """w log w − Σ s log s, or −Σ s² / w."""
    if tally[WEIGHT] < _NOTHING:
        return 0.0
    terms = 0.0
    for at in range(SUMS, len(tally)):
        terms += _x_log_x(tally[at]) if is_entropy else tally[at] * tally[at]
    return _x_log_x(tally[WEIGHT]) - terms if is_entropy else -terms / float(tally[WEIGHT])


@mlw.kernel(**INLINE)
def _cost_of_sides(left: Array, right: Array, whole: Array, is_entropy: bool) -> float:
    """Also fills `right` with what `left` leaves of the whole."""
    for at in range(len(whole)):
        right[at] = whole[at] - left[at]
    return _cost(left, is_entropy) + _cost(right, is_entropy)


@mlw.kernel(**INLINE)
def _add(tally: Array, entry: int, labels: Array, amounts: Array) -> None:
    row = entry & ROW
    tally[SIZE] += amounts[row, SIZE]
    tally[WEIGHT] += amounts[row, WEIGHT]
    tally[SUMS + labels[row]] += amounts[row, SUMS]


@mlw.kernel(**INNER)
def tally_rows(tally: Array, lane: Array, labels: Array, amounts: Array) -> None:
    for at in range(len(tally)):
        tally[at] = 0.0
    for position in range(len(lane)):
        _add(tally, lane[position], labels, amounts)


@mlw.kernel(**INLINE)
def _sweep_counts(
    lane: Array, whole: Array, least: float, is_entropy: bool, work: Work
) -> tuple[float, int, int]:
    """`_sweep_weights` for whole rows of equal weight, where each step is a look-up.

    It also returns the position of the first cost that it filled in.
    """
    labels, counts, steps, terms = work.labels, work.counts, work.steps, work.terms
    rows, fewest = len(lane), math.ceil(least - _NOTHING)
    for label in range(len(counts)):
        counts[label, 0], counts[label, 1] = 0, whole[SUMS + label] + 0.5
    start = 0
    if (lane[0] ^ lane[rows >> 1]) <= ROW:
        # Most rows have the lowest value, as the zeros of a sparse column do: count the others.
        for label in range(len(counts)):
            counts[label, 0], counts[label, 1] = counts[label, 1], 0
        for start in range(rows - 1, -1, -1):
            counts[labels[lane[start] & ROW], 0] -= 1
            counts[labels[lane[start] & ROW], 1] += 1
            if (lane[0] ^ lane[start]) <= ROW:
                break
    below = above = 0.0
    for label in range(len(counts)):
        below, above = below + terms[counts[label, 0]], above + terms[counts[label, 1]]
    best, tried = np.inf, 0
    # Unsigned, an index needs no test for being negative.
    for position in range(np.uint32(start), np.uint32(max(rows - max(fewest, 1), 0))):
        label = labels[lane[position] & ROW]
        had, stay = counts[label, 0], np.uint32(counts[label, 1] - 1)
        counts[label, 0], counts[label, 1] = had + 1, stay
        below += steps[had]
        above -= steps[stay]
        size, rest = np.uint32(position + 1), np.uint32(rows - position - 1)
        if is_entropy:
            cost = terms[size] + terms[rest] - below - above
        else:
            cost = -(below * rest + above * size) / (float(size) * rest)
        is_cut = ((lane[position] ^ lane[size]) > ROW) & (size >= fewest)
        cost = cost if is_cut else np.inf
        work.costs[position] = cost
        best = cost if cost < best else best
        tried += is_cut
    return best, tried, start


@mlw.kernel(**INNER)
def _sweep_weights(
    lane: Array, whole: Array, least: float, settings: Settings, work: Work
) -> tuple[float, int]:
    """Fill in the cost of a cut after each position. Returns the lowest, and how many cuts."""
    labels, left, right = work.labels, work.tallies[LEFT], work.tallies[RIGHT]
    tally_rows(left, lane[:0], labels, work.amounts)
    most, best, tried, was_cut = whole[SIZE] - least + _NOTHING, np.inf, 0, False
    for position in range(len(lane) - 1):
        entry, following = lane[position], lane[position + 1]
        _add(left, entry, labels, work.amounts)
        is_cut = (entry ^ following) > ROW and least - _NOTHING <= left[SIZE] <= most
        # Between two cuts that move one class alone, no cut is best (Fayyad and Irani).
        is_inside_run = (
            was_cut
            and settings.criterion != VARIANCE
            and labels[entry & ROW] == labels[following & ROW]
            and position + 2 < len(lane)
            and (following ^ lane[position + 2]) > ROW
            and left[SIZE] + work.amounts[following & ROW, SIZE] <= most
        )
        cost = np.inf
        if is_cut and not is_inside_run:
            cost = _cost_of_sides(left, right, whole, _is_entropy(settings))
        work.costs[position] = cost
        best = cost if cost < best else best
        tried, was_cut = tried + is_cut, is_cut
    return best, tried


@mlw.kernel(**INLINE)
def _threshold(
    lane: Array, missing: int, whole: Array, is_plain: bool, settings: Settings, work: Work
) -> tuple[float, int, int]:
    """The lowest cost, how many rows with a value go left for it, and the side of the others."""
    least, tolerance = settings.min_leaf, settings.tolerance * whole[WEIGHT]
    if settings.release_8:
        least = max(least, min(_LARGEST_LEAST_SIZE, 0.1 * whole[SIZE] / len(work.counts)))
    best, cut, side, tried = np.inf, 0, 1, 0
    swept = lane
    for turn in range(2 if missing else 1):
        if turn:
            swept = work.spare[: len(lane)]
            for position in range(len(lane)):
                swept[position] = lane[position - missing]
        size = 0
        if is_plain:
            cost, tried, size = _sweep_counts(swept, whole, least, _is_entropy(settings), work)
        else:
            cost, tried = _sweep_weights(swept, whole, least, settings, work)
        if cost < best - tolerance:
            while work.costs[np.uint32(size)] > cost + tolerance:
                size += 1
            size += 1
            if size > turn * missing:
                best, cut, side = cost, size - turn * missing, 1 - turn
                if settings.criterion == GAIN_RATIO and is_plain:
                    work.groups[0, WEIGHT] = size
                elif settings.criterion == GAIN_RATIO or settings.criterion == PURE_LEAVES:
                    tally_rows(work.groups[0], swept[:size], work.labels, work.amounts)
    if settings.release_8 and tried:
        best += math.log2(tried)
    return best, cut, side


@mlw.kernel(**INNER)
def _tally_groups(lane: Array, work: Work) -> int:
    """Tally each category of the lane, and return how many there are."""
    groups = start = 0
    for end in range(1, len(lane) + 1):
        if end == len(lane) or (lane[end] ^ lane[start]) > ROW:
            tally_rows(work.groups[groups], lane[start:end], work.labels, work.amounts)
            work.group_codes[groups] = lane[start] >> 32
            groups, start = groups + 1, end
    return groups


@mlw.kernel(**INNER)
def _sort_groups(order: Array, groups: Array, by: int, keys: Array) -> None:
    """Shell sort, by each group's share of a class or its mean."""
    for group in range(len(order)):
        order[group], keys[group] = group, groups[group, by] / groups[group, WEIGHT]
    gap = len(order)
    while gap > 1:
        gap = gap // 3 + 1
        for end in range(gap, len(order)):
            moved, at = order[end], end
            while at >= gap and keys[order[at - gap]] > keys[moved]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = moved


@mlw.kernel(**INNER)
def _subset(count: int, whole: Array, settings: Settings, work: Work) -> float:
    """The lowest cost of two subsets of the groups, one of which is marked in `work.chosen`.

    With two classes or a mean, the best subset is a prefix of the sorted groups (Breiman). Else
    a few groups are tried in every way, in Gray code order, and many are sorted by each class.
    """
    groups, order = work.groups, work.order[:count]
    left, right = work.tallies[LEFT], work.tallies[RIGHT]
    classes, has_small_group = 0, False
    for at in range(SUMS, len(whole)):
        classes += whole[at] > 0
    for group in range(count):
        has_small_group |= groups[group, SIZE] < settings.min_leaf
    in_full = count <= _MOST_GROUPS_TRIED_IN_FULL and (classes > 2 or has_small_group)
    best, least = np.inf, settings.min_leaf - _NOTHING
    for by in range(SUMS, len(whole)):
        if whole[by] <= 0 and settings.criterion != VARIANCE:
            continue
        _sort_groups(order, groups, by, work.costs)
        tally_rows(left, work.spare[:0], work.labels, work.amounts)
        found = 0
        for step in range(1, 1 << (count - 1) if in_full else count):
            place, sign = step - 1, 1.0
            if in_full:
                place = 0
                while not step >> place & 1:
                    place += 1
                sign = -1.0 if step >> (place + 1) & 1 else 1.0
            for at in range(len(left)):
                left[at] += sign * groups[order[place], at]
            if least <= left[SIZE] <= whole[SIZE] - least:
                cost = _cost_of_sides(left, right, whole, _is_entropy(settings))
                if cost < best - settings.tolerance * whole[WEIGHT]:
                    best, found = cost, step
        for place in range(count if found else 0):
            is_in = (found ^ found >> 1) >> place & 1 == 1 if in_full else place < found
            work.chosen[order[place]] = is_in
        if in_full or classes <= 2:
            break
    return best


@mlw.kernel(**INNER)
def _merit_of_branch(tally: Array, criterion: int) -> float:
    """A branch's term of the split information or, for "pure_leaves", 1 if it is pure."""
    if criterion != PURE_LEAVES:
        return _x_log_x(tally[WEIGHT])
    classes = 0
    for at in range(SUMS, len(tally)):
        classes += tally[at] > _NOTHING
    return 1.0 if classes == 1 else 0.0


@mlw.kernel(**INNER)
def _categories(
    lane: Array, whole: Array, settings: Settings, work: Work
) -> tuple[float, float, int]:
    """The cost of splitting on a category, its branches' merit, and how many groups it has."""
    count, left = _tally_groups(lane, work), work.tallies[LEFT]
    if settings.binary:
        cost = _subset(count, whole, settings, work)
        for at in range(len(left)):
            left[at] = 0.0
            for group in range(count):
                left[at] += work.groups[group, at] * work.chosen[group]
        return cost, _merit_of_sides(left, whole, settings.criterion, work.tallies[RIGHT]), count
    cost = merit = 0.0
    large = 0
    for group in range(count):
        cost += _cost(work.groups[group], _is_entropy(settings))
        merit += _merit_of_branch(work.groups[group], settings.criterion)
        large += work.groups[group, SIZE] >= settings.min_leaf - _NOTHING
    return cost if large >= 2 else np.inf, merit, count


@mlw.kernel(**INNER)
def _merit_of_sides(left: Array, whole: Array, criterion: int, right: Array) -> float:
    for at in range(len(whole)):
        right[at] = whole[at] - left[at]
    return _merit_of_branch(left, criterion) + _merit_of_branch(right, criterion)


@mlw.kernel(**INNER)
def cost_of(tally: Array, settings: Settings) -> float:
    return _cost(tally, _is_entropy(settings))


@mlw.kernel(**INLINE)
def best_split(
    lane: Array, is_category: bool, shares_gaps: bool, before: float, is_plain: bool,
    settings: Settings, work: Work,
) -> tuple[float, float, int, int]:  # fmt: skip
    """The gain (or `NO_SPLIT`), the criterion's value, the cut and the side for missing values.

    `before` is the node's own cost. The cut of a category is its number of groups.
    """
    if is_constant(lane):
        return NO_SPLIT, 0.0, 0, 0
    whole, total = work.tallies[NODE_TALLY], work.tallies[NODE_TALLY, WEIGHT]
    known = len(lane)
    while lane[known - 1] >> 32 == GAP:
        known -= 1
    if known < len(lane) and shares_gaps:
        lane, whole = lane[:known], work.tallies[KNOWN]
        tally_rows(whole, lane, work.labels, work.amounts)
        before = cost_of(whole, settings)
        if is_constant(lane):
            return NO_SPLIT, 0.0, 0, 0
    merit, side = 0.0, 1
    if is_category:
        after, merit, cut = _categories(lane, whole, settings, work)
    else:
        after, cut, side = _threshold(lane, len(lane) - known, whole, is_plain, settings, work)
        if settings.criterion == GAIN_RATIO or settings.criterion == PURE_LEAVES:
            merit = _merit_of_sides(work.groups[0], whole, settings.criterion, work.tallies[RIGHT])
    gain = (before - after) / total
    if after == np.inf or (settings.release_8 and not is_category and gain < settings.tolerance):
        return NO_SPLIT, 0.0, 0, 0
    gain = gain if gain > 1e-14 else 0.0
    if settings.criterion == GAIN_RATIO:
        information = (_x_log_x(total) - merit - _x_log_x(total - whole[WEIGHT])) / total
        merit = gain / information if information > _NOTHING else 0.0
    elif settings.criterion != PURE_LEAVES:
        merit = gain
    return gain, merit, cut, side
