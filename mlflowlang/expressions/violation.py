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


def compile_violation(compiler: Compiler, node: nodes.Expression) -> Step:
    """A step giving 0 where the condition holds, and more the further off it is.

    Lists are kept element by element, for the caller to add up.
    """
    inner = partial(compile_violation, compiler)
    match node:
        case nodes.Operation(symbol="and"):
            return compiler.apply(node.span, operators.BINARY["+"], *map(inner, node.children))
        case nodes.Operation(symbol="or"):
            return compiler.apply(node.span, _EITHER, *map(inner, node.children))
        case nodes.Operation(symbol=symbol) if symbol in operators.COMPARISONS:
            distance = operators.on_values(partial(_distance, symbol))
            return compiler.apply(node.span, distance, *map(compiler.compile, node.children))
        case nodes.Call(callee=nodes.Name(name="all"), arguments=[condition], entries=[]):
            return compiler.apply(node.span, TOTAL, inner(condition))
        case nodes.Call(callee=nodes.Name(name="near"), arguments=[_, _, _], entries=[]):
            return compiler.apply(node.span, _NEAR, *map(compiler.compile, node.children))
    return compiler.apply(node.span, _UNLESS_TRUE, compiler.compile(node))


def _distance(symbol: str, a: Array, b: Array) -> Array:
    truth = operators.compare(symbol, a, b)
    if symbol == "!=" or object in (a.dtype, b.dtype):
        return _unless_true(truth)
    off = np.maximum(np.abs(operators.subtract(a, b)), _SMALLEST_MISS)
    # A gap is as far off as can be: it must never look like a near miss.
    return np.where(truth == 1, 0.0, np.where(np.isnan(off), np.inf, off))


def _unless_true(truth: Array) -> Array:
    return np.where(values.is_true(truth), 0.0, 1.0)


def _near(a: Array, b: Array, tolerance: Array) -> Array:
    return _distance("<=", np.abs(operators.subtract(a, b)), tolerance)


TOTAL = operators.on_values(lambda amounts: flatten(amounts).sum(axis=1))
_EITHER = operators.on_values(lambda a, b: np.minimum(*values.align(a, b)))
_UNLESS_TRUE = operators.on_values(_unless_true)
_NEAR = operators.on_values(_near)
