"""The `dataset` block."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from typing import Any

from pydantic import Field

import mlflowlang as mlw


class Dataset(mlw.Block):
    """A table from a file, from the workflow itself or from another table.

    After reading come `derive`, `where` and `drop`, in that order.
    """

    is_table = True
    eager = True
    formula_names = ("row",)

    path: str | None = Field(None, description="A file, relative to the workflow.")
    names: list[str] | dict[str, list[Any]] | None = Field(
        None, alias="columns", description="The names for `rows`, or a record of whole columns."
    )
    rows: list[list[Any]] | None = Field(None, description="A list of values for each row.")
    source: mlw.Table | None = Field(None, alias="from", description="Another table.")
    derive: dict[str, mlw.Formula] = Field(
        {}, description="New columns, as formulas on `row`. Each sees the earlier ones."
    )
    where: mlw.Formula | None = Field(None, description="Keep the rows for which this is true.")
    drop: list[str] = Field([], description="Columns to remove.")
    types: dict[str, mlw.ColumnType] = Field({}, description="Force the type of these columns.")
    missing: list[str] = Field([], description='Cells that mean missing, besides "" and "?".')
    separator: str | None = Field(None, min_length=1, max_length=1, description="Between cells.")
    encoding: str | None = Field(None, description="The file's text encoding.")

    def check(self, checker: mlw.Checker) -> None:
        sources = {"path": self.path, "columns": self.names, "from": self.source}
        given = [key for key, value in sources.items() if value is not None]
        if len(given) > 1:
            checker.error(
                f"a dataset has one source, so `{given[0]}` rules out `{given[1]}`", at=given[1]
            )
        if self.rows is not None and not isinstance(self.names, list):
            checker.error("`rows` needs `columns`, a list of their names", at="rows")
        elif isinstance(self.names, list):
            for name, count in Counter(self.names).items():
                if count > 1:
                    checker.error(f'column "{name}" is named twice', at="columns")
            for number, row in enumerate(self.rows or []):
                if len(row) != len(self.names):
                    has, needs = mlw.counted(len(row), "value"), len(self.names)
                    checker.error(f"this row has {has}, not {needs}", at=("rows", number))

    def run(self, context: mlw.Context) -> mlw.Result:
        read = self._read(context)
        table = read.labelled(context.label)
        table = self._derived(table)
        if self.where:
            table = table.take(self.where.holds({"row": mlw.EachRow(table)}, len(table)))
        for number, name in enumerate(self.drop):
            with mlw.located("drop", number):
                table = table.replaced(table.frame.drop(table.resolve(name)))
        return mlw.Result(table=table)

    def _read(self, context: mlw.Context) -> mlw.Table:
        reading = mlw.Reading(
            self.missing, self.types, separator=self.separator, encoding=self.encoding
        )
        if (supplied := context.supplied_rows()) is not None:
            return mlw.read_rows(supplied, reading)
        if self.path is not None:
            with mlw.located("path"):
                loaded = context.read_table(self.path, reading)
            for note in loaded.notes:
                context.note(note)
            return loaded.table
        if self.source is not None:
            if not (self.types or self.missing):
                return self.source
            retyped = mlw.read_rows(self.source.frame, reading)
            return self.source.replaced(retyped.frame)
        if self.names is None:
            raise mlw.Problem(f"{context.label} has no rows", "give it `path`, `columns` or `from`")
        columns = self.names
        if isinstance(columns, list):
            columns = {name: [row[n] for row in self.rows or []] for n, name in enumerate(columns)}
        with mlw.located("columns"):
            return mlw.read_rows(columns, reading)

    def _derived(self, table: mlw.Table) -> mlw.Table:
        for name, formula in self.derive.items():
            values = formula.evaluate({"row": mlw.EachRow(table)}, len(table))
            with mlw.located("derive", name):
                frame = table.with_columns({name: values}).frame
            recipe = dataclasses.replace(
                table.recipe, derive=(*table.recipe.derive, (name, formula))
            )
            table = mlw.Table(frame, table.label, recipe)
        return table

    def writes_table(self) -> bool:
        return bool(self.source is not None or self.derive or self.where or self.drop)

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        table = result.table
        assert table is not None
        by_kind: dict[str, list[str]] = {}
        for name in table.columns:
            gaps = table.series(name).null_count()
            by_kind.setdefault(table.kind(name), []).append(
                f"{name} ({gaps:,} missing)" if gaps else name
            )
        return [
            mlw.Facts(
                {"rows": len(table)} | {kind: ", ".join(names) for kind, names in by_kind.items()}
            )
        ]
