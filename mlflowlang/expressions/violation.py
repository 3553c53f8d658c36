"""How far a condition is from holding, so that a search can tell a near miss from a wild one."""

from functools import partial

import numpy as np

from mlflowlang.expressions import operators, values
from mlflowlang.expressions.compiler import Compiler
from mlflowlang.expressions.functions.definition import flatten
from mlflowlang.expressions.scope import Step
from mlflowlang.syntax import nodes
from mlflowlang.tables.columns import Array

_SMALLEST_MISS = 1e-9
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def compile_violation(compiler: Compiler, node: nodes.Expression, negated: bool = False) -> Step:
    """A step giving 0 where the condition holds (or its opposite), and more the further off it is.

    Lists are kept element by element, for the caller to add up.
    """
    inner = partial(compile_violation, compiler, negated=negated)
    match node:
        case nodes.Operation(symbol="not", children=[condition]):
            return compile_violation(compiler, condition, not negated)
        case nodes.Operation(symbol="and" | "or" as symbol):
            join = operators.BINARY["+"] if (symbol == "and") != negated else _EITHER
            return compiler.apply(node.span, join, *map(inner, node.children))
        case nodes.Operation(symbol=symbol) if symbol in operators.COMPARISONS:
            distance = partial(_distance, _OPPOSITES[symbol] if negated else symbol)
            sides = map(compiler.compile, node.children)
            return compiler.apply(node.span, operators.on_values(distance), *sides)
        case nodes.Conditional():
            return compiler.conditional(node, inner)
        case nodes.Call(callee=nodes.Name(name="all" | "any" as name), arguments=[of], entries=[]):
            join = TOTAL if (name == "all") != negated else _NEAREST
            return compiler.apply(node.span, join, inner(of))
        case nodes.Call(callee=nodes.Name(name="near"), arguments=[_, _, _], entries=[]):
            near = operators.on_values(partial(_near, ">" if negated else "<="))
            return compiler.apply(node.span, near, *map(compiler.compile, node.children))
    return compiler.apply(node.span, _IF_TRUE if negated else _UNLESS_TRUE, compiler.compile(node))


def _distance(symbol: str, a: Array, b: Array) -> Array:
    truth = operators.compare(symbol, a, b)
    if symbol == "!=" or object in (a.dtype, b.dtype):
        return _unless_true(truth)
    off = np.maximum(np.abs(operators.subtract(a, b)), _SMALLEST_MISS)
    # A gap is as far off as can be: it must never look like a near miss.
    return np.where(truth == 1, 0.0, np.where(np.isnan(off), np.inf, off))


def _unless_true(truth: Array) -> Array:
    return np.where(values.is_true(truth), 0.0, 1.0)


def _near(symbol: str, a: Array, b: Array, tolerance: Array) -> Array:
    return _distance(symbol, np.abs(operators.subtract(a, b)), tolerance)


def _nearest(amounts: Array) -> Array:
    amounts = flatten(amounts)
    return amounts.min(axis=1) if amounts.shape[1] else np.ones(len(amounts))


TOTAL = operators.on_values(lambda amounts: flatten(amounts).sum(axis=1))
_EITHER = operators.on_values(lambda a, b: np.minimum(*values.align(a, b)))
_UNLESS_TRUE = operators.on_values(_unless_true)
_IF_TRUE = operators.on_values(lambda truth: _unless_true(operators.invert(truth)))
_NEAREST = operators.on_values(_nearest)
