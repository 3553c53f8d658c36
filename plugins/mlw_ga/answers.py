"""What both blocks say of their best answer: its defined values, and the rules that it breaks."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_ga.problem import ProblemOptions
from mlw_ga.scoring import Scorer

_POSITIONS_SHOWN = 5


def details(
    problem: ProblemOptions, best: dict[str, Any], is_feasible: bool, context: mlw.Context
) -> dict[str, Any]:
    """The outputs `values` and `constraints`, computed when they are first needed."""

    @cache
    def names() -> dict[str, Any]:
        known = dict(best)
        with context.quietly():
            for name, formula in problem.definitions.items():
                try:
                    known[name] = formula.value(known)
                except mlw.Problem:
                    # The search never needed it here, as when a constraint guards it.
                    known[name] = None
        return known

    def constraints() -> mlw.Table:
        with context.quietly():
            misses = [
                [] if is_feasible else list(_misses(condition.misses(names())))
                for condition in problem.constraints
            ]
        labels = [
            name if isinstance(name, str) else " ".join(condition.text.split())
            for name, condition in problem.conditions.items()
        ]
        columns = {
            "name": np.array(labels, object),
            "holds": np.array([not found for found in misses], bool),
            "violation": np.array([sum(by for _, by in found) for found in misses], float),
            "broken": np.array([len(found) for found in misses], np.int64),
            "where": np.array([_positions(found) for found in misses], object),
        }
        return mlw.Table(columns)

    return {
        "values": lambda: {name: _plain(names()[name]) for name in problem.define},
        "constraints": constraints,
    }


def _plain(value: Any) -> Any:
    """A result holds data only, so a block in it becomes its title."""
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.frompyfunc(_plain, 1, 1)(value)
    if isinstance(value, mlw.Options):
        return type(value).__name__
    return value.title if isinstance(value, mlw.BlockRef) else value


def _misses(amounts: Any, at: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], float]]:
    if isinstance(amounts, np.ndarray):
        for position, part in enumerate(amounts):
            yield from _misses(part, (*at, position))
    elif amounts != 0:
        yield at, math.inf if amounts is None else float(amounts)


def _positions(misses: list[tuple[tuple[int, ...], float]]) -> str:
    shown = [str(at[0] if len(at) == 1 else list(at)) for at, _ in misses[:_POSITIONS_SHOWN] if at]
    return ", ".join(shown + ["..."] * (len(misses) > _POSITIONS_SHOWN))


def report_unscored(problem: ProblemOptions, scorer: Scorer, violation: float) -> None:
    at = next(iter(problem.objectives.values())).at[:1]
    of_all = f"of {mlw.text.counted(scorer.evaluations, 'evaluation')}"
    causes = "look for a gap in the data, a division by 0, or the root or log of a negative number"
    invalid = scorer.unscored - scorer.failed
    if violation == math.inf and not invalid:
        raise mlw.Problem(f"every candidate failed; the first: {scorer.failures[0][1]}", at=at)
    if violation == math.inf or (violation and invalid and not problem.noisy):
        who = "feasible individual" if problem.subject_to else "individual"
        message = f"the fitness is missing (NaN) or infinite for every {who}"
        raise mlw.Problem(message, causes, at=at)
    if invalid:
        message = f"the fitness was missing (NaN) or infinite in {invalid:,} {of_all}"
        scorer.context.warn(f"{message}; those individuals were ranked last", causes, at=at)
    if scorer.failed:
        message = f"{scorer.failed:,} {of_all} failed, and those individuals were ranked last"
        listed = "see `failures`; " if "failures" in problem.outputs else ""
        scorer.context.warn(message, f"{listed}the first: {scorer.failures[0][1]}", at=at)
