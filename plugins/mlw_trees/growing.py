"""The one procedure that grows every kind of tree.

Each feature has a lane: the rows in its order. A node is the same stretch of every lane, and a
split partitions that stretch stably, so nothing is sorted twice. The node being split is always
the last stretch in use, so its children may take more room than it did when they share rows.
"""

import math
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import (
    GAIN_RATIO,
    GAP,
    INNER,
    MEAN,
    NODE_TALLY,
    OUTER,
    ROW,
    SIZE,
    SQUARES,
    SUMS,
    VARIANCE,
    WEIGHT,
    Nodes,
    Settings,
    Work,
)  # fmt: skip
from mlw_trees.randomness import uniform
from mlw_trees.splitting import NO_SPLIT, best_split, cost_of, is_constant, tally_rows

NEEDS_LANES, NEEDS_NODES = -1, -2
MOST_EMPTY_BRANCHES = 64
"""A feature with up to so many categories has a branch for each, even those without rows."""
START, END, DEPTH, BELOW, ABOVE = range(5)
"""A node's place: its stretch, its depth, and the rows on either side of its threshold."""
_EVERY_BRANCH = -1
_GAIN_SLACK = 1e-3


class Sample(NamedTuple):
    """What a tree learns from. Rows are numbered as in the whole table."""

    lanes: Array
    parts: Array
    """How much of its row each entry of lane 0 is."""
    weights: Array
    targets: Array
    """For regression only."""
    levels: Array
    """Each feature's number of categories; 0 for a number."""
    shares_gaps: Array
    averaged: Array
    """Whether a feature's gain counts towards the average that a gain ratio must reach."""


class Buffers(NamedTuple):
    places: Array
    pending: Array
    route: Array
    """The branch of each row of the node being split."""
    shares: Array
    cursors: Array
    scores: Array
    """The gain and the merit of each feature at each node, or only at the current one."""
    cuts: Array
    turns: Array
    """The order in which the features are tried."""
    state: Array
    """Of the random numbers that shuffle them."""


@mlw.kernel(**INNER)
def _take_rows(
    lane: Array, parts: Array, sample: Sample, regress: bool, work: Work, tally: Array
) -> tuple[bool, bool]:
    """Tally a node. Returns whether its targets differ, and its rows are whole and equal.

    Its `work.amounts` are scaled to a mean weight and a variance of 1, so that one tolerance
    serves however uneven the weights are.
    """
    amounts, labels, first = work.amounts, work.labels, lane[0] & ROW
    is_mixed, is_plain = False, not regress
    for position in range(len(lane)):
        row, part = lane[position] & ROW, parts[position]
        weight = part * sample.weights[row]
        amounts[row, SIZE], amounts[row, WEIGHT], amounts[row, SUMS] = part, weight, weight
        is_plain &= (part == 1) & (weight == amounts[first, WEIGHT])
        is_mixed |= labels[row] != labels[first]
        if regress:
            amounts[row, SUMS] *= sample.targets[row] - sample.targets[first]
            is_mixed |= sample.targets[row] != sample.targets[first]
    tally_rows(tally, lane, labels, amounts)
    scale, deviation = tally[SIZE] / tally[WEIGHT], 1.0
    if regress:
        tally[MEAN] = sample.targets[first] + tally[SUMS] / tally[WEIGHT]
        for position in range(len(lane)):
            row = lane[position] & ROW
            tally[SQUARES] += amounts[row, WEIGHT] * (sample.targets[row] - tally[MEAN]) ** 2
        deviation = math.sqrt(tally[SQUARES] / tally[WEIGHT])
    if is_mixed and (regress or scale != 1):
        for position in range(len(lane)):
            row = lane[position] & ROW
            amounts[row, WEIGHT] *= scale
            term = (sample.targets[row] - tally[MEAN]) / deviation if regress else 1.0
            amounts[row, SUMS] = amounts[row, WEIGHT] * term
        tally_rows(work.tallies[NODE_TALLY], lane, labels, amounts)
    elif is_mixed:
        for at in range(len(tally)):
            work.tallies[NODE_TALLY, at] = tally[at]
    return is_mixed and deviation > 0, is_plain


