"""The annealer's moves, made in place on the words that a compiled formula reads.

A move first copies what it will change into `journal`, so that it can be undone.
"""

import math
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.kernels.chance import word

FORM, START, COUNT, LISTS, FEWEST, MOST, COLUMNS, FIRST, NEIGHBOURS = range(9)
"""A gene's row in the layout. `FIRST` is where its cells or items start in the tables of them."""
WHOLE, REAL, ORDER, PARTITION, SUBSET = range(5)
DRAWS, USED, ONE, OTHER = range(4)
"""In `state`: the random counter, the journal's length, and the lists that a move changed."""

# No arrays are made here, and counting references to them would take longer than a move.
lean = mlw.kernel(_nrt=False, forceinline=True)


@lean
def below(state: Array, limit: int) -> int:
    state[DRAWS] += 1
    high = word(0, state[DRAWS]) >> np.uint64(32)
    return int(np.int64((high * np.uint64(limit)) >> np.uint64(32)))


@lean
def chance(state: Array) -> float:
    state[DRAWS] += 1
    return (float(np.int64(word(0, state[DRAWS]) >> np.uint64(11))) + 0.5) * 2.0**-53


@lean
def copy(target: Array, to: int, source: Array, start: int, count: int, flip: bool) -> int:
    for step in range(count):
        target[np.uint64(to + step)] = source[
            np.uint64(start + (count - 1 - step if flip else step))
        ]
    return to + count


@lean
def save(cells: Array, journal: Array, state: Array, start: int, count: int) -> int:
    """Returns where the copy is."""
    at = state[USED]
    end = copy(journal, at, cells, start, count, False)
    journal[end], journal[end + 1], state[USED] = start, count, end + 2
    return int(at)


@lean
def undo(cells: Array, journal: Array, state: Array) -> None:
    end = state[USED]
    while end:
        start, count = journal[end - 2], journal[end - 1]
        end -= count + 2
        copy(cells, start, journal, end, count, False)


@lean
def locate(cells: Array, gene: Array, places: Array, number: int) -> None:
    """Note the list and the position of each item in one list."""
    head = gene[START] + number * (gene[COUNT] + 1)
    for position in range(cells[head]):
        item = gene[FIRST] + cells[head + 1 + position]
        places[item, 0], places[item, 1] = number, position


@lean
def move_items(
    cells: Array, journal: Array, state: Array, gene: Array, places: Array, near: Array
) -> bool:
    """Bring an item next to another, which is usually a near one. False if nothing changed."""
    count, is_guided = gene[COUNT], gene[NEIGHBOURS] > 0
    item = gene[FIRST] + below(state, count)
    a, i = places[item, 0], places[item, 1]
    way = below(state, 20)
    if gene[LISTS] > 1 and way == 0:
        b = below(state, gene[LISTS])
        j = below(state, cells[gene[START] + b * (count + 1)] + 1) - 1
    else:
        other = (
            near[item, below(state, gene[NEIGHBOURS])]
            if is_guided and way > 1
            else below(state, count)
        )
        b, j = places[gene[FIRST] + other, 0], places[gene[FIRST] + other, 1]
        if gene[FORM] == ORDER and not is_guided and way < 14:
            # In a long order, most far moves do harm, so near ones get more of the turns.
            reach = 1 + int(count ** (0.4 + 0.6 * chance(state)))
            j = min(max(i + below(state, 2 * reach + 1) - reach, 0), count - 1)
    state[ONE], state[OTHER] = a, b
    one, two = gene[START] + a * (count + 1), gene[START] + b * (count + 1)
    if a == b:
        return _within(cells, journal, state, one + 1, i, max(j, 0), is_guided)
    return _between(cells, journal, state, one, two, i, j, is_guided)


@lean
def _run_length(state: Array) -> int:
    return max(1, below(state, 5) - 1)


@lean
def _within(
    cells: Array, journal: Array, state: Array, first: int, i: int, j: int, is_guided: bool
) -> bool:
    if i == j:
        return False
    low, count = first + min(i, j), abs(i - j) + 1
    old, way = save(cells, journal, state, low, count), below(state, 32)
    if way < (12 if is_guided else 1):
        shift = below(state, 2) if count > 2 else 0
        copy(cells, low + shift, journal, old + shift, count - (count > 2), True)
    elif way < (16 if is_guided else 9):
        cells[low], cells[low + count - 1] = cells[low + count - 1], cells[low]
    else:
        run = min(_run_length(state) if is_guided or way < 12 else 1, count - 1)
        flip = is_guided and below(state, 2) == 0
        cut = run if i < j else count - run
        end = copy(cells, low, journal, old + cut, count - cut, flip and i > j)
        copy(cells, end, journal, old, cut, flip and i < j)
    return True


