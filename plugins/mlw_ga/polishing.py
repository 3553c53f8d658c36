"""Anneals the children of a `ga` on machine code."""

from operator import methodcaller

import numpy as np

import mlflowlang as mlw
from mlw_ga.chains import Chain, Layout
from mlw_ga.formulation import formulation
from mlw_ga.options import GaOptions
from mlw_ga.population import Genomes, part, pooled, size_of

_SHARES = 0.03, 0.001
_PERIODS = 200


class Polisher:
    """Raises `Unsupported` if the formulas cannot be compiled."""

    def __init__(self, ga: GaOptions) -> None:
        self.layout = Layout(mlw.backends.machine_code(formulation(ga)), ga.genes)
        self.spreads = self.layout.spreads(np.random.default_rng(0))

    def annealed(
        self, brood: Genomes, name: str, steps: int, rng: np.random.Generator
    ) -> mlw.Array:
        """For each child, the best value of one gene that a short run of annealing meets."""
        layout, seeds = self.layout.moving(name), rng.integers(2**62, size=size_of(brood)).tolist()
        chains = [
            Chain(layout, part(brood, row, row + 1), self.spreads, seed)
            for row, seed in enumerate(seeds)
        ]
        advance = methodcaller("advance", steps, max(10, steps // _PERIODS), _SHARES)
        ready = [chain for chain in chains if chain.can_start]
        mlw.current_context().in_threads(advance, ready, 100 * steps * len(ready))
        return pooled([layout.genomes(chain.best) for chain in chains])[name]
