"""The `bam` block, and the memory that it makes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.learning import Learned, Watch, contradictions, relative
from mlw_neural.memories import patterns
from mlw_neural.network import units_for, wanted_outputs

_TIE = 1e-9
_MOST_PASSES = 1_000
_MOST_SHOWN = 8


@dataclass(kw_only=True)
class BamModel(Learned):
    """A target of two classes is one unit of -1 or 1. More classes have one unit each, of which
    the strongest is 1 and the others 0."""

    weights: Array
    """Features by output units."""
    off: int

    def passes(self, probes: Array, schema: mlw.Schema) -> Iterator[tuple[Array, Array]]:
        """Both sides after each pass forwards and back, until neither changes."""
        left, right = probes, np.zeros((len(probes), self.weights.shape[1]))
        for _ in range(_MOST_PASSES):
            with mlw.learning.one_blas_thread():
                new_right = self.forwards(left, right, schema)
                new_left = _fired(new_right @ self.weights.T, left)
            if np.array_equal(new_left, left) and np.array_equal(new_right, right):
                return
            left, right = new_left, new_right
            yield left, right

    def forwards(self, left: Array, right: Array, schema: mlw.Schema) -> Array:
        fields = left @ self.weights
        fired = _fired(fields, right)
        for units in _groups(schema):
            if units.stop - units.start > 1:
                winners = (fields[:, units] + _TIE * right[:, units]).argmax(axis=1)
                fired[:, units] = winners[:, None] == np.arange(units.stop - units.start)
        return fired

    def recall(self, rows: mlw.Rows) -> tuple[Array, Array]:
        left, right = patterns.bipolar(rows, self.off), np.zeros((len(rows), self.weights.shape[1]))
        for sides in self.passes(left, rows.schema):
            left, right = sides
        return left, right

    def predict(self, rows: mlw.Rows) -> Array | list[Array]:
        right, answers = self.recall(rows)[1], []
        for target, units in zip(rows.schema.targets, _groups(rows.schema), strict=True):
            is_on = (right[:, units.start] > 0) & (len(target.categories) > 1)
            answers.append(right[:, units].argmax(axis=1) if units_for(target) > 1 else is_on * 1)
        return answers if len(answers) > 1 else answers[0]

    def details(self, rows: mlw.Rows) -> dict[str, Any]:
        return {"recalled": np.where(self.recall(rows)[0] > 0, 1, self.off)}

    def fits(self, schema: mlw.Schema) -> bool:
        shape = len(schema.features), sum(map(units_for, schema.targets))
        return mlw.is_floats(self.weights, *shape) and bool(schema.targets) and self.off in (0, -1)


class Bam(patterns.Memory):
    """A bidirectional associative memory, which recalls the targets from a pattern of features.

    `predict` also adds `recalled`: the features as the memory restored them.
    """

    model = BamModel
    several_targets = True
    outputs = {
        "stable": "How many of the pairs are fixed points, and so can be recalled.",
        "weights": "A matrix of the features by the output units.",
        "history": "The stored patterns as they settle: `pass`, their mean `energy`, and `right`, "
        "how many give their own targets.",
    }

    task: Literal["classify"] = Field("classify", description="Its targets are always classes.")

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        cells, units = len(self.rows.schema.features), _groups(self.rows.schema)[-1].stop
        mlw.reserve(8 * units * (cells + 4 * len(self.rows)), "this memory", at="target")

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> BamModel:
        left, right = patterns.bipolar(rows, self.off), wanted_outputs(rows)
        for units in _groups(rows.schema):
            if units.stop - units.start > 1:
                right[:, units] = right[:, units] > 0
        with mlw.learning.one_blas_thread():
            model = BamModel(weights=left.T * relative(weights) @ right, off=self.off)
            is_stable = (model.forwards(left, right, rows.schema) == right).all(axis=1)
            is_stable &= (_fired(right @ model.weights.T, left) == left).all(axis=1)
        stable = int(is_stable.sum())
        model.outputs = {"stable": stable, "weights": model.weights}
        history = partial(_history, model, left, right, rows.schema)
        if (context := mlw.current_context()).inner:
            model.outputs["history"] = history
        else:
            model.outputs["history"] = history()
            if stable < len(rows):
                cause = "they are too many or too alike for it to hold"
                cause += f", and {clash}" if (clash := contradictions(rows)) else ""
                message = f"the memory keeps only {stable:,} of {len(rows):,} pairs: {cause}"
                context.warn(message, "store fewer, or use more cells or an `mlp`", at="data")
        return model

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        yield mlw.Facts({"stable pairs": f"{result['stable']:,} of {len(self.rows):,}"})

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        model, shown = (
            mlw.model_of(result, BamModel),
            self.rows.take(np.arange(len(self.rows))[:_MOST_SHOWN]),
        )
        groups = {"stored": patterns.bipolar(shown, self.off), "recalled": model.recall(shown)[0]}
        rows = {name: patterns.pictures(group, self.width) for name, group in groups.items()}
        yield mlw.Patterns("The first patterns, and what the memory makes of them", rows)


def _history(model: BamModel, stored: Array, wanted: Array, schema: mlw.Schema) -> mlw.Table:
    energies, rights, watch = [], [], Watch(None, _MOST_PASSES)
    for left, right in model.passes(stored, schema):
        with mlw.learning.one_blas_thread():
            energies.append(-float((left @ model.weights * right).sum()) / len(left))
        rights.append(int((right == wanted).all(axis=1).sum()))
        watch.announce(len(energies), energies[-1])
    return mlw.Table({"pass": np.arange(len(energies)) + 1, "energy": energies, "right": rights})


def _groups(schema: mlw.Schema) -> list[slice]:
    """The output units of each target."""
    ends = np.cumsum([units_for(target) for target in schema.targets]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _fired(fields: Array, before: Array) -> Array:
    """The sign of each field. On a tie a unit stays as it was or, if it was unknown, is -1."""
    return np.where(np.abs(fields) > _TIE, np.sign(fields), np.where(before > 0, 1.0, -1.0))
