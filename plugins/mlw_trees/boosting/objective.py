"""A loss, with the target on the scale that the kernels work in."""

from dataclasses import dataclass

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting.layout import LOGISTIC, POISSON, QUANTILE, SOFTMAX, SQUARED

_LINKS: dict[int, mlw.Link] = {POISSON: "exp", LOGISTIC: "logistic", SOFTMAX: "softmax"}
_NUMBER_LOSSES = {
    "squared": SQUARED,
    "absolute": QUANTILE,
    "quantile": QUANTILE,
    "poisson": POISSON,
}


@dataclass
class Objective:
    loss: int
    quantile: float
    y: Array
    scores: int = 1
    shift: float = 0.0
    scale: float = 1.0
    """A raw score is `shift` plus `scale` times that of the kernels."""

    @classmethod
    def of(cls, rows: mlw.Rows, name: str, quantile: float) -> "Objective":
        y, classes = rows.y.astype(float), len(rows.schema.target.categories)
        if classes:
            return cls(LOGISTIC, 0.0, y) if classes == 2 else cls(SOFTMAX, 0.0, y, classes)
        if name == "poisson":
            mean = float(y.mean()) or 1.0
            return cls(POISSON, 0.0, y / mean, shift=np.log(mean))
        mean = float(y.mean())
        spread = float(np.abs(y - mean).mean()) or 1.0
        return cls(_NUMBER_LOSSES[name], quantile, (y - mean) / spread, 1, mean, spread)

    @property
    def link(self) -> mlw.Link:
        return _LINKS.get(self.loss, "identity")

    def start(self, weights: Array) -> Array:
        """The best scores that are the same for all rows."""
        if self.loss in (LOGISTIC, SOFTMAX):
            sizes = np.bincount(self.y.astype(int), weights, self.scores + (self.loss == LOGISTIC))
            logs = np.log(np.where(sizes > 0, sizes, 0.01) / sizes.sum())
            return np.asarray(np.diff(logs) if self.loss == LOGISTIC else logs)
        if self.loss == QUANTILE:
            found = np.quantile(self.y, self.quantile, weights=weights, method="inverted_cdf")
            return np.array([found])
        mean = np.average(self.y, weights=weights)
        return np.array([np.log(max(mean, 1e-12)) if self.loss == POISSON else mean])

    def losses(self, scores: Array, rows: Array) -> Array:
        """For some rows, from their scores of shape (scores, rows). None is negative."""
        y, score = self.y[rows], scores[0]
        if self.loss == SOFTMAX:
            scores = scores - scores.max(axis=0)
            found = np.log(np.exp(scores).sum(axis=0)) - scores[y.astype(int), np.arange(len(y))]
        elif self.loss == LOGISTIC:
            found = np.log1p(np.exp(-np.abs(score))) + np.maximum(score, 0) - y * score
        elif self.loss == POISSON:
            found = np.exp(score) - y + y * (np.log(np.where(y > 0, y, 1)) - score)
        elif self.loss == QUANTILE:
            found = (score - y) * ((score > y) - self.quantile)
        else:
            found = (score - y) ** 2
        return np.asarray(found)
