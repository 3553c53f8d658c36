"""The `experiment` block: sweeps and repeats of any other block."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw

Path = tuple[str, ...]
"""The keys that lead to an option, which may be inside a record."""
Scalar = bool | int | float | str | None
Values = Annotated[list[Any], Field(min_length=1)]
MOST_RUNS = 1_000_000
_BYTES_PER_RUN = 2000
_CHECKED_IN_FULL = 200
_MOST_FIGURES = 4
_MOST_BARS = 30
_MOST_CURVES = 8


@dataclass(frozen=True)
class RunDone(mlw.Event):
    """One run of an experiment has ended. `run` is its row in `runs`."""

    name = "experiment.run"
    run: int
    outputs: dict[str, Scalar]


class Experiment(mlw.Block):
    """Runs a block with every combination of some options, and tabulates its scalar outputs.

    Each repeat has its own seed, which is the same for every combination. A run that fails has
    missing outputs; the others go on, and the workflow ends as failed.
    """

    outputs = {
        "runs": "A table with a row for each run: the varied options, outputs, `repeat`, `seed`.",
        "mean": "A row for each combination: the mean of each number, and the share of each truth.",
        "std": "Like `mean`, with the standard deviation over the repeats (dividing by n).",
    }

    block: mlw.BlockRef = Field(description="The block to run.")
    vary: dict[str, Values | dict[str, Any]] = Field(
        {},
        description="A list of values for each option. A record reaches into an option that is a "
        "record or a block.",
    )
    repeats: int = Field(1, ge=1, description="How many times each combination is run.")

    @cached_property
    def _axes(self) -> dict[Path, list[Any]]:
        return dict(_flattened(self.vary, ()))

    def _combinations(self) -> list[tuple[int, ...]]:
        """Positions in each list of values, the last list changing fastest."""
        return list(itertools.product(*[range(len(values)) for values in self._axes.values()]))

    def _overrides(self, combination: Sequence[int]) -> dict[str, Any]:
        overrides: dict[str, Any] = {}
        for (path, values), position in zip(self._axes.items(), combination, strict=True):
            record = overrides
            for key in path[:-1]:
                record = record.setdefault(key, {})
            record[path[-1]] = values[position]
        return overrides

    def check(self, checker: mlw.Checker) -> None:
        if not self.block.block.outputs:
            raise mlw.Problem(f"{self.block.label} has no outputs to tabulate", at="block")
        sizes = [len(values) for values in self._axes.values()]
        runs, at = math.prod(sizes) * self.repeats, "vary" if self.repeats == 1 else "repeats"
        if runs > MOST_RUNS:
            message = f"this is {runs:,} runs, and the limit is {MOST_RUNS:,}"
            raise mlw.Problem(message, "vary less, or let a `ga` search the options", at=at)
        mlw.reserve(runs * _BYTES_PER_RUN, "this experiment", at=at)
        if "seed" in self.vary and self.repeats > 1:
            hint = "leave out one of them"
            raise mlw.Problem("`repeats` already varies the seed", hint, at=("vary", "seed"))
        if math.prod(sizes) <= _CHECKED_IN_FULL:
            tried = self._combinations()
        else:
            steps = range(min(max(sizes), _CHECKED_IN_FULL))
            tried = [tuple(step % size for size in sizes) for step in steps]
        for combination in tried:
            self._try(combination)

    def _try(self, combination: Sequence[int]) -> None:
        try:
            _variant(self.block, self._overrides(combination))
        except mlw.Problem as problem:
            places = zip(self._axes, combination, strict=True)
            blamed = next(((p, at) for p, at in places if problem.at[: len(p)] == p), None)
            if not blamed:
                problem.message = f"with {self._described(combination)}: {problem.message}"
            problem.at = ("vary", *blamed[0], blamed[1]) if blamed else ("vary",)
            problem.span = None
            raise

    def _described(self, combination: Sequence[int]) -> str:
        places = zip(self._axes.items(), combination, strict=True)
        return ", ".join(f"{'.'.join(path)} = {_text(values[at])}" for (path, values), at in places)

    def spreads_work(self) -> bool:
        return True

    def run(self, context: mlw.Context) -> mlw.Result:
        if self.repeats == 1 and self.seed is None:
            seeds = [self.block.seed]
        else:
            seeds = context.rng.choice(2**31, self.repeats, replace=False).tolist()
        plan = list(itertools.product(self._combinations(), seeds))
        done: list[dict[str, Any]] = context.resumed() or []
        changes = [{"seed": seed, **self._overrides(at)} for at, seed in plan[len(done) :]]
        for row in context.map(partial(_run_one, self.block), changes):
            done.append(row)
            context.emit(RunDone(len(done) - 1, row["outputs"]))
            if context.step(len(done), len(plan), "runs", state=lambda: done):
                break
        self._report_failures(done, [combination for combination, _ in plan], context)
        if not any(row["outputs"] for row in done):
            message = f"{self.block.label} gives no single numbers or words to tabulate"
            context.warn(message, "to score a learner, sweep an `evaluate` of it", at="block")
        return self._tabulated(done)

    def _report_failures(
        self, done: list[dict[str, Any]], plan: list[tuple[int, ...]], context: mlw.Context
    ) -> None:
        failed = [number for number, row in enumerate(done) if "error" in row]
        if failed:
            message, hint = done[failed[0]]["error"]
            which = f"with {self._described(plan[failed[0]])}" if self.vary else "to fail"
            count = f"{len(failed):,} of {mlw.text.counted(len(done), 'run')} failed"
            problem = mlw.Problem(f"{count}; the first, {which}: {message}", hint, at="block")
            if len(failed) == len(done):
                raise problem
            context.fail(problem)

    def _tabulated(self, done: list[dict[str, Any]]) -> mlw.Result:
        rows = [row["outputs"] for row in done]
        names = [name for name in self.block.block.outputs if any(name in row for row in rows)]
        outputs = {name: [row.get(name) for row in rows] for name in names}
        firsts = np.arange(0, len(done), self.repeats)
        combinations = np.array(self._combinations()[: len(firsts)], int)
        options = {}
        for (path, values), positions in zip(self._axes.items(), combinations.T, strict=True):
            is_unique = [other[-1] for other in self._axes].count(path[-1]) == 1
            name, cells = path[-1] if is_unique else "_".join(path), _cells(values)
            options[f"vary_{name}" if name in outputs else name] = [cells[at] for at in positions]
        numbers = {
            name: np.split(np.array(cells, float), firsts[1:])
            for name, cells in outputs.items()
            if not any(isinstance(cell, str) for cell in cells)
        }
        runs = {
            name: [cells[run // self.repeats] for run in range(len(done))]
            for name, cells in options.items()
        }
        counters = {
            "repeat": np.arange(len(done)) % self.repeats,
            "seed": [row["seed"] for row in done],
        }
        tables: dict[str, dict[str, Any]] = {
            "runs": {**runs, **outputs, **{k: v for k, v in counters.items() if k not in outputs}},
            "mean": options
            | {name: [g.mean() for g in groups] for name, groups in numbers.items()},
            "std": options | {name: [g.std() for g in groups] for name, groups in numbers.items()},
        }
        return mlw.Result({**{k: mlw.Table(v) for k, v in tables.items()}, "varied": list(options)})

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        if self.repeats == 1:
            yield mlw.Listing(result["runs"].without(["repeat", "seed"]), rows=20)
        else:
            yield mlw.Listing(result["mean"], f"Mean of {self.repeats:,} repeats", rows=20)
            std = result["std"]
            if noisy := [n for n in _measured(result) if np.nan_to_num(std.values(n)).any()]:
                shown = mlw.Table(std.frame[result["varied"] + noisy])
                yield mlw.Listing(shown, "Standard deviation", rows=20)

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        if self.repeats > 1:
            yield mlw.Listing(result["runs"], "Runs", rows=40)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        """One for each of the first outputs that differ between runs."""
        changing = [
            name for name in _measured(result) if result["runs"].series(name).n_unique() > 1
        ]
        for name in changing[:_MOST_FIGURES]:
            yield self._figure(result, name)

    def _figure(self, result: mlw.Result, name: str) -> mlw.Figure:
        mean, varied = result["mean"].values(name), result["varied"]
        title = f"{name} by {' and '.join(varied) or 'repeat'}"
        if not varied:
            values = result["runs"].values(name).astype(float)
            return mlw.Points(title, "repeat", name, np.arange(len(values)), values, level=mean[0])
        labels = [self._described(at) for at in self._combinations()[: len(mean)]]
        steps = len(list(self._axes.values())[-1])
        is_grid = steps > 2 and len(mean) % steps == 0 and len(mean) <= steps * _MOST_CURVES
        if is_grid and result["mean"].kind(varied[-1]) == "number":
            x = result["mean"].values(varied[-1])[:steps]
            if (np.diff(x) > 0).all():
                names = [label.rpartition(", ")[0] or name for label in labels[::steps]]
                series = dict(zip(names, mean.reshape(-1, steps), strict=True))
                return mlw.Curves(title, varied[-1], name, x, series)
        if len(mean) > _MOST_BARS:
            return mlw.Points(title, "row of `mean`", name, np.arange(len(mean)), mean)
        spread = np.nan_to_num(result["std"].values(name)) if self.repeats > 1 else None
        return mlw.Bars(title, name, labels, {name: mean}, spread)


def _measured(result: mlw.Result) -> list[str]:
    return [name for name in result["mean"].columns if name not in result["varied"]]


def _variant(block: mlw.BlockRef, changes: dict[str, Any]) -> mlw.BlockRef:
    """A record for an option that holds a block, such as `learner`, changes that block."""
    changes = dict(changes)
    for key, change in changes.items():
        inner = getattr(block.block, key, None)
        if isinstance(change, dict) and isinstance(inner, mlw.BlockRef):
            try:
                changes[key] = _variant(inner, change)
            except mlw.Problem as problem:
                problem.at = (key, *problem.at)
                raise
    return block.variant(changes)


def _run_one(block: mlw.BlockRef, changes: dict[str, Any]) -> dict[str, Any]:
    row = {"seed": changes["seed"], "outputs": {}}
    try:
        variant = _variant(block, changes)
        result = variant.result()
        with variant.blamed():
            values = {name: result[name] for name in variant.block.outputs if name in result}
    except mlw.Problem as problem:
        return row | {"error": [problem.message, problem.hint]}
    values = {name: mlw.values.from_python(value) for name, value in values.items()}
    return row | {"outputs": {name: v for name, v in values.items() if isinstance(v, Scalar)}}


def _flattened(vary: Mapping[str, Any], path: Path) -> Iterator[tuple[Path, list[Any]]]:
    for key, values in vary.items():
        if isinstance(values, dict):
            yield from _flattened(values, (*path, key))
        elif isinstance(values, list) and values:
            yield (*path, key), values
        else:
            raise mlw.Problem(f"`{key}` needs a list of values to try", at=("vary", *path, key))


def _cells(values: list[Any]) -> list[Any]:
    """Scalars as they are; lists, operators and blocks as they would be written."""
    return values if all(isinstance(v, Scalar) for v in values) else list(map(_text, values))


def _text(value: Any) -> str:
    return value.title if isinstance(value, mlw.BlockRef) else mlw.text.show(value)
