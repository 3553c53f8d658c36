"""The runs that an output folder used to hold, each in a numbered folder beside it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mlflowlang.diagnostics import Problem
from mlflowlang.engine import disk
from mlflowlang.engine.records import Record, holds_run, read_record, user_files
from mlflowlang.limits import size_setting


class KeptRun(NamedTuple):
    number: int
    folder: Path
    record: Record


class Bounds(NamedTuple):
    runs: int
    size: int


def history_bounds() -> Bounds:
    runs = os.environ.get("MLW_HISTORY") or "10"
    if not runs.isdecimal():
        raise Problem(f'MLW_HISTORY: write how many past runs to keep, not "{runs}"')
    return Bounds(int(runs), size_setting("MLW_HISTORY_SIZE", "1GB"))


def beside(output: Path, role: str) -> Path:
    """One of the hidden files and folders that belong to an output folder."""
    return output.parent / f".{output.name}.{role}"


class History:
    def __init__(self, output: Path) -> None:
        self.output = output
        self.folder = beside(output, "history")

    def runs(self) -> list[KeptRun]:
        """The past runs and the one in the output folder, the newest first."""
        past = [path for path in self._numbered() if holds_run(path)]
        found = [KeptRun(int(path.name), path, read_record(path)) for path in past]
        if holds_run(self.output):
            record = read_record(self.output)
            found.append(KeptRun(self._free_number(record, set()), self.output, record))
        return sorted(found, key=lambda run: -run.number)

    def next_number(self) -> int:
        numbers = [run.number for run in self.runs()] + [int(p.name) for p in self._numbered()]
        return max(numbers, default=0) + 1

    def add(self, folder: Path) -> Path:
        """Move a run's folder into the history."""
        current = {run.number for run in self.runs() if run.folder == self.output}
        place = self.folder / str(self._free_number(read_record(folder), current))
        disk.make_folder_like(self.folder, self.output)
        os.rename(folder, place)
        disk.sync(self.folder)
        disk.sync(self.folder.parent)
        return place

    def last_complete(self, workflow: str) -> KeptRun | None:
        runs = [run for run in self.runs() if run.record.workflow in (workflow, "")]
        return next((run for run in runs if run.record.is_complete), None)

    def trim(self, bounds: Bounds) -> None:
        """Remove the oldest runs past the bounds. One that cannot be removed waits for later."""
        runs = self.runs()
        needed, size = _last_complete_numbers(runs), 0
        for age, run in enumerate(run for run in runs if run.folder != self.output):
            with suppress(OSError):
                size += sum(path.lstat().st_size for path in run.folder.iterdir())
                # The run just replaced stays whatever its size, so that it can be compared.
                fits = age < bounds.runs and (age == 0 or size <= bounds.size)
                if not (fits or run.number in needed or user_files(run.folder)):
                    self._remove(run.folder)

    def _remove(self, folder: Path) -> None:
        """It is renamed first, so that a kill cannot leave half a run in the list."""
        removed = self.folder / ".removed"
        shutil.rmtree(removed, ignore_errors=True)
        os.rename(folder, removed)
        shutil.rmtree(removed)

    def _numbered(self) -> list[Path]:
        return [path for path in self.folder.glob("[1-9]*") if path.name.isdecimal()]

    def _free_number(self, record: Record, taken: set[int]) -> int:
        """A run keeps its own number, unless it has none or was copied back from the history."""
        past = {0, *(int(path.name) for path in self._numbered())}
        choices = [record.number, max(past) + 1, max(past | taken) + 1]
        return next(number for number in choices if number > 0 and number not in past | taken)


def _last_complete_numbers(runs: list[KeptRun]) -> set[int]:
    """Each workflow's last complete run and, if an `expect` failed in it, its last good one."""
    complete = [run for run in reversed(runs) if run.record.is_complete]
    last = {run.record.workflow: run.number for run in complete}
    last_good = {r.record.workflow: r.number for r in complete if r.record.status == "done"}
    return {*last.values(), *last_good.values()}
