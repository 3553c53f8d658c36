"""A problem's objective and constraints as one function in machine code."""

import ctypes
import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mlflowlang.expressions.formulation import Formulation, Unknown, unsupported
from mlflowlang.expressions.native.code import (
    REAL,
    TRUTH,
    WHOLE,
    Axis,
    Code,
    Grid,
    NotCompiled,
    Scalar,
    fixed,
)
from mlflowlang.expressions.native.lowering import Lists, Lowering, Widened
from mlflowlang.tables.columns import Array

_POINTER = ctypes.c_void_p
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[_POINTER] * 4, ctypes.c_int64, _POINTER)
_COMPILING = threading.Lock()


class Program(NamedTuple):
    """The C function `score(cells, data, work, touched, count, scores)`, and what it needs.

    All are arrays of 64-bit words. `cells` holds the unknowns: a word for each cell, or for each
    list of items, its length and then room for every item. `touched` has the `count` lists of the
    `tracked` partition that changed since the last call with this `work`. `scores` receives the
    cost and each constraint's violation. It returns 1 if the evaluator must decide, and else 0.
    """

    address: int
    data: Array
    starts: dict[str, int]
    """Where each unknown starts in `cells`."""
    size: int
    work_size: int
    tracked: str | None
    remembered: list[int]
    """Where each row starts in `work` that keeps a value for each of the tracked lists."""
    matrices: list[Array]
    """Square matrices that the formulas read at two varying positions, such as distances."""
    width: int
    engine: Any
    """Keeps the code in memory."""

    def score(self, cells: Array, work: Array, touched: Array) -> Array | None:
        scores = np.empty(self.width)
        pointers = [array.ctypes.data for array in (cells, self.data, work, touched)]
        gave_up = _SIGNATURE(self.address)(*pointers, len(touched), scores.ctypes.data)
        return None if gave_up else scores


def machine_code(problem: Formulation) -> Program:
    """Raises `Unsupported` at the first part of a formula that cannot be compiled."""
    problem.require_unknowns()
    kinds: dict[Any, Any] = {}
    known: dict[Any, Any] = {}
    while True:
        try:
            with suppress(Widened), np.errstate(all="ignore"):
                return _program(problem, Lowering(Code(), kinds, known))
        except NotCompiled:
            raise unsupported(
                problem.objective.term, "or a constraint has no machine code"
            ) from None


def _program(problem: Formulation, lowering: Lowering) -> Program:
    code, names, starts, size = lowering.code, {}, {}, 0
    tracked = next((n for n, u in problem.unknowns.items() if u.form == "partition"), None)
    for name, unknown in problem.unknowns.items():
        starts[name] = size
        names[name], words = _unknown(code, unknown, size, name == tracked)
        size += words
    for name, formula in problem.definitions.items():
        names[name] = lowering.named(problem.term(formula), names)
    outputs = [problem.term(problem.objective), *problem.violations()]
    for place, term in enumerate(outputs):
        value = code.cast(lowering.scalar(term, names), REAL)
        code.write(
            code.scores, WHOLE(place), value if place else code.ir.fmul(value, REAL(problem.sign))
        )
    code.ir.ret(WHOLE(0))
    with _COMPILING:
        engine = _compiled(str(code.module))
    return Program(
        engine.get_function_address("score"),
        np.concatenate([*code.constants, np.zeros(1, np.int64)]),
        starts,
        size,
        code.work_size + 1,
        tracked,
        lowering.remembered,
        lowering.matrices,
        len(outputs),
        engine,
    )


def _unknown(code: Code, unknown: Unknown, start: int, is_tracked: bool) -> tuple[Any, int]:
    """Its value, and how many words it takes."""
    pool, ir = None if unknown.pool is None else code.constant(unknown.pool), code.ir
    if unknown.form in ("truth", "whole", "real"):
        kind = {"truth": TRUTH, "whole": WHOLE, "real": REAL}[unknown.form]
        cells = code.view(code.cells, list(map(fixed, unknown.shape)), kind, start)
        grid = Grid(cells.axes, lambda *p: pool.at(cells.at(*p)), True) if pool else cells
        return grid, len(unknown.low)
    assert pool
    count = pool.axes[0].most

    def items(number: Scalar) -> Grid:
        head = ir.add(WHOLE(start), ir.mul(number, WHOLE(count + 1)))
        first = ir.add(head, WHOLE(1))
        # A subset whose size may vary has a marker in its genotype, beside the items.
        is_fixed = unknown.form != "partition" and len(unknown.low) == count
        axis = fixed(unknown.shape[0]) if is_fixed else Axis(code.read(code.cells, head), count)
        return Grid((axis,), lambda i: pool.at(code.read(code.cells, ir.add(first, i))), True)

    if unknown.form == "partition":
        return Lists(unknown.shape[0], items, is_tracked), unknown.shape[0] * (count + 1)
    return items(WHOLE(0)), count + 1


@lru_cache(32)
def _compiled(text: str) -> Any:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=2, jit=True
    )
    # A context of its own keeps it apart from what Numba may be compiling on another thread.
    context = llvm.create_context()
    module = llvm.parse_assembly(text, context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
