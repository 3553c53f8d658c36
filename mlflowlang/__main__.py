"""The `mlw` process, also started by `python -m mlflowlang`."""

import atexit
import gc


def start() -> None:
    # Importing Numba makes a million lasting objects. Searching them for garbage, on the way and
    # again at exit, would take a quarter of a short run.
    gc.set_threshold(100_000, 2, 10)
    atexit.register(gc.freeze)
    from mlflowlang.cli import main

    main(prog_name="mlw")


if __name__ == "__main__":
    start()
