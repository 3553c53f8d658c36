"""The `join` block."""

import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlw_data.keys import key_columns


class Join(mlw.Block):
    """Adds to each row of `left` the columns of the row of `right` that has the same key.

    Every row of `left` is kept, in order, with gaps where nothing matches. A missing key matches
    nothing, and a repeated key in `right` is an error. A column that both have gets `_right`.
    """

    is_table = True
    eager = True

    left: mlw.Table = Field(description="The table whose rows are kept.")
    right: mlw.Table = Field(description="The table to look up in, with one row for each key.")
    on: str | list[str] | dict[str, str] = Field(
        min_length=1,
        description='The key: a column, a list of them, or `{ left_name = "right_name" }`.',
    )

    def run(self, context: mlw.Context) -> mlw.Result:
        on = self.on
        left_names = key_columns(self.left, list(on) if isinstance(on, dict) else on, "on")
        right_names = key_columns(
            self.right, list(on.values()) if isinstance(on, dict) else on, "on"
        )
        pairs = list(map(self._comparable, left_names, right_names))
        wanted, offered = (
            pl.DataFrame({str(at): pair[side] for at, pair in enumerate(pairs)}) for side in (0, 1)
        )
        self._refuse_repeats(offered.drop_nulls())
        matches = wanted.join(
            offered.with_row_index("match"), wanted.columns, how="left", maintain_order="left"
        )["match"]
        if matches.has_nulls():
            example = _shown(wanted.filter(matches.is_null()))
            rows = f"{matches.null_count():,} of {mlw.text.counted(len(matches), 'row')}"
            context.note(f"no match in {self.right.label} for {rows}, such as {example}")
        added: dict[str, pl.Series] = {}
        taken: set[str] = set()
        for column in self.right.without(right_names).frame:
            name = column.name
            while (
                name in self.left or name in taken or (name != column.name and name in self.right)
            ):
                name += "_right"
            taken.add(name)
            added[column.name] = column.gather(matches).alias(name)
        keys = dict(zip(right_names, left_names, strict=True))
        table = mlw.data.joined(self.left, self.right, keys, added)
        return mlw.Result(table=table.labelled(context.label))

    def _comparable(self, left: str, right: str) -> tuple[pl.Series, pl.Series]:
        first, second = self.left.series(left), self.right.series(right)
        if first.dtype == second.dtype or not second.count():
            return first, second.cast(first.dtype)
        if not first.count():
            return first.cast(second.dtype), second
        kinds = self.left.kind(left), self.right.kind(right)
        if kinds[0] != kinds[1]:
            raise mlw.Problem(
                f'"{left}" is {kinds[0]} in {self.left.label},'
                f" but {kinds[1]} in {self.right.label}",
                f'give both one type, as in types {{ "{left}" = "text" }}',
                at="on",
            )
        common = pl.Float64() if kinds[0] == "number" else pl.Datetime("us")
        return first.cast(common), second.cast(common)

    def _refuse_repeats(self, keys: pl.DataFrame) -> None:
        if keys.n_unique() < len(keys):
            key = _shown(keys.filter(keys.is_duplicated()))
            raise mlw.Problem(
                f"the key {key} is repeated in {self.right.label}",
                "make one row for each key with `group`, or swap `left` and `right`",
                at="right",
            )


def _shown(keys: pl.DataFrame) -> str:
    return ", ".join(map(mlw.text.show, keys.row(0)))
