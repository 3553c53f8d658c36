"""The built-in methods. Their work is imported when they run, so that checking stays quick."""

from importlib import import_module
from typing import ClassVar

import numpy as np

import mlflowlang as mlw


class _BuiltIn(mlw.Method):
    module: ClassVar[str]

    def run(self, search: mlw.Search, effort: int, rng: np.random.Generator) -> None:
        import_module(f"mlw_ga.optimize.{self.module}").run(search, effort, rng)


class Exact(_BuiltIn):
    """Proves the best answer with HiGHS, where the formulas are linear or can be made so."""

    module = "exact"


class Anneal(_BuiltIn):
    """Simulated annealing on the compiled formulas. It sets its own temperature and penalties."""

    module = "anneal"


class Cma(_BuiltIn):
    """CMA-ES with restarts, for real genes."""

    module = "cma"


class Differential(_BuiltIn):
    """Adaptive differential evolution, for real or mixed genes with constraints."""

    module = "differential"


class Surrogate(_BuiltIn):
    """For a costly fitness: a Gaussian process of the results so far chooses each candidate."""

    module = "surrogate"


class Genetic(_BuiltIn):
    """The search of `ga`, with its default operators."""

    module = "genetic"


METHODS: dict[str, type[mlw.Operator]] = {
    method.module: method for method in (Exact, Anneal, Cma, Differential, Surrogate, Genetic)
}
