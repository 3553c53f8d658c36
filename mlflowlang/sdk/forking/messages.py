"""What a forked process and its helper send each other. None of it is ever stored."""

import io
from typing import Any, NamedTuple

import cloudpickle
import polars as pl

from mlflowlang.expressions.formula import Formula


class Request(NamedTuple):
    number: int
    """If the result stays in the helper, it is held under this number."""
    call: bytes
    """A function of one argument: the object, if there is one."""
    held: int
    """The number of the object; 0 for none."""
    copy: bytes | None
    """The object itself, if the helper does not have it yet."""
    released: list[int]
    plugin_files: list[tuple[str, bytes]]
    folder: str
    import_path: list[str]


class Held(NamedTuple):
    """A result that stays in the helper, because its methods need polars."""

    kind: type
    copy: bytes
    """For another helper, such as that of a process that is forked later."""


class Reply(NamedTuple):
    result: Any
    error: Exception | None
    warnings: list[Warning]


def packed(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame):
            # Polars uses its threads to pickle a frame in several chunks, but not one column.
            return pl.DataFrame, ([column.rechunk() for column in value.get_columns()],)
        if isinstance(value, pl.Series) and value.n_chunks() > 1:
            return value.rechunk().__reduce_ex__(self.proto)
        if isinstance(value, pl.LazyFrame):
            raise TypeError("a LazyFrame cannot be collected")
        if isinstance(value, Formula):
            return Formula, (value.closed.term, {})
        return super().reducer_override(value)
