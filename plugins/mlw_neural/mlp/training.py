"""Training an `mlp`: its defaults, its epochs, and when they end."""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, pairwise

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import activation
from mlw_neural.learning import Watch, contradictions, divergence, relative
from mlw_neural.mlp import failures, kernels as backpropagation, tuning
from mlw_neural.mlp.options import MlpModel, MlpOptions
from mlw_neural.network import TAIL, compress_tails

_UPDATES = 6_000
_FEWEST_EPOCHS, _MOST_EPOCHS, _MOST_EPOCHS_WITH_UNTIL = 20, 2_000, 100_000
_EXPLODED, _WORSENED = 1e8, 10.0
"""How many times the first loss means divergence: in any epoch, and at the end."""
_MEASURED_AT_ONCE = 256
_FOLDS, _ENOUGH_HELD_OUT = 5, 1_000
_TRIAL_SHARE, _TRIAL_STAGES = 0.25, 8
"""A trial has this share of the epochs, and its rate falls in so many steps."""
_ROWS_THAT_NEED_NO_DECAY = 50
"""For each weight."""
_CLEARLY_LESS = 0.7
"""Plain tails risk wild answers, so they are kept only if the held-out loss falls this far."""
_IDLE = 1e-6
"""An input that stays this near 0 comes from a constant column."""


@dataclass
class _Progress:
    """All that changes in training, and so all that a checkpoint holds."""

    rng: np.random.Generator
    state: Array
    losses: list[float]
    """From epoch 0, which is before any learning."""
    held_out_losses: list[float] = field(default_factory=list)
    best: Array | None = None
    best_epoch: int = 0
    stopped_by: str | None = None
    seconds: float = 0.0
    l2: float | None = None
    """The decay that held-out rows chose, if they did."""
    compresses_tails: bool = False


