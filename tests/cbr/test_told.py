"""What a person tells a reasoner holds, and outlives changes to its data."""

import datetime
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw
from mlw_cbr.store.database import address

TICKETS = {"id": [1, 2, 3, 4, 5, 6], "amount": [10, 11, 12, 13, 14, 90]}
TICKETS["fix"] = ["refund"] * 5 + ["call"]
DESK = 'dataset d {}\ncbr desk { data = d, target = "fix", id = "id", retain { store = "s.db" } }\n'


def opened(rows=TICKETS, source=DESK):
    return mlw.run_source(source, data={"d": rows})["desk"]


def test_a_correction_wins_in_every_interface(folder):
    desk, asked = opened(), {"amount": 12}
    for fix in ("call", "swap", "refund", "call"):
        desk.retain(asked | {"fix": fix})
        assert desk.predict(asked).tolist() == [fix]
    desk.correct(4, fix="visit")
    blocks = """dataset q { columns { amount = [12, 13, 10] } }
    expect predict(learner = desk, data = q).prediction == ["call", "visit", "refund"]
    expect solve(reasoner = desk, queries = q).fix == ["call", "visit", "refund"]"""
    assert mlw.run_source(DESK + blocks, data={"d": TICKETS}, out="o").ok
    assert mlw.load("o/desk.mlwm").predict(asked).tolist() == ["call"]
    assert desk.dialogue(asked).solution() == {"fix": "call"}
    assert -4 in desk.retrieve(asked)["case"]


def test_no_correction_is_outvoted_even_where_a_known_case_agrees():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.integers(0, 4, (300, 3)), schema=[*"abc"])
    rows = rows.with_columns(fix=pl.Series(rng.choice([*"pqr"], 300)))
    desk = opened(rows[:240], 'dataset d {}\ncbr desk { data = d, target = "fix" }')
    told = rows[240:].unique([*"abc"], maintain_order=True)
    desk.retain(told)
    assert desk.predict(told).tolist() == told["fix"].to_list()


def test_a_new_class_has_a_probability(folder):
    desk = opened()
    desk.retain({"amount": 50, "fix": "assist"})
    assert desk.classes == ["assist", "call", "refund"]
    assert desk.probabilities({"amount": 50}).tolist() == [[1, 0, 0]]
    assert desk.predictions({"amount": 50})["probability_assist"].to_list() == [1]


def test_adapted_cases_that_agree_are_merged():
    source = """dataset d { columns { kilos = [1, 5, 10], sugar = [1.0, 5.0, 10.0] } }
    cbr cook {
      data = d, target = "sugar", retrieve { k = 1 }, retain { merge_above = 0.9 }
      reuse { adapt { sugar = case.sugar * query.kilos / case.kilos } }
      revise { require = [solution.sugar > 0] }
    }
    solve s { reasoner = cook, queries = dataset(columns { kilos = [1.01, 1.02, 3, 3.1] }) }"""
    answers = mlw.run_source(source)["s"]
    assert answers["retained"].to_list() == [False, False, True, False]
    assert not answers["conflict"].any()


def changed():
    desk = opened()
    desk.retain({"amount": 50, "fix": "visit"}, changed_by="desk 2")
    desk.correct(2, fix="swap")
    desk.forget(3)
    return desk


def test_the_store_is_carried_over_to_other_columns(folder):
    changed()
    wider = TICKETS | {"channel": ["web", "phone"] * 3}
    cases = opened(wider).cases()
    assert cases["id"].to_list() == [1, 2, 4, 5, 6, -1]
    assert (cases.row(1), cases.row(5)) == ((2, 11, "swap", "phone"), (-1, 50, "visit", None))
    opened(wider).correct(-1, channel="post")
    opened().correct(-1, fix="letter")
    assert opened(wider).cases().row(5) == (-1, 50, "letter", "post")


def test_a_learned_case_keeps_its_name_when_data_grows(folder):
    source = DESK.replace('id = "id"', 'ignore = ["id"]')
    name = opened(source=source).retain({"amount": 50, "fix": "visit"})["case"][0]
    grown = pl.concat([pl.DataFrame(TICKETS)] * 2)
    opened(grown, source).correct(name, fix="swap")
    assert opened(grown, source).cases().filter(amount=50).select("case", "fix").row(0) == (
        -1,
        "swap",
    )


