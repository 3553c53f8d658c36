"""The `hopfield` block, and the memory that it makes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.learning import Learned, Watch, relative
from mlw_neural.memories import patterns

_TIE = 1e-9
_MOST_SWEEPS = {"async": 10_000, "sync": 100}
_MOST_SHOWN = 8
_CAPACITY = {"hebb": 0.14, "storkey": 0.3, "pseudoinverse": 0.5}
"""Roughly how many random patterns a rule holds for each cell, and still restores from noise."""


class Recall(NamedTuple):
    states: Array
    reached: Array
    """The position of each state among the stored patterns; -1 if it is spurious or unsettled."""
    sweeps: Array


@dataclass(kw_only=True)
class HopfieldModel(Learned):
    weights: Array
    patterns: Array
    answers: Array
    """For each pattern, its row number or its target."""
    off: int
    update: str

    def energies(self, states: Array) -> Array:
        with mlw.learning.one_blas_thread():
            return np.asarray(0.0 - (states @ self.weights * states).sum(axis=1) / 2)

    def recall(self, probes: Array, most: int | None = None) -> Recall:
        """Cells are updated in column order, with those that are unknown first."""
        from mlw_neural.memories.kernels import settle

        weights, most = np.ascontiguousarray(self.weights), most or _MOST_SWEEPS[self.update]
        states, together = probes.copy(), self.update == "sync"
        with mlw.learning.one_blas_thread():
            fields = states @ weights
        orders = np.argsort(states != 0, axis=1, kind="stable")
        sweeps = [
            settle(weights, *each, _TIE, together, most)
            for each in zip(fields, states, orders, strict=True)
        ]
        reached = [
            self._positions.get(state.tobytes(), -1) if count < most else -1
            for state, count in zip(states, sweeps, strict=True)
        ]
        return Recall(states, np.array(reached, np.int64), np.array(sweeps, np.int64))

    def predict(self, rows: mlw.Rows) -> Array:
        reached = self.recall(patterns.bipolar(rows, self.off)).reached
        return np.where(
            reached < 0, -1 if self.answers.dtype.kind == "i" else np.nan, self.answers[reached]
        )

    def details(self, rows: mlw.Rows) -> dict[str, Any]:
        states, reached, sweeps = self.recall(patterns.bipolar(rows, self.off))
        status = np.where(sweeps < _MOST_SWEEPS[self.update], "spurious", "oscillating")
        return {
            "status": pl.Series(np.where(reached < 0, status, "stored"), dtype=pl.String),
            "energy": self.energies(states),
            "recalled": np.where(states > 0, 1, self.off),
        }

    def fits(self, schema: mlw.Schema) -> bool:
        cells, (count,) = len(schema.features), self.answers.shape
        classes = len(schema.target.categories) if schema.task == "classify" else None
        return (
            mlw.is_floats(self.weights, cells, cells)
            and mlw.is_floats(self.patterns, count, cells)
            and count > 0
            and self.answers.dtype.kind in ("i" if classes else "if")
            and (classes is None or self.answers.max() < classes)
            and self.update in _MOST_SWEEPS
            and self.off in (0, -1)
        )

    @cached_property
    def _positions(self) -> dict[bytes, int]:
        """Of equal patterns, the first."""
        return {pattern.tobytes(): at for at, pattern in reversed(list(enumerate(self.patterns)))}


class Hopfield(patterns.Memory):
    """A memory that completes a noisy or partial pattern. Each row of `data` is one to store.

    `predict` adds `prediction` (the row number of the pattern reached, or its target; missing if
    the state is spurious), `status`, `energy`, and `recalled`, the state itself.
    """

    model = HopfieldModel
    outputs = {
        "stable": "How many of the patterns are fixed points, and so can be recalled.",
        "weights": "The symmetric matrix of weights, whose diagonal is 0.",
        "history": "How noisy copies of the first patterns settle: `row`, `sweep`, `energy`, and "
        "`wrong`, the cells that differ from the pattern.",
    }

    target: mlw.Column | None = Field(None, description="A column that names the patterns.")  # type: ignore[assignment]
    rule: Literal["hebb", "storkey", "pseudoinverse"] = Field(
        "hebb", description='The others hold more patterns than "hebb", and more alike ones.'
    )
    update: Literal["async", "sync"] = Field(
        "async", description="One cell at a time, which always settles, or all cells at once."
    )
    noise: float = Field(
        0.15, ge=0, le=1, description="The share of cells flipped for `history` and the figure."
    )

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        cells = len(self.rows.schema.features)
        mlw.reserve(40 * cells * cells, f"the weights of {cells:,} cells", at="data")

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> HopfieldModel:
        stored = patterns.bipolar(rows, self.off)
        with mlw.learning.one_blas_thread(), np.errstate(all="ignore"):
            links = _RULES[self.rule](stored, relative(weights))
            links = (links + links.T) / 2
            np.fill_diagonal(links, 0)
            if not (np.abs(links) < 1e100).all():
                raise mlw.Problem(
                    *self._overload(stored, "the weights grow without end"), at="data"
                )
            fields = stored @ links
        answers = rows.y if rows.schema.targets else rows.numbers
        model = HopfieldModel(
            weights=links, patterns=stored, answers=answers, off=self.off, update=self.update
        )
        stable = int((fields * stored >= -_TIE).all(axis=1).sum())
        model.outputs = {"stable": stable, "weights": links}
        if (context := mlw.current_context()).inner:
            model.outputs["history"] = lambda: self._demonstration(model, rows, rng)["history"]
        else:
            model.outputs |= self._demonstration(model, rows, rng)
            if stable < len(rows):
                fault = f"only {stable:,} of {len(rows):,} can be recalled"
                context.warn(*self._overload(stored, fault), at="data")
            elif np.abs(links).max() <= _TIE and len(rows) > 1:
                context.warn(*self._overload(stored, "it corrects nothing"), at="data")
        return model

    def _overload(self, stored: Array, fault: str) -> tuple[str, str]:
        count, cells = stored.shape
        room = max(1, round(_CAPACITY[self.rule] * cells))
        holds = f'{mlw.text.counted(cells, "cell")} hold about {room:,} by the "{self.rule}" rule'
        if count > room:
            cause = f"more patterns than the memory can hold: {holds}, not {count:,}"
        else:
            cause = f'the patterns are too alike for the memory to hold by the "{self.rule}" rule'
        can_improve = self.rule != "pseudoinverse" and count < cells
        hint = 'use `rule = "pseudoinverse"`' if can_improve else "store fewer, or use more cells"
        return f"{cause}, so {fault}", hint

    def _demonstration(
        self, model: HopfieldModel, rows: mlw.Rows, rng: np.random.Generator
    ) -> dict[str, Any]:
        shown = model.patterns[:_MOST_SHOWN]
        cells = shown.shape[1]
        flipped = rng.random(shown.shape).argsort(axis=1) < round(self.noise * cells)
        states = [np.where(flipped, -shown, shown)]
        recalled, reached, sweeps = model.recall(states[0])
        watch = Watch(None, int(sweeps.max()))
        energies = [model.energies(states[0])]
        for sweep in range(1, watch.limit + 1):
            states.append(model.recall(states[-1], most=1).states)
            energies.append(model.energies(states[-1]))
            watch.announce(sweep, float(energies[-1].mean()))
        history = {
            "row": rows.numbers[: len(shown)].repeat(len(states)),
            "sweep": np.tile(np.arange(len(states)), len(shown)),
            "energy": np.array(energies).T.ravel(),
            "wrong": (np.array(states) != shown).sum(axis=2).T.ravel(),
        }
        restored = int(((recalled == shown).all(axis=1) & (reached >= 0)).sum())
        seen = {"noisy": states[0], "recalled": recalled, "restored": restored}
        return {"history": mlw.Table(history), **seen}

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        restored = f"{result['restored']} of {len(result['noisy'])} tried"
        yield mlw.Facts(
            {
                "stable patterns": f"{result['stable']:,} of {len(self.rows):,}",
                f"restored from {self.noise:.0%} noise": restored,
            }
        )

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        yield mlw.Listing(result["history"], "Noisy copies as they settle", rows=24)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        model, history, count = (
            mlw.model_of(result, HopfieldModel),
            result["history"],
            len(result["noisy"]),
        )
        groups = {
            "stored": model.patterns[:count],
            "before": result["noisy"],
            "after": result["recalled"],
        }
        rows = {name: patterns.pictures(group, self.width) for name, group in groups.items()}
        yield mlw.Patterns(f"Recall from {self.noise:.0%} noise", rows)
        energies = history.values("energy").reshape(count, -1)
        if energies.shape[1] > 1:
            names = [f"row {row}" for row in self.rows.numbers[:count]]
            series = dict(zip(names, energies, strict=True))
            yield mlw.Curves("Energy", "sweep", "energy", np.arange(energies.shape[1]), series)


def _hebb(stored: Array, weights: Array) -> Array:
    return np.asarray(stored.T * weights @ stored / stored.shape[1])


def _storkey(stored: Array, weights: Array) -> Array:
    """Each pattern adds (x_i x_j - x_i h_ji - h_ij x_j) / n; h_ij is i's field without j."""
    cells = stored.shape[1]
    links = np.zeros((cells, cells))
    for pattern, weight in zip(stored, weights, strict=True):
        crossed = np.outer(pattern / 2 - links @ pattern, pattern)
        links += weight * (crossed + crossed.T + 2 * links) / cells
        np.fill_diagonal(links, 0)
    return links


def _pseudoinverse(stored: Array, weights: Array) -> Array:
    """The projection onto the patterns."""
    kept = stored[weights > 0]
    return np.asarray(np.linalg.pinv(kept, rtol=1e-10) @ kept)


_RULES = {"hebb": _hebb, "storkey": _storkey, "pseudoinverse": _pseudoinverse}
