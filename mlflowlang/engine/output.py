"""The output folder. A run writes a draft beside it, which then takes its place whole."""

import json
import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from mlflowlang.diagnostics import Problem
from mlflowlang.engine import records
from mlflowlang.engine.history import beside, history_bounds
from mlflowlang.engine.provenance import record_of
from mlflowlang.engine.reporting import Section
from mlflowlang.engine.request import Request
from mlflowlang.engine.results import jsonable
from mlflowlang.engine.run import Run
from mlflowlang.engine.session import Session
from mlflowlang.engine.swap import Swap
from mlflowlang.sdk import carried_lineage, stored
from mlflowlang.sdk.context import Host
from mlflowlang.sdk.events import Event, Progress
from mlflowlang.tables.table import Table
from mlflowlang.tables.writing import write_csv

REPORT = "report.html"
_HAS_DEVICE_NAMES = sys.platform == "win32"
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³])(?=\.)", re.IGNORECASE)


class OutputFolder:
    def __init__(self, path: Path, host: Host, request: Request) -> None:
        self.shown = path
        self.path = path.resolve()
        self.host = host
        self.source_file = Path(request.source.file).resolve()
        self.swap = Swap(self.path)
        self.draft = self.swap.draft
        self.bounds = history_bounds()
        self._events: IO[str] | None = None
        self._tables: dict[str, Table] = {}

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

    def publish(self, run: Run, session: Session) -> None:
        for section in run.sections:
            self._write_section(section)
        for name, value in run.values.items():
            if isinstance(value, Table):
                self._write_table(name, value)
        if run.request.report:
            self._write_report(run)
        results = json.dumps(run.to_dict(), ensure_ascii=False, indent=1)
        (self.draft / records.RESULTS).write_text(results + "\n", "utf-8")
        assert self._events
        self.host.bus.unsubscribe(self._log)
        self._events.close()
        names = sorted(file.name for file in self.draft.iterdir())
        hidden = carried_lineage.write_record(self.draft, self._tables)
        record = record_of(
            session, run.status.name.lower(), self.swap.history.next_number(), self.path
        )
        records.write_record(self.draft, record)
        (self.draft / records.MANIFEST).write_text(
            json.dumps([*names, *hidden, records.RECORD]), "utf-8"
        )
        self.swap.sync_draft()
        self._install(names)
        run.files = names
        self._keep_history(run, record)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._refuse_foreign_folder()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with _exclusive(beside(self.path, "lock")) as held:
            if not held:
                message = f'another run is writing to "{self.shown}"'
                raise Problem(message, "wait for it, or choose another folder with --out")
            yield

    @contextmanager
    def _drafting(self) -> Iterator[None]:
        self.swap.start_draft()
        try:
            self._refuse_to_replace_inputs()
            with (self.draft / "events.jsonl").open("w", encoding="utf-8") as self._events:
                self.host.bus.subscribe("the event log", self._log)
                yield
        finally:
            self.host.bus.unsubscribe(self._log)
            self.swap.discard_draft()
            with suppress(OSError):
                self.swap.settle()

    def _log(self, event: Event) -> None:
        if self._events and not isinstance(event, Progress):
            self._events.write(json.dumps(jsonable(event.to_dict()), ensure_ascii=False) + "\n")

    def _refuse_foreign_folder(self) -> None:
        is_occupied = self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir()))
        if is_occupied and not records.holds_run(self.path):
            message = f'"{self.shown}" already holds files that are not from a run'
            raise Problem(message, "give --out a new or empty folder")
        if Path.cwd().is_relative_to(self.path):
            message = (
                "the output folder is replaced by each run, so it cannot be the current folder"
            )
            raise Problem(message, "give --out a folder inside it")

    def _refuse_to_replace_inputs(self) -> None:
        owned = {self.path / name for name in records.run_files(self.path)}
        for path in {self.source_file, *[path for path, _ in self.host.files]} & owned:
            message = (
                f'this run reads "{path.name}" from its own output folder, and would replace it'
            )
            raise Problem(message, "move the file, or choose another folder with --out")

    def _write_section(self, section: Section) -> None:
        result, name = section.result, section.name
        if result.table is not None and (section.is_answer or section.block.writes_table()):
            self._write_table(name, result.table)
        for output in section.block.outputs:
            if output in result and isinstance(result[output], Table):
                self._write_table(f"{name}.{output}", result[output])
        for suffix, content in result.files.items():
            file = self._file(f"{name}.{suffix}")
            if file.name == records.RESULTS:
                file = self._file(f"{name}.table.{suffix}")
            if isinstance(content, bytes):
                file.write_bytes(content)
            else:
                file.write_text(content, "utf-8")
        if result.fitted:
            try:
                stored.save(self._file(f"{name}.mlwm"), "model", result.fitted, self.host.registry)
            except Problem as problem:
                reason = f"{name}.mlwm is not written: {problem.message}"
                section.outcome.notes.append(reason)
                self._file(f"{name}.not-saved.txt").write_text(reason + "\n", "utf-8")

    def _write_report(self, run: Run) -> None:
        """A fault in drawing must not cost the user the results."""
        try:
            html = run.html(whole_page=True)
        except Exception as error:
            problem = Problem(f"{REPORT} is not written: {error}", "--debug shows where")
            problem.__cause__ = error
            run.fail(problem)
        else:
            (self.draft / REPORT).write_text(html, "utf-8", errors="replace")

    def _write_table(self, stem: str, table: Table) -> None:
        path = self._file(f"{stem}.csv")
        self._tables[path.name] = table
        with path.open("wb") as file:
            write_csv(table.frame, file)

    def _file(self, name: str) -> Path:
        """On Windows `aux.csv` is a device, so it is written as `aux-.csv`."""
        device = _DEVICE.match(name) if _HAS_DEVICE_NAMES else None
        return self.draft / (name.replace(".", "-.", 1) if device else name)

    def _install(self, names: list[str]) -> None:
        """Finished work is never thrown away: if it cannot go in, it goes to the history."""
        try:
            self._refuse_to_replace_inputs()
            self._refuse_to_replace_user_files(names)
            self.swap.install_draft()
            return
        except Problem as problem:
            refusal = problem
        except OSError as error:
            message = f'cannot replace the output folder "{self.shown}": {error.strerror or error}'
            refusal = Problem(message, "close any program that has one of its files open")
        kept = self._as_shown(self.swap.keep_draft())
        self.swap.history.trim(self.bounds._replace(runs=max(1, self.bounds.runs)))
        raise Problem(refusal.message, f'{refusal.hint}; the new results are in "{kept}"')

    def _refuse_to_replace_user_files(self, names: list[str]) -> None:
        for path in records.user_files(self.path) if self.path.exists() else []:
            # On a disk that ignores case, the name need not be in the list to clash.
            if path.name in names or (self.draft / path.name).exists():
                message = (
                    f'"{path.name}" in "{self.shown}" is not from a run, so it cannot be replaced'
                )
                raise Problem(message, "move it, or choose another folder with --out")

    def _keep_history(self, run: Run, record: records.Record) -> None:
        """The new results are in place by now, so a failure here is only a warning."""
        assert run.session
        history = self.swap.history
        try:
            self.swap.finish()
            history.trim(self.bounds)
            if not record.is_complete and (last := history.last_complete(record.workflow)):
                run.last_complete = self._as_shown(last.folder)
        except OSError as error:
            message = f"cannot move the last run into the history: {error.strerror or error}"
            hint = f'it is in "{self._as_shown(self.swap.previous)}" until the next run'
            run.session.diagnostics.warn(Problem(message, hint))

    def _as_shown(self, path: Path) -> Path:
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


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
