import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw


@pytest.mark.parametrize("rows", [50, 5_000, 300_000])
@pytest.mark.parametrize("distinct", [3, 900, 10**6])
def test_codes_are_positions_among_the_sorted_values_at_any_size(rows, distinct):
    rng = np.random.default_rng(0)
    cells = [f"ω{n}" if n % 2 else f"word {n}" for n in rng.integers(distinct, size=rows).tolist()]
    cells[7], cells[-2] = None, "rare"
    codes, values = mlw.Table({"c": pl.Series(cells)}).codes("c")
    expected = sorted(set(cells) - {None})
    places = {value: code for code, value in enumerate(expected)} | {None: mlw.MISSING}
    assert values.to_list() == expected
    assert codes.tolist() == [places[cell] for cell in cells]
