"""The caller's values for a workflow's params."""

import datetime

from mlflowlang.diagnostics import Problem
from mlflowlang.engine.request import Request
from mlflowlang.expressions.conversion import from_python
from mlflowlang.expressions.functions import BUILT_IN
from mlflowlang.expressions.portable import standalone
from mlflowlang.expressions.values import PLAIN_TYPES, Value
from mlflowlang.syntax import nodes


def given_params(request: Request, workflow: nodes.Workflow) -> dict[str, Value]:
    defaults = {statement.name.name: statement.value for statement in workflow.statements}
    params = {name: from_python(value) for name, value in request.params.items()}
    for name, value in params.items():
        if hasattr(value, "__fspath__"):
            params[name] = str(value)
        elif not isinstance(value, PLAIN_TYPES):
            raise Problem(f"param `{name}` cannot be a Python {type(value).__name__}")
    return params | {n: _typed(n, text, defaults.get(n)) for n, text in request.settings.items()}


def _typed(name: str, text: str, default: nodes.Expression | None) -> Value:
    """A setting is a value of the language. Where the default is text, quotes are optional."""
    written = default.value if isinstance(default, nodes.Literal) else None
    if isinstance(written, str) and not text.startswith('"'):
        return from_python(text)
    try:
        if isinstance(default, nodes.Call) and default.callee.name == "date" and text[:1].isdigit():
            return datetime.date.fromisoformat(text)
        return standalone(text, BUILT_IN).value({})
    except ValueError:
        if written is None and not text.startswith(("[", "{", '"')):
            return from_python(text)
        hint = 'write it as in a workflow: 2.5, true, "text" or [1, 2]'
        raise Problem(
            f"--set {name}={text} does not give a value that `{name}` can take", hint
        ) from None
