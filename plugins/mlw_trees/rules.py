"""A tree in words."""

import math
from functools import cached_property

import numpy as np

import mlflowlang as mlw
from mlw_trees.conditions import Among, Condition, Interval, Path, moment, paths
from mlw_trees.layout import SIZE, SQUARES, WEIGHT
from mlw_trees.structure import TreeStructure


class Wording:
    def __init__(self, model: TreeStructure, schema: mlw.Schema) -> None:
        self.model, self.schema = model, schema
        self._said: dict[tuple[int, Condition], str] = {}

    def rules(self) -> list[str]:
        is_rule = ((self.model.nodes["branches"] == 0) & ~self.model.is_empty).tolist()
        return [self._rule(at, path) for at, path in paths(self.model) if is_rule[at]]

    def deciding(self, cases: list[tuple[int, int]]) -> list[str]:
        """The rule for rows that end at each node, and get each class."""
        model, entered = self.model, {0}
        ends = [self._stand_in(at) for at, _ in cases]
        for at in ends:
            while at not in entered:
                entered.add(at)
                at = int(model.parents[at])
        path_to, texts = dict(paths(model, entered)), []
        for at, (_, label) in zip(ends, cases, strict=True):
            if model.nodes["branches"][at]:
                feature = int(model.nodes["feature"][at])
                test = self.test(path_to[at] | {feature: Among(frozenset(), False, True)})
                answer = f"{_plain(self.schema.target.name)} = {self._classes[label]}"
                texts.append(f"IF {test} THEN {answer} (by a vote of the rules from there on)")
            else:
                texts.append(self._rule(at, path_to[at]))
        return texts

    def test(self, path: Path) -> str:
        parts = []
        for key in path.items():
            if key not in self._said:
                name = _plain(self.schema.features[key[0]].name)
                self._said[key] = self.condition(*key, name)
            parts.append(self._said[key])
        return " AND ".join(parts) or "true"

    def condition(self, feature: int, condition: Condition, name: str = "") -> str:
        """Without a name, as on an edge of a drawing."""
        variable = self.schema.features[feature]
        if not condition.takes_values:
            return f"{name} is missing" if name else "missing"
        if isinstance(condition, Among):
            text = _among(condition, variable, name)
        else:
            text = _interval(condition, variable, name)
        if condition.takes_gaps and self.model.had_gaps[feature]:
            return f"({text} or missing)" if name else f"{text} or missing"
        return text

    def answer(self, at: int) -> str:
        answer = self.model.answers[at]
        return _rounded(answer) if self.model.regress else self._classes[answer]

    def evidence(self, at: int) -> str:
        if self.model.is_empty[at]:
            return "no such rows, so as for those before the last test"
        support = f"{self.model.tallies[at, SIZE]:.2f}".rstrip("0").rstrip(".")
        if self.model.regress:
            tally = self.model.tallies[at]
            return f"support {support}, std {_rounded(math.sqrt(tally[SQUARES] / tally[WEIGHT]))}"
        confidence = self._confidences[at]
        # Rounding must not claim that a rule has no exception.
        percent = 100 if confidence > 1 - 1e-9 else min(round(100 * confidence), 99)
        return f"support {support}, confidence {percent}%"

    def _rule(self, at: int, path: Path) -> str:
        answer = f"{_plain(self.schema.target.name)} = {self.answer(at)}"
        return f"IF {self.test(path)} THEN {answer} ({self.evidence(at)})"

    def _stand_in(self, at: int) -> int:
        if not self.model.is_empty[at]:
            return at
        last = self.model.children(self.model.parents[at])[-1]
        return last if self.model.is_empty[last] else at

    @cached_property
    def _classes(self) -> list[str]:
        return [_plain(mlw.text.class_name(value)) for value in self.schema.target.categories]

    @cached_property
    def _confidences(self) -> list[float]:
        """The share of each node's rows that have its answer, whatever the classes cost."""
        model = self.model
        rows = model.chances / np.where(model.class_weights > 0, model.class_weights, 1)
        return list((rows[np.arange(len(rows)), model.answers] / rows.sum(axis=1)).tolist())


def _among(condition: Among, variable: mlw.Variable, name: str) -> str:
    codes, negated, count = condition.codes, condition.negated, len(variable.categories)
    if negated and 0 < count - len(codes) <= len(codes):
        codes, negated = frozenset(range(count)) - codes, False
    values = [_plain(mlw.text.class_name(variable.categories[code])) for code in sorted(codes)]
    if not values:
        return f"{name} is present" if name else "present"
    if not name:
        return "not " * negated + ", ".join(values)
    if len(values) == 1:
        return f"{name} {'!=' if negated else '='} {values[0]}"
    listed = ", ".join(f'"{value}"' if "," in value else value for value in values)
    return f"{name} {'not in' if negated else 'in'} {{{listed}}}"


def _interval(condition: Interval, variable: mlw.Variable, name: str) -> str:
    low, high = (
        None if bound is None else _bound(bound, variable.kind == "date") for bound in condition[:2]
    )
    if low and high:
        return f"{low} < {name} <= {high}"
    if low or high:
        return (f"{name} > {low}" if low else f"{name} <= {high}").lstrip()
    return f"{name} is present" if name else "present"


def _bound(value: float, is_date: bool) -> str:
    if is_date:
        return str(moment(value)).removesuffix(" 00:00:00")
    return repr(value).removesuffix(".0")


def _rounded(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"


def _plain(text: str) -> str:
    """On one line, so that no name or value can pass for another rule."""
    return text if text.isprintable() else repr(text)[1:-1]
