"""Minimises the summed loss plus l2 / 2 times the squared slopes plus l1 times their sizes.

Parameters have a row for each column of the design and a last one for the intercepts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse

import mlflowlang as mlw
from mlflowlang import Array

_WIDEST_FOR_NEWTON, _WIDEST_FOR_LEAST_SQUARES = 400, 2_000
_MOST_NEWTON_STEPS, _MOST_STEPS = 60, 2_000
_SETTLED = 1e-9
_RANK_TOLERANCE = 1e-13


@dataclass
class Regression:
    design: Any
    """Dense or sparse, with a last column of ones."""
    wanted: Array
    """Of shape (rows, scores): numbers, or 1 where a row has the class."""
    weights: Array
    link: mlw.Link

    def take(self, chosen: Array) -> "Regression":
        return Regression(self.design[chosen], self.wanted[chosen], self.weights[chosen], self.link)

    def loss(self, parameters: Array) -> tuple[float, Array]:
        """Without the penalty. It also gives the fitted value for each row and score."""
        scores = self.design @ parameters
        if self.link == "identity":
            return float(self.weights @ (scores - self.wanted)[:, 0] ** 2) / 2, scores
        if self.link == "logistic":
            totals = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        else:
            tops = scores.max(axis=1, keepdims=True)
            totals = tops + np.log(np.exp(scores - tops).sum(axis=1, keepdims=True))
        losses = totals[:, 0] - np.einsum("rs,rs->r", scores, self.wanted)
        return float(self.weights @ losses), np.exp(scores - totals)

    def solved(self, l2: float, l1: float, start: Array | None = None) -> Array:
        shape = self.design.shape[1], self.wanted.shape[1]
        start = np.zeros(shape) if start is None else start
        penalties = np.append(np.full(shape[0] - 1, l2), 0)[:, None]
        widest = _WIDEST_FOR_LEAST_SQUARES if self.link == "identity" else _WIDEST_FOR_NEWTON
        if l1 or start.size > widest:
            return self._quasi_newton(penalties, l1, start)
        return self._newton(penalties, start)

    def _penalised(self, parameters: Array, penalties: Array) -> tuple[float, Array, Array]:
        loss, fitted = self.loss(parameters)
        slope = self.design.T @ ((fitted - self.wanted) * self.weights[:, None])
        return loss + (penalties * parameters**2).sum() / 2, slope + penalties * parameters, fitted

    def _gram(self, weights: Array) -> Array:
        gram = self.design.T @ (self.design * weights[:, None])
        return np.asarray(gram.toarray() if sparse.issparse(gram) else gram)

    @cached_property
    def _plain_gram(self) -> Array:
        return self._gram(self.weights)

    def _curvature(self, fitted: Array) -> Array:
        if self.link == "identity":
            return self._plain_gram
        scores = range(fitted.shape[1])
        blocks = {
            (a, b): self._gram(self.weights * fitted[:, a] * ((a == b) - fitted[:, b]))
            for a in scores
            for b in scores[a:]
        }
        return np.block([[blocks[min(a, b), max(a, b)] for b in scores] for a in scores])

    def _newton(self, penalties: Array, parameters: Array) -> Array:
        loss, slope, fitted = self._penalised(parameters, penalties)
        for _ in range(_MOST_NEWTON_STEPS):
            curvature = self._curvature(fitted) + np.diag(np.tile(penalties[:, 0], slope.shape[1]))
            # Adding one number to every class's intercept changes nothing, so that needs a nudge.
            is_regular = penalties[0, 0] > 1e-9 * curvature.max()
            if is_regular:
                curvature[np.diag_indices_from(curvature)] += 1e-12 * curvature.max()
                step = np.linalg.solve(curvature, slope.T.ravel())
            else:
                step = linalg.lstsq(curvature, slope.T.ravel(), cond=_RANK_TOLERANCE)[0]
            step = step.reshape(slope.T.shape).T
            promised = (slope * step).sum()
            for _ in range(30):
                found = self._penalised(parameters - step, penalties)
                if found[0] <= loss * (1 + 1e-12):
                    break
                step = step / 2
            parameters, (loss, slope, fitted) = parameters - step, found
            if promised <= _SETTLED * self.weights.sum() or (
                is_regular and self.link == "identity"
            ):
                break
        return parameters

    def _quasi_newton(self, penalties: Array, l1: float, start: Array) -> Array:
        """With `l1`, a slope is the difference of two parts that are not negative."""
        # In these units every parameter has about the same curvature.
        units = 1 / np.sqrt((self.design**2).T @ self.weights + penalties[:, 0] + 1e-9)[:, None]
        signs = np.array([1.0, -1.0] if l1 else [1.0])[:, None, None]
        prices = np.append(np.full(len(start) - 1, l1), 0)[:, None]

        def value_and_slope(flat: Array) -> tuple[float, Array]:
            parts = flat.reshape(len(signs), *start.shape) * units
            loss, slope, _ = self._penalised((signs * parts).sum(axis=0), penalties)
            return loss + (prices * parts).sum(), ((signs * slope + prices) * units).ravel()

        first = (np.maximum(signs * start, 0) if l1 else start) / units
        found = optimize.minimize(
            value_and_slope,
            first.ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, np.inf) if l1 else None,
            options={"maxiter": _MOST_STEPS, "ftol": 1e-12 if l1 else 1e-10, "gtol": 1e-5},
        )
        return np.asarray((signs * found.x.reshape(len(signs), *start.shape)).sum(axis=0) * units)
