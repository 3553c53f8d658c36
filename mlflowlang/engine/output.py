"""The output folder. A run writes a draft beside it, which then takes its place whole."""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mlflowlang.diagnostics import Problem
from mlflowlang.engine.request import Request
from mlflowlang.engine.results import jsonable
from mlflowlang.sdk import stored
from mlflowlang.sdk.context import Host
from mlflowlang.sdk.events import Event, Progress
from mlflowlang.tables.table import Table
from mlflowlang.tables.writing import write_csv

if TYPE_CHECKING:
    from mlflowlang.engine.run import Run, Section

REPORT = "report.html"
_MANIFEST = ".mlw-files"
"""Lists the files that a run wrote, which are the only ones that a later run may remove."""


class OutputFolder:
    def __init__(self, path: Path, host: Host, request: Request) -> None:
        self.shown = path
        self.path = path.resolve()
        self.host = host
        self.source_file = Path(request.source.file).resolve()
        self.draft = self._beside("draft")
        self.previous = self._beside("previous")
        self.checkpoints = self._beside("checkpoints")
        self._events: IO[str] | None = None

    @classmethod
    @contextmanager
    def opened(cls, request: Request, host: Host) -> "Iterator[OutputFolder | None]":
        """Hold the run's folder, if it has one. Raises a `Problem` before any work if it cannot."""
        if request.out is None:
            yield None
            return
        folder = cls(request.out, host, request)
        try:
            with folder._locked(), folder._drafting():
                yield folder
        except OSError as error:
            message = f'cannot write the output folder "{folder.shown}": {error.strerror or error}'
            raise Problem(message, "it was left as it was; choose another with --out") from error

    def publish(self, run: "Run") -> None:
        for section in run.sections:
            self._write_section(section)
        for name, value in run.values.items():
            if isinstance(value, Table):
                self._write_table(name, value)
        if run.request.report:
            self._write_report(run)
        results = json.dumps(run.to_dict(), ensure_ascii=False, indent=1)
        (self.draft / "results.json").write_text(results + "\n", "utf-8")
        assert self._events
        self._events.close()
        names = sorted(file.name for file in self.draft.iterdir())
        (self.draft / _MANIFEST).write_text(json.dumps(names), "utf-8")
        self._swap(names)
        run.files = names

    def _beside(self, role: str) -> Path:
        return self.path.parent / f".{self.path.name}.{role}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._refuse_foreign_folder()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with _exclusive(self._beside("lock")) as held:
            if not held:
                message = f'another run is writing to "{self.shown}"'
                raise Problem(message, "wait for it, or choose another folder with --out")
            yield

    @contextmanager
    def _drafting(self) -> Iterator[None]:
        self._retire_previous()
        self._refuse_to_replace_inputs()
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()
        try:
            with (self.draft / "events.jsonl").open("w", encoding="utf-8") as self._events:
                self.host.bus.subscribe("the event log", self._log)
                yield
        finally:
            self.host.bus.unsubscribe(self._log)
            shutil.rmtree(self.draft, ignore_errors=True)

    def _log(self, event: Event) -> None:
        if self._events and not isinstance(event, Progress):
            self._events.write(json.dumps(jsonable(event.to_dict()), ensure_ascii=False) + "\n")

    def _refuse_foreign_folder(self) -> None:
        is_occupied = self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir()))
        if is_occupied and not (self.path / _MANIFEST).exists():
            message = f'"{self.shown}" already holds files that are not from a run'
            raise Problem(message, "give --out a new or empty folder")
        if Path.cwd().is_relative_to(self.path):
            message = (
                "the output folder is replaced by each run, so it cannot be the current folder"
            )
            raise Problem(message, "give --out a folder inside it")

    def _refuse_to_replace_inputs(self) -> None:
        owned = {self.path / name for name in _owned(self.path)}
        for path in {self.source_file, *[path for path, _ in self.host.files]} & owned:
            message = (
                f'this run reads "{path.name}" from its own output folder, and would replace it'
            )
            raise Problem(message, "move the file, or choose another folder with --out")

    def _write_section(self, section: "Section") -> None:
        result, name = section.result, section.name
        if result.table is not None and section.block.writes_table():
            self._write_table(name, result.table)
        for output in section.block.outputs:
            if output in result and isinstance(result[output], Table):
                self._write_table(f"{name}.{output}", result[output])
        for suffix, text in result.files.items():
            (self.draft / f"{name}.{suffix}").write_text(text, "utf-8")
        if result.fitted:
            try:
                stored.save(self.draft / f"{name}.mlwm", "model", result.fitted, self.host.registry)
            except Problem as problem:
                reason = f"{name}.mlwm is not written: {problem.message}"
                section.outcome.notes.append(reason)
                (self.draft / f"{name}.not-saved.txt").write_text(reason + "\n", "utf-8")

    def _write_report(self, run: "Run") -> None:
        """A fault in drawing must not cost the user the results."""
        from mlflowlang.engine.reporting import run_html

        try:
            html = run_html(run, whole_page=True)
        except Exception as error:
            problem = Problem(f"{REPORT} is not written: {error}", "--debug shows where")
            problem.__cause__ = error
            run.fail(problem)
        else:
            (self.draft / REPORT).write_text(html, "utf-8", errors="replace")

    def _write_table(self, stem: str, table: Table) -> None:
        with (self.draft / f"{stem}.csv").open("wb") as file:
            write_csv(table.frame, file)

    def _swap(self, names: list[str]) -> None:
        self._refuse_to_replace_inputs()
        if self.path.exists():
            theirs = {file.name for file in self.path.iterdir()} - _owned(self.path) - {_MANIFEST}
            for name in theirs.intersection(names):
                message = f'"{name}" in "{self.shown}" is not from a run, so it cannot be replaced'
                raise Problem(message, "move it, or choose another folder with --out")
            os.rename(self.path, self.previous)
        os.rename(self.draft, self.path)
        self._retire_previous()

    def _retire_previous(self) -> None:
        """Remove the last run's files, and keep any that the user put beside them.

        It also completes a swap that a crash cut short.
        """
        if not self.previous.exists():
            return
        if not self.path.exists():
            os.rename(self.previous, self.path)
            return
        owned = _owned(self.previous) | {_MANIFEST}
        for file in self.previous.iterdir():
            if file.name not in owned:
                os.rename(file, self.path / file.name)
        shutil.rmtree(self.previous)


def _owned(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / _MANIFEST).read_text("utf-8")))
    except (FileNotFoundError, ValueError):
        return set()


@contextmanager
def _exclusive(path: Path) -> Iterator[bool]:
    """Whether a lock was got, without waiting.

    SQLite's file lock holds between threads and processes on every system, is freed when its
    process dies, and imports far quicker than the locking libraries.
    """
    path.touch()
    with closing(sqlite3.connect(path, timeout=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            yield False
        else:
            yield True
