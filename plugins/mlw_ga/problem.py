"""The definition of a problem, on which both `ga` and `optimize` stand."""

import math
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import Field

import mlflowlang as mlw

ANSWER = {
    "best": "The genes of the best individual found; the least violating if none is feasible.",
    "fitness": "Its objective; missing if nothing is feasible.",
    "feasible": "Whether the answer meets every constraint.",
    "violation": "How far it is from meeting them.",
    "values": "A record of each `define`, for the best answer.",
    "constraints": "A table for the best answer: `name`, `holds`, `violation`, `broken` (how many "
    "elements) and `where` (the first few positions).",
}
_OBJECTIVE = "A formula of the genes, or a record of named formulas."


class Objective(NamedTuple):
    formula: mlw.Formula
    sign: int
    """1 to maximise it, -1 to minimise it."""
    at: tuple[str, ...]


class ProblemOptions(mlw.Block):
    genes: dict[str, mlw.Gene] = Field(min_length=1, description="What the search may vary.")
    define: dict[str, mlw.Formula] = Field(
        {}, description="Named formulas of the genes. Each sees the earlier ones."
    )
    maximize: mlw.Formula | dict[str, mlw.Formula] | None = Field(None, description=_OBJECTIVE)
    minimize: mlw.Formula | dict[str, mlw.Formula] | None = Field(None, description=_OBJECTIVE)
    subject_to: list[mlw.Formula] | dict[str, mlw.Formula] = Field(
        [], description="Conditions that an answer must meet: a list, or a record that names them."
    )
    noisy: bool = Field(False, description="Whether fitness varies, so survivors are scored again.")
    on_error: Literal["stop", "skip"] = Field(
        "stop", description="What to do when a function or block fails on a candidate."
    )
    initial: dict[str, list[Any]] = Field(
        {}, description="By gene, values for the first individuals. The rest are random."
    )
    until: mlw.Formula | None = None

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

    @property
    def conditions(self) -> dict[str | int, mlw.Formula]:
        """`subject_to` by name, or else by position."""
        given = self.subject_to
        return dict(given.items() if isinstance(given, dict) else enumerate(given))

    @cached_property
    def constraints(self) -> list[mlw.Formula]:
        """With defined names spelt out, since true or false would not say how far off one is."""
        return [condition.inlined(self.define) for condition in self.conditions.values()]

    @property
    def genome_bytes(self) -> int:
        return sum(g.length * (1 if g.coding == "bits" else 8) for g in self.genes.values())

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
