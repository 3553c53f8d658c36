"""The memory in which the annealing kernel works, and its link to genotypes."""

import copy
import math
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.arrangements import Arrangement, Partition, Subset
from mlw_ga.kernels import annealing, moves
from mlw_ga.population import Genomes

_NEIGHBOURS = 20
_TURNS = 256
_SAMPLES = 10


class Layout:
    """What all the chains of one problem share."""

    def __init__(self, program: "mlw.backends.Program", genes: dict[str, mlw.Gene]) -> None:
        self.program, self.genes = program, genes
        total = sum(gene.length for gene in genes.values())
        self.rows = np.zeros((len(genes), moves.NEIGHBOURS + 1), np.int64)
        bounds = np.concatenate([np.column_stack(gene.bounds) for gene in genes.values()])
        near, first = np.zeros((total, _NEIGHBOURS), np.int32), 0
        for row, (name, gene) in zip(self.rows, genes.items(), strict=True):
            count = gene.count if isinstance(gene, Arrangement) else gene.length
            lists = gene.into if isinstance(gene, Partition) else 1
            sizes = gene.sizes if isinstance(gene, Subset) else (0, 0)
            nearest = _nearest(gene, program.matrices)
            near[first : first + len(nearest), : nearest.shape[1]] = nearest
            columns = gene.shape[-1] if gene.shape else 1
            row[:] = (
                _form(gene),
                program.starts[name],
                count,
                lists,
                *sizes,
                columns,
                first,
                nearest.shape[1],
            )
            first += gene.length
        shares = [max(1, _TURNS * gene.length // total) for gene in genes.values()]
        turns = np.repeat(np.arange(len(genes)), shares)
        tracked = list(genes).index(program.tracked) if program.tracked else -1
        self.every_list = np.arange(self.rows[tracked, moves.LISTS])
        remembered = np.array(program.remembered, np.int64)
        self.arguments = (
            program.address,
            program.data,
            self.rows,
            turns,
            bounds,
            near,
            tracked,
            remembered,
        )

    def moving(self, name: str) -> "Layout":
        """The same, but with moves on one gene only."""
        layout, turns = copy.copy(self), np.array([list(self.genes).index(name)])
        layout.arguments = (*self.arguments[:3], turns, *self.arguments[4:])
        return layout

    def cells(self, genomes: Genomes) -> Array:
        cells = np.zeros(self.program.size, np.int64)
        for name, gene in self.genes.items():
            genotype, start = genomes[name][0], self.program.starts[name]
            if isinstance(gene, Arrangement):
                for items in gene.lists(genotype):
                    cells[start : start + 1 + len(items)] = [len(items), *items]
                    start += gene.count + 1
            else:
                words = genotype.view(np.int64) if gene.coding == "real" else genotype
                cells[start : start + gene.length] = words
        return cells

    def genomes(self, cells: Array) -> Genomes:
        genomes = {}
        for row, (name, gene) in zip(self.rows, self.genes.items(), strict=True):
            start = row[moves.START]
            genotype = cells[start : start + gene.length].copy()
            if isinstance(gene, Arrangement):
                heads = start + (gene.count + 1) * np.arange(row[moves.LISTS])
                genotype = gene.joined([cells[h + 1 : h + 1 + cells[h]] for h in heads])
            genotype = genotype.view(float) if gene.coding == "real" else genotype
            genomes[name] = (genotype.astype(bool) if gene.coding == "bits" else genotype)[None]
        return genomes

    def spreads(self, rng: np.random.Generator) -> Array:
        """How much the cost and each violation vary, which gives the first scale of each."""
        work, found = np.zeros(self.program.work_size, np.int64), []
        for _ in range(_SAMPLES):
            cells = self.cells({name: gene.sample(1, rng) for name, gene in self.genes.items()})
            scores = self.program.score(cells, work, self.every_list)
            found += [scores] if scores is not None and np.isfinite(scores).all() else []
        spreads = np.std(found, axis=0) if found else np.zeros(self.program.width)
        return np.where((spreads > 0) & np.isfinite(spreads), spreads, 1)


class Chain:
    def __init__(self, layout: Layout, start: Genomes, spreads: Array, seed: int) -> None:
        program, self.layout = layout.program, layout
        self.cells = cells = layout.cells(start)
        self.work = np.zeros(program.work_size, np.int64)
        self.scores = np.zeros((annealing.CEILINGS + 1, program.width))
        self.scores[annealing.WEIGHTS] = spreads[0] / spreads
        self.scores[annealing.CEILINGS] = 1e6 * spreads[0] / spreads
        first = program.score(cells, self.work, layout.every_list)
        self.can_start = first is not None
        self.scores[annealing.NOW] = math.inf if first is None else first
        self.gauges = np.array([0.1 * spreads[0], math.inf, math.inf, 0, 0])
        self.confirmed = math.inf, math.inf
        self.best, self.refused = cells.copy(), cells.copy()
        length = sum(gene.length for gene in layout.genes.values())
        places = np.zeros((length, 2), np.int64)
        for row in layout.rows:
            for number in range(row[moves.LISTS] * (row[moves.FORM] >= moves.ORDER)):
                moves.locate(cells, row, places, number)
        journal, state = np.zeros(2 * length + 32, np.int64), np.array([seed, 0, 0, 0])
        undoing = np.zeros(2, np.int64), np.zeros((len(program.remembered), 2), np.int64)
        self._arguments: Any = (
            *(cells, cells.view(float), self.work, journal, state, places),
            *(self.scores, self.gauges, self.best, self.refused, *undoing),
        )

    @property
    def record(self) -> tuple[float, float]:
        return self.gauges[annealing.BEST_VIOLATION], self.gauges[annealing.BEST_COST]

    def advance(self, count: int, period: int, shares: tuple[float, float]) -> None:
        annealing.anneal(self.layout.arguments, self._arguments, count, period, *shares)


def _form(gene: mlw.Gene) -> int:
    if isinstance(gene, Partition | Subset):
        return moves.PARTITION if isinstance(gene, Partition) else moves.SUBSET
    return {"permutation": moves.ORDER, "real": moves.REAL}.get(gene.coding, moves.WHOLE)


def _nearest(gene: mlw.Gene, matrices: list[Array]) -> Array:
    """Each item's nearest others, by a matrix that the formulas may index with the items."""
    if isinstance(gene, Arrangement) and gene.pool.dtype.kind == "i" and gene.pool.min() >= 0:
        for matrix in matrices:
            # A table of times by job and machine may be square too, but its diagonal varies.
            is_distances = len(np.unique(matrix.diagonal())) == 1
            if is_distances and gene.pool.max() < len(matrix):
                distances = matrix[np.ix_(gene.pool, gene.pool)].astype(float)
                distances = distances + distances.T
                np.fill_diagonal(distances, np.inf)
                nearest: Array = distances.argsort(axis=1, kind="stable")
                return nearest[:, : min(_NEIGHBOURS, gene.count - 1)]
    return np.empty((0, 0), np.int32)
