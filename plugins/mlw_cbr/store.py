"""The case store: an SQLite file of what was learned, corrected and forgotten on top of `data`.

Each write is one transaction with a new revision number, so a reader fetches only what is new.
A connection lasts for one operation, which makes a store safe across threads and forks.
"""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import mlflowlang as mlw
from mlw_cbr.library import Change

FORMAT_VERSION = 1
_APPLICATION_ID = 0x4D4C5743  # "MLWC"
_SECONDS_TO_WAIT = 120
_TABLES = (
    "CREATE TABLE about (identity TEXT NOT NULL, revision INTEGER NOT NULL, layout TEXT NOT NULL)",
    "CREATE TABLE cases (key TEXT PRIMARY KEY, place INTEGER, id TEXT NOT NULL, cells TEXT,"
    " revision INTEGER NOT NULL)",
    "CREATE INDEX cases_by_revision ON cases (revision)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_CELL_TYPES = {"number": (int, float), "text": (str,), "boolean": (bool,), "date": (str,)}


class Revision(NamedTuple):
    """How far a reader has got."""

    identity: str = ""
    """Tells a store from another that has taken its place."""
    number: int = 0


class News(NamedTuple):
    revision: Revision
    changes: list[Change]
    is_whole: bool
    """Whether these are all the changes, rather than those since the reader's revision."""


@dataclass(frozen=True)
class Store:
    """The file is created by the first write."""

    path: Path
    columns: dict[str, str]
    """The kind of each column of `data`."""
    compared: list[str]
    targets: list[str]
    id: str | None

    def read(self, since: Revision) -> News:
        if not self.path.exists():
            return News(Revision(), [], True)
        with self._connected("rw") as database:
            database.execute("BEGIN")
            return self._news(database, since)

    def verify(self) -> None:
        """Raises a `Problem` if it is there but cannot be used. Its cases are not read."""
        if self.path.exists():
            with self._connected("rw") as database:
                self._news(database, Revision(), limit=0)

    @contextmanager
    def writing(self, since: Revision) -> Iterator[tuple[News, list[Change]]]:
        """Holds off other writers. What is put in the list is on disk when the `with` ends."""
        with self._connected("rwc") as database:
            if not self._is_started(database):
                _use_write_ahead_log(database)
            database.execute("PRAGMA synchronous = FULL")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            if not self._is_started(database):
                for statement in _TABLES:
                    database.execute(statement)
                about = uuid.uuid4().hex, self._layout()
                database.execute("INSERT INTO about VALUES (?, 0, ?)", about)
            news, changes = self._news(database, since), list[Change]()
            yield news, changes
            if changes:
                self._write(database, changes, news.revision.number + 1)
                database.execute("COMMIT")

    @contextmanager
    def _connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            if mode == "rwc":
                self.path.parent.mkdir(parents=True, exist_ok=True)
            address = f"{self.path.as_uri()}?mode={mode}"
            database = sqlite3.connect(
                address, timeout=_SECONDS_TO_WAIT, isolation_level=None, uri=True
            )
            with closing(database):
                yield database
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                raise self._damaged() from error
            raise self._problem(f"cannot be used: {error}", "it was left as it was") from error
        except sqlite3.DatabaseError as error:
            raise self._damaged() from error
        except OSError as error:
            raise self._problem(f"cannot be made: {error.strerror}") from error

    def _is_started(self, database: sqlite3.Connection) -> bool:
        application, version, tables = database.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application or tables) and application != _APPLICATION_ID:
            raise self._problem("is a database of some other program", "choose another file name")
        if version > FORMAT_VERSION:
            message = f"is in format {version}, and this release reads up to {FORMAT_VERSION}"
            raise self._problem(message, "upgrade mlflowlang")
        return bool(application)

    def _news(self, database: sqlite3.Connection, since: Revision, limit: int = -1) -> News:
        if not self._is_started(database):
            return News(Revision(), [], True)
        try:
            identity, number, layout = database.execute("SELECT * FROM about").fetchone()
            is_whole = identity != since.identity or number < since.number
            if is_whole and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise self._damaged()
            self._require_layout(json.loads(layout))
            rows = database.execute(
                "SELECT place, id, cells FROM cases WHERE revision > ? ORDER BY revision, rowid"
                " LIMIT ?",
                (0 if is_whole else since.number, limit),
            )
            changes = [self._change(*row) for row in rows]
        except mlw.Problem:
            raise
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise self._damaged() from error
        return News(Revision(identity, number), changes, is_whole)

    def _change(self, place: int | None, name: str, text: str | None) -> Change:
        cells = None if text is None else json.loads(text)
        if cells is not None:
            is_typed = all(type(c) in _CELL_TYPES[self.columns[n]] for n, c in cells.items())
            if not (is_typed and cells.keys() >= set(self.targets)):
                raise self._damaged()
        return Change(None if place is None else int(place), json.loads(name), cells)

    def _write(self, database: sqlite3.Connection, changes: Sequence[Change], number: int) -> None:
        rows = [
            (
                f"data {_json(name)}" if place is None else f"learned {place}",
                place,
                _json(name),
                None if cells is None else _json(cells),
                number,
            )
            for place, name, cells in changes
        ]
        database.executemany("INSERT OR REPLACE INTO cases VALUES (?, ?, ?, ?, ?)", rows)
        database.execute("UPDATE about SET revision = ?, layout = ?", (number, self._layout()))

    def _layout(self) -> str:
        return _json({"columns": self.columns, "targets": self.targets, "id": self.id})

    def _require_layout(self, layout: dict[str, Any]) -> None:
        """`data` may have gained columns, as long as they are not compared."""
        held, faults = layout["columns"], []
        for name, kind in held.items():
            if name not in self.columns:
                faults.append(f'it has "{name}", which the data lacks')
            elif kind != self.columns[name]:
                faults.append(f'its "{name}" is {kind}, not {self.columns[name]}')
        faults += [f'it lacks "{name}"' for name in self.compared if name not in held]
        if set(layout["targets"]) != set(self.targets):
            faults.append(f"its solutions are {mlw.show(layout['targets'])}")
        if layout["id"] != self.id:
            faults.append(f"its `id` is {mlw.show(layout['id'])}")
        if faults:
            hint = "undo the change, or name a new store; `mlw cases` can list and add its cases"
            raise self._problem(f"has other columns: {'; '.join(faults[:3])}", hint)

    def _damaged(self) -> mlw.Problem:
        hint = "it was left as it was; restore a backup, or choose another file name"
        return self._problem("is damaged, or is not a case store", hint)

    def _problem(self, fault: str, hint: str | None = None) -> mlw.Problem:
        return mlw.Problem(f'the store "{self.path.name}" {fault}', hint, at=("retain", "store"))


def confined(base: Path, written: str) -> Path:
    """Where a store really is, which must be at or below the workflow's folder."""
    try:
        path = (base / written).resolve()
        is_folder = path.is_dir()
    except (OSError, RuntimeError, ValueError):
        raise mlw.Problem(f"{mlw.show(written)} cannot be the name of a file") from None
    if not path.is_relative_to(base.resolve()):
        hint = "a store lies at or below it, once links are followed"
        raise mlw.Problem(f'"{written}" is outside the workflow\'s folder', hint)
    if is_folder:
        raise mlw.Problem(f'"{written}" is a folder', 'name a file, such as "cases.db"')
    return path


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _use_write_ahead_log(database: sqlite3.Connection) -> None:
    """SQLite does not wait for the lock that this needs, so processes that race take turns here."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)
