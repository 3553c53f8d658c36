"""Networks that evolve, and the rows that they are scored on."""

from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import activation
from mlw_neural.learning import relative
from mlw_neural.network import units_for, wanted_outputs
from mlw_neural.neuroevolution import kernels as evolving

WRONG, LOSS = 0, 1
_ROWS_IN_BLOCK = 128


class Population(NamedTuple):
    """The arrays are as `kernels.evolving` describes them."""

    weights: Array
    alive: Array

    @staticmethod
    def empty(size: int, inputs: int, slots: int, outputs: int) -> "Population":
        weights = np.zeros((size, slots + outputs, 1 + inputs + slots))
        return Population(weights, np.zeros((size, slots), bool))

    def take(self, chosen: Array | list[int]) -> "Population":
        return Population(self.weights.take(chosen, axis=0), self.alive.take(chosen, axis=0))

    def put(self, places: Array | int, other: "Population", chosen: Array | int) -> None:
        self.weights[places], self.alive[places] = other.weights[chosen], other.alive[chosen]

    def layers(self, width: int) -> tuple[list[Array], list[Array]]:
        """The first network's weights and biases, without its free slots and empty layers."""
        links, alive = self.weights[0], self.alive[0]
        first_hidden, living = links.shape[1] - len(alive), np.flatnonzero(alive)
        groups = [living[living // width == layer] for layer in np.unique(living // width)]
        sources, weights, biases = np.arange(1, first_hidden), [], []
        for neurons in [*groups, np.arange(len(alive), len(links))]:
            weights.append(links[np.ix_(neurons, sources)].T.copy())
            biases.append(links[neurons, 0])
            sources = np.append(sources, first_hidden + neurons)
        return weights, biases


class Evaluator:
    """Numbers to predict are standardised, so that several of them count the same."""

    def __init__(
        self, rows: mlw.Rows, inputs: Array, weights: Array, transfer: mlw.Transfer
    ) -> None:
        targets, wanted = rows.schema.targets, wanted_outputs(rows)
        self.is_number = np.array([not t.categorical for t in targets for _ in range(units_for(t))])
        self.centres = np.where(self.is_number, wanted.mean(axis=0), 0)
        self.spreads = np.where(self.is_number & (wanted.std(axis=0) > 0), wanted.std(axis=0), 1)
        self.weights = relative(weights)
        self._context, self._transfer = mlw.current_context(), activation.address_of(transfer)
        self._tables = inputs, (wanted - self.centres) / self.spreads, self.weights[:, None]
        self.use(None)

    def use(self, sample: Array | None) -> None:
        """Score on these rows from now on, or on all."""
        tables = [table if sample is None else table[sample] for table in self._tables]
        self.sample = sample
        self.size = float(tables[-1].sum()) * len(self.is_number) or 1.0
        """How many outputs there are to get right, by row weight."""
        inputs, wanted, weights = map(_blocks, tables)
        self._data = self._transfer, inputs, wanted, weights[:, 0].copy(), self.is_number

    def marks(self, population: Population) -> Array:
        """For each network, its `WRONG` outputs and its `LOSS`."""
        marks = np.empty((len(population.alive), 2))

        def mark(part: slice) -> None:
            evolving.score(
                population.weights[part], population.alive[part], *self._data, marks[part]
            )

        step = -(-len(marks) // self._context.threads_for(self._data[1].size * len(marks)))
        self._context.in_threads(
            mark, [slice(at, at + step) for at in range(0, len(marks), step or 1)]
        )
        return marks


def _blocks(matrix: Array) -> Array:
    """Rows by columns, as blocks by columns by rows. The last block is filled up with zeros."""
    count = -(-len(matrix) // _ROWS_IN_BLOCK)
    size = -(-len(matrix) // count)
    blocks = np.zeros((count, matrix.shape[1], size))
    for block, start in zip(blocks, range(0, len(matrix), size), strict=False):
        part = matrix[start : start + size]
        block[:, : len(part)] = part.T
    return blocks
