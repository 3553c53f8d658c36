"""The `export` block."""

from collections.abc import Iterable

from pydantic import Field

import mlflowlang as mlw

_SUFFIXES = {"rules": "txt", "python": "py", "sql": "sql", "dot": "dot"}
_SAVED = "to use it elsewhere, give its saved model to `mlw predict`"


class Export(mlw.Block):
    """Writes a model as text that works without mlflowlang, to the output folder.

    "python" is a module with `predict(row)`. "sql" is one SELECT that adds a `prediction` column.
    Both also give a classifier's probabilities.
    "dot" is a drawing for Graphviz.
    """

    outputs = {"text": "The model in that format."}

    learner: mlw.LearnerRef = Field(description="It is trained on all of its rows.")
    format: str | mlw.ExportFormat = Field(
        "rules",
        description='What to write: "rules", "python", "sql", "dot", or a plugin\'s format.',
    )
    table: str = Field(
        "data", min_length=1, description='The table that SQL reads, as "name" or "schema.name".'
    )

    def check(self, checker: mlw.Checker) -> None:
        if not isinstance(self.format, str):
            return
        model = mlw.learner_of(self.learner).model
        if model.export is mlw.Model.export:
            checker.error(f"{self.learner.label} cannot be exported", _SAVED, at="learner")
        elif self.format not in (formats := model.formats or tuple(_SUFFIXES)):
            offered = ", ".join(f'"{name}"' for name in formats)
            checker.error(self._refusal(), f"it has {offered}", at="format")

    def run(self, context: mlw.Context) -> mlw.Result:
        fitted = self.learner.result().fitted
        assert fitted is not None
        if isinstance(self.format, str):
            suffix = _SUFFIXES.get(self.format, self.format)
            text = fitted.model.export_with_costs(
                self.format, fitted.schema, self.table, fitted.costs
            )
        else:
            suffix, text = self.format.suffix, self.format.write(fitted)
        if text is None:
            raise mlw.Problem(self._refusal(), at="format")
        features = {feature.name for feature in fitted.schema.features}
        for name, formula in fitted.recipe.derive:
            if name in features and self.format in ("python", "sql"):
                context.note(f'its input must have the derived column "{name}": {formula.text}')
        return mlw.Result({"text": text}, files={suffix: text})

    def _refusal(self) -> str:
        form = f'as "{self.format}"' if isinstance(self.format, str) else "in this format"
        return f"{self.learner.label} cannot be exported {form}"

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return [mlw.Lines([line[:200] for line in result["text"].splitlines()], rows=6)]
