"""Options are frozen pydantic models. One model gives validation, `mlw doc` and the reference."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo

from mlflowlang.tables.table import Table


class Options(BaseModel):
    """A record of options. Describe each with `pydantic.Field(description=...)`.

    The annotation says what an option receives: `Table`, `BlockRef`, `Formula`, a kind of
    `Operator`, `numpy.ndarray`, other `Options`, or plain values, lists and dicts of these.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        # A workflow uses few of the installed types, so only those get a validator built.
        defer_build=True,
    )


class Operator(Options):
    """A part of an algorithm, written as a call: `select = tournament(size = 3)`.

    A subclass that sets `kind` defines a contract; an option annotated with it accepts the
    operators registered under that kind. Unnamed arguments fill the fields in order, the
    operator's own before inherited ones.
    """

    kind: ClassVar[str]
    named_by_text: ClassVar[bool] = False
    """Set on a contract whose operators are also written as text: `transfer = "tanh"`."""


def column_of(option: str) -> Any:
    """Marks text as naming a column of the table in an earlier option, spelled as it is there."""

    def resolve(name: str, info: ValidationInfo) -> str:
        table = (info.data or {}).get(option)
        return table.resolve(name) if isinstance(table, Table) else name

    return AfterValidator(resolve)


Column = Annotated[str, column_of("data")]
"""The name of a column of the block's `data`."""
