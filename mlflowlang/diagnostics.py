"""What goes wrong, said in the user's terms and tied to a place in their file."""

import bisect
import difflib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, wraps
from types import FunctionType
from typing import Any, Literal, NamedTuple, ParamSpec, Self, TypeVar

from mlflowlang.forks import polars_is_stalled

P = ParamSpec("P")
T = TypeVar("T")
OptionPath = tuple[str | int, ...]
Severity = Literal["error", "warning"]
_EXCERPT_WIDTH = 120
_NAMES_COMPARED = 50
_LOOK_ALIKES = str.maketrans(
    "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧοАВЕКМНОРСТХаеорсух", "ABEZHIKMNOPTYXoABEKMHOPCTXaeopcyx"
)
"""Greek and Cyrillic letters, and the Latin ones that look the same."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

wants_hints: ContextVar[Callable[[], bool]] = ContextVar("wants_hints", default=lambda: True)
"""A hint searches every known name, so a check with very many errors stops asking for them."""


@dataclass(frozen=True, eq=False)
class Source:
    """The text of a workflow, and the name that messages call it by."""

    text: str
    file: str = "<source>"

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column, from 1."""
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1


class Span(NamedTuple):
    """A stretch of a source, by the offsets of its characters."""

    start: int
    end: int
    source: Source

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]


class Suggestion(str):
    """A hint that also holds, as data, the name that is wrong and the one that it proposes."""

    wrong = right = ""


class Problem(ValueError):
    """Raise this for anything the user can fix. The engine adds the place in the workflow.

    `at` names the option to point at, as in `"target"` or `("genes", "x")`: at its value, or
    with `on_key` at its name. `code` names the kind of problem for tools, and `fix` is text that
    would put it right in place of what is pointed at.
    """

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        *,
        at: str | OptionPath = (),
        on_key: bool = False,
        span: Span | None = None,
        code: str = "",
        fix: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.at: OptionPath = (at,) if isinstance(at, str) else at
        self.on_key = on_key
        self.span = span
        self.code = code
        self.fix = fix
        self.item: int | None = None
        """For a formula, the position in the batch that failed, where that is known."""

    def located(self, span: Span, code: str = "") -> Self:
        """Point at `span`, and give it this code, unless something more exact already has."""
        self.span, self.code = self.span or span, self.code or code
        return self

    def within(self, place: str) -> Self:
        """Add to the message which call or step it happened in."""
        self.message = f"{self.message}, {place}"
        return self

    def diagnostic(self, file: str = "", severity: Severity = "error") -> "Diagnostic":
        """`file` is the one to name if it has no place."""
        span, hint, fix, code = self.span, self.hint, self.fix, self.code or "run"
        if span is None:
            return Diagnostic(severity, self.message, hint and str(hint), file, code=code)
        if isinstance(hint, Suggestion) and span.text in (hint.wrong, f'"{hint.wrong}"'):
            fix = json.dumps(hint.right, ensure_ascii=False) if '"' in span.text else hint.right
        source = span.source
        (line, column), end = source.position(span.start), source.position(span.end)
        place = source.file, line, column, *end, source.lines[line - 1]
        return Diagnostic(severity, self.message, hint and str(hint), *place, code, fix)


Report = Callable[[Problem], None]
checking: ContextVar[Report | None] = ContextVar("checking", default=None)
"""While a workflow is checked: where a problem goes, so that the check can go on after it."""


