"""How a benchmark is timed and reported."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
MLW = [sys.executable, "-m", "mlflowlang"]


@dataclass(frozen=True)
class Ratio:
    """The peer's time divided by ours, on the same work, with the quality of both results."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float
    quality: str
    as_good: bool = True
    """Whether our result is no worse. If not, the target is missed whatever the ratio."""

    def cells(self) -> list[str]:
        ratio = self.theirs / self.ours
        verdict = "met" if ratio >= self.target and self.as_good else "**missed**"
        times = [_seconds(self.ours), _seconds(self.theirs)]
        figure = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"
        return [self.work, self.peer, *times, figure, f"{self.target:g}× {verdict}", self.quality]


@dataclass(frozen=True)
class Bound:
    """A figure that must stay at or under a limit, such as peak memory over the data's size."""

    work: str
    value: float
    limit: float
    unit: str = "×"
    note: str = ""

    def cells(self) -> list[str]:
        verdict = "met" if self.value <= self.limit else "**missed**"
        figures = [f"{self.value:.3g}{self.unit}", f"≤ {self.limit:g}{self.unit} {verdict}"]
        return [self.work, "", "", "", *figures, self.note]


@dataclass(frozen=True)
class Skipped:
    work: str
    reason: str

    def cells(self) -> list[str]:
        return [self.work, "", "", "", "", "not run", self.reason]


Row = Ratio | Bound | Skipped


def best_of(work: Callable[[], Any], repeats: int = 3, warm: bool = True) -> tuple[float, Any]:
    """The shortest time, which is the least disturbed by other load, and the last result."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def output_of(command: list[Any]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def process_seconds(command: list[Any]) -> float:
    return best_of(lambda: output_of(command), 5)[0]


def peak_growth(setup: str, work: str) -> int:
    """By how many bytes `work` raises the peak memory of a new process after `setup` (Linux)."""
    script = f"""
import re
from pathlib import Path
def _bytes(key):
    return 1024 * int(re.search(key + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])
{setup}
Path("/proc/self/clear_refs").write_text("5")
_before = _bytes("VmRSS")
{work}
print(_bytes("VmHWM") - _before)
"""
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True)
    return int(done.stdout.split()[-1])


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
