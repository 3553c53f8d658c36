"""Simulated annealing on a compiled formula, which sets its own temperature and penalties."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mlflowlang import Array
from mlw_ga.kernels.moves import (
    FORM,
    ONE,
    ORDER,
    OTHER,
    PARTITION,
    REAL,
    SUBSET,
    USED,
    WHOLE,
    below,
    chance,
    copy,
    lean,
    locate,
    move_cells,
    move_items,
    move_subset,
    undo,
)

TEMPERATURE, BEST_VIOLATION, BEST_COST, REFUSED, PERIODS = range(5)
"""In `gauges`. `REFUSED` counts the candidates that the compiled formula gave up on."""
NOW, NEW, WEIGHTS, BROKEN, CEILINGS = range(5)
"""The rows of `scores`, each with a column for the cost and one for each constraint."""
_FEASIBLE_SHARE = 0.1


@intrinsic  # type: ignore[untyped-decorator]
def _call(
    typing: Any,
    address: Any,
    cells: Any,
    data: Any,
    work: Any,
    touched: Any,
    count: Any,
    scores: Any,
) -> Any:
    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(given[0].type, [argument.type for argument in given[1:]])
        return builder.call(builder.inttoptr(given[0], kind.as_pointer()), given[1:])

    return types.int64(*[types.int64] * 7), write


@lean
def anneal(
    problem: Any, chain: Any, moves: int, period: int, first_share: float, last_share: float
) -> None:
    """Make so many moves, while the wanted share of uphill moves taken falls from first to last."""
    address, data, layout, turns, bounds, near, tracked, remembered = problem
    cells, reals, work, journal, state, places, scores, gauges, best, refused, touched, kept = chain
    width, uphill, taken, feasible, moved = scores.shape[1], 0, 0, 0, 0
    pointers = np.int64(cells.ctypes.data), np.int64(data.ctypes.data), np.int64(work.ctypes.data)
    scores[BROKEN, :] = 0
    for move in range(moves):
        number = turns[below(state, len(turns))] if len(layout) > 1 else 0
        gene, state[USED] = layout[number], 0
        if gene[FORM] == WHOLE:
            has_changed = move_cells(cells, cells, journal, state, gene, bounds)
        elif gene[FORM] == REAL:
            has_changed = move_cells(cells, reals, journal, state, gene, bounds)
        elif gene[FORM] == SUBSET:
            has_changed = move_subset(cells, journal, state, gene)
        else:
            has_changed = move_items(cells, journal, state, gene, places, near)
        if has_changed:
            touched[0], touched[1] = state[ONE], state[OTHER]
            count = 0 if number != tracked else 1 if state[ONE] == state[OTHER] else 2
            for row in range(len(remembered)):
                for turn in range(count):
                    kept[row, turn] = work[remembered[row] + touched[turn]]
            new = np.int64(scores.ctypes.data) + 8 * width * NEW
            gave_up = _call(
                address,
                pointers[0],
                pointers[1],
                pointers[2],
                np.int64(touched.ctypes.data),
                count,
                new,
            )
            if gave_up and not gauges[REFUSED]:
                copy(refused, 0, cells, 0, len(cells), False)
            gauges[REFUSED] += gave_up
            rise = math.inf if gave_up else _rise(scores)
            is_taken = rise <= 0
            if 0 < rise < math.inf:
                uphill += 1
                steps = rise / gauges[TEMPERATURE]
                is_taken = steps < 20 and chance(state) < math.exp(-steps)
                taken += is_taken
            if is_taken:
                _settle(cells, scores, gauges, best)
                if gene[FORM] == ORDER or gene[FORM] == PARTITION:
                    locate(cells, gene, places, state[ONE])
                    if state[ONE] != state[OTHER]:
                        locate(cells, gene, places, state[OTHER])
            else:
                undo(cells, journal, state)
                for row in range(len(remembered)):
                    for turn in range(count):
                        work[remembered[row] + touched[turn]] = kept[row, turn]
        is_feasible = True
        for column in range(1, width):
            scores[BROKEN, column] += scores[NOW, column] > 0
            is_feasible &= scores[NOW, column] == 0
        feasible, moved = feasible + is_feasible, moved + 1
        if moved == period:
            share = first_share * (last_share / first_share) ** (move / moves)
            _adjust(scores, gauges, taken - share * uphill, feasible / period, period)
            uphill = taken = feasible = moved = 0


@lean
def _rise(scores: Array) -> float:
    rise, now, new = 0.0, 0.0, 0.0
    for column in range(scores.shape[1]):
        rise += scores[WEIGHTS, column] * (scores[NEW, column] - scores[NOW, column])
        now, new = now + scores[NOW, column], new + scores[NEW, column]
    if not math.isfinite(now):
        return 0.0
    if not math.isfinite(new):
        return math.inf
    # A change that is only rounding would pass for an uphill move that is always taken.
    return rise if abs(rise) > 1e-13 * abs(scores[NOW, 0]) else 0.0


@lean
def _settle(cells: Array, scores: Array, gauges: Array, best: Array) -> None:
    violation, cost = 0.0, scores[NEW, 0]
    for column in range(scores.shape[1]):
        scores[NOW, column] = scores[NEW, column]
        violation += scores[NEW, column] if column else 0.0
    is_level = violation == gauges[BEST_VIOLATION]
    if math.isfinite(cost) and (
        violation < gauges[BEST_VIOLATION] or (is_level and cost < gauges[BEST_COST])
    ):
        gauges[BEST_VIOLATION], gauges[BEST_COST] = violation, cost
        copy(best, 0, cells, 0, len(cells), False)


@lean
def _adjust(scores: Array, gauges: Array, excess: float, feasible: float, period: int) -> None:
    """Nudge the temperature and the penalties towards their aims, and harder at the start."""
    gauges[PERIODS] += 1
    boost = 1 + 15 / (1 + (gauges[PERIODS] / 15) ** 2)
    if excess:
        gauges[TEMPERATURE] *= math.exp((-0.03 if excess > 0 else 0.03) * boost)
    gauges[TEMPERATURE] = min(max(gauges[TEMPERATURE], 1e-200), 1e200)
    rules = scores.shape[1] - 1
    for column in range(1, rules + 1):
        is_to_blame = scores[BROKEN, column] / period > (1 - _FEASIBLE_SHARE) / rules
        nudge = 0.02 if feasible < _FEASIBLE_SHARE and is_to_blame else -0.02
        weight, ceiling = (
            scores[WEIGHTS, column] * math.exp(nudge * boost),
            scores[CEILINGS, column],
        )
        scores[WEIGHTS, column] = min(max(weight, 1e-12 * ceiling), ceiling)
        scores[BROKEN, column] = 0
