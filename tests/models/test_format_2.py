"""A model of format 2 keeps opening. Never regenerate the sample."""

from pathlib import Path

import mlflowlang as mlw

SAMPLE = Path(__file__).parent / "format_2" / "priced.mlwm"


def test_its_formulas_still_turn_raw_rows_into_answers():
    assert mlw.load(SAMPLE).predict({"size": [3, 12, 14, 40]}).tolist() == [5, 7, 9, 9]


def test_its_param_can_still_be_set():
    # A size of 12 is 1.5 above the mean. It grows to 6 at a rate of 2, and to 13.5 at 3.
    assert mlw.load(SAMPLE, params={"rate": 3}).predict({"size": [12]}).tolist() == [9]
