"""The options of `ga`, and what follows from them."""

from functools import cached_property
from typing import TypeVar

from pydantic import Field

import mlflowlang as mlw
from mlw_ga.crossover import default_crossover
from mlw_ga.migration import Ring
from mlw_ga.mutation import default_mutation
from mlw_ga.problem import ANSWER, ProblemOptions
from mlw_ga.selection import Tournament

Op = TypeVar("Op", bound=mlw.GeneOperator)
_BY_GENE = "One operator, or a record of them by gene."


class GaOptions(ProblemOptions):
    outputs = {
        **ANSWER,
        "front": "With several objectives, a table of the undominated: objectives and genes.",
        "generations": "How many were bred after the initial population.",
        "evaluations": "How many individuals were scored.",
        "invalid": "How many of them had a missing or infinite fitness.",
        "stopped_by": '"generations", "until", or "request" for Ctrl-C or a subscriber.',
        "history": "A table: `generation`, `best`, `mean`, `worst`, `diversity` and `violation`.",
        "final": "The last population: `genotype`, `fitness` and `share`, its chance of selection.",
        "failures": "The first 1,000 candidates that `on_error` skipped: `error` and the genes.",
        "schemas": "For each generation and watched schema: `order`, `defining_length`, `count`, "
        "`mean`, and `expected`, the schema theorem's bound for the next generation.",
        "steps": "With `trace`, the roulette table, parents, cut points and mutations.",
    }
    formula_names = ("generation", "best", "stall", "evaluations", "seconds")

    population: int = Field(100, ge=2, description="How many live at once, over all islands.")
    generations: int | None = Field(
        None, ge=0, description="The most to breed: 100, or 100,000 if `until` is given."
    )
    until: mlw.Formula | None = Field(
        None,
        description="A condition to stop at, on `generation`, `best`, `stall` (generations "
        "without improvement), `evaluations` and `seconds`.",
    )
    select: mlw.Selection | None = Field(None, description="By default tournament(size = 2).")
    crossover: mlw.Crossover | dict[str, mlw.Crossover] | None = Field(None, description=_BY_GENE)
    mutate: mlw.Mutation | dict[str, mlw.Mutation] | None = Field(None, description=_BY_GENE)
    improve: mlw.Improvement | dict[str, mlw.Improvement] | None = Field(
        None, description=f"Local search on children. {_BY_GENE}"
    )
    elite: int | None = Field(
        None, ge=0, description="Generational scheme: how many of each island's best are kept."
    )
    replace: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Generational scheme: the share bred anew. Selection carries over the rest.",
    )
    islands: int = Field(1, ge=1, description="How many parts of the population evolve apart.")
    migrate: mlw.Migration | None = Field(
        None, description="Between islands; by default ring(every = 20, count = 2)."
    )
    watch: list[str] = Field([], description='Schemata of a bits genome to follow, as "01***".')
    trace: bool = Field(False, description="Whether to record `steps`.")

    @property
    def generation_limit(self) -> int:
        if self.generations is None:
            return 100_000 if self.until else 100
        return self.generations

    @property
    def is_generational(self) -> bool:
        return self.elite is not None or self.replace is not None

    @property
    def selection(self) -> mlw.Selection:
        return self.select or Tournament()

    @cached_property
    def migration(self) -> mlw.Migration:
        return self.migrate or Ring(count=min(2, self.population // self.islands - 1))

    def places(self, size: int) -> tuple[int, int, int]:
        """Of an island's next generation, how many are its elite, carried over, and bred."""
        elite = self.elite or 0
        bred = min(size - elite, max(1, round(size * (self.replace or 1))))
        return elite, size - elite - bred, bred

    def by_gene(self, given: Op | dict[str, Op] | None) -> dict[str, Op]:
        if isinstance(given, dict):
            return given
        return dict.fromkeys(self.genes, given) if given else {}

    def crossover_of(self, name: str) -> mlw.Crossover:
        return self.by_gene(self.crossover).get(name) or default_crossover(self.genes[name])

    def mutation_of(self, name: str) -> mlw.Mutation:
        gene = self.genes[name]
        mutation = self.by_gene(self.mutate).get(name) or default_mutation(gene)
        return mutation.among(len(self.genes), gene)

    def lacks(self, output: str) -> str | None:
        has_front = len(self.objectives) > 1
        if output in ("best", "fitness", "values", "constraints") and has_front:
            return "with several objectives no one individual is best; the answer is `front`"
        if output == "front" and not has_front:
            return "with one objective the answer is `best`"
        if output == "failures" and self.on_error != "skip":
            return 'a failure stops the search, unless it has on_error = "skip"'
        if output == "schemas" and not self.watch:
            return 'give it schemata to follow, as in watch = ["01***"]'
        return "add trace = true" if output == "steps" and not self.trace else None

    def is_repeatable(self) -> bool:
        return not (self.until and "seconds" in self.until.uses)
