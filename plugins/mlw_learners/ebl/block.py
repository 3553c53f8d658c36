"""The `ebl` block."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.ebl.theory import Claim, Theory, in_order

_MOST_BOXES = 200
_MOST_EVENTS = 1_000


@dataclass(frozen=True)
class RuleLearned(mlw.Event):
    """One for each rule, up to the first thousand."""

    name = "ebl.rule"
    rule: str
    examples: int


@dataclass
class EblModel(mlw.Model):
    formats = ("rules",)

    definitions: dict[str, mlw.Formula]
    goal: str
    rules: list[list[Claim]]
    examples: list[int]
    """How many examples gave each rule."""

    @cached_property
    def theory(self) -> Theory:
        return Theory(self.definitions, self.goal)

    @cached_property
    def conditions(self) -> list[str]:
        wording = self.theory.wording()
        return [" and ".join(wording[claim] for claim in rule) for rule in self.rules]

    @property
    def texts(self) -> list[str]:
        return [f"IF {condition} THEN {self.goal}" for condition in self.conditions]

    def predict(self, rows: mlw.Rows) -> Array:
        return np.asarray(self._first_rules(rows) < len(self.rules), np.int32)

    def details(self, rows: mlw.Rows) -> dict[str, Any]:
        texts = pl.Series([*self.texts, None], dtype=pl.String)
        return {"rule": texts.gather(self._first_rules(rows))}

    def export(self, format: str, schema: mlw.Schema, table: str) -> str | None:
        return "".join(f"{text}\n" for text in self.texts) if format == "rules" else None

    def fits(self, schema: mlw.Schema) -> bool:
        claims = self.theory.wording()
        return all(rule and all(claim in claims for claim in rule) for rule in self.rules)

    def _first_rules(self, rows: mlw.Rows) -> Array:
        truths, first = self.theory.truths(rows.table), np.full(len(rows), len(self.rules))
        for number, rule in reversed(list(enumerate(self.rules))):
            steps, claims = np.array(rule, int).T
            first[truths[steps, claims].all(axis=0)] = number
        return first


class Ebl(mlw.Trainable):
    """Explanation-based learning: proves each example from a theory, and keeps the proof as a rule.

    A rule has only the conditions on columns that its proof needed, so one example is enough to
    learn it. `predict` gives true where a rule holds, and otherwise false.
    """

    model = EblModel
    formula_names = ("row",)
    outputs = {
        "rules": "The distinct rules, as IF-THEN text, in the order of their first examples.",
        "unexplained": "How many examples the theory cannot prove.",
    }

    data: mlw.Table = Field(
        description="Examples of the goal. If it has a column named as the goal, only the rows "
        "where that is true."
    )
    theory: dict[str, mlw.Formula] = Field(
        min_length=1, description="Named conditions or values, on `row` and on each other."
    )
    goal: str | None = Field(None, description="The name to prove; by default the theory's last.")

    @cached_property
    def _theory(self) -> Theory:
        goal = list(self.theory)[-1] if self.goal is None else self.goal
        if goal not in self.theory:
            hint = mlw.text.suggest(goal, self.theory, '"')
            raise mlw.Problem(f'the theory does not define "{goal}"', hint, at="goal")
        return Theory(self.theory, goal)

    @cached_property
    def rows(self) -> mlw.Rows:
        data, goal = self.data, self._theory.goal
        if goal not in data:
            data = data.with_columns({goal: np.ones(len(data), bool)})
        elif data.kind(goal) != "boolean":
            message = (
                f'column "{data.resolve(goal)}" is named as the goal, but is not true or false'
            )
            raise mlw.Problem(message, "rename the goal", at="goal")
        read = [formula.fields_of("row") for formula in self._theory.definitions.values()]
        names = {name for found in read for name in (self.data.columns if found is None else found)}
        used = {data.resolve(name) for name in names if name in data}
        features = tuple(
            mlw.learning.feature_variable(data, name) for name in data.columns if name in used
        )
        target = mlw.Variable(data.resolve(goal), "boolean", pl.Series([False, True]))
        return mlw.Rows(mlw.Schema(features, (target,)), data).labelled()

    def check(self, checker: mlw.Checker) -> None:
        names: dict[str, Any] = {"row": mlw.EachRow(self.data.take([]))}
        if "row" in self.theory:
            raise mlw.Problem("`row` is the example itself", "rename it", at=("theory", "row"))
        for name in in_order(self.theory):
            checker.new_name(name, at=("theory", name))
            names[name] = checker.formula(self.theory[name], dict(names))
        for step in self._theory.steps:
            if step.symbol is None and names[self._theory.goal] is not mlw.UNKNOWN:
                checker.formula(step.formula, names, "holds")
        self._theory.wording()
        if not self.rows.y.any():
            checker.error(f"{self.data.label} has no example of the goal", at="data")

    def weights_for(self, rows: mlw.Rows) -> Array:
        return np.ones(len(rows))

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> EblModel:
        theory = self._theory
        truths, wording = theory.truths(rows.take(rows.y == 1).table), theory.wording()
        claims = list(wording)
        steps, sides = np.array(claims, int).T
        used = theory.proofs(truths)[steps, sides][:, truths[-1, 1]]
        proofs = Counter(map(bytes, np.ascontiguousarray(np.packbits(used, axis=0).T)))
        rules: dict[frozenset[str], list[Claim]] = {}
        examples: Counter[frozenset[str]] = Counter()
        for proof, count in proofs.items():
            marked = np.flatnonzero(np.unpackbits(np.frombuffer(proof, np.uint8)))
            # The same condition may be written in several places of the theory.
            distinct = {wording[claims[at]]: claims[at] for at in marked}
            rules.setdefault(frozenset(distinct), list(distinct.values()))
            examples[frozenset(distinct)] += count
        return EblModel(theory.definitions, theory.goal, [*rules.values()], [*examples.values()])

    def run(self, context: mlw.Context) -> mlw.Result:
        result = super().run(context)
        model = mlw.model_of(result, EblModel)
        if result["unexplained"]:
            proved = model.theory.truths(self.rows.table)[-1, 1]
            first = self.rows.numbers[(self.rows.y == 1) & ~proved][0] + 1
            examples = mlw.text.counted(result["unexplained"], "example")
            message = f"the theory cannot prove `{model.goal}` for {examples}, first row {first:,}"
            if not model.rules:
                raise mlw.Problem(message, "so there is no rule to learn", at="theory")
            context.warn(message, "they give no rule", at="theory")
        for text, count in zip(result["rules"][:_MOST_EVENTS], model.examples, strict=False):
            context.emit(RuleLearned(text, count))
        return result

    def outputs_of(self, model: EblModel, rows: mlw.Rows) -> dict[str, Any]:
        return {"rules": model.texts, "unexplained": int(rows.y.sum()) - sum(model.examples)}

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        counts = mlw.model_of(result, EblModel).examples
        rules = zip(result["rules"], counts, strict=True)
        examples = mlw.text.counted(sum(counts), "example")
        learned = f"{mlw.text.counted(len(counts), 'rule')} from {examples}"
        yield mlw.Facts({"learned": learned, "goal": self._theory.goal})
        yield mlw.Lines(
            [f"{text} ({mlw.text.counted(n, 'example')})" for text, n in rules], "Rules"
        )

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        lines = ["    " * depth + text for text, _, depth, _ in self._first_proof()]
        yield mlw.Lines(lines, "The proof of the first rule", len(lines))

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        boxes, parents, _, groups = zip(*self._first_proof(), strict=True)
        yield mlw.Diagram("The proof of the first rule", boxes, parents, [""] * len(boxes), groups)
        counts = mlw.model_of(result, EblModel).examples
        if len(counts) > 1:
            labels = [f"rule {number + 1}" for number in range(len(counts))]
            yield mlw.Bars("Examples of each rule", "examples", labels, {"examples": counts})

    def _first_proof(self) -> list[tuple[str, int, int, str]]:
        """Each box from the goal down: its text, its parent, its depth and its kind."""
        theory = self._theory
        truths, wording = theory.truths(self.rows.take(self.rows.y == 1).table), theory.wording()
        used = theory.proofs(truths[:, :, [truths[-1, 1].argmax()]])[:, :, 0]
        concepts = {at: name for name, at in theory.concepts.items()}
        boxes: list[tuple[str, int, int, str]] = []
        pending = [(len(theory.steps) - 1, -1, 0)]
        while pending and len(boxes) < _MOST_BOXES:
            at, parent, depth = pending.pop()
            step, holds = theory.steps[at], bool(used[at, 1])
            if step.symbol is None:
                boxes.append((wording[at, holds], parent, depth, "condition on columns"))
            elif at in concepts:
                boxes.append(("not " * (not holds) + concepts[at], parent, depth, "concept"))
                parent, depth = len(boxes) - 1, depth + 1
            pending += [(part, parent, depth) for part in reversed(step.parts) if used[part].any()]
        return boxes
