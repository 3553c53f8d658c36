"""What only the user can say about a table, asked all at once, with the options that answer it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mlflowlang.diagnostics import Problem
from mlflowlang.tables.options import Reading
from mlflowlang.tables.table import Table

Options = dict[str, Any]
_MOST_ROUNDS, _MOST_LISTED = 12, 20


class Question(Problem):
    """A problem that each of the `choices` of reading options settles. `options` is the first."""

    others: Sequence["Question"] = ()
    """The questions that were found together with this one."""

    def __init__(self, message: str, *choices: Options, advice: str | None = None) -> None:
        hints = [f"say {' or '.join(map(_written, choices))}" if choices else None, advice]
        super().__init__(message, "; ".join(filter(None, hints)) or None)
        self.options = choices[0] if choices else {}


def asking_once(read: Callable[[Reading], Table], reading: Reading) -> Table:
    """The table, or one problem that lists every question.

    One answer uncovers the next question, so the source is read again with the first choices until
    it gives a table. The options that are offered have thus been tried.
    """
    asked: dict[str, Problem] = {}
    options: Options = {}
    for _ in range(_MOST_ROUNDS):
        tried = replace(reading, **options)
        try:
            table = read(tried)
        except Problem as problem:
            for each in (problem, *getattr(problem, "others", ())):
                asked.setdefault(each.message, each)
                for name, value in getattr(each, "options", {}).items():
                    if name not in options or isinstance(value, list | dict):
                        options[name] = _merged(options.get(name, getattr(reading, name)), value)
            if replace(reading, **options) == tried:
                break
        else:
            if not asked:
                return table
            raise _combined(list(asked.values()), options if len(table) else {})
    raise _combined(list(asked.values()), {})


def _merged(given: Any, value: Any) -> Any:
    if isinstance(value, list):
        return list(dict.fromkeys([*given, *value]))
    return {**given, **value} if isinstance(value, dict) else value


def _written(options: Options, key: Callable[[str], str] = str) -> str:
    """As they are typed in a workflow."""
    literal = json.JSONEncoder(ensure_ascii=False).encode
    return ", ".join(
        f"{name} {{ {_written(v, literal)} }}" if type(v) is dict else f"{key(name)} = {literal(v)}"
        for name, v in options.items()
    )


def _combined(asked: list[Problem], options: Options) -> Question:
    first = asked[0]
    message, hints = first.message, [first.hint, *getattr(first, "__notes__", [])]
    if len(asked) > 1:
        message = f"there are {len(asked)} things to settle:"
        for number, each in enumerate(asked[:_MOST_LISTED], 1):
            message += f"\n  {number}. {each.message}\n     {each.hint or 'correct it'}"
        hints[0] = None
    if options and (len(asked) > 1 or options != getattr(first, "options", None)):
        hints.append(f"if each first choice is right, the options are:\n    {_written(options)}")
    question = Question(message, advice="; ".join(filter(None, hints)))
    question.options, question.at = options, first.at
    return question
