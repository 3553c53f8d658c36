"""Options are frozen pydantic models. One model gives validation, `mlw doc` and the reference."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo

from mlflowlang.diagnostics import Unavailable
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

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                # A check runs on the usable options alone, and ends where it needs another.
                raise Unavailable
            return super().__getattr__(name)


class Declarations(Options):
    """What a type of block says that it is and does. The engine knows no block by its name."""

    outputs: ClassVar[Mapping[str, str]] = {}
    """The name and description of each output, against which fields are checked."""
    is_table: ClassVar[bool] = False
    """Whether its result has a `table`, so that `.name` is a column."""
    eager: ClassVar[bool] = False
    """Whether it only prepares data, and so runs during the check."""
    formula_names: ClassVar[tuple[str, ...]] = ()
    """The fixed names that its formulas can see, such as `row`."""
    fallback_names: ClassVar[tuple[str, ...]] = ()
    """Further names that its formulas can see, unless the workflow defines them."""
    takes_rows: ClassVar[bool] = False
    """Whether an embedder's `data` can give it its rows, through `Context.supplied_rows`."""
    reads_files: ClassVar[bool] = False
    """If so, it runs in the main process, and no result that rests on its reading is cached."""
    input_option: ClassVar[str | None] = None
    """The option that leads towards its data, by which an estimator finds the rows to replace."""
    trace_option: ClassVar[str] = "trace"
    """The option that `--explain` turns on, if it has one of this name."""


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
