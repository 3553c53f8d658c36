"""A table of transitions, checked and arranged for playing."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_ROUNDING = 0.0101
"""How far from 1 an action's probabilities may add up, as three of 0.33 do."""


class World(NamedTuple):
    """A move is an action of one state, and an outcome is a row of the table."""

    moves: Array
    """State `s` has the moves from `moves[s]` up to `moves[s + 1]`."""
    outcomes: Array
    """Likewise, the outcomes of each move."""
    thresholds: Array
    """For each outcome: the probability of it or an earlier one of its move,"""
    arrivals: Array
    """the next state,"""
    rewards: Array


class Transitions:
    """States are numbered as they first appear: those with actions, then those without."""

    def __init__(self, table: mlw.Table) -> None:
        _require_columns(table)
        self.table = table
        self.numbers: dict[str, int] = {}
        """By name, so that a column of numbers and one of text can hold the same state."""
        states, arrivals = self._numbered("state"), self._numbered("next")
        pairs = states << 32 | table.codes("action")[0]
        _, first_rows, pair_of = np.unique(pairs, return_index=True, return_inverse=True)
        order = np.lexsort((first_rows[pair_of], states))
        outcomes = np.flatnonzero(np.diff(pair_of[order], prepend=-1, append=-1))
        self.move_rows = order[outcomes[:-1]]
        """The row in which each move first appears."""
        self.move_states = states[self.move_rows]
        moves = self.move_states.searchsorted(np.arange(len(self.numbers) + 1))
        shares = self._shares(order, outcomes)
        before = np.repeat(np.arange(len(self.move_rows)), np.diff(outcomes))
        rewards = table.values("reward")[order].astype(float)
        self.world = World(moves, outcomes, shares.cumsum() - before, arrivals[order], rewards)
        self._links = states[order][shares > 0], arrivals[order][shares > 0]

    @cached_property
    def names(self) -> list[str]:
        return list(self.numbers)

    def has_actions(self, state: int) -> bool:
        return bool(self.world.moves[state] < self.world.moves[state + 1])

    def trap(self, starts: list[int]) -> str | None:
        """A state that an episode can come to, and from which it can never end."""
        sources, arrivals = self._links
        ends = np.flatnonzero(np.diff(self.world.moves) == 0).tolist()
        can_end = _reached(ends, arrivals, sources, len(self.numbers))
        reached = _reached(starts, sources, arrivals, len(self.numbers))
        return next((self.names[state] for state in reached if state not in can_end), None)

    def _numbered(self, column: str) -> Array:
        codes, values = self.table.codes(column)
        names, numbers = values.to_list(), np.empty(len(values), np.int64)
        for code in np.argsort(np.unique(codes, return_index=True)[1]).tolist():
            numbers[code] = self.numbers.setdefault(
                mlw.text.class_name(names[code]), len(self.numbers)
            )
        return np.asarray(numbers[codes])

    def _shares(self, order: Array, outcomes: Array) -> Array:
        table, sizes = self.table, np.diff(outcomes)
        if "probability" not in table:
            return np.repeat(1 / sizes, sizes)
        given = table.values("probability")[order].astype(float)
        totals = np.add.reduceat(given, outcomes[:-1])
        if (given < 0).any():
            raise mlw.Problem(f"{table.label} has a negative probability")
        for move in np.flatnonzero(abs(totals - 1) > _ROUNDING):
            row = int(self.move_rows[move])
            state, action = (mlw.text.show(table.series(name)[row]) for name in ("state", "action"))
            total = f"add up to {totals[move]:.4g}, not 1"
            raise mlw.Problem(f"the probabilities of action {action} in state {state} {total}")
        return np.asarray(given / np.repeat(totals, sizes))


def _require_columns(table: mlw.Table) -> None:
    if not len(table):
        raise mlw.Problem(f"{table.label} has no rows")
    for name in ["state", "action", "next", "reward", *["probability"] * ("probability" in table)]:
        column, is_number = table.series(name), name in ("reward", "probability")
        if column.has_nulls():
            row = column.is_null().arg_true()[0] + 1
            hint = "to end an episode, go to a state with no action" if name == "next" else None
            raise mlw.Problem(f'row {row:,} of {table.label} has no "{name}"', hint)
        if is_number and (table.kind(name) != "number" or not column.is_finite().all()):
            raise mlw.Problem(f'column "{name}" must hold finite numbers')
        if table.kind(name) == "list":
            raise mlw.Problem(f'column "{name}" holds lists', "name each state and action")


def _reached(starts: list[int], sources: Array, arrivals: Array, count: int) -> dict[int, None]:
    """The states that the links lead to from `starts`, the nearest first."""
    order = np.argsort(sources)
    edges, ahead = (
        sources[order].searchsorted(np.arange(count + 1)).tolist(),
        arrivals[order].tolist(),
    )
    reached = dict.fromkeys(starts)
    queue = list(reached)
    for state in queue:
        for other in ahead[edges[state] : edges[state + 1]]:
            if other not in reached:
                reached[other] = None
                queue.append(other)
    return reached
