"""Learners whose answers are known in advance, so that only the scoring is under test."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import mlflowlang as mlw


@dataclass
class Echo(mlw.Model):
    """Answers with the column `say_<target>`, and takes its chances from `p0`, `p1` and so on."""

    def predict(self, rows):
        answers = [
            mlw.Variable(f"say_{t.name}", t.kind, t.levels).encode(rows.table)
            for t in rows.schema.targets
        ]
        return answers if len(answers) > 1 else answers[0]

    def probabilities(self, rows):
        return rows.table.frame.select(r"^p\d$").to_numpy() if "p0" in rows.table else None


@pytest.fixture
def bench():
    """`run(source, d=rows)` has the learners below, and `fits` lists the rows of each fit."""
    fits = []

    class Parrot(mlw.Learner):
        """Repeats a column."""

        model = Echo
        several_targets = True

        def fit(self, rows, weights, rng):
            fits.append(rows.numbers)
            return Echo()

    class Quick(Parrot):
        """Leaves one out without fitting."""

        def leave_one_out(self):
            return Echo().predict(self.rows)

    class Fickle(Parrot):
        """Its own result holds more than its rows gave."""

        def is_repeatable(self):
            return False

        def run(self, context):
            raise mlw.Problem("its own result was used")

    class Broken(Parrot):
        """Always fails."""

        def fit(self, rows, weights, rng):
            raise ZeroDivisionError("no luck")

    class Wrapper(mlw.Trainable):
        """Hands everything to another learner."""

        model = Echo
        learner: mlw.LearnerRef

        @property
        def rows(self):
            return mlw.learner_of(self.learner).rows

        def weights_for(self, rows):
            return np.ones(len(rows))

        def fit(self, rows, weights, rng):
            return mlw.learner_of(self.learner).fit(rows, weights, rng)

    class Plugin:
        @mlw.hookimpl
        def mlw_register(self, registry):
            for block in (Parrot, Quick, Fickle, Broken, Wrapper):
                registry.block(block.__name__.lower(), block)

    def run(source, **data):
        datasets = "".join(f"dataset {name} {{}}\n" for name in data)
        return mlw.run_source(datasets + source, data=data, plugins=[Plugin()])

    def evaluate(rows, options="", learner='parrot(data = d, target = "y")', **more):
        return run(f"evaluate e {{ learner = {learner}, {options} }}", d=rows, **more)["e"]

    return SimpleNamespace(run=run, evaluate=evaluate, fits=fits)
