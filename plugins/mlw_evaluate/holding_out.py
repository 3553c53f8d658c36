"""Keeps the rows of a `test` table apart from those that a learner is trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array

_MOST_LEFT_UNSCORED = 0.1
"""Up to this share, shared rows are left out of the score, and the block's own model is scored."""


class Sides(NamedTuple):
    training: mlw.Rows
    held: mlw.Rows
    remark: str | None = None
    is_training_table: bool = False


def kept_apart(training: mlw.Rows, held: mlw.Rows) -> Sides:
    if held.whole is training.whole:
        return Sides(training, held, is_training_table=True)
    tested, trained = _shared(training, held)
    if not trained.any():
        return Sides(training, held)
    if trained.all() and tested.all():
        return Sides(training, held, is_training_table=True)
    if tested.all() or trained.mean() <= _MOST_LEFT_UNSCORED:
        left_out = mlw.text.counted(int(trained.sum()), "test row")
        return Sides(training, held.take(~trained), f"left out {left_out} that it learned from")
    left_out = mlw.text.counted(int(tested.sum()), "row")
    remark = f"trained again without {left_out} that the test table also has"
    return Sides(training.take(~tested), held, remark)


def _shared(training: mlw.Rows, held: mlw.Rows) -> tuple[Array, Array]:
    """Which training rows are test rows too, and which test rows are training rows."""
    tested, trained = np.zeros(len(training), bool), np.zeros(len(held), bool)
    for ours, theirs in filter(None, [_places(training, held), _copies(training, held)]):
        tested |= np.isin(ours, theirs)
        trained |= np.isin(theirs, ours)
    return tested, trained


def _places(*sides: mlw.Rows) -> list[Array] | None:
    """Each row's place in the source, if both sides come from one."""
    sources = [rows.whole.source_rows for rows in sides]
    if not (sources[0] and sources[1] and sources[0].source == sources[1].source):
        return None
    places = [
        rows.numbers if source.positions is None else source.positions[rows.numbers]
        for rows, source in zip(sides, filter(None, sources), strict=True)
    ]
    return None if _are_other_occasions(sides, places) else places


def _are_other_occasions(sides: Sequence[mlw.Rows], places: list[Array]) -> bool:
    """The same customers at a later cut-off have other features and other outcomes."""
    if any(len(np.unique(side)) < len(side) for side in places):
        return False  # A place that stands for several rows cannot be paired with one.
    _, *shared = np.intersect1d(places[0], places[1], return_indices=True)

    def differs(variable: mlw.Variable) -> bool:
        first, second = (
            rows.whole.series(variable.name).gather(rows.numbers[at])
            for rows, at in zip(sides, shared, strict=True)
        )
        return not first.equals(second)

    schema = sides[0].schema
    return any(map(differs, schema.targets)) and any(map(differs, schema.features))


def _copies(training: mlw.Rows, held: mlw.Rows) -> list[Array] | None:
    features, targets = training.schema.features, training.schema.targets
    columns = {}
    for variable in (*features, *targets):
        parts = [rows.whole.series(variable.name).alias("all") for rows in (training, held)]
        parts = [
            part.gather(rows.numbers) for part, rows in zip(parts, (training, held), strict=True)
        ]
        columns[variable.name] = pl.concat([p.to_frame() for p in parts], how="vertical_relaxed")[
            "all"
        ]
    names = [[variable.name for variable in kind] for kind in (features, targets)]
    groups = mlw.learning.copy_groups(mlw.Table(columns), *names)
    return None if groups is None else np.split(groups, [len(training)])
