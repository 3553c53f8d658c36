"""Compiles the calls that make blocks and operators."""

from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING

from mlflowlang.checking.node import Node
from mlflowlang.checking.shapes import Shape, positional_keys, shapes_of
from mlflowlang.checking.written import OperatorCall, compile_entries, compile_option
from mlflowlang.diagnostics import Problem, did_you_mean
from mlflowlang.expressions import values
from mlflowlang.expressions.compiler import Compiler
from mlflowlang.expressions.functions import Function
from mlflowlang.expressions.scope import Scope, Step
from mlflowlang.expressions.values import UNKNOWN, Value
from mlflowlang.sdk.registry import BLOCK, FUNCTION
from mlflowlang.syntax import nodes

if TYPE_CHECKING:
    from mlflowlang.checking.plan import Plan


def resolve_call(
    plan: "Plan", call: nodes.Call, compiler: Compiler, kind: str | None
) -> Function | Step:
    name, registry = call.callee.name, plan.registry
    statement = plan.statements.get(name)
    try:
        if statement and statement.keyword == "block":
            return _variant(plan, call, compiler)
        if kind and (operator := registry.find(kind, name)):
            return _operator(call, compiler, operator)
        if function := registry.find(FUNCTION, name):
            plan.uses(FUNCTION, name)
            found: Function = function
            return found
        if registry.find(BLOCK, name):
            return _block(plan, call, compiler, name, None)
        if statement:
            return _variant(plan, call, compiler)
        kinds = [other for other in registry.operator_kinds() if (other, name) in registry.claims]
        if kinds:
            # Its kind is settled by the option that it ends up in.
            return _operator(
                call, compiler, registry.find(kinds[0], name) if len(kinds) == 1 else None
            )
        if kind in registry.operator_kinds():
            registry.require(kind, name)
        blocks = (other for other, found in plan.statements.items() if found.keyword == "block")
        known = chain(blocks, registry.names(FUNCTION), registry.names(BLOCK))
        hint = did_you_mean(name, known) or "`mlw doc` lists them; a workflow cannot call Python's"
        raise Problem(f"there is no function or block called `{name}`", hint)
    except Problem as problem:
        raise problem.located(call.callee.span) from problem.__cause__


def _variant(plan: "Plan", call: nodes.Call, compiler: Compiler) -> Step:
    base = plan.reference(call.callee, frozenset(), None)(Scope({}))
    if base is UNKNOWN:
        return lambda scope: UNKNOWN
    if not isinstance(base, Node):
        raise Problem(f"`{call.callee.name}` is {values.describe(base)}, which cannot be called")
    return _block(plan, call, compiler, base.type, base)


def _block(
    plan: "Plan", call: nodes.Call, compiler: Compiler, type: str, base: Node | None
) -> Step:
    block_class = plan.registry.find(BLOCK, type)
    plan.uses(BLOCK, type)
    if call.arguments:
        first = next((key for key in shapes_of(block_class) if key != "seed"), "seed")
        hint = f"write `{call.callee.name}({first} = ...)`"
        raise Problem("the options of a block are given by name", hint, span=call.arguments[0].span)
    options = compile_entries(compiler, call.entries, Shape(options=block_class))
    title = " ".join(plan.source[call.span].split())
    inner = bool(compiler.local_names) and compiler.varies(call)
    compiler.costly |= inner

    def make(scope: Scope) -> Node:
        if base:
            node = base.varied(options(scope), call.entries, call.callee.span, title)
        else:
            node = Node(plan, type, options(scope), [call.entries], call.callee.span, title=title)
        node.inner = inner
        for problem in node.validate():
            compiler.fail(problem)
        return node

    return _for_each_item(call, compiler, make)


def _operator(call: nodes.Call, compiler: Compiler, operator: type | None) -> Step:
    shape = Shape(options=operator)
    keys = positional_keys(operator) if operator else []
    arguments = [
        compile_option(compiler, node, shape.field(keys[n] if n < len(keys) else ""))
        for n, node in enumerate(call.arguments)
    ]
    options = compile_entries(compiler, call.entries, shape)

    def make(scope: Scope) -> OperatorCall:
        return OperatorCall(call, [argument(scope) for argument in arguments], options(scope))

    return _for_each_item(call, compiler, make)


def _for_each_item(call: nodes.Call, compiler: Compiler, make: Callable[[Scope], Value]) -> Step:
    """Options are never batched: a call that depends on the batch is made once for each item."""
    if not compiler.varies(call):
        return make

    def step(scope: Scope) -> Value:
        used = scope._replace(names={n: v for n, v in scope.names.items() if n in call.names})
        if scope.size is None:
            return make(used)
        if scope.size == 0:
            return make(Scope(dict.fromkeys(used.names, UNKNOWN)))
        return scope.map(lambda position: make(used.item(position)))

    return step
