"""Comprehensions against the same formulas vectorised by hand."""

from collections.abc import Iterator
from functools import partial

import mlflowlang as mlw
from benchmarks.measuring import Bound, Row, best_of

_DATA = "let w = sin(range(100))\nlet m = reshape(range(10000), [100, 100]) % 17\n"
_REALS = "real(-2, 2, size = 100)"
_FORMULAS = {
    "a weighted sum": (_REALS, "sum(x[i] * w[i] for i in range(100))", "sum(x * w)"),
    "a tour": (
        "permutation(100)",
        "sum(m[x[i], x[i + 1]] for i in range(99))",
        "sum(m[x[:-1], x[1:]])",
    ),
    "all pairs": (
        _REALS,
        "sum(x[i] * x[j] * m[i, j] for i in range(40) for j in range(40))",
        "sum(x[:40, none] * x[:40] * m[:40, :40])",
    ),
    "a filter": (_REALS, "sum(x[i] for i in range(100) if x[i] > 0)", "sum(x[x > 0])"),
    "one inside another": (
        "real(0, 1, size = [10, 10])",
        "max(sum(x[i, j] * w[j] for j in range(10)) for i in range(10))",
        "max(sum(x * w[:10], axis = 1))",
    ),
    "moving slices": (_REALS, "max(sum(x[i:i + 3]) for i in range(98))", "max(rolling_sum(x, 3))"),
}


def _search(gene: str, objective: str) -> float:
    options = f"genes {{ x = {gene} }}, minimize = {objective}, population = 500, generations = 60"
    return float(mlw.run_source(f"{_DATA}ga g {{ {options} }}")["g"].fitness)


def bench_comprehensions() -> Iterator[Row]:
    for work, (gene, *forms) in _FORMULAS.items():
        (ours, found), (by_hand, same) = (best_of(partial(_search, gene, f), 5) for f in forms)
        note = f"fitness {found:.6g} against {same:.6g}"
        yield Bound(
            f"A GA on a comprehension over its vectorised form: {work}",
            ours / by_hand,
            2,
            note=note,
        )
