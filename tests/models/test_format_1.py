"""A stored model of every kind of learner opens, and answers as it did when it was trained."""

import json
from pathlib import Path

import polars as pl
import pytest

import mlflowlang as mlw

FOLDER = Path(__file__).parent / "format_1"
PREDICTED = json.loads((FOLDER / "predictions.json").read_text("utf-8"))


@pytest.mark.parametrize("name", PREDICTED)
def test_a_stored_model_answers_as_before(name):
    answers = mlw.load(FOLDER / f"{name}.mlwm").predict(pl.read_csv(FOLDER / "rows.csv"))
    assert answers.tolist() == pytest.approx(PREDICTED[name])
