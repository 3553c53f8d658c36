"""The options that `evaluate` and `compare` share."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_evaluate.folds import Fold, grouped, in_order, stratified

_DEFAULT_FOLDS = 10
_BYTES_FOR_EACH_ANSWER = 64


class Folded(mlw.Block):
    """A block that cross-validates."""

    folds: Annotated[int, Field(ge=2)] | Literal["all"] = Field(
        _DEFAULT_FOLDS, description='How many stratified folds; "all" leaves one out at a time.'
    )
    repeats: int = Field(1, ge=1, description="How many times, each with new folds and seeds.")
    group_by: str | None = Field(None, description="Rows that share this column share a fold.")
    order_by: str | None = Field(None, description="Train only on rows earlier in this column.")
    positive: str | bool | int | float | None = Field(
        None,
        description="The class that precision, recall, f1 and auc are about; of two, the rarer.",
    )

    def spreads_work(self) -> bool:
        return True

    def require_rows(self, reference: mlw.BlockRef, at: str | tuple[str, int]) -> None:
        if not mlw.learner_of(reference).can_learn:
            message = f"{reference.label} is a saved model, so it cannot be cross-validated"
            raise mlw.Problem(message, "`evaluate` it with `test`", at=at)

    def check_folds(self, rows: mlw.Rows) -> None:
        if self.group_by and self.order_by:
            raise mlw.Problem("`group_by` and `order_by` cannot be used together", at="order_by")
        self._count(rows, self._units(rows))

    def reserve(self, rows: mlw.Rows, count: int) -> None:
        classes = len(rows.schema.target.categories)
        each = _BYTES_FOR_EACH_ANSWER + 8 * classes * (classes <= mlw.learning.MOST_LISTED_CLASSES)
        mlw.reserve(self.repeats * count * each, "the held-out predictions", at="repeats")

    def positive_class(self, rows: mlw.Rows) -> int | None:
        """`rows` are the learner's, so that every fold and test table speaks of the same class."""
        schema = rows.schema
        if self.positive is None:
            if len(schema.targets) > 1 or len(schema.target.categories) != 2:
                return None
            return int(2 * np.count_nonzero(rows.y) <= len(rows))
        if len(schema.targets) > 1 or schema.task != "classify":
            raise mlw.Problem("`positive` needs one target, of classes", at="positive")
        return mlw.learning.class_code(schema.target, self.positive, "positive")

    @property
    def leaves_one_row_out(self) -> bool:
        return self.folds == "all" and not (self.group_by or self.order_by)

    def deal(self, rows: mlw.Rows, context: mlw.Context) -> list[Fold]:
        units = self._units(rows)
        count = self._count(rows, units)
        copies = None if self.group_by or self.order_by else units
        folds: list[Fold] = []
        for repeat in range(self.repeats):
            if self.leaves_one_row_out:
                assigned = np.arange(count) if units is None else units
            elif units is None:
                assigned = stratified(rows, count, context.rng)
            elif copies is not None:
                originals = rows.take(np.unique(copies, return_index=True)[1])
                assigned = stratified(originals, count, context.rng)[copies]
            elif self.order_by:
                assigned = in_order(units, count)
            else:
                assigned = grouped(units, count, context.rng)
            folds += [Fold(repeat, n, assigned, bool(self.order_by)) for n in range(count)]
        if not context.inner:
            self._describe(rows, count, context)
            if copies is not None:
                repeated = mlw.text.counted(len(rows) - int(copies.max()) - 1, "row")
                context.note(f"{repeated} only repeat another, and share its fold")
        return folds

    def _units(self, rows: mlw.Rows) -> mlw.Array | None:
        """Each row's group, moment or set of copies, from 0. Rows with no group are one group."""
        if not (column := self.group_by or self.order_by):
            return _copies(rows)
        with mlw.located("group_by" if self.group_by else "order_by"):
            codes = rows.whole.codes(column)[0][rows.numbers]
        if self.order_by and (codes == mlw.MISSING).any():
            message = f'some rows have no "{column}", so they are neither past nor future'
            raise mlw.Problem(message, "remove them with `where`", at="order_by")
        return np.asarray(np.unique(codes, return_inverse=True)[1])

    def _count(self, rows: mlw.Rows, units: mlw.Array | None) -> int:
        available = len(rows) if units is None else int(units.max()) + 1
        most = available - bool(self.order_by)
        column = self.group_by or self.order_by
        unit = "different value" if column else "row" if units is None else "different row"
        has = mlw.text.counted(available, unit)
        has = f'"{column}" has {has}' if column else f"the learner has {has}"
        if available < 2:
            at = "group_by" if self.group_by else "order_by" if self.order_by else "folds"
            raise mlw.Problem(f"{has}, so nothing can be held out", at=at)
        if self.folds == "all":
            return most
        if self.folds > most and "folds" in self.model_fields_set:
            hint = f'use at most {most}, or "all"'
            raise mlw.Problem(f"{has}, too few for {self.folds} folds", hint, at="folds")
        return min(self.folds, most)

    def _describe(self, rows: mlw.Rows, count: int, context: mlw.Context) -> None:
        how = mlw.text.counted(count, "fold")
        if self.group_by:
            how += f', each "{self.group_by}" in one'
        elif self.order_by:
            how += f' in order of "{self.order_by}", each trained on its past'
        elif self.folds == "all":
            how = f"each of {count:,} rows left out in turn"
        context.note(how + f", {self.repeats} times over" * (self.repeats > 1))
        if rows.schema.task == "classify" and self.folds != "all":
            sizes, classes = np.bincount(rows.y), rows.schema.target.categories
            rare = np.flatnonzero((sizes > 0) & (sizes < count))
            if len(rare):
                named = [f'"{mlw.text.class_name(classes[c])}" ({sizes[c]})' for c in rare[:5]]
                named += [f"{len(rare) - 5} more"] * (len(rare) > 5)
                context.note(f"fewer rows than folds, so scored roughly: {', '.join(named)}")


def _copies(rows: mlw.Rows) -> mlw.Array | None:
    schema = rows.schema
    features, targets = ([v.name for v in kind] for kind in (schema.features, schema.targets))
    groups = mlw.learning.copy_groups(rows.whole, features, targets)
    if groups is None or rows.positions is None:
        return groups
    distinct, own = np.unique(groups[rows.positions], return_inverse=True)
    return own if len(distinct) < len(own) else None
