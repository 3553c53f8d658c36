"""The `q_learning` block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.q_learning.world import Transitions

State = str | bool | int | float
_LONGEST_EPISODE = 10_000_000
_REPORTS = 200
_MOST_EPISODES_UNREPORTED = 1_000
_MOST_DRAWN_ACROSS = 25
_CUT_HINT = "give `steps`, to cut each episode after so many"


@dataclass(frozen=True)
class EpisodesPlayed(mlw.Event):
    """Sent for each batch of episodes, with their mean reward and steps."""

    name = "q.episodes"
    episode: int
    reward: float
    steps: float


class QLearning(mlw.Block):
    """Learns by trial and error which action pays best in each state.

    `transitions` has the columns `state`, `action`, `next` and `reward`. An action with several
    rows has several outcomes, equally likely unless there is a `probability` column. A state
    with no action ends the episode.
    """

    outputs = {
        "policy": "A table of each `state`, in order of first appearance, with its best `action` "
        "and that action's `value`. Both are missing where no episode came.",
        "values": "A table of each `state` and `action`, with its `value` and `visits`.",
        "history": "A table of each `episode`, with its total `reward` and its `steps`.",
    }

    transitions: mlw.Table = Field(description="What each action does in each state.")
    start: State | list[State] | None = Field(
        None,
        description="Where episodes begin, or a list to draw from; by default the first state.",
    )
    discount: float = Field(0.9, ge=0, le=1, description="What a reward is worth one step earlier.")
    episodes: int = Field(1000, ge=1, description="How many episodes to play.")
    rate: float | None = Field(
        None,
        gt=0,
        le=1,
        description="How far each step moves a value. By default 1 / n^0.6 on an action's nth try.",
    )
    explore: float = Field(
        0.2, ge=0, le=1, description="The chance of a random action instead of the best known."
    )
    steps: int | None = Field(
        None, ge=1, le=10**9, description="Cut each episode after so many steps."
    )

    @cached_property
    def _rules(self) -> Transitions:
        with mlw.located("transitions"):
            return self.transitions.remember("transitions", lambda: Transitions(self.transitions))

    @cached_property
    def _starts(self) -> list[int]:
        if self.start is None:
            return [0]
        rules, given = self._rules, self.start if isinstance(self.start, list) else [self.start]
        if not given:
            raise mlw.Problem("`start` names no state", at="start")
        for name in map(mlw.text.class_name, given):
            if name not in rules.numbers:
                hint = mlw.text.suggest(name, rules.names, '"')
                raise mlw.Problem(f'there is no state "{name}"', hint, at="start")
            if not rules.has_actions(rules.numbers[name]):
                raise mlw.Problem(f'state "{name}" has no action to start with', at="start")
        return [rules.numbers[mlw.text.class_name(state)] for state in given]

    def check(self, checker: mlw.Checker) -> None:
        mlw.reserve(48 * self.episodes, f"the history of {self.episodes:,} episodes", at="episodes")
        trap = self._rules.trap(self._starts)
        if trap is not None and self.steps is None:
            raise mlw.Problem(
                f'an episode that comes to state "{trap}" never ends',
                f"it must be able to reach a state with no action; or {_CUT_HINT}",
                at="transitions",
            )

    def run(self, context: mlw.Context) -> mlw.Result:
        moves = len(self._rules.move_rows)
        fresh = 0, np.zeros(moves), np.zeros(moves, np.int64), np.empty((0, 2)), context.rng
        done, values, visits, past, rng = context.resumed() or fresh
        history = np.empty((self.episodes, 2))
        history[:done] = past
        batch = min(-(-self.episodes // _REPORTS), _MOST_EPISODES_UNREPORTED)

        def state() -> tuple[Any, ...]:
            return done, values, visits, history[:done], rng

        while done < self.episodes:
            played = history[done : done + batch]
            self._play(values, visits, played, rng)
            done += len(played)
            reward, steps = played.mean(axis=0).tolist()
            context.emit(EpisodesPlayed(done, reward, steps))
            if context.step(done, self.episodes, "episodes", f"reward {reward:.4g}", state=state):
                break
        return self._result(values, visits, history[:done], rng)

    def _play(self, values: Array, visits: Array, history: Array, rng: np.random.Generator) -> None:
        from mlw_learners.q_learning.kernels import play

        task = self._rules.world, np.array(self._starts)
        settings = float(self.discount), float(self.rate or 0), float(self.explore)
        length = self.steps or _LONGEST_EPISODE, self.steps is None
        stuck = play(*task, *settings, *length, values, visits, history, rng)
        if stuck >= 0:
            raise mlw.Problem(
                f"an episode has not ended after {_LONGEST_EPISODE:,} steps; it is in state "
                f'"{self._rules.names[stuck]}"',
                f"going round a loop may pay better than ending: raise `explore`, or {_CUT_HINT}",
                at="explore",
            )

    def _result(
        self, values: Array, visits: Array, history: Array, rng: np.random.Generator
    ) -> mlw.Result:
        rules = self._rules
        known = np.where(visits > 0, values, np.nan)
        named = {
            name: rules.table.series(name).gather(rules.move_rows) for name in ("state", "action")
        }
        table = mlw.Table({**named, "value": known, "visits": visits})
        # Within each state, this puts first the best action that was tried, ties at random.
        ranked = np.lexsort((rng.random(len(known)), -known, rules.move_states))
        best = ranked[rules.world.moves[: rules.move_states[-1] + 1]]
        tried = pl.when(pl.col("visits") > 0).then("action")
        episodes = {
            "episode": np.arange(1, len(history) + 1),
            "reward": history[:, 0],
            "steps": history[:, 1].astype(np.int64),
        }
        policy = mlw.Table(table.take(best).frame.select("state", tried, "value"))
        return mlw.Result({"policy": policy, "values": table, "history": mlw.Table(episodes)})

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        yield mlw.Listing(result["policy"], "The best action in each state", 12)
        history = result["history"]
        last = history.frame.tail(-(-len(history) // 10))
        reward, steps = (mlw.text.brief(last[name].mean()) for name in ("reward", "steps"))
        facts = {
            f"last {mlw.text.counted(len(last), 'episode')}": (
                f"mean reward {reward}, in {steps} steps"
            )
        }
        if untried := result["values"].series("value").null_count():
            facts["never tried"] = (
                f"{untried:,} of {mlw.text.counted(len(result['values']), 'action')}"
            )
        yield mlw.Facts(facts)

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        yield mlw.Listing(result["values"], "The value of each action", 60)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        history, table = result["history"], result["values"]
        size = -(-len(history) // _REPORTS)
        edges = np.arange(0, len(history), size)
        for name in ("reward", "steps"):
            means = np.add.reduceat(history.values(name), edges) / np.diff(
                edges, append=len(history)
            )
            label = name + f", mean of {size:,} episodes" * (size > 1)
            yield mlw.Curves(
                f"{name.title()} per episode", "episode", label, edges + 1, {name: means}
            )
        states, (actions, names) = self._rules.move_states, table.codes("action")
        if max(states[-1] + 1, len(names)) <= _MOST_DRAWN_ACROSS:
            cells = np.full((states[-1] + 1, len(names)), np.nan)
            cells[states, actions] = table.values("value")
            marks = [["" if np.isnan(value) else f"{value:.3g}" for value in row] for row in cells]
            labels = names.to_list(), self._rules.names[: len(cells)]
            yield mlw.Heatmap("Action values", cells, "action", "state", *labels, marks=marks)
