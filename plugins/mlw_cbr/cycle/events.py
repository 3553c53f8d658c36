"""An event for each of the four steps. `query` counts the rows of `queries` from 0."""

from dataclasses import dataclass
from typing import Any

import mlflowlang as mlw


@dataclass(frozen=True)
class Retrieved(mlw.Event):
    name = "cbr.retrieved"
    query: int
    cases: list[Any]
    similarities: list[float]


@dataclass(frozen=True)
class Reused(mlw.Event):
    name = "cbr.reused"
    query: int
    solution: dict[str, Any]


@dataclass(frozen=True)
class Revised(mlw.Event):
    name = "cbr.revised"
    query: int
    status: str
    tests: int
    solution: dict[str, Any]


@dataclass(frozen=True)
class Retained(mlw.Event):
    """Sent for each tested solution once the block has stored them all."""

    name = "cbr.retained"
    query: int
    case: Any
    retained: bool
    """False if it only repeats `case`."""
    conflict: bool