@lean
def _between(
    cells: Array, journal: Array, state: Array, one: int, two: int, i: int, j: int, is_guided: bool
) -> bool:
    """Exchange a run of one list, which has item `i`, with a run of the other beside item `j`."""
    size, other_size, way = cells[one], cells[two], below(state, 10)
    is_after, flip, other_flip = (
        j < 0 or below(state, 2) == 0,
        below(state, 4) == 0,
        below(state, 4) == 0,
    )
    if way < (2 if is_guided else 1):
        # Whole ends: what follows `j` changes places with the tail from `i`, or with the head.
        flip = other_flip = way == 1 and is_after
        start, run = (0, i + 1) if flip else (i, size - i) if is_after else (i + 1, size - i - 1)
        at = j + is_after
        other_run = other_size - at
    else:
        wanted = 0 if way < 6 else _run_length(state)
        other_run = min(wanted, other_size - j - 1 if is_after else j)
        at = j + 1 if is_after else j - other_run
        run = min(_run_length(state), size - i if is_after != flip else i + 1)
        start = i if is_after != flip else i + 1 - run
    old = save(cells, journal, state, one, size + 1) + 1
    other_old = save(cells, journal, state, two, other_size + 1) + 1
    end = copy(cells, one + 1 + start, journal, other_old + at, other_run, other_flip)
    cells[one] = copy(cells, end, journal, old + start + run, size - start - run, False) - one - 1
    end = copy(cells, two + 1 + at, journal, old + start, run, flip)
    rest = other_size - at - other_run
    cells[two] = copy(cells, end, journal, other_old + at + other_run, rest, False) - two - 1
    return True


@lean
def move_subset(cells: Array, journal: Array, state: Array, gene: Array) -> bool:
    """Drop an item, add one, or both. The items stay in rising order."""
    head, size, way = gene[START], cells[gene[START]], below(state, 4)
    drops = size > 0 and not (way == 0 and size < gene[MOST])
    adds = size < gene[COUNT] and not (way == 1 and size > gene[FEWEST])
    if not gene[FEWEST] <= size + adds - drops <= gene[MOST]:
        return False
    old, end = save(cells, journal, state, head, size + 1) + 1, head + 1
    dropped, item = below(state, size) if drops else -1, below(state, gene[COUNT] - size)
    for position in range(size):
        if adds and item < journal[old + position]:
            cells[end], end, adds = item, end + 1, False
        item += 1
        if position != dropped:
            cells[end], end = journal[old + position], end + 1
    if adds:
        cells[end], end = item, end + 1
    cells[head] = end - head - 1
    return True


@lean
def move_cells(
    cells: Array, values: Any, journal: Array, state: Array, gene: Array, bounds: Array
) -> bool:
    """Change a cell or two, move an amount between two, or exchange cells or stretches of rows."""
    count, columns, start, first = gene[COUNT], gene[COLUMNS], gene[START], gene[FIRST]
    i, j, way, run = below(state, count), below(state, count), below(state, 10), 1
    line = below(state, 4)
    if columns < count and line > 0:
        if line == 1:
            j = i - i % columns + j % columns
        else:
            j = j - j % columns + i % columns
            run = min(1 + below(state, 5), columns - i % columns)
    has_changed = False
    if way < 4 and i != j:
        save(cells, journal, state, start + i, run)
        save(cells, journal, state, start + j, run)
        for step in range(run):
            x, y = values[start + i + step], values[start + j + step]
            values[start + i + step] = _inside(y, bounds[first + i + step])
            values[start + j + step] = _inside(x, bounds[first + j + step])
            has_changed |= x != y
        return has_changed
    change = 0.0
    for turn in range(2 if way < 6 and i != j else 1):
        cell = j if turn else i
        save(cells, journal, state, start + cell, 1)
        old, limits = values[start + cell], bounds[first + cell]
        if turn == 0 or way == 4:
            change = _change(state, old, limits, gene[FORM] == REAL)
        values[start + cell] = _inside(old + change, limits)
        change = float(old - values[start + cell])
        has_changed |= change != 0
    return has_changed


@lean
def _inside(value: Any, limits: Array) -> Any:
    return min(max(value, limits[0]), limits[1])


@lean
def _change(state: Array, old: Any, limits: Array, is_real: bool) -> Any:
    span = limits[1] - limits[0]
    if is_real:
        return (2 * chance(state) - 1) * span * math.exp(-14 * chance(state) ** 2)
    if span < 10 or below(state, 3) == 0:
        new = limits[0] + math.floor(chance(state) * span)
        return new + (new >= old) - old
    return math.floor(span ** chance(state) ** 2) * (2 * below(state, 2) - 1.0)
