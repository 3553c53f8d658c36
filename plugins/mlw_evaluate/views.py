"""How an evaluation is shown."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_evaluate import decisions
from mlw_evaluate.scores import names_for, spread

_WIDEST_CONFUSION, _MOST_BARS = 10, 20
_ABOUT_A_CLASS = ("precision", "recall", "f1", "auc", "average_precision")


def summary(result: mlw.Result, schema: mlw.Schema, positive: str | None) -> Iterator[mlw.View]:
    main, *others = names_for(schema)
    deviation = spread(result["folds"].values(main))
    is_told = not np.isnan(deviation) and bool(result["folds"].values("rows").max() > 1)
    guess = "majority" if schema.task == "classify" else "mean"
    facts: dict[str, Any] = {
        main: _number(result[main]) + f"  (± {_number(deviation, 2)} between folds)" * is_told,
        "baseline": f"{_number(result['baseline'])}  (always guessing the {guess})",
    }
    for name in others:
        is_error_rate = name == "cost" and np.isclose(result[name], 1 - result["accuracy"])
        is_accuracy = name == "answered_accuracy" and result["coverage"] == 1
        if not (np.isnan(result[name]) or is_error_rate or is_accuracy):
            of_class = positive is not None and name in _ABOUT_A_CLASS
            facts[name + f" of {positive}" * of_class] = result[name]
    if result["coverage"] < 1:
        facts["coverage"] = f"{result['coverage']:.2%}  (no answer counts as a miss)"
    yield mlw.Facts(facts)
    if "targets" in result:
        yield mlw.Listing(result["targets"], "Each target")
    elif "confusion" in result and len(result["classes"]) <= _WIDEST_CONFUSION:
        actual, predicted = _labels(result)
        columns = {f"→ {name}": result["confusion"][:, n] for n, name in enumerate(predicted)}
        table = mlw.Table({"actual": actual, **columns})
        yield mlw.Listing(table, "Confusion matrix", _WIDEST_CONFUSION)
    elif "classes" in result:
        classes = result["classes"].frame
        yield mlw.Listing(mlw.Table(classes.sort("f1", maintain_order=True)), "Hardest classes")
    if "importance" in result:
        yield mlw.Listing(result["importance"], "Importance")


def figures(result: mlw.Result, schema: mlw.Schema) -> Iterator[mlw.Figure]:
    if "confusion" in result:
        actual, predicted = _labels(result)
        cells = result["confusion"]
        yield mlw.Heatmap("Confusion matrix", cells, "predicted", "actual", predicted, actual)
        if curves := result["roc"]:
            steps = np.linspace(0, 1, len(next(iter(curves.values()))))
            axes, series = ("false positive rate", "true positive rate"), {"chance": steps}
            yield mlw.Curves("ROC", *axes, steps, curves | series, dashed=("chance",))
    yield from decisions.figures(result)
    if "importance" in result:
        names, rises = (
            result["importance"].values(n)[:_MOST_BARS] for n in ("feature", "importance")
        )
        yield mlw.Bars(
            "Importance", "rise in loss when shuffled", list(names), {"importance": rises}
        )
    table = result["predictions"]
    for target in schema.targets:
        if not target.categorical:
            suffix = f"_{target.name}" * (len(schema.targets) > 1)
            answers = table.values(f"prediction{suffix}")
            errors = table.values(f"actual{suffix}") - answers
            title = f"Residuals of {target.name}"
            yield mlw.Points(title, "predicted", "actual − predicted", answers, errors, level=0)


def _labels(result: mlw.Result) -> tuple[list[str], list[str]]:
    names = [mlw.text.class_name(value) for value in result["classes"].series("class")]
    return names, [*names, "(no answer)"][: result["confusion"].shape[1]]


def _number(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"