@mlw.kernel(**INNER)
def _choose(scores: Array, averaged: Array, settings: Settings) -> int:
    """The first feature of the highest merit, or -1. A gain ratio needs the average gain."""
    least = 0.0
    if settings.criterion == GAIN_RATIO:
        total = counted = 0.0
        for feature in range(len(scores)):
            if scores[feature, 0] != NO_SPLIT and averaged[feature]:
                total, counted = total + scores[feature, 0], counted + 1
        least = max(0.0, total / counted - _GAIN_SLACK) if counted else np.inf
    chosen, best = -1, 0.0 if settings.release_8 else -1.0
    for feature in range(len(scores)):
        if scores[feature, 0] >= least and scores[feature, 1] > best + settings.tolerance:
            chosen, best = feature, scores[feature, 1]
    return chosen


@mlw.kernel(**INNER)
def _route_numbers(
    lane: Array, cut: int, side: int, settings: Settings, route: Array, place: Array
) -> int:
    """Returns the branch for missing values: the larger one, if no row here is missing."""
    for position in range(len(lane)):
        branch = 1 if position >= cut else 0
        if lane[position] >> 32 == GAP:
            branch = _EVERY_BRANCH if settings.shares_gaps else side
        route[lane[position] & ROW] = branch
    place[BELOW], place[ABOVE] = lane[cut - 1] & ROW, lane[cut] & ROW
    if lane[len(lane) - 1] >> 32 == GAP:
        return side
    return 0 if 2 * cut >= len(lane) else 1


@mlw.kernel(**INNER)
def _route_categories(
    lane: Array, count: int, levels: int, settings: Settings, work: Work, route: Array, codes: Array
) -> int:
    """List the categories that have a branch in `codes`, and return how many they are."""
    branch_of, listed = work.order, 0
    lists_all = not settings.binary and levels <= MOST_EMPTY_BRANCHES
    for code in range(levels if lists_all else 0):
        codes[code], listed = code, code + 1
    excess = 0.0
    for group in range(count):
        excess += work.groups[group, WEIGHT] * (1 if work.chosen[group] else -1)
    for group in range(count):
        code = work.group_codes[group]
        if lists_all and code != GAP:
            branch_of[group] = code
        elif settings.binary and work.chosen[group] == (excess > 0):
            # The larger subset is left unlisted, so that it takes the unseen categories.
            branch_of[group] = 1
        else:
            branch_of[group] = 0 if settings.binary else listed
            codes[listed], listed = code, listed + 1
    group = 0
    for position in range(len(lane)):
        group += position > 0 and (lane[position] ^ lane[position - 1]) > ROW
        route[lane[position] & ROW] = branch_of[group] if group < count else _EVERY_BRANCH
    return listed


@mlw.kernel(**INNER)
def lay_out(
    lane: Array, route: Array, amounts: Array, start: int, children: Array, shares: Array
) -> int:
    """Give each child a stretch from `start`, and its share of the rows that take every branch.

    Returns how many rows do that.
    """
    for branch in range(len(children)):
        children[branch, END], shares[branch] = 0, 0.0
    shared, known = 0, 0.0
    for position in range(len(lane)):
        row = lane[position] & ROW
        if route[row] < 0:
            shared += 1
        else:
            children[route[row], END] += 1
            shares[route[row]] += amounts[row, WEIGHT]
            known += amounts[row, WEIGHT]
    for branch in range(len(children)):
        size = children[branch, END] + (shared if shares[branch] > 0 else 0)
        children[branch, START], children[branch, END] = start, start + size
        shares[branch] /= known
        start += size
    return shared


@mlw.kernel(**INNER)
def deal(
    entries: Array, route: Array, children: Array, shares: Array, cursors: Array, lane: Array
) -> None:
    """Copy entries to their children's stretches of a lane, in order."""
    for branch in range(len(children)):
        cursors[branch] = children[branch, START]
    for position in range(len(entries)):
        entry = entries[position]
        branch = route[entry & ROW]
        if branch >= 0:
            lane[cursors[branch]] = entry
            cursors[branch] += 1
            continue
        for branch in range(len(children)):
            if shares[branch] > 0:
                lane[cursors[branch]] = entry
                cursors[branch] += 1


@mlw.kernel(**INNER)
def share_out(
    lane: Array, route: Array, amounts: Array, children: Array, shares: Array, parts: Array
) -> None:
    for branch in range(len(children)):
        for position in range(children[branch, START], children[branch, END]):
            row = lane[position] & ROW
            parts[position] = amounts[row, SIZE] * (shares[branch] if route[row] < 0 else 1.0)


@mlw.kernel(**INNER)
def _halve(lane: Array, route: Array, spare: Array) -> None:
    """`deal` for two branches that share no row: in place, and with no jump to mispredict."""
    left = right = np.uint64(0)
    for position in range(len(lane)):
        entry = lane[position]
        side = np.uint64(route[entry & ROW])
        lane[left] = spare[right] = entry
        left += np.uint64(1) - side
        right += side
    rest = lane[left:]
    for position in range(len(rest)):
        rest[position] = spare[position]


