"""What the networks that learn from a table have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array

MOST_STEPS = 10**9
"""The limit of any count of epochs, generations or restarts."""


@dataclass(frozen=True)
class Epoch(mlw.Event):
    name = "net.epoch"
    epoch: int
    loss: float


@dataclass(kw_only=True)
class Learned(mlw.Model):
    """A model that brings the outputs of its training, which are not saved with it."""

    def __post_init__(self) -> None:
        self.outputs: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """scikit-learn pickles fitted estimators, which lazy outputs would prevent."""
        return vars(self) | {"outputs": {}}


class NetworkLearner(mlw.Learner):
    releases_gil = True

    scale: bool = Field(
        True, description="Standardise numbers, except columns of only 0 and 1, or -1 and 1."
    )

    def outputs_of(self, model: Learned, rows: mlw.Rows) -> dict[str, Any]:
        return model.outputs

    def scaler(self, rows: mlw.Rows) -> mlw.Scaler:
        with np.errstate(all="ignore"):
            scaler = mlw.Scaler.fit(rows, self.scale)
        if not scaler.names:
            raise mlw.Problem("no feature has a value in the rows to learn from", at="data")
        return scaler

    def encoded(self, rows: mlw.Rows, dtype: type[np.floating]) -> tuple[mlw.Scaler, Array]:
        scaler = self.scaler(rows)
        with np.errstate(all="ignore"):
            inputs = scaler.transform(rows, dtype)
        is_sound = np.isfinite([inputs.min(axis=0), inputs.max(axis=0)]).all(axis=0)
        if not is_sound.all():
            name = scaler.names[is_sound.argmin()]
            hint = "divide it by a constant with `derive`"
            raise mlw.Problem(f'the numbers in "{name}" are too large for a network', hint)
        return scaler, inputs


class EpochLearner(NetworkLearner):
    """Learns by passing over its rows again and again."""

    formula_names = ("epoch", "loss", "seconds")

    until: mlw.Formula | None = Field(
        None, description="A condition to stop at, on `epoch`, `loss` and `seconds`."
    )
    shuffle: bool = Field(True, description="Take the rows in a new order in each epoch.")

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        if self.until:
            names = dict.fromkeys(self.formula_names, mlw.Batch(np.empty(0)))
            checker.formula(self.until, names, "holds")

    def is_repeatable(self) -> bool:
        return not (self.until and "seconds" in self.until.uses)

    def order(self, rows: Array, rng: np.random.Generator) -> Array:
        return rng.permutation(rows) if self.shuffle else rows


class Watch:
    """Tells the run of each epoch, and tests `until`."""

    def __init__(self, until: mlw.Formula | None, limit: int, seconds: float = 0.0) -> None:
        self.context = mlw.current_context()
        self.until = until
        self.limit = limit
        self.note = ""
        self._started = time.monotonic() - seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def is_met(self, epoch: int, loss: float) -> bool:
        if not self.until:
            return False
        now = {"epoch": epoch, "loss": loss, "seconds": self.seconds}
        names = {name: mlw.Batch(np.array([value], float)) for name, value in now.items()}
        return bool(self.until.holds(names)[0])

    def announce(self, epoch: int, loss: float) -> None:
        if self.context.listening:
            self.context.emit(Epoch(epoch, loss))
            self.note = f"loss {loss:.4g}"

    def step(self, epoch: int, last: bool, state: Callable[[], Any] | None = None) -> bool:
        """Whether to end before the limit."""
        return self.context.step(
            epoch, self.limit, "epochs", self.note, state=state, last=last
        ) and (last or epoch < self.limit)


def relative(weights: Array) -> Array:
    """Row weights with a mean of 1, so that their scale does not act as a learning rate."""
    return np.asarray(weights / weights.mean(), np.float64)


def divergence(epoch: int, rate: float, scaled: bool) -> mlw.Problem:
    return mlw.Problem(
        f"training diverged in epoch {epoch:,}: the loss grows, because `rate` is too high",
        f"try a `rate` well below {rate:.3g}" + ("" if scaled else ", or `scale = true`"),
        at="rate",
    )


def contradictions(rows: mlw.Rows) -> str | None:
    """Says how many rows share all their features with a row of another class, if any do."""
    if rows.schema.task != "classify":
        return None
    frame, schema = rows.table.frame, rows.schema
    features, targets = (
        frame[[variable.name for variable in group]].hash_rows().to_numpy()
        for group in (schema.features, schema.targets)
    )
    _, firsts, groups = np.unique(features, return_index=True, return_inverse=True)
    is_mixed = np.bincount(groups, targets != targets[firsts][groups]) > 0
    clashes = int(is_mixed[groups].sum())
    if not clashes:
        return None
    return f"{clashes:,} rows contradict each other, with the same features but different targets"
