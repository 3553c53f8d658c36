import sqlite3

import duckdb
import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw

COSTS = "costs { c1 = 4 }"
LEARNERS = [
    *(
        (kind, classes, options)
        for kind, size in (
            ("gradient_boost", "trees = 12,"),
            ("forest", "trees = 4,"),
            ("linear_model", ""),
            ("tree", ""),
        )
        for classes, options in ((0, size), (2, size), (3, size), (2, f"{size} {COSTS}"))
    ),
    ("gradient_boost", 0, 'trees = 12, loss = "poisson"'),
    ("tree", 3, f'method = "cart", {COSTS}'),
]


@pytest.fixture
def exported(run, table):
    def make(kind, classes, options, format, dates=True):
        new = table(classes, 150, 1).with_columns(pl.col("few", "many").str.replace(" 1", " new"))
        dropped = [] if dates else ['the "day"']
        done = run(
            f'{kind} it {{ data = d, target = "y", {options} }}\n'
            f'export out {{ learner = it, format = "{format}" }}\n'
            "predict own { learner = it, data = new }",
            table(classes).drop(dropped),
            new=new.drop(dropped),
        )
        own = done["own"].select("prediction", pl.col("^probability_.*$"))
        return done["out"].text, new.drop(dropped), own

    return make


def assert_agree(own, found):
    for column in own:
        wanted = column.to_list()
        assert [row[column.name] for row in found] == (
            wanted if column.dtype == pl.String else pytest.approx(wanted, abs=1e-6)
        )


@pytest.mark.parametrize(
    ("kind", "classes", "options"), [*LEARNERS, ("mlp", 2, ""), ("mlp", 3, COSTS)]
)
def test_python_agrees_on_every_row(kind, classes, options, exported):
    text, rows, own = exported(kind, classes, options, "python")
    exec(text, module := {})
    found = [{"prediction": module["predict"](row)} for row in rows.to_dicts()]
    for answer, row in zip(found, rows.to_dicts() if classes else (), strict=False):
        answer |= {f"probability_{c}": p for c, p in module["probabilities"](row).items()}
    assert_agree(own, found)


@pytest.mark.parametrize(("kind", "classes", "options"), LEARNERS)
def test_sql_agrees_on_every_row(kind, classes, options, exported):
    text, rows, own = exported(kind, classes, options, "sql")
    database = duckdb.connect(config={"threads": 1})
    database.register("data", rows.with_row_index("n").to_arrow())
    assert_agree(own, database.sql(text).pl().sort("n").to_dicts())

    text, rows, own = exported(kind, classes, options, "sql", dates=False)
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.create_function("EXP", 1, lambda x: float(np.exp(x)))
    database.execute(f"CREATE TABLE data ({', '.join(rows.columns)})")
    database.executemany("INSERT INTO data VALUES (?, ?, ?, ?, ?)", rows.rows())
    assert_agree(own, database.execute(text).fetchall())


class Card(mlw.ExportFormat):
    """The names of the features."""

    suffix = "md"

    def write(self, fitted):
        return ", ".join(feature.name for feature in fitted.schema.features)


class Cards:
    @mlw.hookimpl
    def mlw_register(self, registry):
        registry.operator("card", Card)


def test_a_plugin_adds_a_format(table):
    learner = 'naive_bayes(data = d, target = "y", features = ["a", "few"])'
    source = f"dataset d {{}}\nexport it {{ learner = {learner}, format = card() }}"
    assert mlw.run_source(source, data={"d": table(2)}, plugins=[Cards()])["it"].text == "a, few"
