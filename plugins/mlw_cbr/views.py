"""What `cbr` and `solve` show."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import polars as pl

import mlflowlang as mlw
from mlw_cbr.columns import Attribute
from mlw_cbr.retrieval.library import Library

_MOST_CASES = 12
_MOST_ATTRIBUTES = 8
_MOST_LINES_IN_A_BOX = 5
_EXPLAINED = 10


def measures_table(attributes: Sequence[Attribute], registry: mlw.Registry) -> mlw.Table:
    def written(measure: mlw.Measure) -> str:
        fields = type(measure).model_fields
        options = [
            f"{name} = {mlw.text.show(value) if isinstance(value, str) else mlw.text.brief(value)}"
            for name, value in measure
            if isinstance(value, str | float) and name != "weight" and value != fields[name].default
        ]
        return f"{registry.name_of(type(measure))}({', '.join(options)})"

    return mlw.Table(
        {
            "attribute": [attribute.name for attribute in attributes],
            "measure": [written(attribute.measure) for attribute in attributes],
            "weight": [attribute.measure.weight for attribute in attributes],
        }
    )


def share_bars(shares: pl.DataFrame) -> Iterator[mlw.Bars]:
    """The first query's cases. The lightest of many attributes are shown as one."""
    first = shares.filter(pl.col("query") == 0, pl.col("rank") <= _MOST_CASES)
    if not len(first):
        return
    each = {str(name): part for (name,), part in first.group_by("attribute", maintain_order=True)}
    names = sorted(each, key=lambda name: -each[name]["weight"][0])
    if len(names) > _MOST_ATTRIBUTES:
        # Of equal weights, those on which the cases differ explain the order.
        names.sort(key=lambda n: (-each[n]["weight"][0], -each[n]["share"].to_numpy().std()))
    alone = names[: _MOST_ATTRIBUTES - (len(names) > _MOST_ATTRIBUTES)]
    series = {name: each[name]["share"].to_numpy() for name in alone}
    if others := names[len(alone) :]:
        series[f"{len(others)} others"] = sum(each[name]["share"].to_numpy() for name in others)  # type: ignore[assignment]
    labels = [f"case {case}" for case in each[names[0]]["case"]]
    yield mlw.Bars("Cases retrieved for the first query", "similarity", labels, series)


def path_diagram(steps: pl.DataFrame, status: str) -> mlw.Diagram:
    """A box for each step that the first query went through."""
    boxes, names = [], []
    rows = steps.filter(pl.col("query") == 0).to_dicts()
    for name, group in groupby(rows, key=lambda row: row["step"]):
        own = list(group)
        lines = [_short(row["what"]) for row in own]
        if len(lines) > _MOST_LINES_IN_A_BOX:
            lines[_MOST_LINES_IN_A_BOX - 2 : -1] = ["…"]
        solution = own[-1]["after"] if name in ("reuse", "revise") else None
        boxes.append("\n".join([name.capitalize(), *lines, *filter(None, [solution])]))
        names.append(name)
    title = f"The first query's path: {status.replace('_', ' ')}"
    return mlw.Diagram(title, boxes, range(-1, len(boxes) - 1), [""] * len(boxes), names)


def _short(what: str) -> str:
    return re.sub(r"(?s)(?<=: fails) .*", "", what).replace(", similarity", ":")


def story(steps: pl.DataFrame, shares: pl.DataFrame) -> Iterator[mlw.View]:
    """The first few queries, step by step."""
    for (query,), own in steps.filter(pl.col("query") < _EXPLAINED).group_by(
        "query", maintain_order=True
    ):
        lines = [_told(step) for step in own.to_dicts()]
        yield mlw.Lines(lines, f"Query {query}", rows=40)
        best = shares.filter(pl.col("query") == query, pl.col("rank") == 1)
        if len(best):
            table = mlw.Table(best.drop("query", "rank", "case"))
            yield mlw.Listing(table, f"Query {query} against case {best['case'][0]}", rows=40)


def _told(step: dict[str, Any]) -> str:
    solutions = " → ".join(filter(None, [step["before"], step["after"]]))
    return f"{step['step']}: {step['what']}" + f" ({solutions})" * bool(solutions)


def strays(library: Library) -> tuple[str, str]:
    """A message and a hint about the store's changes whose ids now name other rows."""
    named = mlw.text.show(list(library.strays), 5)
    message = f"in {library.data.label}, the ids {named} now mean other rows than in the store"
    return message, (
        "those rows are used as they are, and a learned case of such an id has a new one; give "
        "the rows their old ids, or `correct` or `forget` the cases again"
    )
