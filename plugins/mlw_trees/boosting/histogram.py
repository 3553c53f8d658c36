"""The sum of the pairs in each bin of each line."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting.layout import Sample
from mlw_trees.layout import INNER

_AHEAD = 24


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for the memory of an item, counted through the whole array, before it is needed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.int64), generate


@mlw.kernel(**INNER)
def fill(histogram: Array, sample: Sample, rows: Array, pairs: Array) -> None:
    bins, lines = sample.by_row, len(sample.sizes)
    for line in range(lines):
        cells = histogram[line]
        for at in range(sample.sizes[line]):
            cells[at] = 0
    last, one = len(rows) - 1, np.uint64(1)
    for position in range(len(rows)):
        coming = np.int64(rows[np.uint64(min(position + _AHEAD, last))])
        _prefetch(bins, coming * lines)
        _prefetch(bins, coming * lines + lines - 1)
        _prefetch(pairs, coming)
        row = rows[position]
        own, pair, a = bins[row], pairs[row], np.uint64(0)
        for _ in range(lines >> 2):
            b, c, d = a + one, a + one + one, a + one + one + one
            first, second, third, fourth = own[a], own[b], own[c], own[d]
            histogram[a, first] += pair
            histogram[b, second] += pair
            histogram[c, third] += pair
            histogram[d, fourth] += pair
            a = d + one
        for _ in range(lines & 3):
            histogram[a, own[a]] += pair
            a += one


@mlw.kernel(**INNER)
def subtract(histogram: Array, part: Array, sizes: Array) -> None:
    for line in range(len(sizes)):
        cells, taken = histogram[line], part[line]
        for at in range(sizes[line]):
            cells[at] -= taken[at]