class Unavailable(Exception):
    """A value waits for a result, or rests on something whose failure is already reported."""


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. Lines and columns count from 1, and are 0 for a whole file."""

    severity: Severity
    message: str
    hint: str | None = None
    file: str = ""
    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0
    excerpt: str = ""
    code: str = "run"
    fix: str | None = None
    """Text that puts it right, in place of that from `column` up to `end_column`."""

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "excerpt"}

    def __str__(self) -> str:
        margin = " " * len(str(self.line))
        lines = [f"{self.severity}: {self.message}"]
        if self.line:
            skipped = max(0, self.column - _EXCERPT_WIDTH // 2)
            skipped *= len(self.excerpt) > _EXCERPT_WIDTH
            shown = self.excerpt[skipped : skipped + _EXCERPT_WIDTH].replace("\t", " ")
            before = shown[: self.column - 1 - skipped]
            end = self.end_column - 1 - skipped if self.end_line == self.line else None
            marked = shown[len(before) : end]
            lines += [
                f"{margin}--> {self.file}:{self.line}:{self.column}",
                f"{margin} |",
                f"{self.line} | {shown}".rstrip(),
                f"{margin} | {' ' * _cells(before)}{'^' * max(1, _cells(marked))}",
            ]
        if self.hint:
            lines.append(f"{margin} = {self.hint}")
        return printable("\n".join(lines))


class WorkflowError(Exception):
    """The workflow is invalid, or a block failed. `run` holds what did finish, if anything ran."""

    def __init__(self, diagnostics: Sequence[Diagnostic], run: Any = None) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)
        self.run = run

    def __str__(self) -> str:
        return "\n\n".join(str(d) for d in self.diagnostics if d.severity == "error")


class Diagnostics:
    """The errors and warnings of one run, each once."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.errors = 0
        self.causes: list[BaseException] = []
        """The exceptions behind errors, for `--debug`."""
        self._found: dict[Diagnostic, None] = {}

    def report(self, problem: Problem, severity: Severity = "error") -> None:
        if (found := problem.diagnostic(self.file, severity)) not in self._found:
            self.add(found)
            self.causes += filter(None, [problem.__cause__])

    def warn(self, problem: Problem) -> None:
        self.report(problem, "warning")

    def add(self, found: Diagnostic) -> None:
        self.errors += found.severity == "error" and found not in self._found
        self._found[found] = None

    def sorted(self) -> list[Diagnostic]:
        """By their places, with those of the workflow's own file first."""
        return sorted(self._found, key=lambda d: (d.file != self.file, d.file, d.line, d.column))


@contextmanager
def located(*path: str | int) -> Iterator[None]:
    """Point a `Problem` raised inside at this option, unless it names one itself."""
    try:
        yield
    except Problem as problem:
        problem.at = problem.at or path
        raise


def refuse_after_fork(what: str) -> None:
    """Fail at once where `what` would wait for ever."""
    if polars_is_stalled():
        raise after_fork(f"{what} cannot work in a process that was forked after polars was used")


def after_fork(message: str) -> Problem:
    hint = (
        'start processes with multiprocessing.get_context("spawn") or, in a server, '
        "load nothing before the fork (in gunicorn, leave out --preload)"
    )
    return Problem(message, hint)


@contextmanager
def as_workflow_error() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise WorkflowError([problem.diagnostic()]) from problem


def user_facing(function: Callable[P, T]) -> Callable[P, T]:
    """For what Python code calls outside a run: a `Problem` leaves it as a `WorkflowError`."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        with as_workflow_error():
            refuse_after_fork("this call")
            return function(*arguments, **keywords)

    vars(call)["is_user_facing"] = True
    return call


def is_user_facing(member: object) -> bool:
    return isinstance(member, FunctionType) and "is_user_facing" in vars(member)


def did_you_mean(name: str, known: Iterable[str], quote: str = "`") -> str | None:
    """A hint that gives the nearest known name, if one is near."""
    if not wants_hints.get()():
        return None
    by_folded = {_folded(option): option for option in known}
    folded = list(by_folded)
    if len(folded) > _NAMES_COMPARED:
        # Difflib is too slow for so many, and rapidfuzz too slow to import for a few.
        from rapidfuzz import fuzz, process

        best = process.extract(_folded(name), folded, scorer=fuzz.ratio, limit=_NAMES_COMPARED)
        folded = [option for option, _, _ in best]
    nearest = difflib.get_close_matches(_folded(name), folded, n=1, cutoff=0.65)
    if not nearest:
        return None
    right = by_folded[nearest[0]]
    hint = Suggestion(f"did you mean {quote}{right}{quote}?{_other_script(name, right)}")
    hint.wrong, hint.right = name, right
    return hint


def _folded(name: str) -> str:
    return name.translate(_LOOK_ALIKES).casefold()


def _other_script(wrong: str, right: str) -> str:
    """Says how two names that look the same differ."""
    for typed, meant in zip(wrong, right, strict=False):
        if typed != meant and typed.translate(_LOOK_ALIKES) == meant.translate(_LOOK_ALIKES):
            scripts = [unicodedata.name(letter).split()[0].title() for letter in (meant, typed)]
            return f" Its {meant} is {scripts[0]}, and yours is {scripts[1]}"
    return ""


def suggest(name: str, known: Iterable[str], quote: str = "`") -> str | None:
    """A hint that gives the nearest known name or, with none near, what there is."""
    names = list(known) if wants_hints.get()() else []
    if not names:
        return None
    if nearest := did_you_mean(name, names, quote):
        return nearest
    shown = names
    if len(names) > 20:
        from rapidfuzz import process

        shown = [
            option for option, _, _ in process.extract(name, names, processor=_folded, limit=20)
        ]
    listed = ", ".join(f"{quote}{option}{quote}" for option in shown)
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"there is: {listed}{more}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def _cells(text: str) -> int:
    """The width of text in a terminal."""
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in printable(text)
    )
