"""How individuals move between islands."""

import numpy as np

import mlflowlang as mlw


class Ring(mlw.Migration):
    """Each island sends copies of its best to the next, where they replace the worst."""

    def sources(self, islands: int, rng: np.random.Generator) -> mlw.Array:
        return np.roll(np.arange(islands), 1)
