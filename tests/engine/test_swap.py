"""A kill leaves the disk as it is between two system calls, so each such state is tried."""

import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support import error_of

import mlflowlang as mlw
from mlflowlang.engine import disk
from mlflowlang.engine.history import History

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses GNU cp and Linux's swap")
THEIRS = {"notes.txt": "mine", "plots/deep/a.txt": "also mine"}
CHANGES = {"open", "mkdir", "rmdir", "rename", "replace", "link", "unlink", "chmod", "fsync"}


def source(n):
    return f"""let n = {n}
    dataset d {{ columns {{ a = [n] }} }}
    dataset shared {{ from = d }}
    dataset only_{n} {{ from = d }}"""


def run_number(folder):
    """Which run the folder holds, having checked that it holds all of that one and no other."""
    n = json.loads((folder / "results.json").read_text())["values"]["n"]
    tables = {path.name: path.read_text().split() for path in folder.glob("*.csv")}
    assert tables == {"shared.csv": ["a", str(n)], f"only_{n}.csv": ["a", str(n)]}
    return n


def their_files(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.txt")}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def out(folder):
    """A private output folder, with two runs behind it and the user's files in it."""
    for n in (1, 2):
        mlw.run_source(source(n), out="out")
    (folder / "out/plots/deep").mkdir(parents=True)
    for name, text in THEIRS.items():
        (folder / "out" / name).write_text(text)
    (folder / "out/latest").symlink_to("shared.csv")
    (folder / "out").chmod(0o700)
    return folder / "out"


def states_during(action, folder):
    """Copies of the folder as it was before and after each file operation."""
    copies = {}

    def copy(frame, event, function):
        if event in ("c_call", "c_return") and function.__name__ in CHANGES:
            state = tuple((p, mode(p), p.stat().st_size) for p in folder.rglob("*") if p.exists())
            if state not in copies:
                copies[state] = folder.with_name(f"killed-{len(copies)}")
                subprocess.run(["cp", "-a", folder, copies[state]], check=True)

    sys.setprofile(copy)
    try:
        action()
    finally:
        sys.setprofile(None)
    return list(copies.values())


@pytest.mark.parametrize("is_atomic", [True, False])
def test_a_kill_at_any_file_operation_loses_nothing(is_atomic, out, folder, monkeypatch):
    if not is_atomic:
        monkeypatch.setattr(disk, "exchange", lambda first, second: False)
    monkeypatch.setenv("MLW_HISTORY", "1")
    states = states_during(lambda: mlw.run_source(source(3), out="out"), folder)
    monkeypatch.delenv("MLW_HISTORY")
    left = [state / "out" for state in states if (state / "out").exists()]
    assert len(states) > 30
    assert len(left) == len(states) - (not is_atomic)
    assert {run_number(path) for path in left} == {2, 3}
    for path in left:
        assert (their_files(path), mode(path)) == (THEIRS, 0o700)
        assert os.readlink(path / "latest") == "shared.csv"
    for state in states:
        had_finished = state / "out" in left and run_number(state / "out") == 3
        mlw.run_source(source(4), out=state / "out")
        kept = [run_number(run.folder) for run in History(state / "out").runs()]
        assert kept == sorted(set(kept), reverse=True)
        assert {4, 3 if had_finished else 2, 2} <= set(kept)
        assert their_files(state) == {f"out/{name}": text for name, text in THEIRS.items()}
        assert sorted(os.listdir(state)) == [".out.history", ".out.lock", "out"]


def test_everything_is_synced_before_the_swap_and_the_swap_after_it(out, monkeypatch):
    log, fsync, exchange = [], os.fsync, disk.exchange
    monkeypatch.setattr(os, "fsync", lambda file: log.append(os.fstat(file).st_ino) or fsync(file))
    monkeypatch.setattr(disk, "exchange", lambda *paths: log.append("swap") or exchange(*paths))
    run = mlw.run_source(source(3), out="out")
    written = [out, out / ".mlw-files", *[out / name for name in run.files]]
    assert {path.stat().st_ino for path in written} <= set(log[: log.index("swap")])
    assert out.parent.stat().st_ino in log[log.index("swap") :]


def test_all_that_belongs_to_a_private_folder_is_private(out, folder):
    def modes():
        return [mode(path) for path in folder.iterdir() if path.is_dir()]

    subfolder = (out / "plots").stat().st_ino
    run = mlw.run_source("let during = modes()", functions={"modes": modes}, out="out")
    assert [*run["during"], *modes()] == [0o700] * 5
    assert (out / "plots").stat().st_ino == subfolder


def test_files_that_cannot_be_linked_are_moved(out, monkeypatch):
    def refuse(*arguments, **keywords):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    mlw.run_source(source(3), out="out")
    assert (run_number(out), their_files(out)) == (3, THEIRS)


def test_a_file_that_is_saved_during_the_swap_is_kept(out, monkeypatch):
    def save_then_exchange(first, second, exchange=disk.exchange):
        if second == out:
            (out / "notes.txt").unlink()
            (out / "notes.txt").write_text("newer")
        return exchange(first, second)

    monkeypatch.setattr(disk, "exchange", save_then_exchange)
    mlw.run_source(source(3), out="out")
    assert "newer" in their_files(out).values()


def test_a_folder_that_is_in_use_on_windows_costs_no_results(out, monkeypatch):
    def rename(old, new, rename=os.rename):
        if Path(old) == out:
            raise PermissionError(errno.EACCES, "Access is denied")
        rename(old, new)

    monkeypatch.setattr(disk, "exchange", lambda first, second: False)
    monkeypatch.setattr(os, "rename", rename)
    assert 'the new results are in ".out.history/3"' in error_of(source(3), out="out")
    assert (run_number(out), their_files(out)) == (2, THEIRS)
    assert (run_number(Path(".out.history/3")), their_files(Path(".out.history"))) == (3, {})


def test_a_users_file_in_the_way_costs_no_results(out):
    (out / "only_3.csv").write_text("mine")
    assert '"only_3.csv" in "out" is not from a run' in error_of(source(3), out="out")
    assert (out / "only_3.csv").read_text() == "mine"
    assert run_number(Path(".out.history/3")) == 3