class Descent:
    def __init__(
        self, mlp: MlpOptions, rows: mlw.Rows, weights: Array, rng: np.random.Generator
    ) -> None:
        self.mlp, self.rows, self.rng = mlp, rows, rng
        self.context = mlw.current_context()
        self.scaler, self.inputs = mlp.encoded(rows, np.float32)
        mlp.reserve(len(self.scaler.names))
        self.given = mlp.given(self.scaler.names)
        self.sizes = np.array(mlp.sizes(len(self.scaler.names)))
        self.reach = np.maximum(self.inputs.max(axis=0), -self.inputs.min(axis=0))
        """How far from 0 each input goes."""
        self.regress = rows.schema.task == "regress"
        self.centre, self.spread = 0.0, 1.0
        if self.regress and mlp.scale and not any(self.given):
            self.centre, self.spread = float(rows.y.mean()), float(rows.y.std()) or 1.0
        with np.errstate(all="ignore"):
            self.targets = ((rows.y - self.centre) / self.spread).astype(np.float32)
        self.variance = (float(rows.y.var()) if self.regress else 0.0) or 1.0
        self.weights = relative(weights).astype(np.float32)
        self.taught, self.held_out = self._split()
        self.transfer = activation.address_of(mlp.transfer, np.float32)

        count = len(self.taught)
        self.least_l2 = min(3e-4, 0.3 / count)
        usual = min(256, max(32, count // 256))
        self.batch = count if mlp.batch == "all" else min(count, mlp.batch or usual)
        self.batches = math.ceil(count / self.batch)
        self.limit = min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, _UPDATES // self.batches))
        if mlp.epochs is not None:
            self.limit = mlp.epochs
        self.horizon = self.limit
        """The epochs over which the default rate falls."""
        if mlp.until and mlp.epochs is None:
            self.limit = min(_MOST_EPOCHS_WITH_UNTIL, 100 * self.limit)
        self.is_weight = np.zeros(sum((i + 1) * u for i, u in pairwise(self.sizes)), np.float32)
        for layer in self._layers(self.is_weight):
            layer[:-1] = 1

    def run(self) -> MlpModel:
        context = self.context
        with mlw.learning.one_blas_thread():
            resumed = context.resumed()
            now = _Progress(**resumed) if resumed else self._start()
            if resumed and now.compresses_tails:
                compress_tails(self.inputs)
            if not resumed and self.mlp.tunes_itself and context.stopping:
                # The trials were cut short. With no checkpoint, a resumed run repeats them.
                return self._finish(now)
            watch = Watch(self.mlp.until, self.limit, now.seconds)
            while not now.stopped_by:
                self._advance(now, watch)
                if watch.step(
                    len(now.losses) - 1,
                    bool(now.stopped_by),
                    lambda: vars(now) | {"seconds": watch.seconds},
                ):
                    break
            return self._finish(now)

    def _l2(self, now: _Progress) -> float:
        """If it is neither given nor tuned, it is a prior, which counts for less with more rows.

        A regression on many inputs can learn its noise, so there it also follows the loss. That
        part is phased in, to let the network find its shape first.
        """
        if now.l2 is not None:
            return now.l2
        mlp, count, epoch, last_loss = self.mlp, len(self.taught), len(now.losses), now.losses[-1]
        if mlp.l2 is not None or mlp.optimizer == "sgd" or (mlp.until and "loss" in mlp.until.uses):
            return mlp.l2 or 0.0
        noise = min(1.0, last_loss / self.variance) * min(1.0, epoch / self.horizon)
        freedom = min(30, (self.sizes[0] ** 2 - 1) / 4) if self.regress else 0
        return float(self.least_l2 + min(0.2, freedom / count) * noise)

    def _rate(self, epoch: int) -> float:
        if self.mlp.rate:
            return self.mlp.rate
        # Wide layers and small batches need smaller steps, most of all on an unbounded error.
        fullness = 1 if self.batches == 1 else min(1, self.batch / 32)
        first = 0.01 * fullness**0.5
        if self.mlp.optimizer == "sgd":
            first = 0.02 * fullness if self.regress else 0.05 * fullness**0.75
        first *= min(1, 64 / self.sizes[1:].max()) ** 0.5
        floor = 0.1 if self.limit > self.horizon else 0
        return float(first * max(floor, 1 - (epoch - 1) / max(1, self.horizon)))

    def _split(self) -> tuple[Array, Array]:
        """The rows to learn from, and those held out, which are spread evenly over the targets."""
        count, share = len(self.rows), self.mlp.validation
        is_held = np.zeros(count, bool)
        if share and count > 1:
            held = min(count - 1, max(1, round(share * count)))
            by_target = np.lexsort((self.rng.random(count), self.targets))
            is_held[by_target[((np.arange(held) + 0.5) * count / held).astype(int)]] = True
        return np.flatnonzero(~is_held), np.flatnonzero(is_held)

    def _layers(self, parameters: Array) -> list[Array]:
        """Views of each layer's weights, with its biases as a last row."""
        shapes = [(inputs + 1, units) for inputs, units in pairwise(self.sizes)]
        parts = np.split(parameters, np.cumsum([rows * units for rows, units in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _first_state(self) -> Array:
        state = np.zeros((3, len(self.is_weight)), np.float32)
        weights, biases = self.given
        for at, layer in enumerate(self._layers(state[0])):
            # LeCun's bound gives sums a variance of 1. Random biases spread the hidden units'
            # boundaries over the rows, which would otherwise all pass through their centre.
            is_hidden = at < len(self.sizes) - 2
            bound = math.sqrt(3 / self.sizes[at] if is_hidden else 3 / sum(layer.shape))
            if weights:
                layer[:-1] = weights[at]
            else:
                drawn = layer if is_hidden else layer[:-1]
                drawn[:] = self.rng.uniform(-bound, bound, drawn.shape)
            if biases:
                layer[-1] = biases[at]
        if not weights:
            # Nothing would correct the random weights of an input that is 0 in every row.
            self._layers(state[0])[0][:-1][self.reach < _IDLE] = 0
        return state

    def _start(self) -> _Progress:
        state = self._first_state()
        now = _Progress(self.rng, state, [self._loss(state, self.taught)])
        if not math.isfinite(now.losses[0]):
            hint = "use smaller numbers" if self.mlp.scale else "leave out `scale = false`"
            raise mlw.Problem("the network's sums overflow before it has learned anything", hint)
        if self.mlp.tunes_itself:
            now.state = self._best_start(state)
            is_large = len(self.taught) > _ROWS_THAT_NEED_NO_DECAY * len(self.is_weight)
            if not (is_large or self.is_rule_table):
                self._cross_validate(now)
            now.losses = [self._loss(now.state, self.taught)]
        self._validate(now)
        now.stopped_by = None if self.limit else "epochs"
        return now

    def _best_start(self, first: Array) -> Array:
        """A narrow network often ends in a poor minimum, which depends on its first weights."""
        count = tuning.starts_for(self.sizes[1:-1].tolist())

        def loss_from(start: Array) -> float:
            state = self._trial(start, self.taught, self.least_l2, _UPDATES)
            return float(np.nan_to_num(self._loss(state, self.taught), nan=np.inf))

        others = (self._first_state() for _ in range(count - 1))
        return min(chain([first], others), key=loss_from) if count > 1 else first

    def _cross_validate(self, now: _Progress) -> None:
        """Settle the decay, and whether the tails of the inputs are compressed."""
        folds = mlw.learning.held_out_folds(self.targets, _FOLDS, _ENOUGH_HELD_OUT, self.rng)

        @cache
        def held_out_loss(l2: float) -> float:
            return sum(
                self._loss(self._trial(now.state, self.taught[~held], l2), self.taught[held])
                for held in folds
            )

        first = tuning.first_decay(len(self.taught))
        if self.mlp.scale and self.reach.max() > TAIL:
            as_they_are = held_out_loss.__wrapped__(first)
            compress_tails(self.inputs)
            now.compresses_tails = not as_they_are < _CLEARLY_LESS * held_out_loss(first)
            if not now.compresses_tails:
                self.inputs = self.scaler.transform(self.rows, np.float32)
                held_out_loss.cache_clear()
        now.l2 = tuning.best_decay(held_out_loss, first, self.least_l2)

    def _trial(self, start: Array, rows: Array, l2: float, longest: float = math.inf) -> Array:
        """The state after a short training, with many epochs in each call of the kernel.

        It is a share of the full training or, if that is fewer updates, of `longest`.
        """
        state, steps, batch = start.copy(), 0, min(self.batch, len(rows))
        in_full = min(longest, self.limit * len(self.taught) / batch)
        updates = math.ceil(_TRIAL_SHARE * in_full / _TRIAL_STAGES)
        epochs = math.ceil(updates * batch / len(rows))
        for stage in range(_TRIAL_STAGES):
            if self.context.stopping:
                break
            order = self.rng.permuted(np.tile(rows, (epochs, 1)), axis=1).ravel()[: updates * batch]
            rate = self._rate(1) * (1 - stage / _TRIAL_STAGES)
            self._pass(state, order, batch, rate, l2, steps)
            steps += updates
        return state

    @cached_property
    def is_rule_table(self) -> bool:
        return tuning.is_rule_table(self.rows)

    def _pass(
        self, state: Array, order: Array, batch: int, rate: float, l2: float, steps: int
    ) -> float:
        """The mean loss, in the target's own units."""
        total = backpropagation.epoch(
            state,
            self.sizes,
            self.transfer,
            self.inputs,
            self.targets,
            self.weights,
            self.regress,
            order,
            batch,
            self.is_weight * l2,
            self.mlp.optimizer == "adam",
            rate,
            self.mlp.momentum,
            steps,
        )
        return total * self.spread * self.spread / (float(self.weights[order].sum()) or 1)

    def _loss(self, state: Array, rows: Array) -> float:
        return self._pass(state, rows, _MEASURED_AT_ONCE, 0.0, 0.0, 0)

    def _advance(self, now: _Progress, watch: Watch) -> None:
        epoch, order = len(now.losses), self.mlp.order(self.taught, now.rng)
        steps = (epoch - 1) * self.batches
        loss = self._pass(now.state, order, self.batch, self._rate(epoch), self._l2(now), steps)
        self._require_sane(now, epoch, loss, _EXPLODED)
        if watch.is_met(epoch, loss):
            # That loss was gathered while the weights changed. The network as it is must pass too.
            loss = self._loss(now.state, self.taught)
            now.stopped_by = "until" if watch.is_met(epoch, loss) else None
        now.losses.append(loss)
        self._validate(now)
        if now.best is not None and epoch - now.best_epoch >= self.mlp.patience:
            now.stopped_by = now.stopped_by or "validation"
        if epoch >= self.limit:
            now.stopped_by = now.stopped_by or "epochs"
        watch.announce(epoch, loss)

    def _validate(self, now: _Progress) -> None:
        if len(self.held_out):
            losses = now.held_out_losses
            losses.append(self._loss(now.state, self.held_out))
            if now.best is None or losses[-1] < losses[now.best_epoch]:
                now.best, now.best_epoch = now.state[:1].copy(), len(losses) - 1

    def _require_sane(self, now: _Progress, epoch: int, loss: float, growth: float) -> None:
        is_bounded = loss <= growth * max(now.losses[0], self.variance)
        if not (is_bounded and np.isfinite(now.state).all()):
            raise divergence(epoch, self._rate(1), self.mlp.scale)

    def _finish(self, now: _Progress) -> MlpModel:
        epochs, losses = len(now.losses) - 1, [*now.losses[:-1], self._loss(now.state, self.taught)]
        kept = now.state if now.best is None else now.best
        loss = losses[-1] if now.best is None else self._loss(kept, self.taught)
        self._require_sane(now, epochs, losses[-1], _WORSENED if now.stopped_by else _EXPLODED)
        layers = self._layers(kept[0].astype(np.float64))
        layers[-1] *= self.spread
        layers[-1][-1] += self.centre
        weights, biases = [layer[:-1] for layer in layers], [layer[-1] for layer in layers]
        if not epochs:
            # In float32 the given numbers would be rounded, which a step unit could notice.
            weights, biases = self.given[0] or weights, self.given[1] or biases
        transfer = self.mlp.transfer
        model = MlpModel(
            scaler=self.scaler,
            weights=weights,
            biases=biases,
            transfer=transfer,
            reading="odds",
            compresses_tails=now.compresses_tails,
        )
        history = {"epoch": np.arange(epochs + 1), "loss": np.array(losses)}
        if now.held_out_losses:
            history["validation_loss"] = np.array(now.held_out_losses)
        model.outputs = {
            "epochs": epochs,
            "loss": loss,
            "stopped_by": now.stopped_by or "request",
            "weights": lambda: mlw.values.from_python(weights),
            "biases": lambda: mlw.values.from_python(biases),
            "history": lambda: mlw.Table(history),
        }
        if epochs and now.stopped_by and not self.context.inner:
            self._remark(now, model)
        return model

    def _remark(self, now: _Progress, model: MlpModel) -> None:
        loss = model.outputs["loss"]
        if now.l2 is not None:
            self.context.note(f"chose `l2 = {now.l2:.2g}` on held-out rows")
        if now.best is not None:
            self.context.note(f"kept epoch {now.best_epoch:,}, with the lowest validation loss")
        if loss > 1.01 * now.losses[0]:
            message = f"training diverged: the loss rose from {now.losses[0]:.3g} to {loss:.3g}"
            self.context.warn(message, "try a lower `rate`", at="rate")
        elif self.mlp.until and now.stopped_by == "epochs":
            message = f"`until` was not met in {mlw.text.counted(self.limit, 'epoch')}"
            hint = contradictions(self.rows) or "allow more `epochs` or `hidden` units"
            self.context.warn(message, hint, at="until")
        else:
            if clash := contradictions(self.rows):
                self.context.note(clash)
            is_by_heart = self.is_rule_table and not (clash or self.regress or self.mlp.validation)
            self._warn_of_failure(model, is_by_heart and now.stopped_by == "epochs")

    def _warn_of_failure(self, model: MlpModel, is_by_heart: bool) -> None:
        hint = "try more `hidden` units"
        if not self.mlp.tunes_itself:
            hint += " or `epochs`, or leave out the options of training, which then tunes itself"
        taught = self.rows.y[self.taught], self.weights[self.taught]
        if is_by_heart and (message := failures.wrong_rows(model, self.rows)):
            self.context.warn(message, hint)
        elif failures.learned_nothing(model.outputs["loss"], *taught, self.regress):
            message = "the network learned nothing: it does no better than one answer for all rows"
            self.context.warn(message, f"the features may not tell the target; if they do, {hint}")
