"""From rows to a linear model, with the penalty that held-out rows favour."""

import numpy as np
from scipy import sparse

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.linear.model import LinearModel, design_of
from mlw_learners.linear.solving import Regression

_FOLDS, _ENOUGH_HELD_OUT = 5, 5_000
_PENALTIES = np.geomspace(1e4, 1e-4, 17)
_PENALTY_UNVALIDATED = 1.0
_LEAST_PROGRESS = 1e-5
_MOST_DENSE_COLUMNS_FOR_A_FEATURE = 8
_ABSENT_CLASS = -30.0


def learn(
    rows: mlw.Rows, weights: Array, l2: float | None, l1: float, rng: np.random.Generator
) -> LinearModel:
    scaler, classes = mlw.Scaler.fit(rows), len(rows.schema.target.categories)
    design = sparse.hstack([design_of(scaler, rows), np.ones((len(rows), 1))], format="csr")
    if design.shape[1] <= _MOST_DENSE_COLUMNS_FOR_A_FEATURE * len(rows.schema.features):
        mlw.reserve(32 * design.shape[0] * design.shape[1], "a linear model of these rows")
        design = design.toarray()
    link: mlw.Link = "logistic" if classes == 2 else "softmax" if classes else "identity"
    parameters = np.zeros((design.shape[1], classes if link == "softmax" else 1))
    present = np.unique(rows.y) if classes else np.zeros(0, np.int32)
    if link == "identity":
        centre, spread = rows.y.mean(), rows.y.std() or 1.0
        problem = Regression(design, (rows.y[:, None] - centre) / spread, weights, link)
        l2 = _best_penalty(problem, rows, l1 / spread, rng) if l2 is None else l2
        parameters = problem.solved(l2, l1 / spread) * spread
        parameters[-1] += centre
    elif len(present) == 1:
        parameters[-1] = (
            _ABSENT_CLASS * np.where(np.arange(classes) == present, -1, 1)[-len(parameters[-1]) :]
        )
    else:
        mlw.reserve(48 * len(rows) * len(present), f"the chances of {len(present):,} classes")
        own = present[1:] if link == "logistic" else present
        problem = Regression(design, (rows.y[:, None] == own).astype(float), weights, link)
        l2 = _best_penalty(problem, rows, l1, rng) if l2 is None else l2
        found = problem.solved(l2, l1)
        if not l2 and not l1:
            _refuse_separable(problem, found)
        parameters[-1] = _ABSENT_CLASS
        parameters[:, own if link == "softmax" else slice(None)] = found
    means = (design.T @ weights)[:-1] / weights.sum()
    return LinearModel(
        scaler, parameters[:-1].copy(), parameters[-1].copy(), means, link, l2 or 0.0
    )


def _best_penalty(
    problem: Regression, rows: mlw.Rows, l1: float, rng: np.random.Generator
) -> float:
    """From the strongest down, each starting from the last, until two in a row are no better."""
    folds = mlw.learning.inner_folds(rows, _FOLDS, _ENOUGH_HELD_OUT, rng)
    if not folds:
        return _PENALTY_UNVALIDATED
    sides = [(problem.take(~held), problem.take(held)) for held in folds]
    found: list[Array | None] = [None] * len(sides)
    best, least, context = 0, np.inf, mlw.current_context()
    for at, l2 in enumerate(_PENALTIES.tolist()):
        loss = 0.0
        for fold, (training, held) in enumerate(sides):
            found[fold] = parameters = training.solved(l2, l1, found[fold])
            loss += held.loss(parameters)[0]
        if loss < least * (1 - _LEAST_PROGRESS):
            best, least = at, loss
        # While the penalty outweighs the rows, the loss says little of what is to come.
        is_past = at >= best + 2 and l2 <= len(rows) / 100
        if context.step(at + 1, len(_PENALTIES), "penalties", last=is_past):
            break
    return float(_PENALTIES[best])


def _refuse_separable(problem: Regression, parameters: Array) -> None:
    if (np.abs(problem.loss(parameters)[1] - problem.wanted) < 0.5).all():
        raise mlw.Problem(
            "the features separate the classes perfectly, so without a penalty the coefficients "
            "would be infinite",
            "leave out `l2`, or give it a value above 0",
            at="l2",
        )
