"""The `naive_bayes` block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.bayes.model import BayesModel, spike_table
from mlw_learners.common import require_classes, softmax

_MOST_FEATURES_DRAWN = 4
_MOST_CLASSES_DRAWN = 8
_MOST_CATEGORIES_DRAWN = 12
_MOST_CLASSES_WEIGHED = 100
_QUADRATURE_POINTS = 24


@dataclass(frozen=True)
class FeatureWeighed(mlw.Event):
    name = "bayes.feature"
    feature: str
    information: float


class NaiveBayes(mlw.Learner):
    """Multiplies the evidence of each feature, as if they were independent given the class.

    Categories are counted, and numbers and dates follow a normal curve in each class. A number
    that fills most of a class, as 0 often does, is counted too. A missing or unseen value is left
    out of the product.
    """

    model = BayesModel
    releases_gil = True
    outputs = {
        "priors": "A record of each class's probability before any evidence.",
        "likelihoods": "A table for categories, and for numbers that are counted: `feature`, "
        "`value`, `class` and `probability`.",
        "gaussians": "A table for numbers and dates: `feature`, `class`, `mean` and `std`.",
        "information": "A record of the bits that each feature alone tells about the class.",
    }

    smoothing: float = Field(
        1, ge=0, le=1e12, description="Added to the count of each category in each class."
    )

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        require_classes(self.rows, "naive_bayes", "target")

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> BayesModel:
        return BayesModel.estimate(rows, weights, self.smoothing)

    def run(self, context: mlw.Context) -> mlw.Result:
        result = super().run(context)
        if context.listening:
            for feature, bits in result["information"].items():
                context.emit(FeatureWeighed(feature, bits))
        return result

    def outputs_of(self, model: BayesModel, rows: mlw.Rows) -> dict[str, Any]:
        schema = rows.schema
        return {
            "priors": dict(zip(_classes(schema), model.priors.tolist(), strict=True)),
            "likelihoods": partial(_likelihoods, model, schema),
            "gaussians": partial(_gaussians, model, schema),
            "information": lambda: {
                feature.name: _information(model, feature, table)
                for feature, table in zip(schema.features, model.tables, strict=True)
            },
        }

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        ranked, classes, lines = self._most_telling(result), _classes(self.rows.schema), []
        model = mlw.model_of(result, BayesModel)
        priors = list(result["priors"].items())[:_MOST_CLASSES_DRAWN]
        yield mlw.Facts(
            {
                "most telling": ", ".join(f.name for f, _ in ranked[:3]) or "no feature varies",
                "priors": ", ".join(f"{name} {share:.1%}" for name, share in priors),
            }
        )
        for feature, table in ranked:
            typical = ", ".join(
                f"{name} {_typical(model, feature, table, label)}"
                for label, name in enumerate(classes[:_MOST_CLASSES_DRAWN])
            )
            bits = result["information"][feature.name]
            lines.append(f"{feature.name} ({bits:.2f} bits): {typical}")
        if lines:
            yield mlw.Lines(lines, "What is typical of each class", 6)

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        for name, title in (("likelihoods", "P(value | class)"), ("gaussians", "Normal curves")):
            if len(result[name]):
                yield mlw.Listing(result[name], title, 60)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        ranked = self._most_telling(result)
        if ranked:
            names = [feature.name for feature, _ in ranked]
            bits = {"bits": [result["information"][name] for name in names]}
            yield mlw.Bars(
                "What each feature tells", "information about the class (bits)", names, bits
            )
        model = mlw.model_of(result, BayesModel)
        largest = np.sort(np.argsort(-model.priors, kind="stable")[:_MOST_CLASSES_DRAWN])
        classes = [_classes(self.rows.schema)[at] for at in largest]
        for feature, table in ranked[:_MOST_FEATURES_DRAWN]:
            if counted := _counted(model, feature, table):
                yield _chance_figure(feature, counted[0], counted[1][largest], classes)
            else:
                yield _bell_figure(feature, table[largest], classes)

    def _most_telling(self, result: mlw.Result) -> list[tuple[mlw.Variable, Array]]:
        model = mlw.model_of(result, BayesModel)
        pairs = zip(self.rows.schema.features, model.tables, strict=True)
        used = [(f, table) for f, table in pairs if f.name in model.spikes or _is_known(table)]
        return sorted(used, key=lambda pair: -result["information"][pair[0].name])


def _classes(schema: mlw.Schema) -> list[str]:
    return [mlw.text.class_name(value) for value in schema.target.categories]


def _is_known(table: Array) -> bool:
    return not np.isnan(table).all()


def _counted(
    model: BayesModel, feature: mlw.Variable, table: Array
) -> tuple[list[str], Array] | None:
    """The values of a feature that are counted, if any are, and their chances in each class."""
    if feature.categorical:
        return [mlw.text.class_name(value) for value in feature.categories], table
    if feature.name not in model.spikes:
        return None
    spike, chances = model.spikes[feature.name]
    value = mlw.text.class_name(
        np.datetime64(round(spike), "D") if feature.kind == "date" else spike
    )
    return [value, f"not {value}"], spike_table(chances)


def _likelihoods(model: BayesModel, schema: mlw.Schema) -> mlw.Table:
    columns = {"feature": str, "value": str, "class": str, "probability": float}
    classes = _classes(schema)
    rows = [
        (feature.name, value, name, chance)
        for feature, table in zip(schema.features, model.tables, strict=True)
        if (counted := _counted(model, feature, table))
        for value, chances in zip(counted[0], counted[1].T.tolist(), strict=True)
        for name, chance in zip(classes, chances, strict=True)
    ]
    return mlw.Table(pl.DataFrame(rows, columns, orient="row").drop_nans())


def _gaussians(model: BayesModel, schema: mlw.Schema) -> mlw.Table:
    columns = {"feature": str, "class": str, "mean": float, "std": float}
    rows = [
        (feature.name, name, *bell)
        for feature, table in zip(schema.features, model.tables, strict=True)
        if not feature.categorical
        for name, bell in zip(_classes(schema), table.tolist(), strict=True)
    ]
    return mlw.Table(pl.DataFrame(rows, columns, orient="row").drop_nans())


def _information(model: BayesModel, feature: mlw.Variable, table: Array) -> float:
    """The mutual information of the class and the feature, as the model sees them."""
    # The work grows as the square of the classes.
    priors = model.priors
    kept = np.argsort(-priors, kind="stable")[: min(int((priors > 0).sum()), _MOST_CLASSES_WEIGHED)]
    priors, bits, share = priors[kept] / priors[kept].sum(), 0.0, 1.0
    if counted := _counted(model, feature, table):
        chances = np.nan_to_num(counted[1][kept])
        ratios = np.divide(chances, priors @ chances, out=np.ones_like(chances), where=chances > 0)
        bits = max(0.0, float(priors @ (chances * np.log2(ratios)).sum(axis=1)))
        if feature.categorical:
            return bits
        # The curves add what they tell about the rows that are not at the spike.
        share = float(priors @ chances[:, 1])
        priors = priors * chances[:, 1] / share
    return bits + (share * _bell_information(priors, table[kept]) if _is_known(table) else 0)


def _bell_information(priors: Array, table: Array) -> float:
    points, shares = np.polynomial.hermite_e.hermegauss(_QUADRATURE_POINTS)
    means, stds, bits = table[:, :1], table[:, 1:], 0.0
    for label, prior in enumerate(priors):
        z = (means[label] - means + stds[label] * points) / stds
        posteriors = softmax(np.log(priors[:, None] / stds) - z**2 / 2)[:, label]
        bits += prior * (shares @ np.log2(posteriors / prior)) / shares.sum()
    return max(0.0, float(bits))


def _typical(model: BayesModel, feature: mlw.Variable, table: Array, label: int) -> str:
    if counted := _counted(model, feature, table):
        values, chances = counted[0], counted[1][label]
        return f"{values[np.nanargmax(chances)]} ({np.nanmax(chances):.0%})"
    row = table[label]
    if feature.kind == "date":
        return f"{np.datetime64(round(row[0]), 'D')} ± {row[1]:.3g} days"
    return f"{mlw.text.brief(row[0])} ± {mlw.text.brief(float(f'{row[1]:.3g}'))}"


def _chance_figure(
    feature: mlw.Variable, names: list[str], table: Array, classes: list[str]
) -> mlw.Figure:
    seen = np.flatnonzero(~np.isnan(table[0]))
    order = np.argsort(-table[:, seen].max(axis=0), kind="stable")
    shown = np.sort(seen[order[:_MOST_CATEGORIES_DRAWN]])
    values = [names[at] for at in shown]
    marks = [[f"{chance:.0%}" for chance in row] for row in table[:, shown]]
    title = f"P({feature.name} | class)"
    return mlw.Heatmap(title, table[:, shown], feature.name, "class", values, classes, marks=marks)


def _bell_figure(feature: mlw.Variable, table: Array, classes: list[str]) -> mlw.Figure:
    means, stds = table[:, :1], table[:, 1:]
    x = np.unique(means + stds * np.linspace(-3.5, 3.5, 57))
    densities = np.exp(-(((x - means) / stds) ** 2) / 2) / (stds * np.sqrt(2 * np.pi))
    label = feature.name + ", in days since 1970" * (feature.kind == "date")
    series = dict(zip(classes, densities, strict=True))
    return mlw.Curves(f"{feature.name} in each class", label, "density", x, series)
