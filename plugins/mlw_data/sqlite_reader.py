"""SQLite files."""

import datetime
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

import mlflowlang as mlw
from mlw_data.queries import fetched

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_MOST_STEPS, _STEPS_BETWEEN_CHECKS = 5_000_000_000, 1_000_000
_TABLES = "select name from sqlite_master where type in ('table', 'view') order by name"


def read_sqlite(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    query, checks = reading.options["query"], count()
    most_checks = _MOST_STEPS // _STEPS_BETWEEN_CHECKS
    values = {name: _stored(value) for name, value in reading.options["bind"].items()}
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            names = [name for (name,) in database.execute(_TABLES) if name[:7] != "sqlite_"]
            database.set_authorizer(_permission)
            database.set_progress_handler(lambda: next(checks) > most_checks, _STEPS_BETWEEN_CHECKS)
            rows = database.execute(query or _whole(reading.options["table"], names), values)
            if not rows.description:
                raise mlw.Problem("the query has no `select`", at="query")
            return fetched([column[0] for column in rows.description], rows.fetchmany, reading)
    except sqlite3.Error as error:
        code, at = getattr(error, "sqlite_errorcode", None), "query" if query else ()
        if code == sqlite3.SQLITE_INTERRUPT and next(checks) <= most_checks:
            raise KeyboardInterrupt from None  # SQLite swallows one that reaches the handler.
        if code == sqlite3.SQLITE_INTERRUPT:
            raise mlw.Problem(f"the query took over {_MOST_STEPS:,} steps", at=at) from None
        if code == sqlite3.SQLITE_AUTH or "not authorized" in str(error):
            message = "a query may only read: it cannot write, attach a file or load an extension"
            raise mlw.Problem(message, at=at) from None
        raise mlw.Problem(f"SQLite says: {error}", at=at) from None


def _permission(action: int, first: str | None, second: str | None, *places: str | None) -> int:
    """A read-only file would still allow `attach`, `vacuum into` and temporary tables."""
    loads_code = action == sqlite3.SQLITE_FUNCTION and second == "load_extension"
    # SQLite asks about its own schema when a query first uses a function such as `json_each`.
    is_own = action == sqlite3.SQLITE_UPDATE and first == "sqlite_master"
    is_allowed = (action in _READING and not loads_code) or is_own
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _whole(table: str | None, names: list[str]) -> str:
    matches = [name for name in names if table is None or name.lower() == table.lower()]
    if len(matches) != 1:
        hint = "its tables are " + ", ".join(f'"{name}"' for name in names) if names else None
        message = f'there is no table "{table}"' if table else "give `table` or `query`"
        raise mlw.Problem(message, hint, at="table" if table else ())
    return 'select * from "{}"'.format(matches[0].replace('"', '""'))


def _stored(value: Any) -> Any:
    """SQLite has no dates. It compares them as text, in the form that its own functions write."""
    return str(value) if isinstance(value, datetime.date) else value
