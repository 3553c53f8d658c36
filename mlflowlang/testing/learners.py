"""The rules that a learner must keep."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mlflowlang.api import run_source
from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Source, WorkflowError
from mlflowlang.sdk.context import Context
from mlflowlang.sdk.events import Event
from mlflowlang.sdk.learner import learner_of
from mlflowlang.sdk.models import Fitted
from mlflowlang.sdk.registry import BLOCK
from mlflowlang.sdk.wrapper import Wrapper
from mlflowlang.syntax.nodes import Call
from mlflowlang.syntax.parser import parse_expression
from mlflowlang.tables.columns import Array
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.schema import Variable
from mlflowlang.tables.table import Table
from mlflowlang.testing.rules import Audit, ConformanceError, registry_of, reloaded, require, same
from mlflowlang.testing.samples import samples

_FLOAT32_ROUNDING = 1e-4


def check_learner(
    name: str, options: str = "", *, plugins: Sequence[Any] = (), data: Any = None
) -> list[str]:
    """Check the block type `name`, with more `options` such as `"max_depth = 3"`.

    It is tried on generated tables, or on `data`, as the dataset `sample` with the target "y". A
    table that its `check` refuses is skipped. Returns the descriptions of the others.
    """
    fields = registry_of(plugins).require(BLOCK, name).model_fields
    written = parse_expression(Source(f"{name}({options})"))
    given = {entry.key for entry in written.entries} if isinstance(written, Call) else set()
    usual = {"data": "sample", "target": '"y"'}
    entries = [f"{key} = {text}" for key, text in usual.items() if key in fields.keys() - given]
    call = f"{name}({', '.join(filter(None, [*entries, options]))})"
    tables = {"the given data": data}
    if data is None:
        tables = {description: table.frame for description, table in samples().items()}
    audit, accepted, refusals = Audit(name), [], []
    for description, table in tables.items():
        with audit.rule("checking raises only `mlw.Problem`", description):
            try:
                subject = _Subject(call, table, plugins)
            except WorkflowError as refusal:
                if refusal.diagnostics[0].message.startswith("plugin `"):
                    raise ConformanceError(refusal.diagnostics[0].message) from refusal
                refusals.append(f"\n- {description}: {refusal.diagnostics[0].message}")
                continue
            accepted.append(description)
            subject.undergo(audit, description)
    audit.close()
    require(accepted, f"`{name}` accepts no table to be tested on:{''.join(refusals)}")
    return accepted


class _Subject:
    """A learner on one table, and its model of two thirds of the rows."""

    def __init__(self, call: str, table: Any, plugins: Sequence[Any]) -> None:
        self.events: list[Event] = []
        run = run_source(
            f"dataset sample {{}}\nlet it = {call}",
            data={"sample": table},
            plugins=plugins,
            on_event=self.events.append,
        )
        assert run.session
        self.session = run.session
        self.node: Instance = run.values["it"]
        self.learner = learner_of(self.node)
        self.rows = self.learner.rows
        is_held = np.arange(len(self.rows)) % 3 == 0
        self.training, self.held = self.rows.take(~is_held), self.rows.take(is_held)
        self.registry = self.session.registry

    def undergo(self, audit: Audit, where: str) -> None:
        session = self.session
        with session.active(), Context(session.host, "it", 0, inner=True).entered():
            audit.apply(_RULES, where, self)
        with session.active():
            audit.apply([_outputs_views_and_events_work], where, self)

    def train(self, rows: Rows) -> Fitted:
        return self.learner.train(rows, np.random.default_rng(1))

    @cached_property
    def fitted(self) -> Fitted:
        return self.train(self.training)

    @property
    def can_be_saved(self) -> bool:
        learner = self.learner
        return learner.can_be_saved if isinstance(learner, Wrapper) else not learner.model.unsaved


def _answers(fitted: Fitted, rows: Rows) -> list[Array]:
    """Those for each target and then any probabilities, once they are seen to be in range."""
    answers, chances = fitted.predict_encoded(rows), fitted.probabilities_for(rows)
    for target, answer in zip(rows.schema.targets, answers, strict=False):
        if target.categorical:
            require(answer.min(initial=0) >= -1, "a class code is below -1")
        else:
            require(answer.dtype.kind == "f", "regression must give floats")
            require(not np.isinf(answer).any(), "a prediction is infinite")
    if chances is None:
        return answers
    given = chances[answers[0] >= 0]
    require((given >= 0).all(), "a probability is negative or NaN")
    require(
        np.allclose(given.sum(axis=1), 1, 0, _FLOAT32_ROUNDING), "probabilities do not sum to 1"
    )
    return [*answers, chances]


def _inputs_are_untouched(subject: _Subject) -> None:
    schema = subject.rows.schema
    everything = Rows(schema, subject.rows.whole)
    for given in (subject.rows, subject.training):
        weights = subject.learner.weights_for(given)
        arrays = [weights, *map(everything.column, (*schema.features, *schema.targets))]
        arrays += [given.y] if schema.targets else []
        before = [array.copy() for array in arrays]
        _answers(subject.learner.fitted_on(given, weights, np.random.default_rng(1)), given)
        require(same(arrays, before), "`fit` or `predict` wrote to the rows or the weights")


def _answers_are_in_range(subject: _Subject) -> None:
    answers = _answers(subject.fitted, subject.training)
    if subject.rows.schema.targets:
        given = answers[0] >= 0 if subject.rows.schema.task == "classify" else ~np.isnan(answers[0])
        require(given.any(), "it has no answer for any of its training rows")
    require(type(subject.fitted.model) is subject.learner.model, "`model` is not what `fit` gives")
    details = Table(subject.fitted.model.details(subject.held))
    require(not details.columns or len(details) == len(subject.held), "`details` has other rows")


def _the_same_seed_gives_the_same_result(subject: _Subject) -> None:
    first, second = subject.fitted, subject.train(subject.training)
    is_same = same(_answers(first, subject.held), _answers(second, subject.held))
    require(is_same, "two fits differ; draw random numbers only from `rng`")


def _rows_are_answered_one_by_one(subject: _Subject) -> None:
    held = subject.held
    together = _answers(subject.fitted, held)
    for chosen in (np.arange(len(held))[::-1], np.array([1]), np.array([], np.int64)):
        apart = _answers(subject.fitted, held.take(chosen))
        is_same = same([answer[chosen] for answer in together], apart, _FLOAT32_ROUNDING)
        require(is_same, "a row's answer depends on the rows that are asked with it")


def _nothing_is_learned_from_held_out_rows(subject: _Subject) -> None:
    whole, schema, held = subject.rows.whole, subject.rows.schema, subject.held.numbers
    # Each held-out row becomes a copy of one, which moves every mean, count and neighbour.
    sources = np.arange(len(whole))
    sources[held] = held[-1]
    other = subject.train(Rows(schema, whole.take(sources), subject.training.numbers))
    is_same = same(_answers(subject.fitted, subject.held), _answers(other, subject.held), 1e-9)
    require(is_same, "other rows of `rows.whole` change the model; learn only from `rows`")


def _missing_and_unseen_values_get_answers(subject: _Subject) -> None:
    table, features = subject.held.table, subject.rows.schema.features
    gaps = {f.name: table.series(f.name).clear(len(table)) for f in features}
    changes = [gaps, *({name: column} for name, column in gaps.items())]
    changes += [{f.name: _unseen(f, table)} for f in features if _takes_any_value(f, table)]
    for change in changes:
        _answers(subject.fitted, subject.fitted.rows_of(table.with_columns(change)))


def _takes_any_value(feature: Variable, table: Table) -> bool:
    """A learner may insist that a column of bits stays one."""
    return feature.kind == "text" or (
        feature.kind == "number" and len(table.codes(feature.name)[1]) > 2
    )


def _unseen(feature: Variable, table: Table) -> pl.Series:
    if feature.kind == "text":
        return pl.Series(["never seen"] * len(table))
    return table.series(feature.name) * 1e6 + 0.5


def _a_fold_may_lack_a_class(subject: _Subject) -> None:
    if subject.rows.schema.task == "classify" and len(subject.rows.schema.target.categories) > 2:
        _answers(subject.train(subject.training.take(subject.training.y != 0)), subject.held)


def _saving_and_loading_agree(subject: _Subject) -> None:
    if subject.can_be_saved:
        fitted, frame = subject.fitted, subject.held.table.frame
        loaded = reloaded(fitted, "model", subject.registry)
        is_same = loaded.predictions(frame).equals(fitted.predictions(frame))
        require(is_same, "the loaded model answers differently")


def _outputs_views_and_events_work(subject: _Subject) -> None:
    learner, result = subject.learner, subject.session.runner.run(subject.node).result
    result.complete()
    for views in (learner.summary, learner.explanation, learner.figures):
        list(views(result))
    for event in subject.events:
        json.dumps(event.to_dict())
    reloaded(result.outputs, "result", subject.registry)


_RULES = (
    _inputs_are_untouched,
    _answers_are_in_range,
    _the_same_seed_gives_the_same_result,
    _rows_are_answered_one_by_one,
    _nothing_is_learned_from_held_out_rows,
    _missing_and_unseen_values_get_answers,
    _a_fold_may_lack_a_class,
    _saving_and_loading_agree,
)
