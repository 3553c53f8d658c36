"""The `kmeans` block."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.kmeans.model import KMeansModel, find_centres

_MOST_POINTS_DRAWN = 5_000
_MOST_DRAWN_ACROSS = 20
_MOST_INPUTS_PROJECTED = 500


class KMeans(mlw.Trainable):
    """Groups rows into `k` clusters, each around the mean of its rows.

    Numbers are standardised, categories one-hot coded and gaps filled with the mean. Clusters are
    numbered from 0, the largest first, and `predict` gives the nearest.
    """

    model = KMeansModel
    releases_gil = True
    outputs = {
        "inertia": "The sum of each row's squared distance from its centre, after scaling.",
        "centres": "A table of each `cluster`, its `size`, and its means, in the data's units.",
        "assignments": "A table of each `row`, its `cluster` and its `distance` from the centre.",
    }

    data: mlw.Table = Field(description="The rows to group.")
    features: list[mlw.Column] | None = Field(
        None, min_length=1, description="The columns to use; by default all but identifiers."
    )
    ignore: list[mlw.Column] = Field([], description="Columns to leave out.")
    k: int = Field(3, ge=1, description="How many clusters.")
    restarts: int = Field(
        10, ge=1, le=100_000, description="How many k-means++ starts; the best result is kept."
    )
    iterations: int = Field(300, ge=1, le=10**9, description="The most steps from one start.")
    scale: bool = Field(True, description="Standardise numbers, so that their units do not count.")

    @cached_property
    def _columns(self) -> tuple[list[str], list[str]]:
        if self.features is None:
            return mlw.learning.default_features(self.data, self.ignore)
        return [name for name in dict.fromkeys(self.features) if name not in self.ignore], []

    @cached_property
    def rows(self) -> mlw.Rows:
        features = tuple(
            mlw.learning.feature_variable(self.data, name) for name in self._columns[0]
        )
        return mlw.Rows(mlw.Schema(features, ()), self.data)

    def check(self, checker: mlw.Checker) -> None:
        if not any(self.data.series(f.name).count() for f in self.rows.schema.features):
            checker.error(f"{self.data.label} has no values to group rows by", at="data")
        elif self.k > len(self.data):
            rows = mlw.text.counted(len(self.data), "row")
            checker.error(f"{self.k:,} clusters cannot be made from {rows}", at="k")

    def remarks(self) -> list[str]:
        used, keys = self._columns
        remarks = [
            f"groups {mlw.text.counted(len(self.data), 'row')} "
            f"by {mlw.text.counted(len(used), 'feature')}"
        ]
        if keys:
            remarks.append(
                f"left out, as only identifying rows: {', '.join(map(mlw.text.show, keys))}"
            )
        if gaps := sum(self.data.series(name).null_count() for name in used):
            remarks.append(f"filled in {mlw.text.counted(gaps, 'missing value')}")
        return remarks

    def weights_for(self, rows: mlw.Rows) -> Array:
        return np.ones(len(rows))

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> KMeansModel:
        scaler = mlw.Scaler.fit(rows, self.scale)
        points = scaler.transform(rows)
        # Around their mean, large values that are close together keep their digits.
        origin = points.mean(axis=0)
        points -= origin
        centres, inertias = find_centres(points, self.k, self.restarts, self.iterations, rng)
        return KMeansModel(scaler, centres + origin, inertias)

    def outputs_of(self, model: KMeansModel, rows: mlw.Rows) -> dict[str, Any]:
        def assignments() -> mlw.Table:
            clusters, distances = model.nearest(rows)
            return mlw.Table({"row": rows.numbers, "cluster": clusters, "distance": distances})

        assigned = cache(assignments)
        return {
            "inertia": min(model.inertias),
            "centres": lambda: _centres(model, rows.schema, assigned().values("cluster")),
            "assignments": assigned,
        }

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        inertias = np.array(mlw.model_of(result, KMeansModel).inertias)
        agreeing = np.count_nonzero(inertias <= 1.001 * result["inertia"])
        yield mlw.Facts(
            {
                "cluster sizes": result["centres"].values("size"),
                "inertia": result["inertia"],
                "restarts": f"{agreeing:,} of {len(inertias):,} came within 0.1% of it",
            }
        )
        yield mlw.Listing(result["centres"], "Centres", 12)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        model = mlw.model_of(result, KMeansModel)
        drawn = np.arange(0, len(self.rows), 1 + len(self.rows) // _MOST_POINTS_DRAWN)
        points, names = model.scaler.transform(self.rows.take(drawn)), model.scaler.names
        groups = [f"cluster {n}" for n in result["assignments"].values("cluster")[drawn].tolist()]
        telling = np.argsort(-model.centres.var(axis=0), kind="stable")
        if len(names) == 2:
            x, y = (points * model.scaler.spread + model.scaler.centre).T
            yield mlw.Points("Clusters", names[0], names[1], x, y, groups)
        elif len(names) > 2 and len(points) > 1:
            centred = (points - points.mean(axis=0))[:, telling[:_MOST_INPUTS_PROJECTED]]
            axes = np.linalg.eigh(centred.T @ centred)[1]
            x, y = centred @ axes[:, -1], centred @ axes[:, -2]
            yield mlw.Points("Clusters", "first principal axis", "second axis", x, y, groups)
        shown = np.sort(telling[:_MOST_DRAWN_ACROSS])
        offsets = (model.centres - points.mean(axis=0))[:_MOST_DRAWN_ACROSS, shown].T
        yield mlw.Heatmap(
            "How each centre differs from the mean" + ", after scaling" * self.scale,
            offsets,
            "cluster",
            columns=list(range(offsets.shape[1])),
            rows=[names[at] for at in shown],
            marks=[[f"{offset:+.2f}" for offset in row] for row in offsets],
        )


def _centres(model: KMeansModel, schema: mlw.Schema, clusters: Array) -> mlw.Table:
    scaler, k = model.scaler, len(model.centres)
    columns = {"cluster": np.arange(k), "size": np.bincount(clusters, minlength=k)}
    means = (model.centres * scaler.spread + scaler.centre).T.copy()
    for name, feature, mean in zip(scaler.names, scaler.feature, means, strict=True):
        kind = schema.features[feature].kind
        while name in columns:
            name = f"input_{name}"
        if kind == "date":
            mean = mean.round().astype(np.int64).astype("M8[D]")
        # A share of 0 should not read as the 1e-17 that running sums leave.
        columns[name] = mean.round(12) + 0.0 if kind in ("text", "boolean") else mean
    return mlw.Table(columns)
