"""The caller's values for a workflow's params."""

import datetime

from mlflowlang.diagnostics import Problem
from mlflowlang.engine.request import Request
from mlflowlang.expressions.conversion import from_python
from mlflowlang.expressions.functions import BUILT_IN
from mlflowlang.expressions.serialization import standalone
from mlflowlang.expressions.values import PLAIN_TYPES, Value
from mlflowlang.syntax import nodes


def given_params(request: Request, workflow: nodes.Workflow) -> dict[str, Value]:
    defaults = {statement.name.name: statement.value for statement in workflow.statements}
    params = {name: python_param(name, value) for name, value in request.params.items()}
    for name, text in request.settings.items():
        params[name] = typed_param(name, text, _example(defaults.get(name)))
    return params


def python_param(name: str, given: object, default: Value = None) -> Value:
    value = from_python(given)
    if hasattr(value, "__fspath__"):
        return str(value)
    if not isinstance(value, PLAIN_TYPES):
        raise Problem(f"param `{name}` cannot be a Python {type(value).__name__}")
    if isinstance(default, datetime.date) and isinstance(value, str):
        return typed_param(name, value, default)
    return value


def typed_param(name: str, text: str, default: Value) -> Value:
    """A setting is a value of the language. Where the default is text, quotes are optional."""
    if isinstance(default, str) and not text.startswith('"'):
        return from_python(text)
    try:
        if isinstance(default, datetime.date) and text[:1].isdigit():
            return datetime.date.fromisoformat(text)
        return standalone(text, BUILT_IN).value({})
    except ValueError:
        if default is None and not text.startswith(("[", "{", '"')):
            return from_python(text)
        hint = 'write it as in a workflow: 2.5, true, "text" or [1, 2]'
        raise Problem(
            f"--set {name}={text} does not give a value that `{name}` can take", hint
        ) from None


def _example(default: nodes.Expression | None) -> Value:
    """A value of the default's type, where its text shows that."""
    if isinstance(default, nodes.Call) and default.callee.name == "date":
        return datetime.date.min
    return default.value if isinstance(default, nodes.Literal) else None
