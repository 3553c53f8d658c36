"""The contract of a block that brings rows in from outside."""

from abc import abstractmethod
from typing import Any

from pydantic import Field

from mlflowlang.sdk.blocks import Block, Result
from mlflowlang.sdk.context import Context
from mlflowlang.sdk.deriving import sourced
from mlflowlang.tables.options import ColumnType, Reading
from mlflowlang.tables.reading import read_rows


class TableSource(Block):
    """Its rows are typed as a file's are, and read during the check, which so knows the columns."""

    is_table = eager = takes_rows = reads_files = True

    types: dict[str, ColumnType] = Field({}, description="Force the type of these columns.")
    missing: list[str] = Field([], description='Cells that mean missing, besides "" and "?".')

    @abstractmethod
    def read(self, context: Context) -> Any:
        """The rows, as a polars or pandas frame, a dict of columns or a list of dicts."""

    def run(self, context: Context) -> Result:
        supplied = context.supplied_rows()
        rows = self.read(context) if supplied is None else supplied
        table = read_rows(rows, Reading(self.missing, self.types))
        return Result(table=sourced(table, context.label))
