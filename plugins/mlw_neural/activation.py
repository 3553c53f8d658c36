"""Transfer functions as machine code that kernels call by address.

So a kernel is compiled once, whichever functions plugins bring.
"""

import hashlib
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, register_jitable

import mlflowlang as mlw
from mlflowlang import Array

_SIGNATURE = numba.void(numba.types.voidptr, numba.types.voidptr, numba.intp)
_jitable = cache(register_jitable(error_model="numpy"))


def address_of(transfer: mlw.Transfer, dtype: Any = np.float64) -> int:
    """What `activate` takes, for arrays of this type."""
    return int(_compiled(type(transfer), dtype).address)


def apply(transfer: mlw.Transfer, sums: Array) -> Array:
    outputs = np.array(sums, np.float64, order="C")
    slopes = np.empty_like(outputs)
    function = _compiled(type(transfer), np.float64).ctypes
    function(outputs.ctypes.data, slopes.ctypes.data, outputs.size)
    return outputs


def _activate(typing: Any, address: Any, values: Any, slopes: Any) -> Any:
    """`activate(address, values, slopes)` turns sums into outputs, and fills in their slopes.

    Both arrays are contiguous, and `slopes` is at least as large as `values`.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = context.make_array(values)(context, builder, given[1])
        second = context.make_array(slopes)(context, builder, given[2])
        arguments = [first.data, second.data, first.nitems]
        function = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(given[0], function.as_pointer()), arguments)
        return context.get_dummy_value()

    return numba.void(numba.intp, values, slopes), generate


activate = intrinsic(_activate)


@cache
def _compiled(transfer: type[mlw.Transfer], dtype: Any) -> Any:
    value, slope = _jitable(transfer.value), _jitable(transfer.slope)

    def layer(values_at: Any, slopes_at: Any, count: int) -> None:
        values = numba.carray(values_at, count, dtype)
        slopes = numba.carray(slopes_at, count, dtype)
        for at in range(count):
            total = values[at]
            values[at] = value(total)
            slopes[at] = slope(total, values[at])

    # Machine code is linked by name, so each transfer function needs a name of its own.
    identity = repr((transfer.__module__, transfer.__qualname__, dtype))
    layer.__qualname__ = f"layer_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    try:
        return mlw.kernel(c_signature=_SIGNATURE)(layer)
    except numba.core.errors.NumbaError as error:
        raise mlw.Problem(
            f"the transfer function {transfer.__name__} cannot be compiled",
            "write `value` and `slope` with arithmetic, `if` and the `math` module alone",
            at="transfer",
        ) from error