def test_nothing_is_applied_to_another_row_with_the_same_id(folder):
    changed().retain({"id": 7, "amount": 70, "fix": "visit"})
    rows = {"id": range(1, 8), "amount": [5, 10, 11, 12, 13, 14, 90], "fix": ["a", "b"] * 3 + ["c"]}
    run = mlw.run_source(DESK, data={"d": rows})
    assert "the ids [2, 3, 7] now mean other rows" in run.diagnostics[0].message
    cases = run["desk"].cases()
    assert cases[:7].equals(pl.DataFrame(rows))
    assert cases[7:].rows() == [(-1, 50, "visit"), (-2, 70, "visit")]
    assert opened().cases()["fix"][1] == "swap"


def test_a_row_that_was_corrected_in_the_file_too_is_the_same_row(folder):
    opened().correct(2, amount=21)
    run = mlw.run_source(DESK, data={"d": TICKETS | {"amount": [10, 21, 12, 13, 14, 90]}})
    assert not run.diagnostics


def test_each_change_is_logged(folder):
    log = changed().log()
    expected = [("desk 2", "added", -1), (None, "corrected", 2), (None, "forgot", 3)]
    assert log.drop("time").rows() == expected
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(log["time"][0])
    assert datetime.timedelta(0) <= age < datetime.timedelta(hours=1)


def test_format_1_is_upgraded_by_the_first_write_and_loses_nothing(folder):
    shutil.copy(Path(__file__).parent / "format_1.sqlite", "s.db")
    days = [datetime.date(2024, month, 1) for month in (1, 2)]
    rows = {"key": ["a", "b"], "x": [1, 5], "day": days, "urgent": [True, False]}
    rows["fix"], source = ["oil", "glue"], DESK.replace('"id"', '"key"')
    before = opened(rows, source).cases()
    assert Path("s.db").read_bytes() == (Path(__file__).parent / "format_1.sqlite").read_bytes()
    opened(rows, source).retain({"key": "z", "x": 99, "fix": "wax"})
    with closing(sqlite3.connect("s.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
    after = opened(rows | {"n": [7, 8]}, source).cases()
    assert after[:-1].drop("n").equals(before)
    assert after["n"].to_list() == [8, None, None, None]
    assert len(opened(rows | {"x": [5, 1]}, source).cases().filter(fix="oil")) == 1


READER = """
import os, sys, pathlib
import mlflowlang as mlw
from mlw_cbr.store.database import Revision, Store
store = Store(pathlib.Path("s.db").resolve(), {"id": "number", "amount": "number", "fix": "text"},
              ["fix"], "id")
os.getuid() or os.setuid(65534)
print(len(store.read(Revision()).changes))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs permissions on folders")
def test_a_store_in_a_read_only_folder_can_be_read(folder):
    changed()
    shared = Path(tempfile.mkdtemp())
    shutil.copy("s.db", shared)
    (shared / "s.db").chmod(0o444)
    shared.chmod(0o555)
    try:
        assert subprocess.check_output([sys.executable, "-c", READER], cwd=shared) == b"3\n"
    finally:
        shared.chmod(0o755)
        shutil.rmtree(shared)


def test_a_unc_path_gives_an_address_without_a_host():
    assert address(PureWindowsPath(r"\\server\share\a b.db")) == "file:////server/share/a%20b.db"
    assert address(PureWindowsPath(r"C:\cases.db")) == "file:///C:/cases.db"


def test_free_text_beside_another_column_is_compared():
    notes = [f"the {thing} is broken again on floor {n}" for n in range(15) for thing in "ab"]
    rows = {"note": notes, "n": [1.5] * 30, "fix": ["x", "y"] * 15}
    desk = opened(rows, 'dataset d {}\ncbr desk { data = d, target = "fix" }')
    assert desk.predict({"note": ["a", "b"], "n": [1.5, 1.5]}).tolist() == ["x", "y"]


def test_a_store_of_format_2_opens_whole(folder):
    """The sample is what `changed` wrote. It must keep opening, so never write it again."""
    shutil.copy(Path(__file__).parent / "format_2.sqlite", "s.db")
    desk = opened()
    assert desk.cases()["fix"].to_list() == ["refund", "swap", "refund", "refund", "call", "visit"]
    assert desk.log()["by"].to_list() == ["desk 2", None, None]
    assert desk.predict({"amount": 11}).tolist() == ["swap"]
