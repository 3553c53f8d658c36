"""The options of `gradient_boost`."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

import mlflowlang as mlw
from mlw_trees.ensemble.learner import IMPORTANCE, EnsembleLearner
from mlw_trees.ensemble.model import Ensemble

_MOST_CLASSES = 200
_MOST = 2**31


@dataclass
class BoostedModel(Ensemble):
    pass


class BoostingOptions(EnsembleLearner):
    model = BoostedModel
    outputs = {
        "trees": "How many trees it has; with more than two classes, for each class.",
        "importance": IMPORTANCE,
    }

    trees: int | None = Field(
        None, ge=1, le=100_000, description="Grow exactly so many. By default held-out rows decide."
    )
    rate: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share of each tree's step that is taken; 0.1 with `trees`.",
    )
    leaves: int | None = Field(
        None, ge=2, le=65_536, description="The most leaves in a tree; 31 with `trees`."
    )
    max_depth: int | None = Field(None, ge=1, le=_MOST, description="The most tests on one path.")
    min_leaf: int | None = Field(
        None, ge=1, le=_MOST, description="The fewest rows in a leaf; up to 20 with `trees`."
    )
    l2: float | None = Field(
        None,
        ge=0,
        le=1e9,
        description="The penalty on the square of a leaf's value; 1 with `trees`.",
    )
    sample_rows: float | None = Field(
        None, gt=0, le=1, description="The share of the rows that a tree sees; all with `trees`."
    )
    sample_features: float | None = Field(
        None, gt=0, le=1, description="The share of the features a split tries; all with `trees`."
    )
    validation: float | None = Field(
        None,
        gt=0,
        le=0.5,
        description="The share of the rows held out to find the number of trees. By default, "
        "folds on a small table and fewer rows on a large one.",
    )
    monotone: dict[str, Literal[-1, 0, 1]] = Field(
        {},
        description="1 for a feature that may only raise the answer, and -1 for one that may only "
        "lower it. Of two classes, it is about the one that sorts last.",
    )
    loss: Literal["squared", "absolute", "poisson", "quantile"] | None = Field(
        None, description='For numbers; by default "squared". Classes have the log loss.'
    )
    quantile: float | None = Field(
        None, gt=0, lt=1, description='Which quantile the loss "quantile" predicts.'
    )

    @property
    def aims_elsewhere(self) -> bool:  # type: ignore[override]
        return self.loss == "quantile"

    @property
    def signs(self) -> dict[str, int]:
        return {self.data.resolve(name): sign for name, sign in self.monotone.items()}

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        target = self.rows.schema.target
        if len(target.categories) > _MOST_CLASSES:
            message = f"each class needs its own trees, so it takes at most {_MOST_CLASSES}"
            checker.error(message, "use `forest`, `linear_model` or `cbr`", at="target")
        if self.loss and target.categorical:
            message = f'"{self.loss}" is for numbers, but "{target.name}" is classified'
            checker.error(message, 'leave it out, or give `task = "regress"`', at="loss")
        elif self.loss == "poisson" and (negative := int((self.rows.y < 0).sum())):
            rows = mlw.text.counted(negative, "row")
            checker.error(
                f'"poisson" is for counts, but "{target.name}" is negative in {rows}', at="loss"
            )
        if self.loss == "quantile" and self.quantile is None:
            checker.error('"quantile" needs `quantile`', "such as `quantile = 0.9`", at="loss")
        if self.loss != "quantile" and self.quantile is not None:
            checker.error('`quantile` needs `loss = "quantile"`', at="quantile")
        if self.trees and self.validation:
            checker.error("with `trees` no rows are held out", "leave out one", at="validation")
        if self.monotone and len(target.categories) > 2:
            checker.error("`monotone` is for a number or two classes", at="monotone")
        ordered = [f.name for f in self.rows.schema.features if not f.categorical]
        for name in self.monotone:
            with checker.at("monotone", name):
                if self.data.resolve(name) not in ordered:
                    raise mlw.Problem(f'"{name}" is not a feature of numbers or dates')

    def remarks(self) -> list[str]:
        if not (self.monotone and (classes := self.rows.schema.target.categories)):
            return super().remarks()
        last = mlw.text.class_name(classes[-1])
        return [*super().remarks(), f'`monotone` is about the probability of "{last}"']
