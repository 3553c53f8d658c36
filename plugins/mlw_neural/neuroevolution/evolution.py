"""The generations of a `neuroevolution`: searching, growing, and then pruning."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.learning import contradictions
from mlw_neural.network import wanted_outputs
from mlw_neural.neuroevolution import kernels as evolving
from mlw_neural.neuroevolution.breeding import Adaptive, Brood, Classic
from mlw_neural.neuroevolution.options import EvolvedModel, Generation, NeuroevolutionOptions
from mlw_neural.neuroevolution.population import LOSS, WRONG, Evaluator
from mlw_neural.transfers import Softsign, Step

_HISTORY = ("best", "mean", "loss", "hidden")
_STALL, _GAIN = 20, 0.02
"""The search has stalled after so many generations that lower the cost by less than this share."""
_GENERATIONS_PER_SAMPLE = 10
_PRUNING_ATTEMPTS, _GENERATIONS_PER_ATTEMPT = 3, 100


@dataclass
class _Progress:
    """All that changes in a run, and so all that a checkpoint holds."""

    rng: np.random.Generator
    brood: Brood
    champion: Brood
    """The best network so far, alone."""
    evaluations: int
    sample: Array | None
    history: list[list[float]] = field(default_factory=list)
    mark: float = np.inf
    """The cost at the last real gain,"""
    stall: int = 0
    """and the generations since."""
    failures: int = 0
    """The attempts in a row that found no smaller solution."""
    is_pruned: bool = False

    @property
    def generation(self) -> int:
        return len(self.history) - 1

    @property
    def is_solved(self) -> bool:
        return bool(self.champion.marks[0, WRONG] == 0)

    def state(self) -> dict[str, Any]:
        broods = {"brood": self.brood.state(), "champion": self.champion.state()}
        return vars(self) | broods | {"history": np.array(self.history)}

    @staticmethod
    def restored(state: dict[str, Any]) -> "_Progress":
        broods: dict[str, Any] = {
            name: Brood.restored(state[name]) for name in ("brood", "champion")
        }
        return _Progress(**state | broods | {"history": state["history"].tolist()})


class Evolution:
    def __init__(self, block: NeuroevolutionOptions, rows: mlw.Rows, weights: Array) -> None:
        self.block, self.rows, self.context = block, rows, mlw.current_context()
        self.scaler, inputs = block.encoded(rows, np.float64)
        block.reserve(inputs.shape[1])
        has_steps = block.is_classic or block.is_logic
        self.transfer = block.transfer or (Step() if has_steps else Softsign())
        self.evaluator = Evaluator(rows, inputs, weights, self.transfer)
        kind = Classic if block.is_classic else Adaptive
        self.method = kind(block, self.evaluator, inputs, self.transfer)
        self.limit = block.generations
        self.is_all_zeros = ~inputs.any(axis=1)

    def run(self, rng: np.random.Generator) -> EvolvedModel:
        context, self._note = self.context, ""
        resumed = context.resumed()
        now = _Progress.restored(resumed) if resumed else self._start(rng)
        self.evaluator.use(now.sample)
        while not (is_over := self._is_over(now)):
            if now.is_solved:
                self._prune(now)
            else:
                self._advance(now)
            is_last = self._is_over(now)
            if (
                context.step(
                    now.generation,
                    None if now.is_solved else self.limit,
                    "generations",
                    self._note,
                    state=now.state,
                    last=is_last,
                )
                and not is_last
            ):
                break
        if now.sample is not None:
            self._rescore(now, None)
        if is_over and not (now.is_solved or context.inner):
            self._explain_failure(now)
        return self._model(now)

    def _is_over(self, now: _Progress) -> bool:
        if now.is_solved:
            return now.is_pruned or self.block.is_classic
        return now.generation >= self.limit

    def _start(self, rng: np.random.Generator) -> _Progress:
        is_sampled = len(self.rows) > self.block.sample and not self.block.is_classic
        self.evaluator.use(self._drawn(rng) if is_sampled else None)
        brood = self.method.found(rng)
        now = _Progress(
            rng, brood, brood.take([brood.leader]), self.method.size, self.evaluator.sample
        )
        self._record(now)
        return now

    def _drawn(self, rng: np.random.Generator) -> Array:
        return rng.choice(len(self.rows), self.block.sample, replace=False)

    def _rescore(self, now: _Progress, sample: Array | None) -> None:
        self.evaluator.use(sample)
        before, now.sample = now.brood.costs.min(), sample
        now.brood = self.method.scored(now.brood.population)
        now.champion = self.method.scored(now.champion.population)
        now.mark += now.brood.costs.min() - before

    def _bred(self, now: _Progress) -> Brood:
        """A stalled search grows its best network. If that is full, one of steps starts afresh."""
        method, brood = self.method, now.brood
        if not isinstance(method, Adaptive) or now.stall < _STALL:
            return method.breed(brood, now.rng)
        now.stall = 0
        if not brood.population.alive[brood.leader].all():
            return method.grown(brood.population.take([brood.leader] * method.size), now.rng)
        if method.is_smooth:
            return method.breed(brood, now.rng)
        now.mark = np.inf
        return method.found(now.rng)

    def _advance(self, now: _Progress) -> None:
        if now.sample is not None and len(now.history) % _GENERATIONS_PER_SAMPLE == 0:
            self._rescore(now, self._drawn(now.rng))
            now.evaluations += self.method.size
        now.brood = self._bred(now)
        now.evaluations += self.method.size
        leader = now.brood.leader
        cost = float(now.brood.costs[leader])
        now.stall += 1
        if cost < now.mark * (1 - _GAIN):
            now.mark, now.stall = cost, 0
        if cost <= now.champion.costs[0] or not now.brood.marks[leader, WRONG]:
            now.champion = now.brood.take([leader])
        self._record(now)
        if self.context.listening:
            best, mean, loss, hidden = now.history[-1]
            self.context.emit(Generation(now.generation, best, mean, loss, int(hidden)))
            self._note = (
                f"loss {loss:.4g}" if self.evaluator.is_number.any() else f"best {best:.1%} right"
            )

    def _record(self, now: _Progress) -> None:
        if now.is_solved and now.sample is not None:
            # Only all the rows can tell whether it is solved, or what is left to learn.
            self._rescore(now, None)
        size, (wrong, loss) = self.evaluator.size, now.champion.marks[0].tolist()
        mean_wrong = float(now.brood.marks[:, WRONG].sum()) / self.method.size
        hidden = int(np.count_nonzero(now.champion.population.alive))
        now.history.append([1 - wrong / size, 1 - mean_wrong / size, loss / size, hidden])

    def _prune(self, now: _Progress) -> None:
        """One attempt to solve it with a neuron fewer; when those keep failing, cut links."""
        living = np.flatnonzero(now.champion.population.alive[0])
        if not len(living) or now.failures >= _PRUNING_ATTEMPTS:
            now.champion, now.is_pruned = self._fewest_links(now.champion), True
            return
        population = now.champion.population.take([0] * self.method.size)
        slots, first_hidden = now.rng.permutation(living), 1 + self.method.inputs
        outputs = np.linspace(*self.transfer.levels, 3)
        for network, (links, alive) in enumerate(zip(*population, strict=True)):
            slot = slots[network % len(slots)]
            # The biases take over what the neuron gave when it was off, on, or half way.
            links[:, 0] += links[:, first_hidden + slot] * now.rng.choice(outputs)
            evolving.remove(links, alive, slot)
        brood = self.method.scored(population)
        for _ in range(_GENERATIONS_PER_ATTEMPT):
            if not brood.marks[:, WRONG].all():
                now.champion, now.failures = brood.take([brood.leader]), 0
                return
            brood = self.method.breed(brood, now.rng)
        now.failures += 1

    def _fewest_links(self, champion: Brood) -> Brood:
        """Cut each link, the weakest first, if the network stays right without it."""
        links = champion.population.weights[0]
        neurons, sources = np.nonzero(links[:, 1:])
        for at in np.argsort(np.abs(links[neurons, sources + 1]), kind="stable"):
            trial, neuron, source = champion.population.take([0]), neurons[at], sources[at] + 1
            cut = trial.weights[0, neuron]
            cut[0] += cut[source] * self.method.centres[source]
            cut[source] = 0
            scored = self.method.scored(trial)
            is_as_sure = not self.method.is_smooth or scored.costs[0] <= 1.01 * champion.costs[0]
            if is_as_sure and not scored.marks[0, WRONG]:
                champion = scored
        links, alive = champion.population.weights[0], champion.population.alive[0]
        for slot in np.flatnonzero(alive)[::-1]:
            if not links[:, 1 + self.method.inputs + slot].any():
                evolving.remove(links, alive, slot)
        return champion

    def _model(self, now: _Progress) -> EvolvedModel:
        weights, biases = now.champion.population.layers(self.method.width)
        weights[-1] = weights[-1] * self.evaluator.spreads
        biases[-1] = biases[-1] * self.evaluator.spreads + self.evaluator.centres
        model = EvolvedModel(
            scaler=self.scaler,
            weights=weights,
            biases=biases,
            transfer=self.transfer,
            reading="fires" if self.block.is_classic else "margin",
            cascade=True,
        )
        wrong, loss = now.champion.marks[0, [WRONG, LOSS]] / self.evaluator.size
        model.outputs = {
            "solved": now.is_solved,
            "generations": now.generation,
            "evaluations": now.evaluations,
            "hidden": sum(map(len, biases[:-1])),
            "connections": int(sum(map(np.count_nonzero, weights))),
            "right": float(1 - wrong),
            "loss": float(loss),
            "history": lambda: _history(now.history),
        }
        return model

    def _explain_failure(self, now: _Progress) -> None:
        """On measured data a few wrong rows are to be expected, and are no cause to warn."""
        if not (self.block.is_logic or self.block.is_classic) or not self.limit:
            if clash := contradictions(self.rows):
                self.context.note(clash)
            return
        message = f"not solved in {mlw.text.counted(now.generation, 'generation')}"
        if clash := contradictions(self.rows):
            self.context.warn(f"{message}: {clash}", "no learner can get them all right")
        elif self.block.is_classic and (wanted_outputs(self.rows)[self.is_all_zeros] > 0).any():
            message += (
                ": a row of all 0 should give 1, but neurons without a bias cannot fire on it"
            )
            self.context.warn(message, 'add a column of 1s, or use `method = "adaptive"`')
        else:
            self.context.warn(message, "allow more `generations` or `max_neurons`")


def _history(lines: list[list[float]]) -> mlw.Table:
    columns = dict(zip(_HISTORY, np.array(lines).T.copy(), strict=True))
    hidden = columns["hidden"].astype(np.int64)
    return mlw.Table({"generation": np.arange(len(lines)), **columns, "hidden": hidden})
