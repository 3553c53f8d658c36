"""The options of `tree`, and what follows from them."""

from functools import cached_property
from typing import Literal

from pydantic import Field

import mlflowlang as mlw
from mlw_trees.layout import CRITERIA, Settings
from mlw_trees.model import TreeModel

Method = Literal["id3", "c45", "cart"]
_MOST_ID3_NUMBERS = 30
_MOST_CLASSES = 65_535
_DEEPEST = 2**62


class TreeOptions(mlw.Learner):
    model = TreeModel
    releases_gil = True
    outputs = {
        "root": "The feature that is tested first; missing if the tree is one leaf.",
        "leaves": "How many leaves it has, counting those of categories that had no rows there.",
        "depth": "The most tests on one path.",
        "rules": "One IF-THEN text for each leaf that has rows, with its support and confidence.",
        "entropy": "The entropy of the target, in bits.",
        "gains": "A record of each feature's information gain at the root, or variance removed.",
        "importance": "A record of each feature's share of the impurity that the tests remove.",
        "window_rows": "How many rows the tree was grown on.",
        "inseparable": "How many rows have the same features as a row with another target.",
        "steps": "With `trace`, a table of the entropy and every gain at each node.",
    }

    method: Method | None = Field(
        None, description='By default "c45" for classes, and "cart" for numbers.'
    )
    criterion: Literal["gain", "gain_ratio", "gini", "variance", "pure_leaves"] | None = Field(
        None,
        description='What ranks the splits; "pure_leaves" counts pure branches. By default "gain" '
        'for "id3", "gain_ratio" for "c45", and "gini" or "variance" for "cart".',
    )
    max_depth: int | None = Field(None, ge=0, description="The most tests on one path.")
    min_leaf: int | None = Field(
        None, ge=1, description='The rows that two branches of a split need: 2 for "c45", else 1.'
    )
    prune: bool | None = Field(
        None, description='Cut back what is unlikely to hold on new rows; true except for "id3".'
    )
    confidence: float = Field(
        0.25, ge=1e-9, le=0.5, description='For "c45" and "id3": smaller values prune more.'
    )
    complexity: float | None = Field(
        None,
        ge=0,
        description='For "cart": the share of the root\'s error that a leaf must save to stay. '
        "By default it is chosen by cross-validation.",
    )
    window: int | None = Field(
        None, ge=1, description="Grow on so many random rows, add those it misses, and repeat."
    )
    trace: bool = Field(False, description="Add the `steps` table.")

    @cached_property
    def rows(self) -> mlw.Rows:
        rows = super().rows
        if self.method != "id3":
            return rows
        features = tuple(_as_categories(feature, self.data) for feature in rows.schema.features)
        return mlw.Rows(mlw.Schema(features, rows.schema.targets), rows.whole, rows.positions)

    @property
    def algorithm(self) -> Method:
        return self.method or ("cart" if self._regresses else "c45")

    @property
    def prunes(self) -> bool:
        return self.algorithm != "id3" if self.prune is None else self.prune

    @property
    def _regresses(self) -> bool:
        return self.rows.schema.task == "regress"

    @cached_property
    def settings(self) -> Settings:
        usual = {"id3": "gain", "c45": "gain_ratio", "cart": "gini"}[self.algorithm]
        criterion = self.criterion or ("variance" if self._regresses else usual)
        is_c45 = self.algorithm == "c45"
        release_8 = is_c45 and criterion == "gain_ratio"
        return Settings(
            CRITERIA.index(criterion),
            binary=self.algorithm == "cart",
            shares_gaps=is_c45,
            release_8=release_8,
            min_leaf=float(min(self.min_leaf or 1 + is_c45, _DEEPEST)),
            max_depth=_DEEPEST if self.max_depth is None else min(self.max_depth, _DEEPEST),
            tolerance=1e-6 if release_8 else 1e-11,
        )

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        target = self.rows.schema.target
        if self._regresses:
            aim = f'is for classes, but "{target.name}" is regressed'
            hint = 'leave it out, or give `task = "classify"`'
            if self.algorithm != "cart":
                checker.error(f'"{self.method}" {aim}', 'use "cart"', at="method")
            elif self.criterion not in (None, "variance"):
                checker.error(f'"{self.criterion}" {aim}', hint, at="criterion")
            elif self.window:
                checker.error(f"`window` {aim}", hint, at="window")
        elif self.criterion == "variance":
            message = f'"variance" is for regression, but "{target.name}" is classified'
            checker.error(message, 'give `task = "regress"`, or use "gini"', at="criterion")
        if len(target.categories) > _MOST_CLASSES:
            checker.error(f"a tree takes at most {_MOST_CLASSES:,} classes", at="target")
        if self.algorithm != "cart" and self.complexity is not None:
            checker.error('`complexity` is for "cart"', "use `confidence`", at="complexity")
        if self.algorithm == "cart" and "confidence" in self.model_fields_set:
            checker.warn('"cart" does not use `confidence`', "use `complexity`", at="confidence")
        for feature in self.rows.schema.features:
            if feature.kind != "text" and len(feature.categories) > _MOST_ID3_NUMBERS:
                raise mlw.Problem(
                    f'"id3" makes a branch for every value, and "{feature.name}" has '
                    f"{len(feature.categories):,}; it takes up to {_MOST_ID3_NUMBERS}",
                    'use `method = "c45"`, which finds thresholds',
                    at="method",
                )

    def lacks(self, output: str) -> str | None:
        if output == "entropy" and self._regresses:
            return "it regresses, and entropy is of classes"
        return "it needs `trace = true`" if output == "steps" and not self.trace else None


def _as_categories(feature: mlw.Variable, table: mlw.Table) -> mlw.Variable:
    if feature.categorical:
        return feature
    return table.remember(
        ("as categories", feature),
        lambda: mlw.Variable(feature.name, feature.kind, table.codes(feature.name)[1]),
    )
