"""Calls from formulas into the Python functions of plugins and embedders."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values
from mlflowlang.expressions.conversion import from_python
from mlflowlang.expressions.functions.definition import Function, is_batched
from mlflowlang.expressions.scope import Scope
from mlflowlang.expressions.values import UNKNOWN, Batch, BlockValue, Ragged, Value
from mlflowlang.tables.columns import GAPPED_TRUTH
from mlflowlang.tables.table import Table


def call_python(function: Function, keywords: Sequence[str], scope: Scope, *given: Value) -> Value:
    """The last of the arguments go to the `keywords`."""
    varies = any(values.batch_size(argument) is not None for argument in given)
    if scope.size == 0 and (varies or not function.pure):
        return UNKNOWN
    arguments = [a.as_table() if isinstance(a, BlockValue) else a for a in given]
    if any(argument is UNKNOWN for argument in arguments):
        return UNKNOWN
    if is_batched(function):
        if varies:
            return _call_batched(function, keywords, scope, arguments)
        as_batch = [Batch(values.lift(first)) for first in arguments[:1]]
        return values.item_of(
            _call_batched(function, keywords, Scope({}, 1), as_batch + arguments[1:]), 0
        )
    if scope.size is None or (function.pure and not varies):
        return _call(function, keywords, arguments)
    return scope.map(lambda i: _call(function, keywords, [values.item_of(a, i) for a in arguments]))


def _call_batched(
    function: Function, keywords: Sequence[str], scope: Scope, arguments: Sequence[Value]
) -> Value:
    try:
        return _as_batch(function, _call(function, keywords, arguments), scope.size)
    except Problem:
        if scope.size == 1 and scope.positions is None and scope.failures is None:
            raise

        # Calling it on one item at a time shows which of them it fails on.
        def alone(position: int) -> Value:
            one = [values.subset(argument, np.array([position])) for argument in arguments]
            return values.item_of(_as_batch(function, _call(function, keywords, one), 1), 0)

        result = scope.map(alone)
        if not scope.failures:
            raise
        return result


def _as_batch(function: Function, result: Value, size: int | None) -> Value:
    if isinstance(result, dict):
        return {key: _as_batch(function, field, size) for key, field in result.items()}
    if not isinstance(result, np.ndarray) or len(result) != size:
        raise Problem(
            f"the batched function `{function.name}` must return one value for each of the "
            f"{size} items, but gave {values.describe(result)}"
        )
    return values.batch_of(result)


def _call(function: Function, keywords: Sequence[str], arguments: Sequence[Value]) -> Value:
    given = [_for_python(argument) for argument in arguments]
    count = len(given) - len(keywords)
    try:
        result = function.call(*given[:count], **dict(zip(keywords, given[count:], strict=True)))
    except Problem:
        raise
    except Exception as error:
        raise Problem(
            f"function `{function.name}` raised {type(error).__name__}: {error}"
        ) from error
    value = from_python(result)
    if not isinstance(value, values.PLAIN_TYPES):
        message = f"function `{function.name}` returned a Python {type(result).__name__}"
        raise Problem(message, "return a number, text, a list or a dict")
    return value


def _for_python(value: Value) -> Any:
    """Arrays are copied, so that a function that writes to one changes nothing here."""
    if isinstance(value, np.ndarray):
        return value.astype(float) if value.dtype == GAPPED_TRUTH else value.copy()
    if isinstance(value, Ragged):
        return list(map(_for_python, value.array))
    if isinstance(value, Batch):
        return _for_python(value.array)
    if isinstance(value, Mapping):
        return {key: _for_python(field) for key, field in value.items()}
    return value.frame.clone() if isinstance(value, Table) else value
