"""The options of the four steps."""

from typing import Literal

from pydantic import Field

import mlflowlang as mlw


class Retrieve(mlw.Options):
    k: int = Field(5, ge=1, description="How many cases.")
    where: mlw.Formula | None = Field(
        None, description="A condition on `case` and `query`; other cases are never retrieved."
    )
    at_least: float = Field(0.0, ge=0, le=1, description="The lowest similarity that is retrieved.")


class Reuse(mlw.Options):
    adapt: dict[str, mlw.Formula] = Field(
        {}, description="For a solution column, a formula on `case` and `query` that adapts it."
    )
    combine: Literal["weighted", "best"] = Field(
        "weighted", description="A similarity-weighted mean or vote, or the best case alone."
    )


class Revise(mlw.Options):
    require: list[mlw.Formula] = Field(
        min_length=1, description="Conditions on `solution` and `query` that must all hold."
    )
    repair: dict[str, mlw.Formula] = Field(
        {}, description="For a solution column, its next value after a failed test."
    )
    attempts: int = Field(10, ge=0, le=100_000, description="The most repairs of one solution.")


class Retain(mlw.Options):
    store: str | None = Field(
        None,
        min_length=1,
        description="An SQLite file at or below the workflow's folder; by default, memory.",
    )
    merge_above: float = Field(
        0.98, gt=0, le=1, description="From this similarity on, two cases are the same problem."
    )


def fields_read(formulas: list[mlw.Formula], record: str) -> list[str]:
    """The fields of `query`, `case` or `solution` that the formulas name."""
    return list(dict.fromkeys(n for f in formulas for n in sorted(f.fields_of(record) or ())))


def formulas_of(retrieve: Retrieve, reuse: Reuse, revise: Revise | None) -> list[mlw.Formula]:
    revising = [*revise.require, *revise.repair.values()] if revise else []
    return [*filter(None, [retrieve.where]), *reuse.adapt.values(), *revising]
