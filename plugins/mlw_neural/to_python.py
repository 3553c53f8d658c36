"""A network as a Python module that needs only the standard library."""

import ast
import datetime
import inspect
import pprint
import textwrap
from typing import Any

import mlflowlang as mlw
from mlw_neural.network import TAIL, FeedForward, units_for

_HEAD = '''"""A neural network. `predict` takes a dict of column values, with None for a gap."""

import datetime
import math

# INPUTS: a column, and the category that it marks or how its number is scaled.
# TAIL: the size past which a scaled number grows only as the logarithm.
# LAYERS: for each unit, its bias and its weights.
# TARGETS: a column, how many output units it has, and its classes.
'''
_BODY = '''

def _input(row, spec):
    value = row[spec["column"]]
    if "category" in spec:
        return float(value == spec["category"])
    if value is None or value != value:
        value = spec["fill"]
    elif "date" in spec:
        moment = datetime.datetime.fromisoformat(str(value)).replace(tzinfo=None)
        value = (moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)
    scaled = (float(value) - spec["centre"]) / spec["spread"]
    if TAIL is not None and abs(scaled) > TAIL:
        return math.copysign(TAIL + math.log1p(abs(scaled) - TAIL), scaled)
    return scaled


def _sums(layer, fed):
    return [bias + math.fsum(w * x for w, x in zip(weights, fed)) for bias, weights in layer]


def _answer(sums, classes):
    outputs = [transfer(x) for x in sums] if OUTPUTS_TRANSFER else sums
    if not classes:
        return outputs[0]
    if len(sums) == 1:
        return classes[-1] if outputs[0] > THRESHOLD else classes[0]
    return classes[max(range(len(sums)), key=lambda unit: (outputs[unit], sums[unit]))]


def _last_sums(row):
    fed = [_input(row, spec) for spec in INPUTS]
    for layer in LAYERS[:-1]:
        outputs = [transfer(x) for x in _sums(layer, fed)]
        fed = fed + outputs if FEEDS_ALL_LATER_LAYERS else outputs
    return _sums(LAYERS[-1], fed)


def predict(row):
    """The prediction; with several targets, a dict of them."""
    sums, answers = _last_sums(row), {}
    for column, units, classes in TARGETS:
        answers[column], sums = _answer(sums[:units], classes), sums[units:]
    return answers if len(answers) > 1 else answers[column]
'''
_PROBABILITIES = """

def probabilities(row):
    sums, classes = _last_sums(row), TARGETS[0][2]
    if len(sums) == 1:
        sums = [-sums[0] if HAS_MARGIN else 0.0, sums[0]][: len(classes)]
    if HAS_MARGIN:
        steep = [8 * max(1 + x, -50) for x in sums]
        shares = [max(x, 0) + math.log1p(math.exp(-abs(x))) for x in steep]
    else:
        shares = [math.exp(x - max(sums)) for x in sums]
    shares = [share / lean for share, lean in zip(shares, LEANS)]
    return {name: share / sum(shares) for name, share in zip(classes, shares)}
"""


def module(model: FeedForward, schema: mlw.Schema, costs: mlw.Costs | None) -> str:
    transfers = model.reading == "transfer"
    constants: dict[str, Any] = {
        "INPUTS": [_input(model.scaler, at, schema) for at in range(len(model.scaler.names))],
        "TAIL": TAIL if model.compresses_tails else None,
        "LAYERS": [
            list(zip(biases.tolist(), weights.T.tolist(), strict=True))
            for weights, biases in zip(model.weights, model.biases, strict=True)
        ],
        "TARGETS": [
            (t.name, units_for(t), list(map(_plain, t.categories))) for t in schema.targets
        ],
        "FEEDS_ALL_LATER_LAYERS": model.cascade,
        "OUTPUTS_TRANSFER": transfers,
        "THRESHOLD": sum(model.transfer.levels) / 2 if transfers else 0.0,
    }
    body, classes = _BODY, schema.target.categories
    if model.reading in ("odds", "margin") and classes and len(schema.targets) == 1:
        constants["HAS_MARGIN"], body = model.reading == "margin", _BODY + _PROBABILITIES
        constants["LEANS"] = costs.prices.tolist() if costs else [1.0] * len(classes)
    lines = [
        f"{name} = {pprint.pformat(value, width=90, compact=True, sort_dicts=False)}\n"
        for name, value in constants.items()
    ]
    return f"{_HEAD}{''.join(lines)}\n\n{_source(model.transfer)}\n{body}"


def _input(scaler: mlw.Scaler, at: int, schema: mlw.Schema) -> dict[str, Any]:
    feature = schema.features[scaler.feature[at]]
    if feature.kind == "text":
        return {"column": feature.name, "category": feature.categories[scaler.category[at]]}
    scaling = {key: float(getattr(scaler, key)[at]) for key in ("centre", "spread", "fill")}
    return {"column": feature.name, **scaling, **({"date": True} if feature.kind == "date" else {})}


def _plain(value: Any) -> Any:
    return value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value


def _source(transfer: mlw.Transfer) -> str:
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(transfer.value))).body[0]
    except OSError:
        function = ast.Pass()
    if not isinstance(function, ast.FunctionDef):
        name = type(transfer).__name__
        raise mlw.Problem(f"{name}.value cannot be exported, as it is not a `def` in a file")
    function.name, function.decorator_list, function.returns = "transfer", [], None
    function.args.args[0].annotation = None
    return ast.unparse(function)
