"""The `som` block."""

from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import drawing
from mlw_neural.som.model import MapModel
from mlw_neural.som.options import SomOptions


class Som(SomOptions):
    """A Kohonen map: a grid of units that spreads over the rows, with like rows near each other.

    With a `target`, each unit is labelled afterwards by its rows. Without one, the prediction is
    the number of the nearest unit.
    """

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> MapModel:
        from mlw_neural.som.training import organise

        return organise(self, rows, weights, rng)

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        units = result["units"]
        yield mlw.Facts(
            {
                "quantization error": result["quantization_error"],
                "topographic error": result["topographic_error"],
                "units with rows": f"{np.count_nonzero(units.values('rows')):,} of {len(units):,}",
            }
        )
        busiest = units.take(np.argsort(-units.values("rows"), kind="stable")[:5])
        yield mlw.Listing(busiest.without(["u_distance"]), "The busiest units")

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        model, units = mlw.model_of(result, MapModel), result["units"]
        # Axes past the second are shown as slices, one under another.
        shape, counts = (-1, self.grid[0]), units.values("rows")
        marks = None
        if self.rows.schema.task == "classify":
            labels = np.array([mlw.text.class_name(label) for label in units.series("label")])
            marks = np.where(counts > 0, labels, "").reshape(shape).tolist()
        distances = units.values("u_distance").reshape(shape)
        title = "U-matrix: dark ridges part the clusters"
        yield mlw.Heatmap(title, distances, hexagonal=model.hexagonal, marks=marks)
        yield mlw.Heatmap("Rows in each unit", counts.reshape(shape), hexagonal=model.hexagonal)
        yield from drawing.curve(result["history"], "Loss", "distance from the winner", "loss")
