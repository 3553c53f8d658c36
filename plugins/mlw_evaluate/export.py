"""The `export` block."""

from collections.abc import Iterable

from pydantic import Field

import mlflowlang as mlw

_SUFFIXES = {"rules": "txt", "python": "py", "sql": "sql", "dot": "dot"}
_TABLE_FORMATS = ("xlsx", "parquet", "json")
_SAVED = "to use it elsewhere, give its saved model to `mlw predict`"


class Export(mlw.Block):
    """Writes a model or a table, in a form that works without mlflowlang, to the output folder.

    "python" is a module with `predict(row)`. "sql" is one SELECT that adds a `prediction` column.
    Both also give a classifier's probabilities. "dot" is a drawing for Graphviz. A table is written
    as "xlsx", "parquet" or "json".
    """

    outputs = {"text": "The model in that format."}

    learner: mlw.LearnerRef | None = Field(None, description="It is trained on all of its rows.")
    data: mlw.Table | None = Field(None, description="Or a table to write.")
    format: str | mlw.ExportFormat = Field(
        "rules",
        description='For a model "rules", "python", "sql", "dot" or a format of a plugin. For a '
        'table "xlsx", its default, "parquet" or "json".',
    )
    table: str = Field(
        "data", min_length=1, description='The table that SQL reads, as "name" or "schema.name".'
    )

    def lacks(self, output: str) -> str | None:
        return None if self.learner else "it writes a table"

    def check(self, checker: mlw.Checker) -> None:
        if (self.learner is None) == (self.data is None):
            checker.error("`export` needs either `learner` or `data`")
        elif self.learner is not None:
            self._check_model(self.learner, checker)
        elif self.format not in _TABLE_FORMATS and "format" in self.model_fields_set:
            hint = 'it has "xlsx", "parquet" and "json"'
            checker.error(self._refusal("a table"), hint, at="format")

    def _check_model(self, learner: mlw.LearnerRef, checker: mlw.Checker) -> None:
        if not isinstance(self.format, str):
            return
        model = mlw.learner_of(learner).model
        if model.export is mlw.Model.export:
            checker.error(f"{learner.label} cannot be exported", _SAVED, at="learner")
        elif self.format not in (formats := model.formats or _SUFFIXES):
            offered = ", ".join(f'"{name}"' for name in formats)
            checker.error(self._refusal(learner.label), f"it has {offered}", at="format")

    def run(self, context: mlw.Context) -> mlw.Result:
        if self.learner is None:
            return self._written_table()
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
            raise mlw.Problem(self._refusal(self.learner.label), at="format")
        features = {feature.name for feature in fitted.schema.features}
        for name, formula in fitted.recipe.derive:
            if name in features and self.format in ("python", "sql"):
                context.note(f'its input must have the derived column "{name}": {formula.text}')
        return mlw.Result({"text": text}, files={suffix: text})

    def _written_table(self) -> mlw.Result:
        assert self.data is not None
        suffix = str(self.format) if self.format in _TABLE_FORMATS else "xlsx"
        with mlw.located("data"):
            content = mlw.data.table_file(self.data.frame, suffix)
        facts = {"rows": len(self.data), "format": suffix}
        return mlw.Result({"facts": facts}, files={suffix: content})

    def _refusal(self, what: str) -> str:
        form = f'as "{self.format}"' if isinstance(self.format, str) else "in this format"
        return f"{what} cannot be exported {form}"

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        if "facts" in result:
            return [mlw.Facts(result["facts"])]
        return [mlw.Lines([line[:200] for line in result["text"].splitlines()], rows=6)]
