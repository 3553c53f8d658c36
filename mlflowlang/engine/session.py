"""All that one run holds: its module, the evaluation of that, and the means to compute blocks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mlflowlang.checking.evaluation import Evaluation
from mlflowlang.checking.instance import Environment
from mlflowlang.checking.module import Module
from mlflowlang.diagnostics import Diagnostics, Problem, checking, refuse_after_fork, suggest
from mlflowlang.engine.params import given_params
from mlflowlang.engine.request import Request
from mlflowlang.engine.runner import BlockRunner
from mlflowlang.limits import default_memory, memory_limit
from mlflowlang.sdk.context import Host, running
from mlflowlang.sdk.events import Bus
from mlflowlang.sdk.loading import load_registry
from mlflowlang.sdk.registry import BLOCK, Registry
from mlflowlang.syntax.parser import parse_workflow

Excerpt = Callable[[Module, Registry], tuple[Module, Mapping[str, Mapping[str, Any]]]]
"""Gives the part of a module that is to be run, and defaults for the options of its blocks."""


class Session:
    """Making one raises a `Problem` if the request itself is wrong."""

    def __init__(
        self,
        request: Request,
        excerpt: Excerpt | None = None,
        runner: Callable[[Host, int, bool], BlockRunner] = BlockRunner,
    ) -> None:
        refuse_after_fork("a workflow")
        self.request = request
        self.registry = registry = load_registry(request.plugins, request.functions)
        self.diagnostics = Diagnostics(request.source.file)
        module = Module.of(parse_workflow(request.source), registry)
        self.module, defaults = excerpt(module, registry) if excerpt else (module, {})
        self.host = Host(
            registry, Bus(self.diagnostics.warn), request.data, bool(request.out), request.base
        )
        self.runner = runner(self.host, request.seed, bool(request.out or request.cache))
        environment = Environment(
            registry,
            self.diagnostics,
            self.runner.compute,
            {name: statement.keyword for name, statement in self.module.statements.items()},
            request.base,
            request.seed,
            request.explain,
            importers=((request.base / Path(request.source.file).name).resolve(),),
        )
        params = given_params(request, self.module.workflow)
        self.evaluation = Evaluation(self.module, environment, params, defaults)

    @contextmanager
    def active(self) -> Iterator[None]:
        """The settings of this run, for the current thread only."""
        limit = memory_limit.set(self.request.max_memory or default_memory())
        outer, outer_check = running.set(None), checking.set(None)
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            checking.reset(outer_check)
            running.reset(outer)
            memory_limit.reset(limit)

    def check(self) -> None:
        module, registry, report = self.module, self.registry, self.diagnostics.report
        for problem in module.problems:
            report(problem)
        if not module.workflow.has_every_name:
            return
        for warning in registry.warnings:
            name = registry.contested.get(warning)
            span = module.workflow.first_use(name) if name else None
            self.diagnostics.warn(Problem(warning.message, warning.hint, span=span))
        kinds = {
            n: registry.claims.get((BLOCK, c.block_type or ""))
            for n, c in self.evaluation.cells.items()
        }
        sources = [name for name, claims in kinds.items() if claims and claims[0].item.takes_rows]
        for name in self.request.data.keys() - set(sources):
            message = f"`data` gives rows for `{name}`, but the workflow has no such dataset"
            report(Problem(message, suggest(name, sources)))
        for name in set(self.request.only) - kinds.keys():
            report(Problem(f"--only: nothing is called `{name}`", suggest(name, kinds)))
        with self.active():
            self.evaluation.check()
