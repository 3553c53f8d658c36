"""The `mlw` process, also started by `python -m mlflowlang`."""

import atexit
import gc


def start() -> None:
    # Imports make many lasting objects. Searching all of them for garbage, on the way and again
    # at exit, would take a third of a short run.
    gc.set_threshold(700, 10, 100)
    atexit.register(gc.freeze)
    from mlflowlang.cli import main

    main(prog_name="mlw")


if __name__ == "__main__":
    start()
