"""The rules that any block must keep."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from mlflowlang.api import run_source
from mlflowlang.expressions.conversion import to_python
from mlflowlang.sdk.events import Event
from mlflowlang.tables.table import Table
from mlflowlang.testing.rules import Audit, registry_of, reloaded, require
from mlflowlang.testing.samples import samples


def check_block(
    call: str, *, plugins: Sequence[Any] = (), data: Mapping[str, Any] | None = None
) -> None:
    """Check a block, such as `"bootstrap(data = sample, of = row.x)"`.

    Each table in `data` is a dataset. By default there is one, `sample`, with the target "y".
    """
    registry_of(plugins)
    tables = data or {"sample": next(iter(samples().values())).frame}
    audit = Audit(call)
    with audit.rule("it runs", "the given tables"):
        audit.apply(_RULES, "the given tables", _Subject(call, tables, plugins))
    audit.close()


class _Subject:
    def __init__(self, call: str, tables: Mapping[str, Any], plugins: Sequence[Any]) -> None:
        self.arguments = call, tables, plugins
        self.events: list[Event] = []
        name, _, options = call.removesuffix(")").partition("(")
        source = "".join(f"dataset {key} {{}}\n" for key in tables) + f"{name} it {{ {options} }}"
        run = run_source(source, data=tables, plugins=plugins, on_event=self.events.append)
        assert run.session
        node = run.session.evaluation.value("it")
        self.session, self.block = run.session, node.block
        with self.session.active():
            self.result = self.session.runner.run(node).result
            self.result.complete()

    def contents(self) -> str:
        values = [self.result.table, *map(self.result.outputs.get, self.block.outputs)]
        return repr([v.frame.rows() if isinstance(v, Table) else to_python(v) for v in values])


def _it_gives_what_it_declares(subject: _Subject) -> None:
    block, result = subject.block, subject.result
    require(block.is_table == (result.table is not None), "`is_table` is not true to the result")
    for name in block.outputs.keys() - result.outputs.keys():
        require(block.lacks(name), f"there is no output `{name}`, and `lacks` does not say so")


def _the_same_seed_gives_the_same_result(subject: _Subject) -> None:
    if subject.block.is_repeatable():
        is_same = subject.contents() == _Subject(*subject.arguments).contents()
        require(is_same, "two runs differ; draw random numbers only from `context.rng`")


def _outputs_views_and_events_work(subject: _Subject) -> None:
    block, result = subject.block, subject.result
    with subject.session.active():
        for views in (block.summary, block.explanation, block.figures):
            list(views(result))
        reloaded(result.outputs, "result", subject.session.registry)
    for event in subject.events:
        json.dumps(event.to_dict())


_RULES = (
    _it_gives_what_it_declares,
    _the_same_seed_gives_the_same_result,
    _outputs_views_and_events_work,
)
