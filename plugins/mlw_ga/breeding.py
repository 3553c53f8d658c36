"""From parents to children: crossover, mutation and local search, gene by gene."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.draws import random_bits
from mlw_ga.genes import within_bounds
from mlw_ga.guards import require_children, require_genotypes
from mlw_ga.improvement import Anneal
from mlw_ga.options import GaOptions
from mlw_ga.polishing import Polisher
from mlw_ga.population import VIOLATION, Genomes, size_of
from mlw_ga.scoring import Scorer


@dataclass
class Notes:
    """What happened to each gene of a brood, for the trace."""

    pairs: dict[str, int] = field(default_factory=dict)
    """How many pairs, from the first, were crossed."""
    cuts: dict[str, Array] = field(default_factory=dict)
    crossed: Genomes = field(default_factory=dict)
    mutated: dict[str, Array] = field(default_factory=dict)
    """A mask of the positions that mutation changed."""


class Breeder:
    def __init__(self, ga: GaOptions, scorer: Scorer) -> None:
        self.genes = ga.genes
        self.scorer = scorer
        self.crossovers = {name: ga.crossover_of(name) for name in ga.genes}
        self.mutations = {name: ga.mutation_of(name) for name in ga.genes}
        self.improvements = ga.by_gene(ga.improve)
        self.polisher = _polisher(ga, scorer.context)
        is_default = not (ga.crossover or ga.mutate or ga.is_generational)
        self.sliding = [
            name
            for name, gene in ga.genes.items()
            if gene.coding == "real" and ga.subject_to and is_default
        ]

    def breed(
        self, brood: Genomes, count: int, rng: np.random.Generator, notes: Notes | None
    ) -> None:
        """Turn copies of parents, in random order, into `count` children.

        The two halves of the brood mate row by row.
        """
        slid = self._slid(brood, count // 2, rng)
        for name, gene in self.genes.items():
            self._cross(name, brood[name], rng, notes)
            genotypes = brood[name] = brood[name][:count]
            if notes:
                notes.crossed[name] = genotypes.copy()
            self.mutations[name].mutate(genotypes, gene, rng)
            require_genotypes(self.mutations[name], genotypes, gene, count, "mutate")
            if name in slid:
                genotypes[: count // 2] = slid[name]
            if notes:
                notes.mutated[name] = genotypes != notes.crossed[name]
        for name in self.improvements:
            self._improve(name, brood, count, rng)

    def _slid(self, brood: Genomes, count: int, rng: np.random.Generator) -> Genomes:
        """Parents moved by the difference of two others, in all their real genes at once.

        Such a step runs along an active constraint, which a change to one number cannot follow.
        """
        if not self.sliding:
            return {}
        scales = rng.uniform(0.3, 1, (count, 1))
        one, other = rng.integers(size_of(brood), size=(2, count))
        return {
            name: within_bounds(
                brood[name][:count] + scales * (brood[name][one] - brood[name][other]),
                self.genes[name],
            )
            for name in self.sliding
        }

    def _improve(self, name: str, brood: Genomes, count: int, rng: np.random.Generator) -> None:
        improvement, gene, climb = (
            self.improvements[name],
            self.genes[name],
            _Climb(self.scorer, brood),
        )
        if self.polisher and isinstance(improvement, Anneal):
            climb.offer(name, self.polisher.annealed(brood, name, improvement.steps, rng))
            return
        before = brood[name].copy() if self.scorer.goal.constraints else None
        improvement.improve(brood[name], gene, partial(climb.offer, name), rng)
        require_genotypes(improvement, brood[name], gene, count, "improve")
        if before is not None and climb.scores is None:
            # It changed the children without asking, and knows nothing of the constraints.
            changed = brood[name].copy()
            brood[name][:] = before
            climb.offer(name, changed)

    def _cross(
        self, name: str, genotypes: Array, rng: np.random.Generator, notes: Notes | None
    ) -> None:
        crossover, gene, half = self.crossovers[name], self.genes[name], len(genotypes) // 2
        # The order is random, so crossing the first pairs is crossing random ones.
        pairs = rng.binomial(half, crossover.rate)
        if notes:
            notes.pairs[name] = pairs
        if not pairs:
            return
        first, second = genotypes[:pairs], genotypes[half : half + pairs]
        if notes and isinstance(crossover, mlw.CutCrossover):
            cuts = notes.cuts[name] = crossover.cuts(pairs, gene.length, rng)
            children = crossover.cross_at(first, second, cuts, gene)
        else:
            children = crossover.cross(first, second, gene, rng)
        require_children(crossover, children, gene, pairs)
        one, other = children
        if len(self.genes) > 1:
            # Genes are inherited independently, or one that cannot be cut would never mix.
            exchanged = random_bits((pairs, 1), rng)
            one, other = np.where(exchanged, other, one), np.where(exchanged, one, other)
        first[:], second[:] = one, other


def _polisher(ga: GaOptions, context: mlw.Context) -> Polisher | None:
    wanted = any(isinstance(each, Anneal) for each in ga.by_gene(ga.improve).values())
    try:
        return Polisher(ga) if wanted and len(ga.objectives) == 1 else None
    except mlw.backends.Unsupported as reason:
        context.note(f"`anneal` runs as `hill_climb`, since {reason.message}")
        return None


class _Climb:
    """Judges the candidates of a local search against the children as they now are."""

    def __init__(self, scorer: Scorer, brood: Genomes) -> None:
        self.scorer = scorer
        self.brood = brood
        self.scores: Array | None = None

    def offer(self, name: str, candidates: Array) -> Array:
        if self.scores is None:
            self.scores = self.scorer.score(self.brood).scores
        scores = self.scorer.score({**self.brood, name: np.ascontiguousarray(candidates)}).scores
        is_no_worse = (scores[:, VIOLATION:] <= self.scores[:, VIOLATION:]).all(axis=1)
        kept: Array = is_no_worse | (scores[:, VIOLATION] < self.scores[:, VIOLATION])
        self.brood[name][kept], self.scores[kept] = candidates[kept], scores[kept]
        return kept
