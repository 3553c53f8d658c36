"""Scoring and mutating a whole population of networks.

Every network has the same slots: `layers` × `width` hidden neurons, then the outputs. `weights`
is networks by neurons by sources, the sources being a bias, the inputs and the hidden neurons.
`alive` is networks by hidden neurons. A link that does not exist has the weight 0.
"""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.activation import activate

_FAST = {"contract", "reassoc", "nsz"}
_CLOSE = 0.01
"""A number is right within this many standard deviations."""
_FINENESS = 3.5
"""The smallest step of a weight is exp(-this) times the largest."""
_inner = mlw.kernel(no_cpython_wrapper=True)


@mlw.kernel(fastmath=_FAST, no_cpython_wrapper=True)
def _add_up(links: Array, values: Array, is_heard: Array, linked: Array, sums: Array) -> None:
    """A neuron's sum for each row, over the sources that it is linked to, four at a time."""
    count = 0
    for source in range(len(links)):
        linked[count] = source
        count += (links[source] != 0) & is_heard[source]
    for row in range(len(sums)):
        sums[row] = 0
    for at in range(0, count - 3, 4):
        a, b, c, d = linked[at], linked[at + 1], linked[at + 2], linked[at + 3]
        wa, wb, wc, wd = links[a], links[b], links[c], links[d]
        for row in range(len(sums)):
            first_two = wa * values[a, row] + wb * values[b, row]
            sums[row] += first_two + wc * values[c, row] + wd * values[d, row]
    for source in linked[count - count % 4 : count]:
        weight = links[source]
        for row in range(len(sums)):
            sums[row] += weight * values[source, row]


@mlw.kernel(fastmath=_FAST)
def score(
    weights: Array,
    alive: Array,
    transfer: int,
    inputs: Array,
    wanted: Array,
    row_weights: Array,
    is_number: Array,
    marks: Array,
) -> None:
    """Each row of `marks` gets a network's wrong outputs and its loss, summed by row weight.

    The data comes in blocks of rows that fit the cache, as blocks by columns by rows. The loss is
    the squared error for a number, and for a class how far the sum is short of ±1, squared.
    """
    slots, rows = alive.shape[1], inputs.shape[2]
    sources, first_hidden = weights.shape[2], 1 + inputs.shape[1]
    values, sums, linked = np.empty((sources, rows)), np.empty(rows), np.empty(sources, np.uint64)
    # Most inputs of a text column are 0 in a whole block, and need not be added.
    is_heard = np.ones(sources, np.bool_)
    for network in range(len(weights)):
        marks[network, 0] = marks[network, 1] = 0
    for block in range(len(inputs)):
        shares = row_weights[block]
        for source in range(first_hidden):
            others = 0
            for row in range(rows):
                values[source, row] = inputs[block, source - 1, row] if source else 1.0
                others += values[source, row] != 0
            is_heard[source] = others > 0
        for network in range(len(weights)):
            for neuron in range(slots):
                if alive[network, neuron]:
                    _add_up(weights[network, neuron], values, is_heard, linked, sums)
                    outputs = values[first_hidden + neuron]
                    for row in range(rows):
                        outputs[row] = sums[row]
                    activate(transfer, outputs, sums)
            wrong, loss = 0.0, 0.0
            for output in range(len(is_number)):
                _add_up(weights[network, slots + output], values, is_heard, linked, sums)
                targets = wanted[block, output]
                if is_number[output]:
                    for row in range(rows):
                        miss = abs(sums[row] - targets[row])
                        wrong += shares[row] if miss > _CLOSE else 0.0
                        loss += shares[row] * miss * miss
                else:
                    for row in range(rows):
                        short = max(0.0, 1 - sums[row] * targets[row])
                        wrong += shares[row] if (sums[row] > 0) != (targets[row] > 0) else 0.0
                        loss += shares[row] * short * short
            marks[network, 0] += wrong
            marks[network, 1] += loss


@_inner
def _below(limit: int, rng: np.random.Generator) -> int:
    return int(rng.random() * limit)


@_inner
def _count(alive: Array, state: bool | np.bool_) -> int:
    found = 0
    for is_alive in alive:
        found += is_alive == state
    return found