@mlw.kernel(**OUTER)
def grow(
    rows: int, sample: Sample, settings: Settings, work: Work, room: Buffers, tree: Nodes
) -> int:
    """Returns how many nodes the tree has, or what it needs more room for."""
    lanes, places, route, features = sample.lanes, room.places, room.route, len(sample.levels)
    places[0, START], places[0, END], places[0, DEPTH], room.pending[0] = 0, rows, 0, 0
    waiting, used, listed = 1, 1, 0
    while waiting:
        waiting -= 1
        at = room.pending[waiting]
        node, tally = tree.nodes[at], tree.tallies[at]
        start, end, depth = places[at, START], places[at, END], places[at, DEPTH]
        if start == end:
            continue
        is_mixed, is_plain = _take_rows(
            lanes[0, start:end], sample.parts[start:end], sample,
            settings.criterion == VARIANCE, work,
            tally,
        )  # fmt: skip
        if (
            not is_mixed
            or depth >= settings.max_depth
            or tally[SIZE] < 2 * settings.min_leaf - 1e-6
        ):
            continue

        scores = room.scores[at if len(room.scores) > 1 else 0]
        before, chosen = cost_of(work.tallies[NODE_TALLY], settings), -1
        wanted = settings.tried or features
        for turn in range(features + 1):
            if turn == features:
                # A chosen category takes a second turn, to have its groups in `work` again.
                chosen = _choose(scores, sample.averaged, settings)
                if chosen < 0 or not sample.levels[chosen]:
                    break
            elif not wanted:
                scores[room.turns[turn], 0] = NO_SPLIT
                continue
            elif settings.tried:
                drawn = turn + int(uniform(room.state) * (features - turn))
                room.turns[turn], room.turns[drawn] = room.turns[drawn], room.turns[turn]
            f = room.turns[turn] if turn < features else chosen
            scores[f, 0], scores[f, 1], room.cuts[f, 0], room.cuts[f, 1] = best_split(
                lanes[f, start:end], sample.levels[f] > 0, sample.shares_gaps[f], before, is_plain,
                settings, work,
            )  # fmt: skip
            wanted -= scores[f, 0] != NO_SPLIT
        if chosen < 0:
            continue

        lane, cut, levels = lanes[chosen, start:end], room.cuts[chosen, 0], sample.levels[chosen]
        most = 2 + (cut + min(levels, MOST_EMPTY_BRANCHES) if levels else 0)
        if used + most > len(tree.nodes) or listed + most > len(tree.codes):
            return NEEDS_NODES
        branches, node["codes_from"] = 2, listed
        if levels:
            count = _route_categories(lane, cut, levels, settings, work, route, tree.codes[listed:])
            branches, listed = 2 if settings.binary else count + 1, listed + count
        else:
            node["gaps"] = _route_numbers(
                lane, cut, room.cuts[chosen, 1], settings, route, places[at]
            )
        node["feature"], node["first"], node["branches"] = chosen, used, branches
        node["codes_to"] = listed

        children = places[used : used + branches]
        shared = lay_out(lane, route, work.amounts, start, children, room.shares)
        if children[branches - 1, END] > lanes.shape[1]:
            return NEEDS_LANES
        for f in range(features if depth + 1 < settings.max_depth else 1):
            lane = lanes[f, start:end]
            if f and is_constant(lane):
                # From here down only its rank is read, so its rows need not follow their nodes.
                for position in range(end, children[branches - 1, END]):
                    lanes[f, position] = lane[0]
            elif branches == 2 and not shared:
                _halve(lane, route, work.spare)
            else:
                entries = work.spare[: len(lane)]
                for position in range(len(entries)):
                    entries[position] = lane[position]
                deal(entries, route, children, room.shares, room.cursors, lanes[f])
        share_out(lanes[0], route, work.amounts, children, room.shares, sample.parts)
        for branch in range(branches):
            children[branch, DEPTH], room.pending[waiting + branch] = depth + 1, used + branch
        waiting, used = waiting + branches, used + branches
    return used


@mlw.kernel(**OUTER)
def fill_lane(everyone: Array, is_used: Array, lane: Array) -> None:
    """Keep the entries of the rows in use. The lane has one place more than they need."""
    filled = np.uint64(0)
    for position in range(len(everyone)):
        lane[filled] = everyone[position]
        filled += np.uint64(is_used[everyone[position] & ROW])
