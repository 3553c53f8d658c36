"""The case store: what it keeps, what it refuses, and several processes sharing it."""

import datetime
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import error_of

import mlflowlang as mlw

DATA = """dataset cases {
  columns = ["key", "x", "day", "urgent", "fix"]
  rows = [["a", 1, "2024-01-01", true, "oil"], ["b", 5, "2024-02-01", false, "glue"]]
}
"""
BASE = (
    DATA
    + """cbr base {
  data = cases, target = "fix", id = "key", similarity { x = linear(10) }, retrieve { k = 1 }
  revise { require = [true] }
  retain { store = "cases.db" }
}
"""
)
SOLVE = """dataset asked { columns { x = [7, 7] } }
solve out { reasoner = base, queries = asked }
"""


def opened(source=BASE):
    return mlw.run_source(source)["base"]


def test_what_a_run_learns_is_there_for_the_next_and_is_never_cached(folder):
    first, second = (mlw.run_source(BASE + SOLVE, cache=True)["out"] for _ in range(2))
    assert first.select("cases", "retained").rows() == [(["b"], True), (["learned-1"], False)]
    assert second.select("cases", "retained").rows() == [(["learned-1"], False)] * 2
    with closing(sqlite3.connect("cases.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_checking_reading_and_variants_create_no_store(folder):
    assert mlw.check_source(BASE + SOLVE) == []
    opened().retrieve({"x": 1})
    varied = mlw.run_source(BASE + SOLVE.replace("= base", "= base(seed = 1)"))
    assert varied["out"]["retained"].to_list() == [True, False]
    assert not list(folder.iterdir())


def test_predict_uses_the_store_and_evaluate_does_not(folder):
    opened().correct("a", fix="tape")
    run = mlw.run_source(
        BASE
        + """
        predict said { learner = base, data = cases }
        evaluate score { learner = base, test = cases }"""
    )
    assert run["said"]["prediction"].to_list() == ["tape", "glue"]
    assert run["score"].accuracy == 1


def test_each_reasoner_sees_the_others_changes_at_its_next_query(folder):
    one, other = opened(), opened()
    one.retain({"key": "c", "x": 9, "fix": "tape"})
    assert other.predict({"x": [9]}).tolist() == ["tape"]
    other.correct("c", fix="wire")
    other.forget("a")
    assert one.cases().select("key", "fix").rows() == [("b", "glue"), ("c", "wire")]
    with pytest.raises(mlw.WorkflowError, match='already a case "b"'):
        one.retain({"key": ["d", "b"], "x": [20, 30], "fix": ["oil", "oil"]})
    one.retain({"key": "a", "x": 2.5, "fix": "wax"})
    assert other.cases().equals(opened().cases())
    assert other.cases()["key"].to_list() == ["b", "c", "a"]
    (folder / "cases.db").unlink()
    assert one.cases()["fix"].to_list() == ["oil", "glue"]


def test_a_forgotten_case_is_erased(folder):
    reasoner = opened()
    reasoner.retain({"key": "c", "x": 9, "fix": "a private matter"})
    reasoner.forget("c")
    assert b"private" not in b"".join(file.read_bytes() for file in folder.iterdir())


def test_a_solve_takes_in_what_was_written_while_it_ran(folder):
    def meanwhile(event):
        if event.name == "cbr.retrieved" and event.query == 0:
            opened().retain({"x": [40, 7], "fix": ["tape", "glue"]})

    out = mlw.run_source(BASE + SOLVE, on_event=meanwhile)["out"]
    assert out.select("cases", "retained").rows() == [(["b"], False), (["learned-2"], False)]
    assert opened().cases(learned=True)["x"].to_list() == [40, 7]


def test_a_solve_that_fails_stores_nothing(folder):
    opened().retain({"x": 40, "fix": "tape"})
    before = (folder / "cases.db").read_bytes()
    source = BASE.replace("[true]", "[test(query.x)]") + SOLVE.replace("[7, 7]", "[7, 7, 0]")
    assert "ZeroDivision" in error_of(source, functions={"test": lambda x: 1 / int(x) > 0})
    assert (folder / "cases.db").read_bytes() == before


def cut_short(path):
    path.write_bytes(path.read_bytes()[:5000])


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(statement)

    return change


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (cut_short, "is damaged"),
        (lambda path: path.write_text("x,fix\n1,oil\n" * 20), "is damaged, or is not a case store"),
        (run_sql("""UPDATE cases SET cells = '{"x": "nine", "fix": "a"}'"""), "is damaged"),
        (run_sql("DROP TABLE cases"), "is damaged"),
        (run_sql("PRAGMA user_version = 3"), "is in format 3"),
        (run_sql("PRAGMA application_id = 7"), "some other program"),
    ],
)
def test_a_bad_store_is_refused_and_left_as_it_was(harm, words, folder):
    opened().retain({"x": 9, "fix": "tape"})
    harm(folder / "cases.db")
    before = (folder / "cases.db").read_bytes()
    assert words in error_of(BASE + SOLVE)
    assert (folder / "cases.db").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"urgent"', '"late"', 'it has "urgent", which the data lacks'),
        ('target = "fix"', 'target = "urgent"', 'its solutions are ["fix"]'),
        ('id = "key", ', "", 'its `id` is "key"'),
    ],
)
def test_a_store_of_other_columns_is_refused(old, new, words, folder):
    opened().retain({"x": 9, "fix": "tape"})
    assert words in error_of(BASE.replace(old, new) + SOLVE)


