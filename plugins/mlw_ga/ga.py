"""The `ga` block."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_ga import operators
from mlw_ga.search import Search


class Ga(mlw.Block):
    """A genetic algorithm. State the genes, an objective and any constraints."""

    outputs = {
        "best": "The genes of the best individual found.",
        "fitness": "Its objective; missing if nothing is feasible.",
        "feasible": "Whether it meets every constraint.",
        "generations": "How many were bred.",
        "evaluations": "How many individuals were scored.",
        "history": "The best, mean and worst fitness of each generation.",
    }

    genes: dict[str, mlw.Gene] = Field(min_length=1, description="What the search may vary.")
    maximize: mlw.Formula | None = Field(None, description="The objective, on the genes.")
    minimize: mlw.Formula | None = Field(None, description="The objective, on the genes.")
    subject_to: list[mlw.Formula] = Field([], description="Conditions that an answer must meet.")
    population: int = Field(100, ge=2, description="How many individuals live at once.")
    generations: int = Field(100, ge=0, description="How many to breed after the first.")
    select: mlw.Selection | None = Field(None, description="By default tournament(size = 2).")
    crossover: mlw.Crossover | None = Field(None, description="By default uniform() or sbx().")
    mutate: mlw.Mutation | None = Field(None, description="By default flip() or polynomial().")

    def check(self, checker: mlw.Checker) -> None:
        names = {}
        for name, gene in self.genes.items():
            checker.new_name(name, at=("genes", name))
            mlw.reserve(32 * gene.length * self.population, "this population", at="population")
            names[name] = mlw.Batch(gene.decode(gene.sample(0, np.random.default_rng(0))))
        if (self.maximize is None) == (self.minimize is None):
            checker.error("a `ga` needs one of `maximize` and `minimize`")
        if objective := self.maximize or self.minimize:
            checker.formula(objective, names, "number")
        for condition in self.subject_to:
            checker.formula(condition, names, "holds")
        for option, operator in (("crossover", self.crossover), ("mutate", self.mutate)):
            for name, gene in self.genes.items():
                if operator and gene.coding not in operator.codings:
                    checker.error(
                        f"this operator does not fit the {gene.coding} gene `{name}`", at=option
                    )

    def operators_for(self, gene: mlw.Gene) -> tuple[mlw.Crossover, mlw.Mutation]:
        if gene.coding == "bits":
            return self.crossover or operators.Uniform(), self.mutate or operators.Flip()
        return self.crossover or operators.Sbx(), self.mutate or operators.Polynomial()

    def run(self, context: mlw.Context) -> mlw.Result:
        return Search(self, self.select or operators.Tournament(), context).run()

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        effort = f"{result['generations']:,} generations, {result['evaluations']:,} evaluations"
        best: dict[str, Any] = {
            name: "".join(map(str, value.astype(int)))
            if np.ndim(value) == 1 and value.dtype == bool
            else value
            for name, value in result["best"].items()
        }
        return [mlw.Facts({"fitness": result["fitness"], **best, "search": effort})]
