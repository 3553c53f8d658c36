"""The `mlw` process, also started by `python -m mlflowlang`."""

from mlflowlang.cli import main
from mlflowlang.process import collect_garbage_sparingly


def start() -> None:
    collect_garbage_sparingly()
    main(prog_name="mlw")


if __name__ == "__main__":
    start()
