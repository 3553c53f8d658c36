"""Exports run, and agree with the model on every row."""

import datetime
import re
import sqlite3

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

import mlflowlang as mlw

TABLE = 'my "rows"; --'
TEXTS = [
    "it's",
    'a "b"',
    "'); DROP TABLE t; --",
    "back\\",
    "two\nlines",
    "ναι",
    "{x}",
    "&lt;",
    "%s",
]
NUMBERS = [-np.inf, -2.5, 0.1, 0.2, 0.1 + 0.2, 0.3, 1 / 3, 1e-9, 7.0, 1e15 + 1, np.inf]
DAYS = [datetime.date(2024, 2, 27) + datetime.timedelta(n) for n in (0, 1, 2, 5, 400)]
MOMENTS = [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=n / 7) for n in (0, 1, 9, 168)]
POOLS = {
    "n'um\"ber": NUMBERS,
    "te\\xt\n'''": TEXTS,
    "select": [True, False],
    "day": DAYS,
    "moment": MOMENTS,
    "many": [f"v{n}" for n in range(150)],
}
METHODS = ['method = "id3"', "prune = false", "min_leaf = 1", 'method = "cart", prune = false']


def exported(data, options):
    source = f"""
        dataset d {{}}
        tree t {{ data = d, target = "y", {options} }}
        export python {{ learner = t, format = "python" }}
        export sql {{ learner = t, format = "sql", table = "my \\"rows\\"; --" }}
        export dot {{ learner = t, format = "dot" }}
        export rules {{ learner = t }}
    """
    return mlw.run_source(source, data={"d": data})


def by_python(run, rows):
    module = {}
    exec(run["python"].text, module)
    return [module["predict"](row) for row in rows.iter_rows(named=True)]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def by_duckdb(run, rows):
    """Each column has the type that it has in the frame."""
    names = {"Float32": "REAL", "Float64": "DOUBLE", "Int64": "BIGINT", "UInt64": "UBIGINT"}
    names |= {"String": "TEXT", "Boolean": "BOOLEAN", "Date": "DATE", "Datetime": "TIMESTAMP"}
    rows = rows.with_row_index("position").cast({"position": pl.Int64})
    types = [names[str(dtype.base_type())] for dtype in rows.dtypes]
    columns = ", ".join(
        f"CAST(UNNEST(?) AS {kind}) AS {quoted(name)}"
        for name, kind in zip(rows.columns, types, strict=True)
    )
    # As text, since the driver would send NaN as NULL.
    cells = [[None if v is None else str(v) for v in column] for column in rows]
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(f"CREATE TABLE {quoted(TABLE)} AS SELECT {columns}", cells)
        found = database.execute(run["sql"].text).fetchall()
    return [row[-1] for row in sorted(found, key=lambda row: row[0])]


def by_sqlite(run, rows):
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE {quoted(TABLE)} ({', '.join(map(quoted, rows.columns))})")
    database.executemany(
        f"INSERT INTO {quoted(TABLE)} VALUES ({', '.join('?' * rows.width)})",
        [[str(v) if isinstance(v, datetime.date) else v for v in row] for row in rows.iter_rows()],
    )
    found = database.execute(run["sql"].text)
    chances = [f"probability_{mlw.text.class_name(value)}" for value in run["t"].classes]
    added = [*chances * (len(chances) <= 20), "prediction"]
    assert [column[0] for column in found.description] == [*rows.columns, *added]
    answers = [row[-1] for row in found]
    database.close()
    return answers


def random_rows(rng, count, gaps, unseen):
    columns = []
    for name, pool in POOLS.items():
        known = pool if unseen or len(pool) == 2 else pool[:-1]
        cells = pl.Series(name, [known[n] for n in rng.integers(0, len(known), count)])
        columns.append(cells.scatter(np.flatnonzero(rng.random(count) < gaps), None))
    return pl.DataFrame(columns)


@pytest.mark.parametrize("options", [*METHODS, 'task = "regress", prune = false'])
@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), gaps=st.sampled_from([0, 0.15]), rows=st.integers(12, 250))
def test_python_and_sql_agree_with_the_model(options, seed, gaps, rows):
    rng = np.random.default_rng(seed)
    train, new = random_rows(rng, rows, gaps, False), random_rows(rng, 150, 0.25, True)
    signal = train[:, rng.permutation(5)[:2].tolist()].hash_rows().to_numpy() % 3
    y = np.where(rng.random(rows) < 0.2, rng.integers(0, 3, rows), signal.astype(int))
    y = y + rng.random(rows) if "regress" in options else [TEXTS[n] for n in y]
    run = exported(train.with_columns(y=pl.Series(y)), options)
    everything = pl.concat([train, new])
    expected = run["t"].predict(everything).tolist()
    assert by_python(run, everything) == expected
    assert by_sqlite(run, everything) == by_duckdb(run, everything) == expected
    assert len(run["rules"].text.splitlines()) == len(run["t"].rules)
    assert run["t"].predictions(everything)["rule"].str.starts_with("IF ").all()


