"""Small generated tables with what real data has: gaps, a rare category and a constant column."""

from typing import Any

import numpy as np

from mlflowlang.tables.table import Table

_ROWS = 90


def samples() -> dict[str, Table]:
    """By description. The column to predict is "y"."""
    rng = np.random.default_rng(0)
    size, weight = rng.normal(size=(2, _ROWS))
    score = size + weight / 2 + rng.normal(0, 0.4, _ROWS)
    colour = rng.choice(["red", "green", "blue"], _ROWS).tolist()
    mixed = {
        "size": _with_gaps(size.round(1).clip(-1.4, 1.4).tolist(), rng),
        "weight": (100 + 10 * (2 * weight).round()).tolist(),
        "colour": _with_gaps(["rare", *colour[1:]], rng),
        "boxed": _with_gaps((rng.random(_ROWS) < 0.5).tolist(), rng),
        "made": np.datetime64("2024-01-01") + rng.integers(20, size=_ROWS),
        "constant": [7] * _ROWS,
    }
    grades = np.array(["low", "middle", "high"])[np.digitize(score, [-0.5, 0.5])].tolist()
    bits = rng.integers(2, size=(12, _ROWS))
    return {
        "three classes": Table({**mixed, "y": _with_gaps(grades, rng)}),
        "two classes": Table({**mixed, "y": score > 0}),
        "a number": Table({**mixed, "y": 50 + 10 * score}),
        "bits": Table({**{f"b{n}": bit for n, bit in enumerate(bits)}, "y": bits[0] | bits[1]}),
    }


def _with_gaps(cells: list[Any], rng: np.random.Generator) -> list[Any]:
    return [None if rng.random() < 0.1 else cell for cell in cells]
