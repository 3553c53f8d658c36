"""One epoch of a multilayer perceptron, in float32.

All parameters lie in one buffer: for each layer its weights (inputs by units), then its biases.
`sizes` has the number of inputs, and then of units in each layer.
"""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.activation import activate

_ROWS_AT_ONCE = 256
_FAST = {"contract", "reassoc", "nsz", "arcp"}
_ZERO = np.float32(0)
_EPSILON = np.float32(1e-8)
_TINY = np.float32(1e-18)
"""Smaller values are dropped: they, or their squares, would become denormal and slow."""
_SECOND_DECAY = 0.999
_inner = mlw.kernel(fastmath=_FAST, no_cpython_wrapper=True)


@_inner
def _matrix(buffer: Array, start: int | np.intp, rows: int, columns: int) -> Array:
    return buffer[start : start + rows * columns].reshape(rows, columns)


@_inner
def _forward(
    parameters: Array, sizes: Array, transfer: int, count: int, outputs: Array, slopes: Array
) -> int:
    """Fill each layer's outputs from the inputs at the start; gives where the last one's begin."""
    at, below = np.intp(0), np.intp(0)
    for layer in range(1, len(sizes)):
        inputs, units = sizes[layer - 1], sizes[layer]
        here = below + count * inputs
        sums = _matrix(outputs, here, count, units)
        np.dot(_matrix(outputs, below, count, inputs), _matrix(parameters, at, inputs, units), sums)
        biases = parameters[at + inputs * units :]
        for row in range(count):
            for unit in range(units):
                sums[row, unit] += biases[unit]
        if layer < len(sizes) - 1:
            activate(transfer, sums, slopes[here:])
        at, below = at + (inputs + 1) * units, here
    return int(below)


@_inner
def _error(sums: Array, target: float, weight: float, regress: bool) -> float:
    """A row's weighted loss. Its sums become the error terms, weight × (output - target)."""
    if regress:
        miss = sums[0] - target
        sums[0] = weight * miss
        return float(weight * miss * miss)
    if len(sums) == 1:
        wrongness = -sums[0] if target else sums[0]
        odds = math.exp(-min(abs(wrongness), 30.0))
        miss = (1.0 if wrongness > 0 else odds) / (1 + odds)
        sums[0] = weight * (-miss if target else miss)
        return weight * ((0.0 if wrongness < 0 else wrongness) + math.log1p(odds))
    top, total, right = sums[0], _ZERO, int(target)
    for unit in range(len(sums)):
        top = sums[unit] if sums[unit] > top else top
    behind = top - sums[right]
    for unit in range(len(sums)):
        sums[unit] = _ZERO if sums[unit] - top < -30 else math.exp(sums[unit] - top)
        total += sums[unit]
    for unit in range(len(sums)):
        sums[unit] *= weight / total
    sums[right] -= weight
    return float(weight * (behind + math.log(total)))


@_inner
def _backward(
    parameters: Array,
    sizes: Array,
    count: int,
    here: int,
    outputs: Array,
    slopes: Array,
    gradient: Array,
) -> None:
    """From the last layer down, each layer's outputs give way to its error terms."""
    at = len(parameters)
    for layer in range(len(sizes) - 1, 0, -1):
        inputs, units = sizes[layer - 1], sizes[layer]
        at, below = at - (inputs + 1) * units, here - count * inputs
        errors, fed = _matrix(outputs, here, count, units), _matrix(outputs, below, count, inputs)
        np.dot(fed.T, errors, _matrix(gradient, at, inputs, units))
        of_biases = gradient[at + inputs * units :]
        for unit in range(units):
            of_biases[unit] = 0
        for row in range(count):
            for unit in range(units):
                of_biases[unit] += errors[row, unit]
        if layer > 1:
            np.dot(errors, _matrix(parameters, at, inputs, units).T, fed)
            passed, steepness = outputs[below:here], slopes[below:here]
            for cell in range(len(passed)):
                passed[cell] *= steepness[cell]
        here = below


@_inner
def _kept(value: np.float32) -> np.float32:
    return _ZERO if abs(value) < _TINY else value


@_inner
def _sgd(state: Array, gradient: Array, decay: Array, rate: float, momentum: float) -> None:
    """change = momentum × last change - rate × gradient."""
    parameters, changes = state[0], state[1]
    step, keep = np.float32(rate), np.float32(momentum)
    for at in range(len(parameters)):
        slope = gradient[at] + decay[at] * parameters[at]
        changes[at] = _kept(keep * changes[at] - step * slope)
        parameters[at] = _kept(parameters[at] + changes[at])


@_inner
def _adam(
    state: Array, gradient: Array, decay: Array, rate: float, momentum: float, steps: float
) -> None:
    """Each parameter moves by its mean gradient over the root of its mean squared gradient."""
    parameters, means, squares = state[0], state[1], state[2]
    step = np.float32(rate * math.sqrt(1 - _SECOND_DECAY**steps) / (1 - momentum**steps))
    first, second = np.float32(1 - momentum), np.float32(1 - _SECOND_DECAY)
    for at in range(len(parameters)):
        slope = _kept(gradient[at] + decay[at] * parameters[at])
        mean = _kept(means[at] + first * (slope - means[at]))
        square = squares[at] + second * (slope * slope + _TINY - squares[at])
        means[at], squares[at] = mean, square
        parameters[at] = _kept(parameters[at] - step * mean / (np.sqrt(square) + _EPSILON))


@mlw.kernel(fastmath=_FAST)
def epoch(
    state: Array,
    sizes: Array,
    transfer: int,
    inputs: Array,
    targets: Array,
    weights: Array,
    regress: bool,
    order: Array,
    batch: int,
    decay: Array,
    adam: bool,
    rate: float,
    momentum: float,
    steps: int,
) -> float:
    """Learn from the rows in `order`, and give their summed loss. With a rate of 0, only measure.

    The rows of `state` are the parameters and the optimizer's two memories of them. `decay` is
    each parameter's L2 penalty, and `steps` the number of batches learned so far.
    """
    parameters, loss, units = state[0], 0.0, 0
    for size in sizes:
        units += size
    room = units * (batch if batch < _ROWS_AT_ONCE else _ROWS_AT_ONCE)
    outputs, slopes = np.empty(room, np.float32), np.empty(room, np.float32)
    gradient, part = np.empty(len(parameters), np.float32), np.empty(len(parameters), np.float32)
    for first in range(0, len(order), batch):
        members = order[first : first + batch]
        for start in range(0, len(members), _ROWS_AT_ONCE):
            rows = members[start : start + _ROWS_AT_ONCE]
            fed = _matrix(outputs, np.intp(0), len(rows), sizes[0])
            for place, row in enumerate(rows):
                for column in range(sizes[0]):
                    fed[place, column] = inputs[row, column]
            last = _forward(parameters, sizes, transfer, len(rows), outputs, slopes)
            sums = _matrix(outputs, last, len(rows), sizes[-1])
            for place, row in enumerate(rows):
                # A short last batch takes a short step, so that every row counts the same.
                loss += batch * _error(sums[place], targets[row], weights[row] / batch, regress)
            if rate:
                into = part if start else gradient
                _backward(parameters, sizes, len(rows), last, outputs, slopes, into)
                for at in range(len(part) if start else 0):
                    gradient[at] += part[at]
        steps += 1
        if rate and adam:
            _adam(state, gradient, decay, rate, momentum, float(steps))
        elif rate:
            _sgd(state, gradient, decay, rate, momentum)
    return loss
