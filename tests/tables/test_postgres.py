"""`database`, against the server that `.ci/run` starts and names in MLW_TEST_POSTGRES."""

import os
import traceback
from datetime import date, datetime

import pytest
from support import error_of

import mlflowlang as mlw

URL = os.environ.get("MLW_TEST_POSTGRES")
PASSWORD = "pale-horse-9"


@pytest.fixture
def server(monkeypatch):
    if not URL:
        pytest.skip("no PostgreSQL server: MLW_TEST_POSTGRES is not set")
    import psycopg
    from sqlalchemy import make_url

    name = f"shop_{os.getpid()}"
    with psycopg.connect(URL, autocommit=True) as connection:
        connection.execute(f"""create role {name} login password '{PASSWORD}';
            create schema authorization {name}; set role {name}; create sequence counter;
            create table orders (code text, day date, amount numeric, paid bool, at timestamptz);
            insert into orders values ('12', '2024-01-31', 1.5, true, '2024-01-31 12:00+02'),
                ('it''s', '2024-03-01', 2, null, null)""")
        url = make_url(URL).set(username=name, password=PASSWORD)
        monkeypatch.setenv("MLW_DATABASE_SHOP", url.render_as_string(hide_password=False))
        yield connection
        connection.execute(f"reset role; drop schema {name} cascade; drop role {name}")


def dataset(options):
    return f'dataset d {{ database = "shop", {options} }}\n'


def test_tables_and_queries(server):
    assert mlw.run_source(dataset('table = "orders"'))["d"].rows() == [
        ("12", date(2024, 1, 31), 1.5, True, datetime(2024, 1, 31, 10)),
        ("it's", date(2024, 3, 1), 2, None, None),
    ]
    asked = """query = "select amount::int from orders where day > :d and code in (:c, '%')"
        bind { d = date("2024-02-01"), c = "it's" }"""
    assert mlw.run_source(dataset(asked))["d"].rows() == [(2,)]
    assert "does not exist" in error_of(dataset('table = "orders; select 1"'))


@pytest.mark.parametrize(
    "text",
    [
        "delete from orders",
        "select 1; commit; delete from orders",
        "with gone as (delete from orders returning *) select * from gone",
        "select nextval('counter')",
        "select set_config('transaction_read_only', 'off', true), nextval('counter')",
    ],
)
def test_a_query_only_reads(server, text):
    assert "cannot write" in error_of(dataset(f'query = "{text}"'))
    left = server.execute("select count(*), (select is_called from counter) from orders")
    assert left.fetchone() == (2, False)


def test_a_result_past_the_memory_limit(server):
    endless = dataset('query = "select generate_series(1, 1000000000)"')
    assert "the limit is 5 MB" in error_of(endless, max_memory="5MB")


def test_changed_rows_are_noticed_and_no_file_holds_the_password(server, cli, folder):
    (folder / "flow.mlw").write_text(
        dataset('table = "orders"') + 'tree m { data = d, target = "amount" }'
    )
    cli("run", "flow.mlw")
    assert "from the cache" in cli("run", "flow.mlw").output
    server.execute("update orders set amount = 7")
    assert "ran again: `data` changed" in cli("run", "flow.mlw", "--report").output
    files = [path for path in folder.parent.rglob("*") if path.is_file()]
    assert "report.html" in [path.name for path in files]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]


def assert_refused(words):
    with pytest.raises(mlw.WorkflowError, match=words) as caught:
        mlw.run_source(dataset('table = "orders"'))
    assert "horse" not in "".join(traceback.format_exception(caught.value))


def test_a_wrong_password(server, monkeypatch):
    monkeypatch.setenv("MLW_DATABASE_SHOP", os.environ["MLW_DATABASE_SHOP"].replace("-9", "-8"))
    assert_refused("refuses the login")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgres://me:{password}@/shop?host={folder}", "it is not running"),
        ("postgresql://me:a@{password}@/shop?host={folder}", "is not a URL"),
        ("{password}", "is not a URL"),
        ("", "MLW_DATABASE_SHOP is not set"),
    ],
)
def test_a_server_that_cannot_be_reached(tmp_path_factory, monkeypatch, url, words):
    empty = tmp_path_factory.mktemp("s")
    monkeypatch.setenv("MLW_DATABASE_SHOP", url.format(password=PASSWORD, folder=empty))
    assert_refused(words)
