"""Readers with options, sources, commands, and the kit's checks of blocks and readers."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from support import PENGUINS_CSV, error_of

import mlflowlang as mlw
from mlflowlang.testing import ConformanceError, check_block, check_reader

pytestmark = pytest.mark.usefixtures("folder")


def plugins(register):
    return [SimpleNamespace(mlw_register=mlw.hookimpl(register))]


class Cut(mlw.Options):
    at: int = 1


def read_cut(path, reading):
    lines, at = pl.Series(path.read_text("utf-8").splitlines(), dtype=str), reading.options["at"]
    return mlw.RawTable(pl.DataFrame({"key": lines.str.head(at), "n": lines.str.slice(at)}))


class Orders(mlw.TableSource):
    def read(self, context):
        return [{"day": "2024-01-31", "total": "12.5"}, {"day": "2024-02-01", "total": "n/a"}]


CUT = plugins(lambda registry: registry.reader("cut", read_cut, options=Cut))
ORDERS = plugins(lambda registry: registry.block("orders", Orders))


def test_a_reader_has_checked_options_of_its_own():
    Path("a.cut").write_text("ab12\ncd30\n")
    source = 'dataset d {{ path = "a.cut", options {{ {} }} }}'
    table = mlw.run_source(source.format("at = 2"), plugins=CUT)["d"]
    assert table.rows() == [("ab", 12), ("cd", 30)]
    assert "did you mean `at`" in error_of(source.format("att = 2"), plugins=CUT)
    assert "`at` is wrong" in error_of(source.format('at = "x"'), plugins=CUT)


def test_a_source_is_typed_and_checked_like_a_file():
    source = 'orders o { missing = ["n/a"] }\n'
    run = mlw.run_source(source + "let gap = o.day[1] - o.day[0]", plugins=ORDERS)
    assert (run["gap"], run["o"]["total"].to_list()) == (1, [12.5, None])
    (problem,) = mlw.check_source(source + "let x = o.totl", plugins=ORDERS)
    assert "total" in problem.hint


def test_the_commands_of_a_plugin_are_listed(cli):
    assert {"ask", "cases"} <= set(cli("--help").stdout.split())


@pytest.mark.parametrize(
    "call",
    [
        "split(data = sample)",
        "dataset(from = sample)",
        "ga(genes { x = bits(4) }, maximize = sum(x))",
    ],
)
def test_built_in_blocks_pass_the_kit(call):
    assert check_block(call) is None


COUNTER = itertools.count()


@pytest.mark.parametrize(
    ("outputs", "rule"),
    [
        (lambda: {"n": next(COUNTER)}, "the same seed gives the same result"),
        (dict, "there is no output `n`"),
        (lambda: {"n": 1, "helper": object()}, "outputs views and events work"),
    ],
)
def test_the_kit_finds_a_blocks_fault(outputs, rule):
    class Faulty(mlw.Block):
        outputs = {"n": "A number."}

        def run(self, context):
            return mlw.Result(make())

    make = outputs
    with pytest.raises(ConformanceError, match=rule):
        check_block("faulty", plugins=plugins(lambda registry: registry.block("faulty", Faulty)))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson"])
def test_built_in_readers_pass_the_kit(suffix):
    name = f"sample.{suffix.replace('ndjson', 'jsonl')}"
    getattr(pl.read_csv(PENGUINS_CSV, null_values="NA"), f"write_{suffix}")(name)
    assert check_reader(name) is None


def test_the_kit_finds_a_reader_that_crashes_on_damage():
    def read(path, reading):
        return mlw.RawTable(pl.DataFrame({"n": [int(path.read_bytes().split()[1])]}))

    Path("a.pair").write_text("10 20")
    with pytest.raises(
        ConformanceError, match="damage raises only a problem: it raised IndexError"
    ):
        check_reader("a.pair", plugins=plugins(lambda registry: registry.reader("pair", read)))


def test_a_listener_can_record_a_run():
    events, seen = [], []

    def record(event):
        events.append(event)
        seen.append(Path("out/results.json").exists())

    source = "param n = 3\nga g { genes { x = bits(n) }, maximize = sum(x) }"
    mlw.run_source(source, params={"n": 5}, out="out", on_event=record)
    last = {event.name: event for event in events}
    assert last["run.started"].params == {"n": 5}
    assert last["block.finished"].outputs["fitness"] == 5
    assert (events[-1].name, seen[-2:]) == ("run.saved", [False, True])
    assert "results.json" in events[-1].files
    assert len({event.run_id for event in events}) == 1 < len(events[0].run_id)
