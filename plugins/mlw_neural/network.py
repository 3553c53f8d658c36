"""A finished feed-forward network, and how it answers."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.learning import Learned

Reading = Literal["odds", "margin", "fires", "transfer"]
"""What the last layer's sums mean for classes: log odds; estimates of 1 for the right class and
-1 for the others; only whether they are above 0; or the same after the transfer function."""
_CELLS_AT_ONCE = 1 << 18
TAIL = 3.0


def units_for(target: mlw.Variable) -> int:
    """Two classes, like a number, need one output unit; more need one each."""
    return len(target.categories) if len(target.categories) > 2 else 1


def wanted_outputs(rows: mlw.Rows) -> Array:
    """Of shape (rows, output units): 1 or -1 for classes, else the target's value."""
    parts = []
    for target in rows.schema.targets:
        values, units = rows.column(target)[:, None], units_for(target)
        mlw.reserve(8 * len(rows) * units, f"{units:,} outputs for each row", at="target")
        marked = np.arange(units) if units > 1 else 1
        parts.append(np.where(values == marked, 1.0, -1.0) if target.categorical else values)
    return np.hstack(parts)


def compress_tails(inputs: Array) -> None:
    """In place: past `TAIL` standard deviations, an input grows only as the logarithm.

    So a few far-out rows neither steer training nor get wild answers.
    """
    for start in range(0, inputs.size, _CELLS_AT_ONCE):
        cells = inputs.reshape(-1)[start : start + _CELLS_AT_ONCE]
        far = np.flatnonzero(np.abs(cells) > TAIL)
        cells[far] = np.copysign(TAIL + np.log1p(np.abs(cells[far]) - TAIL), cells[far])


@dataclass(kw_only=True)
class FeedForward(Learned):
    formats = ("python", "dot")

    scaler: mlw.Scaler
    weights: list[Array]
    """For each layer, its inputs by its units."""
    biases: list[Array]
    transfer: mlw.Transfer
    """That of the hidden units."""
    reading: Reading
    cascade: bool = False
    """Whether a layer's inputs are the features and all earlier layers, not just the last."""
    compresses_tails: bool = False

    def sums(self, rows: mlw.Rows) -> Array:
        """Those of the last layer, of shape (rows, output units)."""
        found = np.empty((len(rows), len(self.biases[-1])))
        step = max(64, _CELLS_AT_ONCE // max(max(layer.shape) for layer in self.weights))
        with mlw.learning.one_blas_thread(), np.errstate(all="ignore"):
            for start in range(0, len(rows), step):
                part = rows.take(np.arange(start, min(start + step, len(rows))))
                fed = self.scaler.transform(part)
                if self.compresses_tails:
                    compress_tails(fed)
                for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
                    outputs = self._transferred(fed @ weights + biases)
                    fed = np.hstack([fed, outputs]) if self.cascade else outputs
                found[start : start + step] = fed @ self.weights[-1] + self.biases[-1]
        return found

    def predict(self, rows: mlw.Rows) -> Array | list[Array]:
        targets = rows.schema.targets
        parts = np.split(self.sums(rows), np.cumsum([units_for(t) for t in targets])[:-1], axis=1)
        answers = [self._answers(*pair) for pair in zip(targets, parts, strict=True)]
        return answers if len(answers) > 1 else answers[0]

    def probabilities(self, rows: mlw.Rows) -> Array | None:
        if self.reading not in ("odds", "margin"):
            return None
        sums = self.sums(rows)
        if sums.shape[1] == 1:
            other = np.zeros_like(sums) if self.reading == "odds" else -sums
            sums = np.hstack([other, sums])[:, : len(rows.schema.target.categories)]
        if self.reading == "odds":
            shares = np.exp(sums - sums.max(axis=1, keepdims=True))
        else:
            # A softened (1 + sum) / 2, which keeps the order of sums that are past the margin.
            shares = np.logaddexp(0, 8 * np.maximum(1 + sums, -50))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def fits(self, schema: mlw.Schema) -> bool:
        width = len(self.scaler.names)
        for weights, biases in zip(self.weights, self.biases, strict=True):
            if not (
                mlw.is_floats(weights, width, len(biases)) and mlw.is_floats(biases, len(biases))
            ):
                return False
            width = len(biases) + (width if self.cascade else 0)
        return (
            isinstance(self.transfer, mlw.Transfer)
            and self.reading in get_args(Reading)
            and len(self.biases[-1]) == sum(map(units_for, schema.targets)) > 0
            and self.scaler.fits(schema)
        )

    def _transferred(self, sums: Array) -> Array:
        from mlw_neural.activation import apply

        return apply(self.transfer, sums)

    def _answers(self, target: mlw.Variable, sums: Array) -> Array:
        outputs, threshold = sums, 0.0
        if self.reading == "transfer":
            outputs, threshold = self._transferred(sums), sum(self.transfer.levels) / 2
        if not target.categorical:
            return outputs[:, 0]
        if sums.shape[1] == 1:
            return ((outputs[:, 0] > threshold) & (len(target.categories) > 1)).astype(np.int64)
        # Among units with equal outputs, the largest sum wins.
        is_top = outputs == outputs.max(axis=1, keepdims=True)
        return np.asarray(np.where(is_top, sums, -np.inf).argmax(axis=1))


def given_array(values: object, shapes: list[tuple[int, ...]], what: str, *at: str | int) -> Array:
    """Numbers written in the workflow, which must have one of the shapes. Gives the first."""
    try:
        array = np.array(values, np.float64)
    except (ValueError, TypeError):
        raise mlw.Problem(f"expected {what}, in rows of one length", at=at) from None
    if array.shape not in shapes:
        found = " × ".join(map(str, array.shape)) or "one number"
        raise mlw.Problem(f"the wrong shape: expected {what}, but this is {found}", at=at)
    if not (np.abs(array) < 1e30).all():
        raise mlw.Problem("a number here is missing or too large", at=at)
    return array.reshape(shapes[0])


def described_inputs(names: list[str]) -> str:
    listed = ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
    return f"{mlw.text.counted(len(names), 'input')} ({listed})"
