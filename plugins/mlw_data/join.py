"""The `join` block."""

from typing import Literal, cast

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlw_data.keys import key_columns

_BYTES_PER_CELL = 16


class Join(mlw.Block):
    """Adds to each row of `left` the columns of the row of `right` that has the same key.

    The rows of `left` stay in order, with gaps where nothing matches. A missing key matches
    nothing. A column that both have gets `_right`.
    """

    is_table = True
    eager = True

    left: mlw.Table = Field(description="The table whose rows are kept.")
    right: mlw.Table = Field(description="The table to look up in.")
    on: str | list[str] | dict[str, str] = Field(
        [], description='The key: a column, a list of them, or `{ left_name = "right_name" }`.'
    )
    keep: Literal["left", "matched", "unmatched", "all"] = Field(
        "left",
        description="Which rows of `left` stay: all, those with a match, or those without, which "
        'get no new columns. "all" also adds the rows of `right` that nothing matches.',
    )
    many: bool = Field(
        False, description="Allow a key to repeat in `right`, and give a row for each match."
    )
    as_of: str | dict[str, str] | None = Field(
        None,
        description="A column of dates or numbers, named as in `on`. The match is the latest row "
        "of `right` at or before the left row's value.",
    )

    def check(self, checker: mlw.Checker) -> None:
        if not (self.on or self.as_of):
            checker.error("`join` needs `on`, the column to match")
        if self.as_of and self.many:
            checker.error("`as_of` finds one row, so it rules out `many`", at="many")
        if isinstance(self.as_of, dict) and len(self.as_of) != 1:
            checker.error("`as_of` takes one column", at="as_of")

    def run(self, context: mlw.Context) -> mlw.Result:
        keys, moment = self._named(self.on, "on"), self._named(self.as_of or [], "as_of")
        if moment.keys() & keys.keys():
            raise mlw.Problem("the column of `as_of` cannot be in `on` too", at="as_of")
        pairs = [self._comparable(left, right) for right, left in (keys | moment).items()]
        wanted, offered = (
            pl.DataFrame({str(at): pair[side] for at, pair in enumerate(pairs)}) for side in (0, 1)
        )
        rows, matches = self._matches(wanted, offered)
        left = self.left if rows is None else self.left.take(rows)
        found = matches.is_not_null()
        if matches.has_nulls() and self.keep != "unmatched":
            lacking = f"{matches.null_count():,} of {mlw.text.counted(len(self.left), 'row')}"
            example = _shown((wanted if rows is None else wanted[rows]).filter(~found))
            context.note(f"no match in {self.right.label} for {lacking}, such as {example}")
        if self.keep in ("matched", "unmatched"):
            kept = found if self.keep == "matched" else ~found
            left = mlw.data.chosen(left, kept.to_numpy(), (keys | moment).values(), self.right)
            matches = matches.filter(kept)
        elif self.keep == "all":
            left, matches = self._with_right_rows(left, matches, keys | moment)
        if self.keep != "unmatched":
            added = self._added(matches, list(keys | moment))
            left = mlw.data.joined(left, self.right, keys | moment, added)
        return mlw.Result(table=left.labelled(context.label))

    def _named(self, given: str | list[str] | dict[str, str], option: str) -> dict[str, str]:
        """Left's name for each of these columns of `right`."""
        sides = (list(given), list(given.values())) if isinstance(given, dict) else (given, given)
        left = key_columns(self.left, sides[0], option)
        return dict(zip(key_columns(self.right, sides[1], option), left, strict=True))

    def _matches(
        self, wanted: pl.DataFrame, offered: pl.DataFrame
    ) -> tuple[mlw.Array | None, pl.Series]:
        """The rows of `left`, unless each comes once, and the row of `right` for each."""
        keys, offered = wanted.columns, offered.with_row_index("match").drop_nulls()
        has_repeats = offered.select(keys).n_unique() < len(offered)
        if has_repeats and self.keep == "unmatched":
            offered, has_repeats = offered.unique(keys), False
        if has_repeats and not self.many:
            repeated = offered.select(keys).filter(offered.select(keys).is_duplicated())
            others = "" if self.as_of else ", swap `left` and `right`, or say many = true"
            raise mlw.Problem(
                f"the key {_shown(repeated)} is repeated in {self.right.label}",
                f"make one row for each key with `group`{others}",
                at="right",
            )
        if self.as_of:
            return None, _latest(wanted, offered)
        if not has_repeats:
            return None, _looked_up(wanted, offered)
        sizes = wanted.join(offered.group_by(keys).len(), keys, how="left")["len"]
        height = int(sizes.fill_null(1).cast(pl.Int64).sum())
        width = self.left.frame.width + self.right.frame.width
        mlw.reserve(float(_BYTES_PER_CELL * height * width), f"its {height:,} rows", at="many")
        both = wanted.with_row_index().join(offered, keys, how="left", maintain_order="left_right")
        return both["index"].to_numpy(), both["match"]

    def _with_right_rows(
        self, left: mlw.Table, matches: pl.Series, keys: dict[str, str]
    ) -> tuple[mlw.Table, pl.Series]:
        """A row of `right` that nothing matches comes last, and gives its key to `left`."""
        is_alone = np.ones(len(self.right), bool)
        is_alone[matches.drop_nulls().to_numpy()] = False
        alone = pl.Series(np.flatnonzero(is_alone)).cast(matches.dtype)
        own = {name: self.right.series(key).gather(alone) for key, name in keys.items()}
        columns = []
        for name in left.columns:
            more = own.get(name, left.series(name).clear(len(alone)))
            columns.append(mlw.data.end_to_end(name, [("", left.series(name)), ("", more)]))
        return left.replaced(pl.DataFrame(columns)), pl.concat([matches, alone])

    def _added(self, matches: pl.Series, keys: list[str]) -> dict[str, pl.Series]:
        added: dict[str, pl.Series] = {}
        taken: set[str] = set()
        for column in self.right.without(keys).frame:
            name = column.name
            while (
                name in self.left or name in taken or (name != column.name and name in self.right)
            ):
                name += "_right"
            taken.add(name)
            added[column.name] = self.right.series(column.name).gather(matches).alias(name)
        return added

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


def _looked_up(wanted: pl.DataFrame, offered: pl.DataFrame) -> pl.Series:
    """Where the key is one whole number from a narrow range, it is a position in a list."""
    key = wanted.to_series()
    if wanted.width == 1 and key.dtype == pl.Int64 and len(offered) and key.count():
        known = offered[key.name]
        ends = [cast(int, end) for keys in (key, known) for end in (keys.min(), keys.max())]
        if (span := max(ends) - (low := min(ends))) < len(key) + len(known):
            places = offered["match"].clear(span + 1).scatter(known - low, offered["match"])
            return places.gather(key - low if low else key)
    return wanted.join(offered, wanted.columns, how="left", maintain_order="left")["match"]


def _latest(wanted: pl.DataFrame, offered: pl.DataFrame) -> pl.Series:
    """The last column of `wanted` is the moment, and the others are keys."""
    *keys, moment = wanted.columns
    if wanted[moment].dtype in (pl.String, pl.Boolean):
        raise mlw.Problem("`as_of` takes a column of dates or numbers", at="as_of")
    ordered = wanted.with_row_index().drop_nulls().sort(moment)
    found = ordered.join_asof(
        offered.sort(moment), on=moment, by=keys or None, check_sortedness=False
    )
    return found["match"].clear(len(wanted)).scatter(found["index"], found["match"])


def _shown(keys: pl.DataFrame) -> str:
    return ", ".join(map(mlw.text.show, keys.row(0)))