def test_where_a_store_may_lie(folder):
    (folder / "link").symlink_to(folder.parent)
    assert "outside" in error_of(BASE.replace("cases.db", "link/cases.db"))
    assert "already writes" in error_of(
        BASE + SOLVE + "solve again { reasoner = base, queries = asked }"
    )
    (folder / "new.csv").write_text("x\n1\n")
    source = BASE.replace("cases.db", "new.csv") + 'dataset new { path = "new.csv" }'
    assert '"new.csv"' in error_of(source)
    assert (folder / "new.csv").read_text() == "x\n1\n"
    opened(BASE.replace("cases.db", "kept/why?#%.db")).retain({"x": 9, "fix": "tape"})
    assert (folder / "kept/why?#%.db").exists()


def test_a_store_of_format_1_opens_whole(folder):
    shutil.copy(Path(__file__).parent / "format_1.sqlite", "cases.db")
    assert opened().cases().rows() == [
        ("b", 5, datetime.date(2024, 2, 1), False, "κόλλα"),
        ("c", 9.5, datetime.date(2024, 3, 1), True, "tape"),
        ("learned-3", 30, None, None, "'); DROP TABLE cases; --"),
    ]
    assert opened().retain({"x": 50, "fix": "oil"})["case"][0] == "learned-4"


WRITER = """
import sys
import mlflowlang as mlw
reasoner = mlw.run("flow.mlw")["base"]
reasoner.retrieve({"x": 1})
print("ready", flush=True)
for x in map(int, sys.stdin.readline().split()):
    case, retained, _ = reasoner.retain({"x": x, "fix": "tape"}).row(0)
    print(x, case, retained, flush=True)
"""


def writers(folder, count):
    (folder / "flow.mlw").write_text(BASE)
    command, pipe = [sys.executable, "-c", WRITER], subprocess.PIPE
    started = [subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) for _ in range(count)]
    assert [process.stdout.readline() for process in started] == ["ready\n"] * count
    return started


def tell(process, values):
    print(*values, file=process.stdin)
    process.stdin.close()


def acknowledged(process):
    with process:
        return [line.split() for line in process.stdout if line.endswith("\n")]


def test_four_processes_lose_no_case_and_duplicate_none(folder):
    processes, shared = writers(folder, 4), range(100, 125)
    for number, process in enumerate(processes):
        tell(process, [x for common in shared for x in (common, common + 100 * (number + 1))])
    told = [line for process in processes for line in acknowledged(process)]
    assert [process.returncode for process in processes] == [0] * 4
    stored = opened().cases(learned=True).select("x", "key").rows()
    assert len(stored) == len(dict(stored)) == 5 * len(shared)
    assert sorted(stored) == sorted((int(x), case) for x, case, new in told if new == "True")
    assert all(dict(stored)[int(x)] == case for x, case, _ in told)


def test_a_killed_process_loses_no_acknowledged_case(folder):
    told = set()
    for number, process in enumerate(writers(folder, 3)):
        tell(process, range(100, 5000))
        lines = [process.stdout.readline().split() for _ in range(20 + 27 * number)]
        process.kill()
        told |= {int(x) for x, *_ in lines + acknowledged(process)}
        stored = opened().cases(learned=True)["x"].to_list()
        assert stored == list(range(100, 100 + len(stored)))
        assert told <= set(stored)
        assert len(stored) <= len(told) + 1


def test_running_again_gives_the_same_answers_and_learns_nothing_twice(folder):
    source = """
    dataset sales { columns { x = [1, 2, 4, 8], z = [1, 2, 1, 2], price = [10.5, 20, 45, 90] } }
    cbr base {
      data = sales, target = "price", revise { require = [true] }, retain { store = "cases.db" }
    }
    dataset asked { columns { x = [3, 6, 3, 2, 3], z = [1, 2, none, 2, 1] } }
    solve out { reasoner = base, queries = asked }"""
    first, second = (mlw.run_source(source)["out"] for _ in range(2))
    assert first["retained"].to_list() == [True] * 4 + [False]
    assert first["price"][0] == first["price"][4] != first["price"][2]
    assert second["price"].equals(first["price"])
    assert not second["retained"].any()


def test_a_case_needs_no_column_that_only_queries_have(folder):
    source = BASE.replace("k = 1", "k = 1, where = case.x <= query.budget")
    base = mlw.run_source(source)["base"]
    base.retain({"key": "c", "x": 9, "fix": "tape"})
    base.correct("a", fix="wax")
    dialogue = base.dialogue({"budget": 6, "x": 7})
    assert dialogue.accept()["retained"]
    assert base.cases(learned=True)["fix"].to_list() == ["wax", "tape", "glue"]
    with pytest.raises(mlw.WorkflowError, match="budget"):
        base.retrieve({"x": 1})
