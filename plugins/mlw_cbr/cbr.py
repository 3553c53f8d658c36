"""The `cbr` block."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr import checks, views
from mlw_cbr.cycle import maintenance, retain
from mlw_cbr.cycle.method import Cycle, Method
from mlw_cbr.cycle.options import Retain, Retrieve, Reuse, Revise, fields_read, formulas_of
from mlw_cbr.model import CaseBase
from mlw_cbr.reasoner import ReasonerModel
from mlw_cbr.similarity.measures import Equal, Linear
from mlw_cbr.similarity.text_measures import Text
from mlw_cbr.store.database import Store, confined
from mlw_cbr.store.memory import Memory

_LEFT_OUT_AT_ONCE = 2048
_STORE = ("retain", "store")


class Cbr(mlw.Learner):
    """A case-based reasoner: answers a query from the most similar cases of `data`.

    A case's similarity is the weighted mean over the attributes that the query gives. A value
    that the case lacks scores 0, and all cases that tie with the k-th share its vote.
    """

    model = ReasonerModel
    several_targets = True
    reads_free_text = True
    formula_names = ("case", "query", "solution")
    outputs = {
        "size": "How many cases it has, with the store's changes and after `maintain`.",
        "removed": "How many cases `maintain` removed.",
        "learned": "How many cases the store adds or corrects.",
        "measures": "A table of each attribute's measure and weight, with defaults settled.",
    }

    id: mlw.Column | None = Field(
        None, description="A key column that names the cases; by default, their numbers."
    )
    similarity: dict[mlw.Column, mlw.Measure] | None = Field(
        None, min_length=1, description="What is compared, and how; by default every feature."
    )
    retrieve: Retrieve = Field(default_factory=Retrieve, description="Which cases are used.")
    reuse: Reuse = Field(default_factory=Reuse, description="How their solutions become one.")
    revise: Revise | None = Field(None, description="How a solution is tested and repaired.")
    retain: Retain | None = Field(None, description="Learn the solutions that pass `revise`.")
    maintain: Literal["edit", "condense"] | None = Field(
        None, description="Remove the cases that their neighbours outvote, or the redundant ones."
    )
    trace: bool = Field(False, description="Turn on `trace` in each `solve` that uses it.")

    def listed_features(self) -> Sequence[str] | None:
        return self.features or (list(self.similarity) if self.similarity else None)

    def reserved_columns(self) -> Sequence[str]:
        return [*super().reserved_columns(), *([self.id] if self.id else [])]

    def is_repeatable(self) -> bool:
        return not (self.retain and self.retain.store)

    @property
    def formulas(self) -> list[mlw.Formula]:
        return formulas_of(self.retrieve, self.reuse, self.revise)

    @property
    def learns(self) -> bool:
        return bool(self.retain and self.revise)

    @cached_property
    def rows(self) -> mlw.Rows:
        """A number that is adapted is a quantity, however few values the cases have of it."""
        rows = super().rows
        adapted = {self.data.resolve(name) for name in self.reuse.adapt if name in self.data}
        if self.task or not adapted:
            return rows
        targets = tuple(
            mlw.Variable(t.name, t.kind) if t.kind == "number" and t.name in adapted else t
            for t in rows.schema.targets
        )
        return mlw.Rows(mlw.Schema(rows.schema.features, targets), rows.whole, rows.positions)

    @cached_property
    def measures(self) -> dict[str, mlw.Measure]:
        given = self.similarity or {}
        features = self.rows.schema.features
        return {f.name: given.get(f.name) or _default_measure(self.data, f) for f in features}

    def check(self, checker: mlw.Checker) -> None:
        for name, measure in (self.similarity or {}).items():
            if name in self.target_names:
                message = f'"{name}" is the target, so it cannot be compared'
                checker.error(message, at=("similarity", name))
            else:
                checks.check_measure(checker, self.data, name, measure)
        super().check(checker)
        if self.id:
            checks.check_id(checker, self.data, self.id)
        if self.id in self.target_names:
            checker.error(f'"{self.id}" is the target, so it cannot be the id', at="id")
        if self.measures and not any(measure.weight for measure in self.measures.values()):
            # A search over weights may try this, and should only find that it answers nothing.
            report = checker.error if checker.name else checker.warn
            report("every weight is 0, so no case is similar to any query", at="similarity")
        if "k" in self.retrieve.model_fields_set and self.retrieve.k > len(self.rows):
            message = f"`k` is {self.retrieve.k}, but there are only {len(self.rows):,} cases"
            checker.warn(message, "all are retrieved", at=("retrieve", "k"))
        targets = self.rows.schema.targets
        if self.maintain and not all(t.categorical for t in targets):
            hint = 'give it `task = "classify"` if the numbers stand for classes'
            checker.error("`maintain` needs a target of classes", hint, at="maintain")
        if self.revise and any(t.kind == "boolean" and not t.categorical for t in targets):
            checker.error("a mean of true and false cannot be revised or retained", at="task")
        self._check_formulas(checker)
        if self.retain and self.retain.store:
            with checker.at(*_STORE):
                path = confined(checker.base, self.retain.store)
                if checker.name and not checker.errors:
                    self._store(path).verify()

    def _check_formulas(self, checker: mlw.Checker) -> None:
        """Queries may have columns of their own, which are known only where they are given."""
        if not self.formulas:
            return
        cases, read = mlw.EachRow(self.data.take([])), fields_read(self.formulas, "query")
        query: Any = {name: cases[name] if name in self.data else mlw.UNKNOWN for name in read}
        if any(formula.fields_of("query") is None for formula in self.formulas):
            query = mlw.UNKNOWN
        solution = {name: cases[name] for name in self.target_names}
        for condition in filter(None, [self.retrieve.where]):
            checker.formula(condition, {"case": cases, "query": query}, "holds")
        for condition in self.revise.require if self.revise else []:
            checker.formula(condition, {"solution": solution, "query": query}, "holds")
        repairs = self.revise.repair if self.revise else {}
        for at, formulas, names in (
            (("reuse", "adapt"), self.reuse.adapt, {"case": cases}),
            (("revise", "repair"), repairs, {"solution": solution}),
        ):
            for name, formula in formulas.items():
                is_target = name in self.data and self.data.resolve(name) in self.target_names
                if not is_target:
                    hint = mlw.text.suggest(name, self.target_names, '"')
                    checker.error(f'"{name}" is not a solution column', hint, at=(*at, name))
                is_number = is_target and self.data.kind(name) == "number"
                checker.formula(
                    formula, names | {"query": query}, "number" if is_number else "value"
                )
        for name in read:
            if name in self.data and self.data.resolve(name) in self.target_names:
                hint = "`evaluate` would give the answer away; call the query's column otherwise"
                checker.warn(f'a formula reads `query.{name}`, and "{name}" is the target', hint)

    @property
    def weighs_by_costs(self) -> bool:
        return True

    def train(self, rows: mlw.Rows, rng: np.random.Generator) -> mlw.Fitted:
        """The vote applies the costs itself, and its shares are true as they are."""
        return self.fitted_on(rows, self.weights_for(rows), rng)

    def weights_for(self, rows: mlw.Rows) -> Array:
        # Costs weigh the vote by class, which also covers learned and adapted solutions.
        return self.row_weights(rows) if self.weight else np.broadcast_to(1.0, len(rows))

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> CaseBase:
        schema, data, costs = rows.schema, rows.whole, self.class_costs()
        prices = {} if costs is None else dict(zip(schema.target.categories, costs, strict=True))
        own, by_row = rows.positions, None
        has_repeats = own is not None and not (np.diff(own) > 0).all()
        if has_repeats or (weights.strides[0] and (weights != 1).any()):
            by_row = np.bincount(rows.numbers, weights / weights.mean(), len(data))
            own = np.unique(rows.numbers)
        steps = self.retrieve, self.reuse, self.revise, self.retain
        method = Method(
            schema.targets, *steps, {schema.target.name: prices}, by_row, shares_ties=True
        )
        read = fields_read(self.formulas, "case")
        used = {self.id, *self.target_names, *[data.resolve(name) for name in read]}
        private = [name for name in self.ignore if name not in used]
        base = ReasonerModel(data, own, self.measures, method, self.id, private)
        if self.maintain == "edit":
            base.kept = maintenance.edited(method, base.all_cases)
        elif self.maintain == "condense":
            base.kept = maintenance.condensed(method, base.all_cases, rng)
        return base

    def leave_one_out(self) -> tuple[Array | list[Array], Array | None] | None:  # type: ignore[override]
        if self.maintain:
            return None  # Which cases are kept depends on the solution of the one left out.
        rows = self.rows
        base = self.fit(rows, self.weights_for(rows), np.random.default_rng(0))
        library, queries = base.memory.library, base.queries(rows.whole, rows.positions)
        targets, barred = rows.schema.targets, maintenance.itself(len(rows))
        encoded, chances = list[list[Array]](), list[Array]()
        for start in range(0, len(rows), _LEFT_OUT_AT_ONCE):
            part = slice(start, start + _LEFT_OUT_AT_ONCE)
            cycle = Cycle(base.method, base.method.search(library, queries[part], barred[part]))
            encoded.append(cycle.encoded(targets))
            if len(targets[0].categories) <= mlw.learning.MOST_LISTED_CLASSES:
                chances += [own] if (own := cycle.chances(targets)) is not None else []
        arrays = [np.concatenate(parts) for parts in zip(*encoded, strict=True)]
        return arrays, np.concatenate(chances) if chances else None

    def run(self, context: mlw.Context) -> mlw.Result:
        for remark in self.remarks():
            context.note(remark)
        fitted = self.train(self.rows, context.rng)
        base = fitted.model
        assert isinstance(base, CaseBase)
        if self.retain and self.retain.store:
            with mlw.located(*_STORE):
                memory = Memory(
                    base.memory.library, self._store(_place(self.retain.store, context))
                )
            memory.refresh()
            base.memory = memory.fork(with_store=context.named)
        library = base.memory.library
        if library.strays:
            context.warn(*views.strays(library), at="id")
        outputs: dict[str, Any] = {
            "size": len(library),
            "removed": len(self.rows) - library.starts[1],
            "learned": len(library.living(changed_only=True)),
            "measures": lambda: views.measures_table(library.attributes, context.registry),
        }
        if outputs["learned"]:
            outputs["conflicts"] = lambda: mlw.Table(retain.conflicts(base.method, library))
        return mlw.Result(outputs, fitted=fitted)

    def _store(self, path: Path) -> Store:
        kinds: dict[str, str] = {
            name: kind for name in self.data.columns if (kind := self.data.kind(name)) != "list"
        }
        return Store(path, kinds, self.target_names, self.id)

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        facts = {"cases": result["size"]}
        facts |= {f"removed by {self.maintain}": result["removed"]} if self.maintain else {}
        facts |= {} if self.is_repeatable() else {"from the store": result["learned"]}
        yield mlw.Facts(facts)
        yield mlw.Listing(result["measures"], rows=12)
        if "conflicts" in result and len(result["conflicts"]):
            yield mlw.Listing(result["conflicts"], "Conflicts")


def _place(written: str, context: mlw.Context) -> Path:
    path = confined(context.path(""), written)
    own = {Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")}
    for read in own.intersection(context.files_read()):
        raise mlw.Problem(f'this run reads "{read.name}", which the store would write over')
    return path


def _default_measure(data: mlw.Table, feature: mlw.Variable) -> mlw.Measure:
    if not feature.categorical:
        return Linear()
    return Text() if mlw.learning.is_free_text(data, feature.name) else Equal()
