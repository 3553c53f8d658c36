"""The `dataset` block."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlw_data.cells import is_quoted_text
from mlw_data.keys import group_numbers, key_columns, named_columns
from mlw_data.queries import Bound, Query
from mlw_data.servers import read_server


class Dataset(mlw.Block):
    """A table from files, from a database, from the workflow itself or from another table.

    After reading come `derive`, `where`, `sort_by`, `limit`, `drop`, `select`, `rename` and
    `unique_by`, in that order.
    """

    is_table = True
    eager = takes_rows = True
    input_option = "from"
    formula_names = ("row",)
    fallback_names = ("rows", "row_number")

    path: str | list[str] | None = Field(
        None,
        min_length=1,
        description='A file, relative to the workflow; a pattern such as "sales/*.csv"; a folder '
        "of Parquet files; or a list of these.",
    )
    file_column: str | None = Field(None, description="A new column for each row's file name.")
    database: str | None = Field(
        None, description='A server. For "shop", the variable MLW_DATABASE_SHOP holds its URL.'
    )
    table: str | None = Field(None, description="A table of a SQLite file or of a `database`.")
    query: str | None = Field(None, description="Or a `select` on it, with `:name` for a value.")
    bind: dict[str, Bound] = Field({}, description="The values for `query`, which are never SQL.")
    names: list[str] | dict[str, list[Any]] | None = Field(
        None, alias="columns", description="The names for `rows`, or a record of whole columns."
    )
    rows: list[list[Any]] | list[dict[str, Any]] | None = Field(
        None, description="For each row, a record, or a list of values for `columns`."
    )
    source: mlw.Table | list[mlw.Table] | None = Field(
        None, alias="from", description="Another table, or a list of them to stack."
    )
    derive: dict[str, mlw.Formula] = Field(
        {},
        description="New columns, as formulas on `row` and `rows`. Each sees earlier ones.",
    )
    where: mlw.Formula | None = Field(None, description="Keep the rows for which this is true.")
    sort_by: str | list[str] = Field([], description="Order the rows by these; gaps come last.")
    descending: bool | list[str] = Field(
        False, description="Put the greatest first: in all of `sort_by`, or in these columns of it."
    )
    limit: int | None = Field(None, ge=0, description="Keep this many rows, from the first.")
    drop: list[str] = Field([], description="Columns to remove.")
    select: str | list[str] = Field([], description="Keep only these columns, in this order.")
    rename: dict[str, str] = Field({}, description='New names, as in `{ old = "new" }`.')
    unique_by: str | list[str] = Field([], description="Keep the first row of each key.")
    already_derived: list[str] = Field(
        [], description="Columns that a model is to use as they are, without its formulas for them."
    )
    raw: list[str] = Field([], description="Columns to which a model is to apply its formulas.")
    types: dict[str, mlw.ColumnType] = Field({}, description="Force the type of these columns.")
    missing: list[str] = Field([], description='Cells that mean missing, besides "" and "?".')
    separator: str | None = Field(None, description='Between cells: ";", or " " for any spaces.')
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str | None = Field(None, description='The text encoding, such as "cp1250".')
    header_row: int | None = Field(
        None, ge=0, le=10**6, description="The row of column names, from 1; 0 if there is none."
    )
    sheet: str | int | None = Field(None, description="A workbook's sheet: a name, or from 1.")
    date_format: str | None = Field(None, description='How dates are written, as in "%d/%m/%Y".')
    fold_case: bool | None = Field(
        None, description="Merge categories that differ only in case, or keep them apart."
    )
    odd_rows: Literal["skip", "keep"] | None = Field(
        None, description="What to do with totals, repeated headers and rows of the wrong length."
    )
    options: dict[str, Any] = Field({}, description="Those of a plugin's reader.")
    skip_rows: int | None = Field(
        None, ge=0, le=10**6, description="How many rows below the header are not data."
    )
    quotes: bool | None = Field(
        None, description="Whether a quote that runs past its line holds a cell of several lines."
    )
    first_year: int | None = Field(
        None, ge=1000, le=2999, description="Two-digit years lie in the 100 years from this one."
    )

    def check(self, checker: mlw.Checker) -> None:
        sources = {"path": self.path, "columns": self.names, "from": self.source}
        sources["database"] = self.database
        given = [key for key, value in sources.items() if value is not None]
        if len(given) > 1:
            checker.error(
                f"a dataset has one source, so `{given[0]}` rules out `{given[1]}`", at=given[1]
            )
        if self._records is not None:
            if given and not isinstance(self.names, list):
                checker.error(f"`rows` of records rule out `{given[0]}`", at=given[0])
            elif self.names and (extra := [n for n in self._records if n not in self.names]):
                checker.error(f'a row has "{extra[0]}", which is not in `columns`', at="rows")
        elif self.rows is not None and not isinstance(self.names, list):
            checker.error("`rows` needs `columns`, a list of their names", at="rows")
        elif isinstance(self.names, list):
            for name, count in Counter(self.names).items():
                if count > 1:
                    checker.error(f'column "{name}" is named twice', at="columns")
            for number, row in enumerate(self.rows or []):
                if len(row) != len(self.names):
                    has, needs = mlw.text.counted(len(row), "value"), len(self.names)
                    checker.error(f"this row has {has}, not {needs}", at=("rows", number))
        if self.source == []:
            checker.error("`from` needs at least one table", at="from")
        self._check_query(checker)
        self._check_reading(checker)

    @property
    def _records(self) -> dict[str, list[Any]] | None:
        """The columns, if `rows` are records. A field that one lacks is a gap."""
        records = [row for row in self.rows or [] if isinstance(row, dict)]
        listed = self.names if records and isinstance(self.names, list) else []
        names = dict.fromkeys([*listed, *(name for record in records for name in record)])
        return {name: [record.get(name) for record in records] for name in names} or None

    def _check_query(self, checker: mlw.Checker) -> None:
        if self.table and self.query:
            checker.error("give either `table` or `query`, not both", at="query")
        elif self.database and not (self.table or self.query):
            checker.error("`database` needs `table` or `query`", at="database")
        elif (self.table or self.query) and not (self.path or self.database):
            option = "table" if self.table else "query"
            checker.error(f"`{option}` needs `path` or `database`", at=option)
        if self.bind and not self.query:
            checker.error("`bind` needs `query`", at="bind")
        if self.file_column is not None and not self.path:
            checker.error("`file_column` needs `path`", at="file_column")

    def _check_reading(self, checker: mlw.Checker) -> None:
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", self.separator):
            hint = 'write one ASCII character, such as ";", or "\\t" for a tab'
            checker.error(
                f"{mlw.text.show(self.separator)} cannot be a separator", hint, at="separator"
            )
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                hint = 'common ones are "utf-8", "cp1252", "cp1250" and "shift_jis"'
                checker.error(f'there is no encoding "{self.encoding}"', hint, at="encoding")
        if self.descending and not self.sort_by:
            checker.error("`descending` needs `sort_by`", at="descending")

    def run(self, context: mlw.Context) -> mlw.Result:
        table = mlw.data.derived(self._traced(self._read(context), context), self.derive)
        table = mlw.data.declared(table, raw=self.raw, already_derived=self.already_derived)
        if self.where:
            table = mlw.data.filtered(table, self.where)
        if self.sort_by:
            table = self._sorted(table)
        if self.limit is not None and self.limit < len(table):
            table = table.take(range(self.limit))
        if self.drop:
            table = table.without(named_columns(table, self.drop, "drop"))
        if self.select:
            names = dict.fromkeys(named_columns(table, self.select, "select"))
            table = mlw.data.selected(table, list(names))
        if self.rename:
            table = mlw.data.renamed(table, self.rename)
        if keys := key_columns(table, self.unique_by, "unique_by"):
            is_first = pl.Series(group_numbers(table, keys)).is_first_distinct()
            table = mlw.data.chosen(table, is_first.to_numpy(), keys)
        return mlw.Result(table=table)

    def _traced(self, table: mlw.Table, context: mlw.Context) -> mlw.Table:
        """The table that was read, with its label and what is known of where it came from."""
        if (supplied := context.supplied_rows()) is not None:
            table = mlw.data.sourced(table, context.label)
            return mlw.data.with_frame_lineage(table, supplied)
        if self.path is not None:
            paths = [self.path] if isinstance(self.path, str) else self.path
            file = (*map(context.file_name, paths), self.sheet, *self._query().items())
            table = mlw.data.sourced(table, context.label, file)
            return (
                table if paths[1:] else mlw.data.with_file_lineage(table, context.base / paths[0])
            )
        if self.source is None:
            return mlw.data.sourced(table, context.label)
        return table.labelled(context.label)

    def _read(self, context: mlw.Context) -> mlw.Table:
        options = {field.name for field in dataclasses.fields(mlw.Reading)}
        reading = mlw.Reading(**{key: value for key, value in self if key in options})
        if (supplied := context.supplied_rows()) is not None:
            return mlw.data.read_rows(supplied, reading)
        if self.path is not None or self.database is not None:
            return self._load(context, reading)
        if self.source is not None:
            tables = self.source if isinstance(self.source, list) else [self.source]
            if self.types or self.missing:
                tables = [_retyped(table, reading) for table in tables]
            with mlw.located("from"):
                table = mlw.data.stacked(tables) if tables[1:] else tables[0]
            return _retyped(table, reading) if self.fold_case else table
        if (columns := self._records or self.names) is None:
            raise mlw.Problem(f"{context.label} has no rows", "give it `path`, `columns` or `from`")
        if isinstance(columns, list):
            lists = [list(row) for row in self.rows or []]
            columns = {name: [row[n] for row in lists] for n, name in enumerate(columns)}
        quoted = [name for name, cells in columns.items() if is_quoted_text(cells)]
        with mlw.located("columns"):
            return mlw.data.read_rows(columns, reading, quoted)

    def _query(self) -> dict[str, Any]:
        return {key: value for key, value in self if key in Query.model_fields and value}

    def _load(self, context: mlw.Context, reading: mlw.Reading) -> mlw.Table:
        asked = self._query()
        if self.path is not None:
            with mlw.located("path"):
                given = dataclasses.replace(reading, options={**reading.options, **asked})
                loaded = context.read_table(self.path, given, self.file_column)
        else:
            assert self.database is not None
            context.path(self.database)  # Only the run's own process reads, and each run anew.
            with mlw.located("database"):
                raw = read_server(self.database, Query(**asked), reading)
                loaded = mlw.data.typed(lambda _: dataclasses.replace(raw, notes=[]), reading)
        for note in loaded.notes:
            context.note(note)
        table, kept = loaded.table, loaded.table.recipe.reading
        if kept is None or kept.options.keys() != Query.model_fields.keys():
            return table
        # A saved model reads other files, to which the query would not apply.
        recipe = dataclasses.replace(table.recipe, reading=dataclasses.replace(kept, options={}))
        return table.labelled(table.label, recipe)

    def _sorted(self, table: mlw.Table) -> mlw.Table:
        keys = key_columns(table, self.sort_by, "sort_by")
        if isinstance(self.descending, bool):
            falling = keys if self.descending else []
        else:
            falling = key_columns(table, self.descending, "descending")
        if unsorted := [name for name in falling if name not in keys]:
            raise mlw.Problem(f'"{unsorted[0]}" is not in `sort_by`', at="descending")
        columns = pl.DataFrame({str(at): table.series(key) for at, key in enumerate(keys)})
        order = pl.arg_sort_by(
            columns.columns,
            descending=[key in falling for key in keys],
            nulls_last=True,
            maintain_order=True,
        )
        return table.take(columns.select(order).to_series().to_numpy())

    def writes_table(self) -> bool:
        rows = self.where or self.sort_by or self.unique_by
        changes = rows or self.derive or self.drop or self.select or self.rename
        return bool(changes) or self.source is not None or self.limit is not None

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


def _keeping_text(reading: mlw.Reading, names: list[str]) -> mlw.Reading:
    texts: dict[str, mlw.ColumnType] = dict.fromkeys(names, "text")
    return dataclasses.replace(reading, types={**texts, **reading.types})


def _retyped(source: mlw.Table, reading: mlw.Reading) -> mlw.Table:
    """A saved model reads a raw file with the options of both datasets."""
    texts = [name for name in source.columns if source.kind(name) == "text"]
    table = mlw.data.read_rows(source.frame, _keeping_text(reading, texts))
    first, second = source.recipe.reading or mlw.Reading(), table.recipe.reading or reading
    both = dataclasses.replace(
        first,
        missing=[*first.missing, *reading.missing],
        types={**first.types, **reading.types},
        styles={**first.styles, **second.styles},
        spellings={**first.spellings, **second.spellings},
        fold_case=reading.fold_case or first.fold_case,
        date_format=first.date_format or reading.date_format,
    )
    return mlw.data.retyped(source, table, both, reading.missing)
