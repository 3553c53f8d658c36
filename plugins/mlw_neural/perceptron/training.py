"""Training a `perceptron`: its epochs, the best weights seen, and the trace."""

from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import activation
from mlw_neural.drawing import output_names
from mlw_neural.learning import Watch, contradictions, divergence, relative
from mlw_neural.perceptron import kernels as rules
from mlw_neural.perceptron.options import PerceptronModel, PerceptronOptions
from mlw_neural.transfers import Linear

_RULES = {"perceptron": rules.PERCEPTRON, "delta": rules.DELTA, "hebb": rules.HEBB}
_ROW_VISITS, _FEWEST_EPOCHS, _MOST_EPOCHS = 2_000_000, 20, 1_000
_MOST_TRACED_NUMBERS = 2_000_000
_SPARSE = 3
"""With more inputs than this for each feature, only the one that a row sets is held."""
_EXPLODED = 1e4
_PATIENCE, _GAIN = 10, 1e-4
"""The delta rule has settled after so many epochs that lower the loss by less than this share."""


class Corrections:
    def __init__(self, block: PerceptronOptions, rows: mlw.Rows, weights: Array) -> None:
        self.block, self.rows, self.context = block, rows, mlw.current_context()
        self.scaler = block.scaler(rows)
        if len(self.scaler.names) > _SPARSE * len(rows.schema.features):
            columns, self.inputs = self.scaler.sparse(rows)
        else:
            columns, self.inputs = np.empty((len(rows), 0), np.uint32), self.scaler.transform(rows)
        self.weights = block.first_weights(self.scaler.names)
        self.row_weights = relative(weights)
        self.rule, self.regress = block.chosen_rule, block.regresses
        transfer = block.chosen_transfer
        if self.rule == "delta" and not transfer.has_slope:
            # Widrow and Hoff's Adaline: the sum learns, and the threshold comes after.
            transfer = Linear()
        off, on = (-1, 1) if self.regress else transfer.levels
        data = self.inputs, columns, rows.y.astype(np.float64), self.row_weights, self.regress
        self.problem = activation.address_of(transfer), (float(off), float(on)), *data
        self.batch = len(rows) if block.batch == "all" else min(block.batch, len(rows))
        usual = min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, _ROW_VISITS // len(rows)))
        usual = 1 if self.rule == "hebb" else usual
        self.limit = usual if block.epochs is None else block.epochs
        self.rate = block.rate or (self._stable_rate() if self.rule == "delta" else 1.0)
        width = len(rules.LOGGED) + self.weights.shape[1]
        self.is_traced = block.trace and not self.context.inner
        self.log = np.empty((_MOST_TRACED_NUMBERS // width if self.is_traced else 0, width))
        self.history: list[tuple[float, int, int]] = []
        """The loss, the errors and the updates of each epoch, from epoch 0."""

    def run(self, rng: np.random.Generator) -> PerceptronModel:
        watch, everyone = Watch(self.block.until, self.limit), np.arange(len(self.rows))
        self._record(0)
        best, kept, logged = (np.inf, np.inf, 0), self.weights.copy(), 0
        lowest, gained_at, epoch, is_done, is_cut = np.inf, 0, 0, False, False
        while epoch < self.limit and not (is_done or is_cut):
            epoch += 1
            how = _RULES[self.rule], self.rate, self.batch, self.log[logged:]
            order = self.block.order(everyone, rng)
            updates = rules.epoch(self.weights, *self.problem, order, *how)
            logged += updates
            wrong, loss = self._record(updates)
            if (wrong, loss) <= best[:2]:
                best, kept = (wrong, loss, epoch), self.weights.copy()
            if loss < lowest * (1 - _GAIN):
                lowest, gained_at = loss, epoch
            if self.rule == "delta":
                is_done = epoch - gained_at >= _PATIENCE and not self.block.until
            else:
                is_done = self.rule == "perceptron" and not wrong
            watch.announce(epoch, loss)
            is_cut = watch.step(epoch, watch.is_met(epoch, loss))
        if self.rule == "delta" and self._is_diverging():
            raise divergence(epoch, self.rate, self.block.scale)
        model = self._model(kept, best[2], is_settled=is_done or is_cut)
        if epoch and not (model.outputs["converged"] or is_cut or self.context.inner):
            self._explain_failure(model.outputs.get("errors", 0))
        return model

    def _stable_rate(self) -> float:
        """No row or batch overshoots, and the weights jitter little about the best ones."""
        lengths = (1 + np.einsum("ij,ij->i", self.inputs, self.inputs)) * self.row_weights
        rows_averaged = max(self.batch, 10, min(len(lengths) / 8, 500))
        return float(min(1 / lengths.max(), 1 / (rows_averaged * lengths.mean())))

    def _scale(self) -> float:
        """The loss of weights that are all 0."""
        return float(np.square(self.rows.y).mean()) if self.regress else 1.0

    def _is_diverging(self) -> bool:
        """Whether the loss ended far above where it began, or above it and rising every epoch."""
        losses = np.array([loss for loss, _, _ in self.history])
        is_rising = len(losses) > _PATIENCE and (np.diff(losses[-_PATIENCE:]) > 0).all()
        return bool(losses[-1] > (losses[0] if is_rising else 2 * max(losses[0], self._scale())))

    def _record(self, updates: int) -> tuple[float, float]:
        """The share of the rows that are wrong, and the loss."""
        errors, wrong, squares = rules.measure(self.weights, *self.problem)
        loss = squares if self.rule == "delta" else wrong
        self.history.append((loss, errors, updates))
        first = self.history[0][0]
        is_bounded = loss <= _EXPLODED * first or loss <= _EXPLODED * self._scale()
        if not (is_bounded and np.isfinite(self.weights).all()):
            raise divergence(len(self.history) - 1, self.rate, self.block.scale)
        return wrong, loss

    def _model(self, kept: Array, kept_epoch: int, is_settled: bool) -> PerceptronModel:
        weights, biases = kept[:, :-1].T.copy(), kept[:, -1].copy()
        model = PerceptronModel(
            scaler=self.scaler,
            weights=[weights],
            biases=[biases],
            transfer=self.block.chosen_transfer,
            reading="transfer",
        )
        losses, errors, updates = map(np.array, zip(*self.history, strict=True))
        history = {"epoch": np.arange(len(losses)), "loss": losses}
        model.outputs = {
            "converged": is_settled if self.regress else not errors[kept_epoch],
            "epochs": len(losses) - 1,
            "loss": float(losses[kept_epoch]),
            "weights": weights if len(biases) > 1 else weights[:, 0],
            "bias": biases if len(biases) > 1 else float(biases[0]),
            "history": lambda: mlw.Table(history | {"updates": updates}),
        }
        if not self.regress:
            model.outputs["errors"], history["errors"] = int(errors[kept_epoch]), errors
        if self.is_traced:
            model.outputs["steps"] = self._steps(updates)
        return model

    def _steps(self, updates: Array) -> mlw.Table:
        log = self.log[: updates.sum()]
        if len(log) < updates.sum():
            self.context.note(f"the trace has the first {len(log):,} of {updates.sum():,} updates")
        columns: dict[str, Any] = {"epoch": updates.cumsum().searchsorted(range(len(log)), "right")}
        names = [*rules.LOGGED, *(f"w_{name}" for name in self.scaler.names), "bias"]
        columns |= dict(zip(names, log.T.copy(), strict=True))
        columns["row"] = self.rows.numbers[columns["row"].astype(int)]
        columns["unit"] = np.array(output_names(self.rows.schema))[columns["unit"].astype(int)]
        if len(self.weights) == 1:
            del columns["unit"]
        return mlw.Table(columns)

    def _explain_failure(self, errors: int) -> None:
        epochs = mlw.text.counted(len(self.history) - 1, "epoch")
        if self.regress:
            self.context.warn(f"the loss was still falling after {epochs}", "allow more `epochs`")
            return
        message = (
            f"did not converge: {errors:,} of {len(self.rows):,} rows are wrong after {epochs}"
        )
        hint = "an `mlp` or `neuroevolution` can draw boundaries that are not straight"
        if self.rule != "perceptron":
            hint = f'`rule = "perceptron"` finds a straight boundary if there is one; {hint}'
        elif self.block.epochs is not None:
            hint = f"allow more `epochs`; {hint}"
        cause = "the classes may not be linearly separable"
        if clash := contradictions(self.rows):
            cause = f"the classes are not linearly separable, and {clash}"
            hint = "no learner gets all of those right, but an `mlp` may do better on the others"
        self.context.warn(f"{message}; {cause}", hint)
