"""The options of `ga`, and what follows from them."""

import math
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import Field

import mlflowlang as mlw
from mlw_ga.crossover import default_crossover
from mlw_ga.migration import Ring
from mlw_ga.mutation import default_mutation
from mlw_ga.selection import Tournament

Op = TypeVar("Op", bound=mlw.GeneOperator)
_BY_GENE = "One operator, or a record of them by gene."
_OBJECTIVE = "A formula of the genes, or a record of named formulas."


class Objective(NamedTuple):
    formula: mlw.Formula
    sign: int
    """1 to maximise it, -1 to minimise it."""
    at: tuple[str, ...]


class GaOptions(mlw.Block):
    outputs = {
        "best": "The genes of the best individual found; the least violating if none is feasible.",
        "fitness": "Its objective; missing if nothing is feasible.",
        "feasible": "Whether the answer meets every constraint.",
        "violation": "How far it is from meeting them.",
        "front": "With several objectives, a table of the undominated: objectives and genes.",
        "generations": "How many were bred after the initial population.",
        "evaluations": "How many individuals were scored.",
        "invalid": "How many of them had a missing or infinite fitness.",
        "stopped_by": '"generations", "until", or "request" for Ctrl-C or a subscriber.',
        "history": "A table: `generation`, `best`, `mean`, `worst` and `diversity`.",
        "final": "The last population: `genotype`, `fitness` and `share`, its chance of selection.",
        "failures": "The first 1,000 candidates that `on_error` skipped: `error` and the genes.",
        "schemas": "For each generation and watched schema: `order`, `defining_length`, `count`, "
        "`mean`, and `expected`, the schema theorem's bound for the next generation.",
        "steps": "With `trace`, the roulette table, parents, cut points and mutations.",
    }
    formula_names = ("generation", "best", "stall", "evaluations", "seconds")

    genes: dict[str, mlw.Gene] = Field(min_length=1, description="What the search may vary.")
    define: dict[str, mlw.Formula] = Field(
        {}, description="Named formulas of the genes. Each sees the earlier ones."
    )
    maximize: mlw.Formula | dict[str, mlw.Formula] | None = Field(None, description=_OBJECTIVE)
    minimize: mlw.Formula | dict[str, mlw.Formula] | None = Field(None, description=_OBJECTIVE)
    subject_to: list[mlw.Formula] = Field([], description="Conditions that an answer must meet.")
    noisy: bool = Field(False, description="Whether fitness varies, so survivors are scored again.")
    on_error: Literal["stop", "skip"] = Field(
        "stop", description="What to do when a function or block fails on a candidate."
    )
    population: int = Field(100, ge=2, description="How many live at once, over all islands.")
    generations: int | None = Field(
        None, ge=0, description="The most to breed: 100, or 100,000 if `until` is given."
    )
    until: mlw.Formula | None = Field(
        None,
        description="A condition to stop at, on `generation`, `best`, `stall` (generations "
        "without improvement), `evaluations` and `seconds`.",
    )
    initial: dict[str, list[Any]] = Field(
        {}, description="By gene, values for the first individuals. The rest are random."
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

    @cached_property
    def objectives(self) -> dict[str, Objective]:
        """By name. A lone formula is called `fitness`, or after its option if there are more."""
        found: dict[str, Objective] = {}
        for option, sign in (("maximize", 1), ("minimize", -1)):
            given = getattr(self, option)
            if isinstance(given, dict):
                found |= {name: Objective(f, sign, (option, name)) for name, f in given.items()}
            elif given:
                name = option if self.maximize and self.minimize else "fitness"
                found[name] = Objective(given, sign, (option,))
        return {
            name: each._replace(formula=each.formula.inlined(self.define, is_condition=False))
            for name, each in found.items()
        }

    @cached_property
    def definitions(self) -> dict[str, mlw.Formula]:
        """`define`, with the names spelt out that `violation` is given."""
        return {name: f.inlined(self.define, is_condition=False) for name, f in self.define.items()}

    @cached_property
    def constraints(self) -> list[mlw.Formula]:
        """With defined names spelt out, since true or false would not say how far off one is."""
        return [condition.inlined(self.define) for condition in self.subject_to]

    @property
    def genome_bytes(self) -> int:
        return sum(g.length * (1 if g.coding == "bits" else 8) for g in self.genes.values())

    @property
    def generation_limit(self) -> int:
        if self.generations is None:
            return 100_000 if self.until else 100
        return self.generations

    @cached_property
    def evaluation_limit(self) -> int | None:
        """The least bound that `until` puts on `evaluations`, which is then never passed."""
        pending, limits = [self.until] if self.until else [], []
        for part in pending:
            pending += part.operands() if part.symbol == "or" else []
            sides = part.operands()[:: -1 if part.symbol in ("<", "<=") else 1]
            is_bound = (
                part.symbol in (">=", ">", "==", "<", "<=") and sides[0].bare_name == "evaluations"
            )
            if is_bound and sides[1].uses.isdisjoint(self.formula_names):
                bound = float(sides[1].numbers({}, 1)[0])
                is_strict = part.symbol in (">", "<")
                limits += (
                    [math.floor(bound) + 1 if is_strict else math.ceil(bound)]
                    if bound < 2**62
                    else []
                )
        return max(1, min(limits)) if limits else None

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
        if output in ("best", "fitness") and has_front:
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
