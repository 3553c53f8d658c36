"""The `hopfield_search` block."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import drawing
from mlw_neural.network import given_array

_MOST_SWEEPS = 100_000


@dataclass(frozen=True)
class Restart(mlw.Event):
    name = "net.restart"
    restart: int
    energy: float
    best: float


class HopfieldSearch(mlw.Block):
    """Looks for the state s of -1s and 1s with the least energy, -s'Ws/2 - b's.

    From each random start it flips one cell at a time while that lowers the energy.
    """

    outputs = {
        "state": "The best state found.",
        "energy": "Its energy.",
        "history": "A table: `restart`, the `energy` that it reached, and the `best` so far.",
    }

    weights: np.ndarray = Field(description="The square matrix W.")
    bias: float | list[float] = Field(0.0, description="The list b, or one number for every cell.")
    restarts: int = Field(100, ge=1, le=10_000_000, description="How many random starts to try.")

    def terms(self) -> tuple[Array, Array]:
        size = len(self.weights)
        what = f"a square matrix of numbers, {size} × {size}"
        weights = given_array(
            self.weights.tolist() if self.weights.dtype == object else self.weights,
            [(size, size)],
            what,
            "weights",
        )
        biases = [self.bias] * size if isinstance(self.bias, float) else self.bias
        return weights, given_array(
            biases, [(size,)], mlw.text.counted(size, "bias", "biases"), "bias"
        )

    def check(self, checker: mlw.Checker) -> None:
        self.terms()

    def run(self, context: mlw.Context) -> mlw.Result:
        from mlw_neural.memories.kernels import settle

        weights, bias = self.terms()
        # Only W's symmetric part counts, and its diagonal adds the same to every state.
        links, constant = np.ascontiguousarray(weights + weights.T) / 2, -weights.trace() / 2
        np.fill_diagonal(links, 0)
        tie = 1e-13 * float((np.abs(links).sum(axis=1) + np.abs(bias)).max())
        best, least, energies = bias, np.inf, []
        with mlw.learning.one_blas_thread():
            for restart in range(1, self.restarts + 1):
                state = np.where(context.rng.random(len(bias)) < 0.5, -1.0, 1.0)
                fields, order = links @ state + bias, context.rng.permutation(len(bias))
                settle(links, fields, state, order, tie, False, _MOST_SWEEPS)
                energies.append(float(constant - state @ (links @ state / 2 + bias)))
                if energies[-1] < least:
                    best, least = state, energies[-1]
                context.emit(Restart(restart, energies[-1], least))
                if context.step(restart, self.restarts, "restarts", f"best {least:.6g}"):
                    break
        history = {
            "restart": np.arange(1, len(energies) + 1),
            "energy": np.array(energies),
            "best": np.minimum.accumulate(energies),
        }
        state = best.astype(np.int64)
        return mlw.Result({"state": state, "energy": least, "history": mlw.Table(history)})

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        energies = result["history"].values("energy")
        found = f"{np.isclose(energies, result['energy'], 1e-12, 0).sum():,} of {len(energies):,}"
        facts = {"energy": result["energy"], "state": result["state"]}
        yield mlw.Facts(facts | {"starts that reached it": found})

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        return drawing.curve(result["history"], "Energy", "energy", "best", "energy")