@pytest.mark.parametrize("options", ["prune = false", 'method = "cart", prune = false'])
def test_values_on_and_beside_every_threshold(options):
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=600))
    run = exported({"x": x, "y": np.arange(600) // 30 % 2 == 0}, f'{options}, criterion = "gain"')
    cuts = np.array(re.findall(r"<= (\S+)", run["rules"].text), float)
    assert len(cuts) == 19
    rows = pl.DataFrame({"x": [*cuts, *np.nextafter(cuts, 9), *np.nextafter(cuts, -9), None]})
    assert by_python(run, rows) == by_sqlite(run, rows) == run["t"].predict(rows).tolist()
    assert by_duckdb(run, rows) == run["t"].predict(rows).tolist()


@pytest.mark.parametrize("options", [*METHODS[::3], 'criterion = "gain", prune = false'])
@pytest.mark.parametrize("unit", [0.1, 1e-7])
def test_a_real_column_is_read_as_the_digits_that_were_stored(options, unit):
    x = np.array([float(f"{n * unit:.6g}") for n in np.arange(380, 440, 0.5)])
    trained = np.repeat(x[::4], 3)
    run = exported({"x": trained, "y": np.arange(len(trained)) // 3 % 2}, options)
    rows = pl.DataFrame({"x": x})
    expected = run["t"].predict(rows).tolist()
    assert by_duckdb(run, rows.cast(pl.Float32)) == by_duckdb(run, rows) == expected
    widened = rows.cast(pl.Float32).cast(pl.Float64)
    assert by_duckdb(run, widened) == run["t"].predict(widened).tolist() != expected


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_nan_is_missing_and_infinity_is_not(options, dtype):
    x = [-np.inf] * 3 + [0.0] * 9 + [None] * 3 + [2.5] * 3 + [np.inf] * 3
    run = exported({"x": x, "y": list("aaabbbbbbbbbbbbcccddd")}, options)
    rows = pl.DataFrame({"x": [np.nan, None, 0, 2.5, np.inf, -np.inf]}, {"x": dtype})
    assert by_duckdb(run, rows) == by_sqlite(run, rows) == run["t"].predict(rows).tolist()
    assert by_duckdb(run, rows) == list("bbbcda")


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("first", [2**53 - 4, 2**55, -(2**55)])
def test_integers_that_no_double_holds(options, first):
    rows = pl.DataFrame({"x": first + np.repeat(np.arange(24), 3)})
    run = exported(rows.with_columns(y=np.arange(72) // 21 % 2), options)
    assert run["t"].depth
    assert by_duckdb(run, rows) == by_sqlite(run, rows) == run["t"].predict(rows).tolist()


@pytest.mark.parametrize("method", ["cart", "c45"])
def test_a_tree_thousands_of_levels_deep(method):
    data = pl.DataFrame({"x": np.arange(2500), "y": np.arange(2500) % 2})
    run = exported(data, f'method = "{method}", criterion = "gain", min_leaf = 1, prune = false')
    assert run["t"].depth > 2000
    assert run["t"].predict(data).tolist() == data["y"].to_list()
    rows = pl.DataFrame({"x": [0, 1, 1250, 2498, 2499, None]})
    assert by_python(run, rows) == by_sqlite(run, rows) == run["t"].predict(rows).tolist()


def test_gaps_in_a_category_of_very_many_values_have_a_branch_of_their_own():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, 200, 4000), rng.normal(size=4000)
    is_gap = rng.random(4000) < 0.3
    data = pl.DataFrame(
        {
            "zip": pl.Series([f"z{n}" for n in codes]).scatter(np.flatnonzero(is_gap), None),
            "x": np.where(rng.random(4000) < 0.1, np.nan, x),
            "y": np.where(is_gap, 3 + (x > 0), codes % 3),
        }
    ).fill_nan(None)
    run = exported(data, "")
    assert "zip is missing" in run["rules"].text
    assert by_python(run, data) == by_sqlite(run, data) == run["t"].predict(data).tolist()


def test_one_leaf_is_exported_too():
    data = pl.DataFrame({"x": [1, 2], "y": ["only", "only"]})
    run = exported(data, "")
    assert by_python(run, data) == by_sqlite(run, data) == ["only", "only"]


def test_text_stays_inside_the_labels_of_a_drawing():
    text = exported({'x"];\n': TEXTS * 2, "y": TEXTS * 2}, "")["dot"].text
    statement = r'  n\d+( -> n\d+)? \[label="([^"\\]|\\.)*"(, style=rounded)?\];'
    lines = text.splitlines()[2:-1]
    assert len(lines) == 1 + 2 * len(TEXTS)
    assert all(re.fullmatch(statement, line) for line in lines)
    assert "&amp;lt;" in text
