"""Database servers, through SQLAlchemy. The address and its password stay inside this file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import mlflowlang as mlw
from mlw_data.queries import Query, fetched

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_SECONDS_TO_CONNECT = 5
_INSTALL = 'pip install "mlflowlang[sql]"'
_CAUSES = {
    "password|authentication|access denied|role .* does not exist": "it refuses the login",
    "database .* does not exist|unknown database": "it has no such database",
    "resolve|translate host|not known": "its host is not known",
    "timeout|timed out": "it does not answer in time",
    "refused|no such file|is the server running": "it is not running, or not at that address",
    "ssl|certificate": "its encryption cannot be set up",
}
"""A driver's own words quote the URL, in which a mistyped password may pass for the host."""


def read_server(name: str, asked: Query, reading: mlw.Reading) -> mlw.RawTable:
    variable = "MLW_DATABASE_" + re.sub(r"\W", "_", name).upper()
    if not os.environ.get(variable):
        advice = "set it to a URL such as postgresql://user:password@host/database"
        raise mlw.Problem(f"the environment variable {variable} is not set", advice)
    try:
        import sqlalchemy as sql
    except ImportError:
        raise mlw.Problem("`database` needs SQLAlchemy and a driver", _INSTALL) from None
    url = _url(variable)
    schema, _, table = (asked.table or "").rpartition(".")
    whole = sql.select(sql.text("*")).select_from(sql.table(table, schema=schema or None))
    with _connected(url, variable) as connection:
        try:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            # A cursor on the server takes one `select` alone, so none can follow a `commit`.
            rows = connection.execution_options(stream_results=True).execute(
                sql.text(asked.query) if asked.query else whole, asked.bind
            )
            return fetched(list(rows.keys()), rows.fetchmany, reading)
        except sql.exc.SQLAlchemyError as error:
            said = str(getattr(error, "orig", error)).partition("\n")[0].partition(" (Back")[0]
    for secret in [url.password, *url.normalized_query.get("password", ())]:
        said = said.replace(secret, "***") if secret else said
    hint = "a query is one `select`, and cannot write" if asked.query else None
    raise mlw.Problem(f"the server says: {said}", hint, at="query" if asked.query else "table")


def _url(variable: str) -> "URL":
    from sqlalchemy import exc, make_url

    try:
        url = make_url(os.environ[variable])
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or ""):
        hint = "write it like postgresql://user:password@host/database, with %40 for an @"
        raise mlw.Problem(f"{variable} is not a URL", hint)
    if url.get_backend_name() == "sqlite":
        raise mlw.Problem(f"{variable} names a SQLite file", "give that as `path`")
    if url.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        return url
    patience = {"connect_timeout": str(_SECONDS_TO_CONNECT)}
    return url.set(drivername="postgresql+psycopg", query={**patience, **url.query})


@contextmanager
def _connected(url: "URL", variable: str) -> Iterator["Connection"]:
    """Closing it rolls the transaction back. No error of the driver is chained to a problem."""
    from sqlalchemy import NullPool, create_engine, exc

    try:
        connection = create_engine(url, poolclass=NullPool).connect()
    except (ImportError, exc.NoSuchModuleError):
        cause = f"its driver is not installed; for PostgreSQL, {_INSTALL}"
    except (exc.SQLAlchemyError, ValueError, TypeError) as error:
        causes = (said for sign, said in _CAUSES.items() if re.search(sign, str(error), re.I))
        cause = next(causes, "the connection fails")
    else:
        with connection:
            yield connection
        return
    raise mlw.Problem(f"cannot use the server in {variable}: {cause}")
