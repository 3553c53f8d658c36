"""Checks a file after each edit, and keeps its tables for as long as they are right."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Diagnostic, Problem, Source, Unavailable
from mlflowlang.engine.request import Request
from mlflowlang.engine.runner import BlockRunner
from mlflowlang.engine.session import Session
from mlflowlang.sdk.blocks import Outcome
from mlflowlang.sdk.context import Checkpoint, Host
from mlflowlang.sdk.loading import load_registry
from mlflowlang.tables.files import find_files
from mlflowlang.tables.reading import Loaded

_READINGS_OF_A_FILE = 3


@dataclass
class _Kept:
    """What outlives one check."""

    files: dict[tuple[Path, str], Loaded] = field(default_factory=dict)
    stamps: dict[Path, tuple[int, ...]] = field(default_factory=dict)
    outcomes: dict[str, tuple[object, Outcome]] = field(default_factory=dict)
    """For each block's title: what its latest outcome rests on, and that outcome."""

    def forget_if_changed(self, paths: Sequence[Path]) -> None:
        """Files that were read together are forgotten together."""
        stamps = {path: _stamp(path) for path in paths}
        if any(self.stamps.get(path) != stamp for path, stamp in stamps.items()):
            self._forget({how for path, how in self.files if path in stamps})
        self.stamps |= stamps

    def prune(self) -> None:
        seen = Counter[Path]()
        for path, how in reversed(list(self.files)):
            seen[path] += 1
            if seen[path] > _READINGS_OF_A_FILE or self.stamps.get(path) != _stamp(path):
                self._forget({how})

    def _forget(self, readings: set[str]) -> None:
        for key in [key for key in self.files if key[1] in readings]:
            del self.files[key]


class _Runner(BlockRunner):
    """Computes only tables, and none that could come from a server."""

    def __init__(self, kept: _Kept, host: Host, seed: int, complete: bool) -> None:
        super().__init__(host, seed, complete)
        self.kept, host.files = kept, kept.files
        self.keys.software = ""  # These keys end with the process.

    def compute(self, node: Instance) -> Outcome:
        block = node.block
        if not block.eager or block.reads_files or getattr(block, "database", None):
            raise Unavailable
        return super().compute(node)

    def run(
        self, node: Instance, inner: bool = False, checkpoint: Checkpoint | None = None
    ) -> Outcome:
        paths = _files_of(node)
        self.kept.forget_if_changed(paths)
        basis = self.keys.of_block(node).digest, [(p, self.kept.stamps[p]) for p in paths]
        earlier, outcome = self.kept.outcomes.get(node.title, (None, None))
        if outcome is None or earlier != basis:
            diagnostics = node.environment.diagnostics
            before = len(diagnostics.sorted())
            outcome = super().run(node, inner, checkpoint)
            # A problem that already has its place would keep it while the text moves.
            is_placed = len(diagnostics.sorted()) > before or any(w.span for w in outcome.warnings)
            if is_placed or outcome.errors or (outcome.unrepeatable and not paths):
                return outcome
            self.kept.outcomes[node.title] = basis, outcome
        return replace(outcome, warnings=[copy(warning) for warning in outcome.warnings])


class Analysis:
    """What is known of one open file."""

    def __init__(self, path: Path, plugins: Sequence[str] = ()) -> None:
        self.path, self.plugins = path, plugins
        self.registry = load_registry()
        self.source = Source("", str(path))
        self.diagnostics: list[Diagnostic] = []
        self.values: dict[str, Any] = {}
        """By name: the last value that it had, since a half-typed statement has none."""
        self._kept = _Kept()

    def update(self, source: Source) -> None:
        self.source = source
        self._kept.prune()
        try:
            request = Request(source, self.path.parent, plugins=self.plugins)
            session = Session(request, runner=partial(_Runner, self._kept))
        except Problem as problem:
            self.diagnostics = [problem.diagnostic(source.file)]
            return
        session.check()
        self.registry, self.diagnostics = session.registry, session.diagnostics.sorted()
        cells = session.evaluation.cells
        if session.module.workflow.has_every_name:
            self.values = {name: self.values.get(name) for name in cells}
        self.values |= {name: cell.known for name, cell in cells.items() if cell.is_known}


def _files_of(node: Instance) -> list[Path]:
    written = getattr(node.block, "path", None) or []
    try:
        files = find_files(
            node.environment.base, [written] if isinstance(written, str) else written
        )
        return [file.path.resolve() for file in files]
    except (ValueError, OSError):  # The block itself says what is wrong with its path.
        return []


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
