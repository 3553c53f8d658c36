"""The contract of a method of `optimize`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from mlflowlang.sdk.genetics import Gene
from mlflowlang.sdk.options import Operator
from mlflowlang.tables.columns import Array


class Search(ABC):
    """A problem that is being solved. It keeps the budgets, the best answer and the history."""

    genes: Mapping[str, Gene]
    best: dict[str, Array]
    """For each gene, the genotype of the best answer so far, as an array of one row."""

    @abstractmethod
    def score(self, genomes: dict[str, Array]) -> tuple[Array, Array]:
        """The violation and the cost of each row. Less is better, and violation comes first.

        When the search is over it does not return, so a method needs no test of its own.
        """


class Method(Operator):
    """A way to solve an `optimize`."""

    kind = "method"

    @abstractmethod
    def run(self, search: Search, effort: int, rng: np.random.Generator) -> None:
        """Make one attempt. It is called again, with `effort` 0, 1, 2..., while that helps."""
