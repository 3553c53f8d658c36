"""The generational loop. The population is one array for each gene, kept best first."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

if TYPE_CHECKING:
    from mlw_ga.ga import Ga

Genomes = dict[str, Array]


@dataclass(frozen=True)
class Generation(mlw.Event):
    name = "ga.generation"
    generation: int
    best: float
    mean: float


class Search:
    def __init__(self, ga: "Ga", selection: mlw.Selection, context: mlw.Context) -> None:
        self.ga = ga
        self.selection = selection
        self.context = context
        self.rng = context.rng
        self.sign = 1 if ga.maximize else -1
        self.operators = {name: ga.operators_for(gene) for name, gene in ga.genes.items()}
        self.hashers = {name: self.rng.random(gene.length) for name, gene in ga.genes.items()}
        self.evaluations = 0

    def run(self) -> mlw.Result:
        ga, context = self.ga, self.context
        genomes = {name: gene.sample(ga.population, self.rng) for name, gene in ga.genes.items()}
        genomes, scores = self._survivors(genomes, self._score(genomes))
        history = [self._statistics(scores[0])]
        while len(history) <= ga.generations and not context.stopping:
            children = self._breed(genomes)
            genomes, scores = self._survivors(
                {name: np.concatenate([children[name], genomes[name]]) for name in genomes},
                np.concatenate([self._score(children), scores], axis=1),
            )
            history.append(self._statistics(scores[0]))
            if context.listening:
                context.emit(Generation(len(history) - 1, *history[-1][:2]))
                context.progress(len(history) - 1, ga.generations, "generations")
        return self._result(genomes, scores, np.array(history))

    def _score(self, genomes: Genomes) -> Array:
        """Rows of fitness (NaN unless feasible), violation, and a hash that shows duplicates."""
        ga, size = self.ga, self.ga.population
        names = {name: mlw.Batch(gene.decode(genomes[name])) for name, gene in ga.genes.items()}
        scores = np.zeros((3, size))
        for condition in ga.subject_to:
            scores[1] += condition.violation(names, size)
        feasible = np.flatnonzero(scores[1] == 0)
        objective = ga.maximize or ga.minimize
        assert objective
        scores[0] = np.nan
        scores[0, feasible] = objective.numbers(mlw.subset(names, feasible), len(feasible))
        scores[2] = sum(np.einsum("ij,j->i", genomes[name], self.hashers[name]) for name in genomes)
        self.evaluations += size
        return scores

    def _survivors(self, genomes: Genomes, scores: Array) -> tuple[Genomes, Array]:
        """The best, with duplicates last and ties to the earlier. NaN sorts after any fitness."""
        is_repeat = np.ones(scores.shape[1], bool)
        is_repeat[np.unique(scores[2], return_index=True)[1]] = False
        kept = np.lexsort((-self.sign * scores[0], scores[1], is_repeat))[: self.ga.population]
        return {name: genotypes[kept] for name, genotypes in genomes.items()}, scores[:, kept]

    def _breed(self, genomes: Genomes) -> Genomes:
        size = self.ga.population
        parents = self.selection.select(-np.arange(size, dtype=float), size, self.rng)
        children = {}
        for name, gene in self.ga.genes.items():
            crossover, mutation = self.operators[name]
            brood = children[name] = genomes[name][parents]
            # Parents come in random order, so crossing the first pairs is crossing random ones.
            pairs = self.rng.binomial(size // 2, crossover.rate)
            first, second = brood[:pairs], brood[pairs : 2 * pairs]
            first[:], second[:] = crossover.cross(first, second, gene, self.rng)
            mutation.mutate(brood, gene, self.rng)
        return children

    def _statistics(self, fitness: Array) -> tuple[float, float, float]:
        scored = self.sign * fitness[~np.isnan(fitness)]
        if not len(scored):
            return np.nan, np.nan, np.nan
        return self.sign * scored.max(), self.sign * scored.mean(), self.sign * scored.min()

    def _result(self, genomes: Genomes, scores: Array, history: Array) -> mlw.Result:
        fitness, violation, _ = scores[:, 0]
        if violation == 0 and np.isnan(fitness):
            raise mlw.Problem("the objective is missing for every individual")
        best = {name: gene.decode(genomes[name])[0] for name, gene in self.ga.genes.items()}
        columns = dict(zip(("best", "mean", "worst"), history.T, strict=True))
        outputs = {
            "best": mlw.from_python(best),
            "fitness": mlw.from_python(fitness),
            "feasible": bool(violation == 0),
            "generations": len(history) - 1,
            "evaluations": self.evaluations,
            "history": mlw.Table({"generation": np.arange(len(history)), **columns}),
        }
        unmet = "nothing feasible was found; `best` is the least violating" if violation else None
        return mlw.Result(outputs, unmet=unmet)
