"""Genetic algorithms, and `optimize`."""

import mlflowlang as mlw
from mlw_ga import arrangements, crossover, genes, improvement, mutation, selection
from mlw_ga.block import Ga
from mlw_ga.migration import Ring
from mlw_ga.optimize.block import Optimize
from mlw_ga.optimize.methods import METHODS

OPERATORS: dict[str, type[mlw.Operator]] = {
    "bits": genes.Bits,
    "integer": genes.Integer,
    "real": genes.Real,
    "choice": genes.Choice,
    "permutation": arrangements.Permutation,
    "partition": arrangements.Partition,
    "subset": arrangements.Subset,
    "roulette": selection.Roulette,
    "sus": selection.Sus,
    "rank": selection.Rank,
    "tournament": selection.Tournament,
    "one_point": crossover.OnePoint,
    "two_point": crossover.TwoPoint,
    "k_point": crossover.KPoint,
    "uniform": crossover.Uniform,
    "blend": crossover.Blend,
    "sbx": crossover.Sbx,
    "order": crossover.Order,
    "pmx": crossover.Pmx,
    "flip": mutation.Flip,
    "gaussian": mutation.Gaussian,
    "polynomial": mutation.Polynomial,
    "reset": mutation.Reset,
    "swap": mutation.Swap,
    "invert": mutation.Invert,
    "insert": mutation.Insert,
    "rearrange": mutation.Rearrange,
    "two_opt": improvement.TwoOpt,
    "hill_climb": improvement.HillClimb,
    "anneal": improvement.Anneal,
    "ring": Ring,
}


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("ga", Ga)
    registry.block("optimize", Optimize)
    for name, operator in [*METHODS.items(), *OPERATORS.items()]:
        registry.operator(name, operator)
