"""`python -m benchmarks [WORD...]` runs the `bench_*` functions whose names have one of the words.

Each yields rows, which are printed as a Markdown table.
"""

import importlib
import os
import pkgutil
import sys

import benchmarks
from benchmarks.measuring import Skipped

_HEADER = ["Work", "Peer", "Ours", "Peer's", "Result", "Target", "Quality"]


def main(words: list[str]) -> None:
    # Where these are set they slow NumPy and imports, for us and for the peers.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    _print(_HEADER)
    print("|" + "---|" * len(_HEADER))
    for found in pkgutil.iter_modules(benchmarks.__path__):
        if found.name.startswith("_"):
            continue
        module = importlib.import_module(f"benchmarks.{found.name}")
        for name, bench in list(vars(module).items()):
            title = f"{found.name}.{name.removeprefix('bench_')}"
            if name.startswith("bench_") and (not words or any(word in title for word in words)):
                try:
                    for row in bench():
                        _print(row.cells())
                except ModuleNotFoundError as error:
                    _print(Skipped(title, f"`{error.name}` is not installed").cells())


def _print(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
