"""Settings for processes that are ours alone: the command and its workers."""

import atexit
import gc


def collect_garbage_sparingly() -> None:
    """Searching all that imports make, on the way and at exit, takes a third of a short run."""
    gc.set_threshold(700, 10, 100)
    atexit.register(gc.freeze)
