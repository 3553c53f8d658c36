"""One generation on each island: selection, breeding, scoring, survival and migration."""

import math
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga import kernels
from mlw_ga.breeding import Breeder, Notes
from mlw_ga.genes import Bits
from mlw_ga.guards import require_positions
from mlw_ga.kernels import ranking
from mlw_ga.options import GaOptions
from mlw_ga.population import VIOLATION, Genomes, Island, Population, joined, take
from mlw_ga.schemas import Watch
from mlw_ga.scoring import Scorer
from mlw_ga.trace import Trace


class Census(NamedTuple):
    """How an island stands. Costs are those of its feasible members, on the first objective."""

    violation: float
    least: float
    total: float
    feasible: int
    greatest: float
    diversity: float
    front: float
    """With several objectives, a sum over the first front, which changes when that does."""
    schemas: Array | None


class Evolution:
    def __init__(self, ga: GaOptions, context: mlw.Context, scorer: Scorer | None = None) -> None:
        self.ga = ga
        self.scorer = scorer or Scorer(ga, context)
        self.breeder = Breeder(ga, self.scorer)
        self.selection = ga.selection
        self.watch = Watch(ga) if ga.watch else None
        self.trace = Trace(ga) if ga.trace and not context.inner else None
        self.has_front = len(ga.objectives) > 1
        self.maximising = not self.has_front and ga.maximize is not None
        size = ga.population // ga.islands
        self.places = {size: ga.places(size), size + 1: ga.places(size + 1)}
        self.is_generational, self.is_noisy = ga.is_generational, ga.noisy
        self.column = self.scorer.goal.first_column
        self.scales = {name: _scales(gene) for name, gene in ga.genes.items()}

    def found(self, rng: np.random.Generator) -> list[Island]:
        """The initial population, dealt out to the islands in turn."""
        ga = self.ga
        genomes = {name: gene.sample(ga.population, rng) for name, gene in ga.genes.items()}
        for name, values in ga.initial.items():
            for row, value in enumerate(values):
                genomes[name][row] = ga.genes[name].encode(value)
        everyone, islands = self.scorer.score(genomes), []
        violations = everyone.scores[:, VIOLATION]
        is_stuck = ((violations > 0) & (violations < math.inf)).all()
        if is_stuck and not (ga.initial or self.is_generational):
            everyone = self._with_uneven_bits(everyone, rng)
        for number, seed in enumerate(rng.integers(2**63, size=ga.islands)):
            members = self.ranked(everyone.take(np.arange(number, ga.population, ga.islands)))
            merits = ranking.selection_scores(members.scores, self.maximising)
            islands.append(Island(np.random.default_rng(seed), members, merits, (members, 0)))
        return islands

    def advance(self, islands: list[Island]) -> None:
        """Breed one generation. The children of all islands are scored together."""
        trace = self.trace if self.trace and self.trace.begin_generation() else None
        if len(islands) == 1 and not (trace or self.is_noisy or self.is_generational):
            # The usual case. The lists below would cost a twentieth of a small generation.
            _, brood, old = self._mate(islands[0], None)
            self._settle(islands[0], self._fittest(self.scorer.score(brood), old))
            return
        notes = [Notes() if trace else None for _ in islands]
        parents, broods, rivals = zip(*map(self._mate, islands, notes), strict=True)
        children = self.scorer.score_each(list(broods))
        if self.is_noisy and any(group.size for group in rivals):
            rivals = tuple(self.scorer.score_each([group.genomes for group in rivals]))
        for number, island in enumerate(islands):
            if trace and (noted := notes[number]):
                trace.add(number, island, parents[number], noted, children[number])
            if self.is_generational:
                self._settle(island, joined(rivals[number], children[number]))
            else:
                self._settle(island, self._fittest(children[number], rivals[number]))

    def migrate(self, islands: list[Island], rng: np.random.Generator) -> None:
        migration = self.ga.migration
        groups = [i.population.take(ranking.best_first(i.population.scores)) for i in islands]
        sources = migration.sources(len(islands), rng)
        require_positions(migration, sources, len(islands), len(islands), "migrate")
        for island, group, source in zip(islands, groups, sources, strict=True):
            staying = group.part(0, group.size - migration.count)
            arriving = groups[source].part(0, migration.count)
            self._settle(island, self.ranked(joined(staying, arriving)))

    def census(self, island: Island) -> Census:
        """Take stock of an island, and crown a new champion if it has one."""
        genomes, scores = island.population
        leader, violation, least, total, feasible, greatest = ranking.survey(scores, self.column)
        if (violation, least) < island.record or self.is_noisy:
            island.record, island.champion = (violation, least), (island.population, leader)
        diversity, front = 0.0, 0.0
        for name, scales in self.scales.items():
            diversity += ranking.distance_from(genomes[name], leader, scales) / len(genomes)
        if self.has_front:
            front = kernels.pareto.front_total(scores)
        schemas = self.watch.count(island.population, island.merits) if self.watch else None
        return Census(violation, least, total, feasible, greatest, diversity, front, schemas)

    def ranked(self, population: Population) -> Population:
        """With several objectives, an individual's cost depends on the company that it is in."""
        if self.has_front:
            kernels.pareto.set_costs(population.scores)
        return population

    def _with_uneven_bits(self, population: Population, rng: np.random.Generator) -> Population:
        """Random bits are all about half on, and a tight limit may need nearly all off, or on."""
        genes, genomes = self.ga.genes, dict(population.genomes)
        switches = [name for name, gene in genes.items() if isinstance(gene, Bits)]
        for name in switches:
            length = genes[name].length
            odds = float(length) ** rng.uniform(-1, 1, (population.size, 1))
            genomes[name] = rng.random((population.size, length), np.float32) < odds / (1 + odds)
        if not switches:
            return population
        # The first draw is not counted, since its objective was never computed.
        self.scorer.evaluations -= min(population.size, self.scorer.evaluations)
        return self.scorer.score(genomes)

    def _mate(self, island: Island, notes: Notes | None) -> tuple[Array, Genomes, Population]:
        """The parents' rows, their children, and the old individuals who may live on."""
        population, rng = island.population, island.rng
        elite, carried, bred = self.places[len(island.merits)]
        # A brood has an even size so that all can mate, and an odd child out is dropped.
        wanted = carried + bred + bred % 2
        parents = self.selection.select(island.merits, wanted, rng)
        require_positions(self.selection, parents, wanted, len(island.merits), "select")
        if not self.selection.shuffles:
            rng.shuffle(parents)
        brood = take(population.genomes, parents[carried:])
        self.breeder.breed(brood, bred, rng, notes)
        if self.is_generational:
            best = ranking.best_first(population.scores)[:elite] if elite else parents[:0]
            population = population.take(np.concatenate([best, parents[:carried]]))
        return parents[carried:], brood, population

    def _fittest(self, children: Population, parents: Population) -> Population:
        scores = np.concatenate([children.scores, parents.scores])
        if self.has_front:
            kernels.pareto.set_costs(scores)
        kept = ranking.best_first(scores)[: parents.size]
        genomes = {}
        for name, genotypes in parents.genomes.items():
            genomes[name] = np.empty_like(genotypes)
            ranking.rows_of_both(children.genomes[name], genotypes, kept, genomes[name])
        return Population(genomes, scores.take(kept, 0))

    def _settle(self, island: Island, population: Population) -> None:
        island.population = population
        island.merits = ranking.selection_scores(population.scores, self.maximising)


def _scales(gene: mlw.Gene) -> Array:
    """What makes a difference at each position count from 0 to 1."""
    low, high = gene.bounds
    if gene.coding in ("integer", "real"):
        return np.asarray(1 / np.where(high > low, high - low, 1))
    return np.ones(gene.length)
