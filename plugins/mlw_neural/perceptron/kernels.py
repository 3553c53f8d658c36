"""The learning rules of a single layer of units.

`weights` has a row for each unit, with its bias last. `levels` are the transfer function's
outputs for off and on; outputs are mapped so that these become -1 and 1. `columns` says
which weight each of the `inputs` belongs to; if it is empty, there is an input for each weight.
"""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.activation import activate

PERCEPTRON, DELTA, HEBB = 0, 1, 2
LOGGED = ("row", "unit", "sum", "output", "target")
"""The first columns of the log. The unit's new weights and bias follow."""


@mlw.kernel(fastmath={"reassoc"}, no_cpython_wrapper=True)
def _respond(
    weights: Array,
    inputs: Array,
    columns: Array,
    transfer: int,
    levels: tuple[float, float],
    room: Array,
) -> None:
    """The rows of `room` become each unit's sum, output and slope."""
    for unit in range(len(weights)):
        total = 0.0
        for at in range(len(inputs)):
            total += weights[unit, columns[at] if len(columns) else np.uint64(at)] * inputs[at]
        room[0, unit] = room[1, unit] = total + weights[unit, -1]
    activate(transfer, room[1], room[2])
    middle, half = (levels[0] + levels[1]) / 2, (levels[1] - levels[0]) / 2
    for unit in range(len(weights)):
        room[1, unit], room[2, unit] = (room[1, unit] - middle) / half, room[2, unit] / half


@mlw.kernel(no_cpython_wrapper=True)
def _wanted(target: float, unit: int, units: int, regress: bool) -> float:
    if regress:
        return target
    return 1.0 if target == (unit if units > 1 else 1) else -1.0


@mlw.kernel
def epoch(
    weights: Array,
    transfer: int,
    levels: tuple[float, float],
    inputs: Array,
    columns: Array,
    targets: Array,
    row_weights: Array,
    regress: bool,
    order: Array,
    rule: int,
    rate: float,
    batch: int,
    log: Array,
) -> int:
    """Gives the number of updates, and notes in `log` as many as fit.

    Each weight changes by rate × signal × input. The signal is the target for Hebb's rule, and
    for the perceptron rule if the unit is wrong; for the delta rule, (target - output) × slope.
    """
    units, width = len(weights), weights.shape[1] - 1
    room, updates = np.empty((3, units)), 0
    changed = weights.copy() if batch > 1 else weights
    for place, row in enumerate(order):
        _respond(weights, inputs[row], columns[row], transfer, levels, room)
        for unit in range(units):
            wanted, output = _wanted(targets[row], unit, units, regress), room[1, unit]
            if rule == DELTA:
                signal = (wanted - output) * room[2, unit]
            else:
                signal = wanted if rule == HEBB or (output > 0) != (wanted > 0) else 0.0
            step = rate * row_weights[row] * signal
            if step == 0:
                continue
            for at in range(inputs.shape[1]):
                column = columns[row, at] if columns.shape[1] else np.uint64(at)
                changed[unit, column] += step * inputs[row, at]
            changed[unit, width] += step
            if updates < len(log):
                line = log[updates]
                line[0], line[1], line[2] = row, unit, room[0, unit]
                line[3], line[4] = output, wanted
                for at in range(width + 1):
                    line[len(LOGGED) + at] = changed[unit, at]
            updates += 1
        if batch > 1 and ((place + 1) % batch == 0 or place + 1 == len(order)):
            for unit in range(units):
                for at in range(width + 1):
                    weights[unit, at] = changed[unit, at]
    return updates


@mlw.kernel
def measure(
    weights: Array,
    transfer: int,
    levels: tuple[float, float],
    inputs: Array,
    columns: Array,
    targets: Array,
    row_weights: Array,
    regress: bool,
) -> tuple[int, float, float]:
    """How many rows are misclassified, their share by weight, and the mean squared error."""
    units, room = len(weights), np.empty((3, len(weights)))
    wrong, wrong_weight, squares = 0, 0.0, 0.0
    for row in range(len(inputs)):
        _respond(weights, inputs[row], columns[row], transfer, levels, room)
        top = 0
        for unit in range(units):
            miss = _wanted(targets[row], unit, units, regress) - room[1, unit]
            squares += row_weights[row] * miss * miss
            lead = room[1, unit] - room[1, top]
            if lead > 0 or (lead == 0 and room[0, unit] > room[0, top]):
                top = unit
        answer = top if units > 1 else int(room[1, 0] > 0)
        if not regress and answer != targets[row] and row_weights[row]:
            wrong, wrong_weight = wrong + 1, wrong_weight + row_weights[row]
    return wrong, wrong_weight / len(inputs), squares / (len(inputs) * units)
