"""Models that answer in a forked process, where polars cannot work.

There, each call goes to a helper: a new Python process that holds a copy of the model. In any other
process, calls are made directly and nothing more of this package is imported.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from mlflowlang.diagnostics import is_user_facing
from mlflowlang.forks import polars_is_stalled

P = ParamSpec("P")
T = TypeVar("T")


def works_after_fork(function: Callable[P, T]) -> Callable[P, T]:
    """For a method, or a module's function, whose arguments and result can be pickled."""
    is_method = "." in function.__qualname__

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        if not polars_is_stalled():
            return function(*arguments, **keywords)
        from mlflowlang.sdk.forking.client import call_function, call_method

        if is_method:
            return cast(T, call_method(arguments[0], function.__name__, arguments[1:], keywords))
        return cast(T, call_function(call, arguments, keywords))

    return call


class ForkSafe:
    """Every `user_facing` method of a subclass works after a fork."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            if is_user_facing(member):
                setattr(cls, name, works_after_fork(member))
