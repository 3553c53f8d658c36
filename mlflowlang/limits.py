"""The stated limits. Input past one is refused before any work is spent on it."""

import os
import re
from contextvars import ContextVar

from mlflowlang.diagnostics import OptionPath, Problem

SOURCE_CHARACTERS = 2_000_000
BRACKET_DEPTH = 50
EXPRESSION_SIZE = 2_000_000
EXPRESSION_DEPTH = 200
LOOP_STEPS = 1_000_000
COMPREHENSION_STEPS = 100_000_000
COMPREHENSION_ELEMENTS = 2_000_000_000
CALLS_IN_FORMULA = 2_000
IMPORTS = 1_000
ERRORS_IN_DETAIL = 100
WHOLE_NUMBER_OPTION = 10**18
ERRORS_REPORTED = 5_000
JOBS = 1024
WINDOW_STEPS = 2_000_000_000
_UNITS = ("bytes", "KB", "MB", "GB", "TB", "PB")

memory_limit: ContextVar[int | None] = ContextVar("memory_limit", default=None)


def default_memory() -> int:
    """Half the machine's memory."""
    if not hasattr(os, "sysconf"):
        import psutil

        return int(psutil.virtual_memory().total) // 2
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


def reserve(size: float, what: str, at: str | OptionPath = ()) -> None:
    """Refuse to make `what`, of `size` bytes, if that is past the run's memory limit."""
    limit = memory_limit.get() or default_memory()
    if size > limit:
        raise Problem(
            f"{what} would need {size_text(size)} of memory; the limit is {size_text(limit)}",
            "make it smaller, or raise the limit with --max-memory",
            at=at,
        )


def chunk_elements() -> int:
    """How many numbers a formula works on at once, leaving room for several such arrays."""
    return min(1 << 23, (memory_limit.get() or default_memory()) // 64)


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(i?)b?", text.lower())
    if not match or not float(match[1]):
        raise Problem(f'write a size such as 500MB or 4GB, not "{text}"')
    unit: int = (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
    return max(1, int(min(float(match[1]) * unit, 2**63)))


def size_setting(variable: str, default: str) -> int:
    """The size in an environment variable."""
    try:
        return parse_size(os.environ.get(variable) or default)
    except Problem as problem:
        raise Problem(f"{variable}: {problem.message}") from None


def size_text(size: float) -> str:
    for unit in _UNITS:
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return "over 1,000 PB"