@_inner
def _pick(alive: Array, state: bool | np.bool_, rng: np.random.Generator) -> int:
    """One of the slots that are alive, or that are free. There must be one."""
    left = _below(_count(alive, state), rng)
    for slot in range(len(alive)):
        left -= alive[slot] == state
        if left < 0:
            return slot
    return 0


@_inner
def _feeds(source: int, neuron: int, links: Array, alive: Array, width: int) -> bool:
    """Whether a source can have a link to a neuron: if it is alive, and in an earlier layer."""
    slot = source - (links.shape[1] - len(alive))
    return bool(slot < 0 or (alive[slot] and slot // width < neuron // width))


@_inner
def _add(
    links: Array, alive: Array, slot: int, width: int, span: Array, rng: np.random.Generator
) -> None:
    """A new neuron, with fresh weights from every earlier source and to every later neuron."""
    alive[slot], as_source = True, links.shape[1] - len(alive) + slot
    for source in range(1, links.shape[1]):
        if _feeds(source, slot, links, alive, width):
            links[slot, source] = span[0] + rng.random() * (span[1] - span[0])
    for later in range((slot // width + 1) * width, len(links)):
        if later >= len(alive) or alive[later]:
            links[later, as_source] = span[0] + rng.random() * (span[1] - span[0])


@mlw.kernel
def add_each(
    weights: Array, alive: Array, added: Array, width: int, span: Array, rng: np.random.Generator
) -> None:
    """Give each network the neurons that its row of `added` marks."""
    for network in range(len(weights)):
        for slot in range(alive.shape[1]):
            if added[network, slot]:
                _add(weights[network], alive[network], slot, width, span, rng)


@mlw.kernel
def remove(links: Array, alive: Array, slot: int) -> None:
    alive[slot] = False
    for source in range(links.shape[1]):
        links[slot, source] = 0
    for neuron in range(len(links)):
        links[neuron, links.shape[1] - len(alive) + slot] = 0


@mlw.kernel
def restructure(
    weights: Array, alive: Array, width: int, span: Array, rate: float, rng: np.random.Generator
) -> None:
    """The classic mutation: add or remove a random number of hidden neurons, leaving at least 1."""
    for network in range(len(weights)):
        if rng.random() < rate:
            links, slots = weights[network], alive[network]
            living = _count(slots, np.bool_(True))
            free = len(slots) - living
            adds = living < 2 or (free > 0 and rng.random() < 0.5)
            room = free if adds else living - 1
            for _ in range(1 + _below(room, rng) if room else 0):
                slot = _pick(slots, not adds, rng)
                if adds:
                    _add(links, slots, slot, width, span, rng)
                else:
                    remove(links, slots, slot)


@mlw.kernel
def perturb(
    weights: Array,
    alive: Array,
    width: int,
    centres: Array,
    reach: float,
    rate: float,
    rng: np.random.Generator,
) -> None:
    """The adaptive mutation: move some weights of one neuron, by a step of random size.

    `centres` has the usual value of each source. The bias makes up for a change at that value,
    so that a weight turns the neuron's boundary without shifting it.
    """
    slots = alive.shape[1]
    for network in range(len(weights)):
        if rng.random() >= rate:
            continue
        links, living = weights[network], alive[network]
        outputs = len(links) - slots
        neuron = slots + _below(outputs + _count(living, np.bool_(True)), rng)
        if neuron >= len(links):
            neuron = _pick(living, np.bool_(True), rng)
        place, sources = min(neuron, slots), 0
        for source in range(links.shape[1]):
            sources += _feeds(source, place, links, living, width)
        # From one weight to all of them, and from a large step to a fine one.
        moved = math.exp(rng.random() * math.log(sources + 1))
        step = reach * math.exp(-_FINENESS * rng.random()) / math.sqrt(moved)
        surely = _below(sources, rng)
        for source in range(links.shape[1]):
            if _feeds(source, place, links, living, width):
                if surely == 0 or rng.random() * sources < moved - 1:
                    change = step * rng.standard_normal()
                    links[neuron, source] += change
                    links[neuron, 0] -= change * centres[source]
                surely -= 1
