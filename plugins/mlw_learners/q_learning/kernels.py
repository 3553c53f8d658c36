"""Tabular Q-learning."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.q_learning.world import World

_DECAY = 0.6


@mlw.kernel
def play(
    world: World, starts: Array, discount: float, rate: float, explore: float, most_steps: int,
    must_end: bool, values: Array, visits: Array, history: Array, rng: np.random.Generator,
) -> int:  # fmt: skip
    """An episode for each row of `history`, which gets its reward and its steps.

    After each step, `Q(s, a) += rate * (reward + discount * max Q(next, ·) - Q(s, a))`. A `rate`
    of 0 stands for `1 / visits^0.6`. Returns the state in which an episode that must end ran out
    of steps, or -1.
    """
    moves, outcomes, thresholds, arrivals, rewards = world
    for episode in range(len(history)):
        state, earned, steps = starts[int(rng.random() * len(starts))], 0.0, 0
        while moves[state] < moves[state + 1] and steps < most_steps:
            move = first = moves[state]
            if rng.random() < explore:
                move += int(rng.random() * (moves[state + 1] - first))
            else:
                ties = 1
                for other in range(first + 1, moves[state + 1]):
                    if values[other] > values[move]:
                        move, ties = other, 1
                    elif values[other] == values[move]:
                        ties += 1
                        move = other if rng.random() * ties < 1 else move
            outcome, last = outcomes[move], outcomes[move + 1] - 1
            drawn = rng.random() if outcome < last else 0.0
            while outcome < last and drawn >= thresholds[outcome]:
                outcome += 1
            state = arrivals[outcome]
            ahead = values[moves[state]] if moves[state] < moves[state + 1] else 0.0
            for other in range(moves[state] + 1, moves[state + 1]):
                ahead = max(ahead, values[other])
            visits[move] += 1
            step = rate if rate else visits[move] ** -_DECAY
            values[move] += step * (rewards[outcome] + discount * ahead - values[move])
            earned, steps = earned + rewards[outcome], steps + 1
        if must_end and moves[state] < moves[state + 1]:
            return int(state)
        history[episode, 0], history[episode, 1] = earned, steps
    return -1
