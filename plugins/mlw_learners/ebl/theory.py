"""A domain theory as an and-or graph, and the proofs that it gives."""

import graphlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_LONGEST_CONDITION = 10_000
_TIGHT = (None, "not", "==", "!=", "<", "<=", ">", ">=", "in")


@dataclass
class ProofStep:
    """`and`, `or`, `not`, a name of the theory, or a condition that is not taken apart."""

    symbol: str | None
    formula: mlw.Formula
    parts: list[int] = field(default_factory=list)
    """The steps that it rests on, which all come before it."""


Claim = tuple[int, bool]
"""A step, and whether it is true."""


class Theory:
    """The part of a theory that the goal needs. Its last step is the goal."""

    def __init__(self, definitions: Mapping[str, mlw.Formula], goal: str) -> None:
        needed = {goal}
        for name in reversed(order := in_order(definitions)):
            needed |= definitions[name].uses if name in needed else set()
        self.definitions = {name: definitions[name] for name in order if name in needed}
        self.goal = goal
        self.steps: list[ProofStep] = []
        self.concepts: dict[str, int] = {}
        """The step of each name that is reasoned about, not just computed."""
        reasoned = {goal}
        for name in reversed(self.definitions):
            reasoned |= set(self._names_in(definitions[name])) if name in reasoned else set()
        for name, formula in self.definitions.items():
            if name in reasoned:
                self.steps.append(ProofStep("name", formula, [self._add(formula)]))
                self.concepts[name] = len(self.steps) - 1

    def truths(self, table: mlw.Table) -> Array:
        """Of shape (steps, 2, rows): where each step is false, and true. A gap is neither."""
        count = len(table)
        mlw.reserve(5 * len(self.steps) * count, f"proofs for {count:,} rows")
        truths = np.zeros((len(self.steps), 2, count), bool)
        if not count:
            return truths
        names: dict[str, Any] = {"row": mlw.EachRow(table)}
        for name, formula in self.definitions.items():
            names[name] = formula.value(_scope(formula, names), count)
        for step, truth in zip(self.steps, truths, strict=True):
            parts = truths[step.parts]
            if step.symbol is None:
                scope = _scope(step.formula, names)
                truth[1] = step.formula.holds(scope, count)
                truth[0] = (step.formula.evaluate(scope, count) == 0).reshape(count, -1).any(axis=1)
            elif step.symbol == "or":
                truth[:] = parts[:, 0].all(axis=0), parts[:, 1].any(axis=0)
            elif step.symbol == "not":
                truth[:] = parts[0, ::-1]
            else:
                truth[:] = parts[:, 0].any(axis=0), parts[:, 1].all(axis=0)
        return truths

    def proofs(self, truths: Array) -> Array:
        """Shaped as `truths`: the claims that each row's proof of the goal rests on.

        Where one part is enough, as for a true `or`, the proof takes the first that holds.
        """
        used = np.zeros_like(truths)
        used[-1, 1] = truths[-1, 1]
        for at, step in reversed(list(enumerate(self.steps))):
            for claim in (0, 1):
                waiting, wanted = used[at, claim].copy(), claim ^ (step.symbol == "not")
                for part in step.parts:
                    used[part, wanted] |= waiting & truths[part, wanted]
                    if step.symbol == ("and", "or")[claim]:
                        waiting &= ~truths[part, wanted]
        return used

    def wording(self) -> dict[Claim, str]:
        """Each condition and its opposite, on columns alone, in the order of a proof."""
        inside = {name for s in self.steps if s.symbol is None for name in s.formula.uses}
        for name in reversed(self.definitions):
            inside |= self.definitions[name].uses if name in inside else set()
        texts: dict[str, str] = {}
        for name, formula in self.definitions.items():
            if name in inside:
                texts[name] = _bracketed(formula, texts, (None,))
        wording: dict[Claim, str] = {}
        pending, seen = [len(self.steps) - 1], set()
        while pending:
            if (at := pending.pop()) in seen:
                continue
            seen.add(at)
            pending += reversed(self.steps[at].parts)
            if self.steps[at].symbol is None:
                text = _bracketed(self.steps[at].formula, texts, _TIGHT)
                wording |= {(at, True): text, (at, False): f"not {text}"}
        return wording

    def _splits(self, formula: mlw.Formula) -> bool:
        """A part that is the same for every row stays whole, as it does in a saved formula."""
        varies = not formula.uses.isdisjoint(["row", *self.definitions])
        return varies and formula.symbol in ("and", "or", "not")

    def _names_in(self, formula: mlw.Formula) -> Iterator[str]:
        if formula.bare_name in self.definitions:
            yield formula.bare_name
        for operand in formula.operands() if self._splits(formula) else ():
            yield from self._names_in(operand)

    def _add(self, formula: mlw.Formula) -> int:
        if formula.bare_name in self.concepts:
            return self.concepts[formula.bare_name]
        if self._splits(formula):
            parts = list(map(self._add, formula.operands()))
            self.steps.append(ProofStep(formula.symbol, formula, parts))
        else:
            self.steps.append(ProofStep(None, formula))
        return len(self.steps) - 1


def in_order(definitions: Mapping[str, mlw.Formula]) -> list[str]:
    """Each name after those that it uses."""
    uses = {
        name: sorted(formula.uses & definitions.keys()) for name, formula in definitions.items()
    }
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise mlw.Problem(
            f"the theory is circular: {' -> '.join(cycle)}",
            "each name must come down to conditions on `row`",
            at=("theory", cycle[0]),
            on_key=True,
        ) from None


def _scope(formula: mlw.Formula, names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: names[name] for name in ["row", *sorted(formula.uses)] if name in names}


def _written_out(formula: mlw.Formula, texts: Mapping[str, str]) -> str:
    """Its text, with these in place of the names that they are given for."""
    (start, end, source), pieces = formula.span, []
    for term in formula.term.walk():
        if not term.args and term.span.text.strip("() ") in texts:
            pieces += [source.text[start : term.span.start], texts[term.span.text.strip("() ")]]
            start = term.span.end
    return "".join([*pieces, source.text[start:end]])


def _bracketed(formula: mlw.Formula, texts: Mapping[str, str], bare: tuple[str | None, ...]) -> str:
    """On one line, and in brackets unless its operator is one of `bare`."""
    text = " ".join(line.strip() for line in _written_out(formula, texts).splitlines())
    if len(text) > _LONGEST_CONDITION:
        message = f"written out in columns, a condition is over {_LONGEST_CONDITION:,} characters"
        raise mlw.Problem(message, "compute its parts with the dataset's `derive`", at="theory")
    is_bare = formula.symbol in bare and not text.startswith(("if ", "if("))
    first = next(iter(formula.operands()), formula)
    has_brackets = formula.text.startswith("(") and not formula.text.startswith(first.text)
    return text if is_bare or has_brackets else f"({text})"
