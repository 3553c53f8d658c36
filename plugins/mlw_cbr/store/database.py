"""The case store: an SQLite file of what was learned, corrected and forgotten on top of `data`.

Each write is one transaction with a new revision number, so a reader fetches only what is new.
A connection lasts for one operation, which makes a store safe across threads and forks.
"""

import datetime
import json
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import mlflowlang as mlw
from mlw_cbr.columns import Cells
from mlw_cbr.retrieval.fingerprints import Fingerprint, fingerprint
from mlw_cbr.retrieval.library import Change

Fingerprints = Callable[[list[Any]], dict[Any, Fingerprint]]
"""Gives those of the rows of `data` that have these ids."""
FORMAT_VERSION = 2
_APPLICATION_ID = 0x4D4C5743  # "MLWC"
_SECONDS_TO_WAIT = 120
_TABLES = (
    "CREATE TABLE about (identity TEXT NOT NULL, revision INTEGER NOT NULL, layout TEXT NOT NULL)",
    "CREATE TABLE cases (key TEXT PRIMARY KEY, place INTEGER, id TEXT NOT NULL, cells TEXT,"
    " revision INTEGER NOT NULL)",
    "CREATE INDEX cases_by_revision ON cases (revision)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
_SINCE_FORMAT_1 = (
    "ALTER TABLE cases ADD COLUMN told INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE cases ADD COLUMN fingerprint TEXT",
    "CREATE TABLE log (revision INTEGER NOT NULL, time TEXT NOT NULL, author TEXT,"
    " action TEXT NOT NULL, id TEXT NOT NULL)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_CANNOT_WRITE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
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

    def log(self) -> list[tuple[str, str | None, str, Any]]:
        """The time, author, action and case of each change. Format 1 recorded none."""
        if not self.path.exists():
            return []
        with self._connected("rw") as database:
            if self._format(database) < FORMAT_VERSION:
                return []
            rows = database.execute("SELECT time, author, action, id FROM log ORDER BY rowid")
            return [(time, author, action, json.loads(id)) for time, author, action, id in rows]

    @contextmanager
    def writing(
        self, since: Revision, author: str | None, fingerprints: Fingerprints
    ) -> Iterator[tuple[News, list[Change]]]:
        """Holds off other writers. What is put in the list is on disk when the `with` ends."""
        with self._connected("rwc") as database:
            if not self._format(database):
                _use_write_ahead_log(database)
            database.execute("PRAGMA synchronous = FULL")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            if not (version := self._format(database)):
                for statement in _TABLES:
                    database.execute(statement)
                about = uuid.uuid4().hex, self._layout({})
                database.execute("INSERT INTO about VALUES (?, 0, ?)", about)
            news, changes = self._news(database, since), list[Change]()
            yield news, changes
            if changes:
                if version < FORMAT_VERSION:
                    self._upgrade(database, fingerprints)
                self._write(database, changes, news.revision.number + 1, author)
                database.execute("COMMIT")

    def _upgrade(self, database: sqlite3.Connection, fingerprints: Fingerprints) -> None:
        """Format 1 knew rows by their ids alone, so they are taken to be the ones now there."""
        changes = self._news(database, Revision()).changes
        for statement in _SINCE_FORMAT_1:
            database.execute(statement)
        known = fingerprints([change.id for change in changes])
        for place, name, cells, told, _ in changes:
            own = cells and self.id and fingerprint(cells, self.columns)
            values = _json_or_null(cells), told, _json_or_null(known.get(name) or own or None)
            database.execute(
                "UPDATE cases SET cells = ?, told = ?, fingerprint = ? WHERE key = ?",
                (*values, _key(place, name)),
            )

    @contextmanager
    def _connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            if mode == "rwc":
                self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(self._open(mode)) as database:
                yield database
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                raise self._damaged() from error
            raise self._problem(f"cannot be used: {error}", "it was left as it was") from error
        except sqlite3.DatabaseError as error:
            raise self._damaged() from error
        except OSError as error:
            raise self._problem(f"cannot be made: {error.strerror}") from error

    def _open(self, mode: str) -> sqlite3.Connection:
        database = _connect(self.path, f"mode={mode}")
        try:
            database.execute("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            database.close()
            is_closed = not Path(f"{self.path}-wal").exists()
            if mode == "rw" and is_closed and error.sqlite_errorcode & 0xFF in _CANNOT_WRITE:
                # A reader of a write-ahead log makes files beside it, unless it is told this.
                return _connect(self.path, "immutable=1")
            raise
        return database

    def _format(self, database: sqlite3.Connection) -> int:
        """0 for a file that has no tables yet."""
        application, version, tables = database.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application or tables) and application != _APPLICATION_ID:
            raise self._problem("is a database of some other program", "choose another file name")
        if version > FORMAT_VERSION:
            message = f"is in format {version}, and this release reads up to {FORMAT_VERSION}"
            raise self._problem(message, "upgrade mlflowlang")
        return max(int(version), 1) if application else 0

    def _news(self, database: sqlite3.Connection, since: Revision, limit: int = -1) -> News:
        if not (version := self._format(database)):
            return News(Revision(), [], True)
        try:
            identity, number, layout = database.execute("SELECT * FROM about").fetchone()
            is_whole = identity != since.identity or number < since.number
            if is_whole and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise self._damaged()
            held = self._columns_in(json.loads(layout))
            more = "told, fingerprint" if version > 1 else "place IS NULL, NULL"
            rows = database.execute(
                f"SELECT place, id, cells, {more} FROM cases WHERE revision > ?"
                " ORDER BY revision, rowid LIMIT ?",
                (0 if is_whole else since.number, limit),
            )
            # Format 1 left out gaps, so there a correction has a gap in each column that it lacks.
            gaps = dict.fromkeys(held if version == 1 else ())
            changes = [self._change(held, gaps, *row) for row in rows]
        except mlw.Problem:
            raise
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise self._damaged() from error
        return News(Revision(identity, number), changes, is_whole)

    def _change(
        self,
        kinds: dict[str, str],
        gaps: Cells,
        place: int | None,
        name: str,
        text: str | None,
        told: int,
        then: str | None,
    ) -> Change:
        cells = None if text is None else gaps | json.loads(text)
        if cells is not None:
            given = {name: cell for name, cell in cells.items() if cell is not None}
            is_typed = all(type(cell) in _CELL_TYPES[kinds[name]] for name, cell in given.items())
            if not (is_typed and given.keys() >= set(self.targets)):
                raise self._damaged()
        number = None if place is None else int(place)
        return Change(number, json.loads(name), cells, bool(told), json.loads(then or "null"))

    def _write(
        self,
        database: sqlite3.Connection,
        changes: Sequence[Change],
        number: int,
        author: str | None,
    ) -> None:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        for place, name, cells, told, then in changes:
            key = _key(place, name)
            earlier = database.execute("SELECT cells FROM cases WHERE key = ?", [key]).fetchone()
            action = "added" if told else "learned"
            if place is None or earlier:
                action = "corrected" if cells else "forgot"
            if cells and earlier and earlier[0]:
                # What it has in columns that `data` now lacks is kept, in case they come back.
                cells = {
                    n: c for n, c in json.loads(earlier[0]).items() if n not in self.columns
                } | cells
            row = key, place, _json(name), _json_or_null(cells), number, told, _json_or_null(then)
            database.execute("INSERT OR REPLACE INTO cases VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            case = _json(name if self.id or place is None else -1 - place)
            database.execute(
                "INSERT INTO log VALUES (?, ?, ?, ?, ?)", (number, now, author, action, case)
            )
        (layout,) = database.execute("SELECT layout FROM about").fetchone()
        about = number, self._layout(json.loads(layout)["columns"])
        database.execute("UPDATE about SET revision = ?, layout = ?", about)

    def _layout(self, held: dict[str, str]) -> str:
        return _json({"columns": held | self.columns, "targets": self.targets, "id": self.id})

    def _columns_in(self, layout: dict[str, Any]) -> dict[str, str]:
        """`data` may have gained columns or lost some. Both at once may be a new name for one."""
        held: dict[str, str] = layout["columns"]
        faults = [
            f'its "{name}" is {kind}, not {self.columns[name]}'
            for name, kind in held.items()
            if kind != self.columns.get(name, kind)
        ]
        gained = {kind: name for name, kind in self.columns.items() if name not in held}
        faults += [
            f'it has "{name}", which the data lacks, and "{gained[kind]}" may be the same'
            for name, kind in held.items()
            if name not in self.columns and kind in gained
        ]
        if set(layout["targets"]) != set(self.targets):
            faults.append(f"its solutions are {mlw.text.show(layout['targets'])}")
        if layout["id"] != self.id:
            faults.append(f"its `id` is {mlw.text.show(layout['id'])}")
        if faults:
            hint = (
                "give the data that column as it was, with `derive` or `types`, or name a new store"
            )
            raise self._problem(f"has other columns: {'; '.join(faults[:3])}", hint)
        return held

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
        raise mlw.Problem(f"{mlw.text.show(written)} cannot be the name of a file") from None
    if not path.is_relative_to(base.resolve()):
        hint = "a store lies at or below it, once links are followed"
        raise mlw.Problem(f'"{written}" is outside the workflow\'s folder', hint)
    if is_folder:
        raise mlw.Problem(f'"{written}" is a folder', 'name a file, such as "cases.db"')
    return path


def address(path: PurePath) -> str:
    """A file's URI. SQLite takes no host, so that of a UNC path goes in the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _connect(path: Path, parameters: str) -> sqlite3.Connection:
    uri = f"{address(path)}?{parameters}"
    return sqlite3.connect(uri, timeout=_SECONDS_TO_WAIT, isolation_level=None, uri=True)


def _key(place: int | None, name: Any) -> str:
    return f"data {_json(name)}" if place is None else f"learned {place}"


def _json_or_null(value: Any) -> str | None:
    return None if value is None else _json(value)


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
