"""Plugins with one fault each: the kit finds it, and a run names the plugin and the line."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from support import PENGUINS, errors_of

import mlflowlang as mlw
from mlflowlang.testing import ConformanceError, check_learner, check_measure, check_operator


def plugin_with(item):
    def register(registry):
        (registry.block if issubclass(item, mlw.Block) else registry.operator)("it", item)

    return [SimpleNamespace(__name__="faulty", mlw_register=mlw.hookimpl(register))]


def learner(fault):
    """It answers with each class's share of the rows."""

    @dataclass
    class Shares(mlw.Model):
        shares: mlw.Array

        def predict(self, rows):
            if fault == "gaps" and np.isnan(rows.column(rows.schema.features[1])).any():
                raise ValueError("NaN")
            if fault == "unseen" and (rows.column(rows.schema.features[2]) == mlw.UNSEEN).any():
                raise KeyError("never seen")
            if fault == "position":
                return np.arange(len(rows)) % 2
            return np.full(len(rows) + (fault == "shape"), self.shares.argmax())

        def probabilities(self, rows):
            return np.tile(self.shares * (2 if fault == "range" else 1), (len(rows), 1))

        def state(self):
            return {"shares": self.shares[::-1] if fault == "saving" else self.shares}

    class Majority(mlw.Learner):
        model = Shares

        def check(self, checker):
            super().check(checker)
            if fault == "check":
                raise KeyError("oops")
            if self.rows.schema.task != "classify" or fault == "refusal":
                checker.error("not for me")

        def fit(self, rows, weights, rng):
            if fault == "raises":
                raise RuntimeError("oops")
            if fault == "writes":
                weights *= 2
            if fault == "leak":
                rows = mlw.Rows(rows.schema, rows.whole).labelled()
            y = np.unique(rows.y, return_inverse=True)[1] if fault == "absent class" else rows.y
            classes = 0 if fault == "absent class" else len(rows.schema.target.categories)
            counts = np.bincount(y, minlength=classes) + np.random.default_rng().random() * (
                fault == "seed"
            )
            return None if fault == "no model" else Shares(counts / counts.sum())

        def figures(self, result):
            return [result["absent"]] if fault == "figure" else []

    return plugin_with(Majority)


def selection(select):
    return on_genes(mlw.Selection, "select", select)


def on_genes(contract, method, work, coding="real"):
    members = {method: staticmethod(work), "__module__": __name__}
    members |= {"codings": (coding,)} if issubclass(contract, mlw.GeneOperator) else {}
    return plugin_with(type("It", (contract,), members))


def measure(score):
    members = {"score": staticmethod(score), "column_kinds": ("number",), "__module__": __name__}
    return plugin_with(type("It", (mlw.Measure,), members))


def broken_rules(check, plugins):
    with pytest.raises(ConformanceError) as caught:
        check("it", plugins=plugins)
    return str(caught.value)


def test_a_sound_learner_passes_on_the_tables_that_it_accepts():
    assert check_learner("it", plugins=learner(None)) == ["three classes", "two classes", "bits"]
    own = {"a": list(range(9)), "y": list("pqq") * 2 + list("qpp")}
    assert check_learner("it", plugins=learner(None), data=own) == ["the given data"]


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("seed", "the same seed gives the same result"),
        ("writes", "inputs are untouched"),
        ("saving", "saving and loading agree"),
        ("gaps", "missing and unseen values get answers"),
        ("unseen", "missing and unseen values get answers"),
        ("range", "probabilities do not sum to 1"),
        ("shape", "predict gave shape"),
        ("position", "rows are answered one by one"),
        ("leak", "nothing is learned from held out rows"),
        ("absent class", "a fold may lack a class"),
        ("figure", "outputs views and events work"),
        ("check", "raised KeyError"),
        ("refusal", "accepts no table"),
    ],
)
def test_the_kit_finds_a_learners_fault(fault, rule):
    assert rule in broken_rules(check_learner, learner(fault))


def mutation(work, coding="real"):
    return on_genes(mlw.Mutation, "mutate", work, coding)


def crossover(work):
    return on_genes(mlw.Crossover, "cross", work)


@pytest.mark.parametrize(
    ("plugins", "fault"),
    [
        (selection(lambda s, n, rng: rng.integers(len(s), size=n + 1)), "gave shape"),
        (selection(lambda s, n, rng: np.full(n, len(s))), "out of range"),
        (selection(lambda s, n, rng: np.full(n, s.argmin())), "higher is better"),
        (
            selection(lambda s, n, rng: np.random.default_rng().integers(len(s), size=n)),
            "same seed",
        ),
        (selection(lambda s, n, rng: s.sort() or np.full(n, len(s) - 1)), "wrote to `scores`"),
        (selection(lambda s, n, rng: rng.choice(len(s), n, p=s / s.sum())), "scores of 0"),
        (mutation(lambda g, gene, rng: np.add(g, 1e-3, out=g)), "outside `gene.bounds`"),
        (mutation(lambda g, gene, rng: g + 0), "nothing changed"),
        (mutation(lambda g, gene, rng: g.fill(0), "permutation"), "a permutation is broken"),
        (crossover(lambda a, b, gene, rng: (b, a)), "must be new arrays"),
        (crossover(lambda a, b, gene, rng: (np.minimum(a, b, out=a) + 0, b + 0)), "the parents"),
        (on_genes(mlw.Improvement, "improve", lambda g, gene, offer, rng: offer(g * 9)), "outside"),
    ],
)
def test_the_kit_finds_an_operators_fault(plugins, fault):
    with np.errstate(all="ignore"):
        assert fault in broken_rules(check_operator, plugins)


@pytest.mark.parametrize(
    ("score", "fault"),
    [
        (lambda q, v: 1 - abs(v - q), "scores are from 0 to 1"),
        (lambda q, v: (1 - abs(v - q) / np.ptp(v)).clip(0), "score nan"),
        (lambda q, v: np.full(len(v), 0.5), "equal values score 1"),
        (lambda q, v: 1.0, "gave shape"),
        (lambda q, v: np.subtract(v, q, out=v) == 0, "wrote to `values`"),
        (lambda q, v: np.maximum(v == q, np.random.default_rng().random()), "scores repeat"),
    ],
)
def test_the_kit_finds_a_measures_fault(score, fault):
    with np.errstate(all="ignore"):
        assert fault in broken_rules(check_measure, measure(score))


def test_the_kit_names_a_plugin_that_does_not_load():
    with pytest.raises(ConformanceError, match="`absent` failed to load"):
        check_learner("it", plugins=["absent.py"])


@pytest.mark.parametrize("fault", ["shape", "raises", "no model"])
@pytest.mark.parametrize("use", ["evaluate(learner = t).accuracy", "boost(learner = t).rounds"])
def test_a_run_names_a_faulty_learner_and_its_line(fault, use):
    source = f'{PENGUINS}let t = it(data = penguins, target = "sex")\nlet score = {use}'
    (error,) = errors_of(source, plugins=learner(fault))
    assert "plugin `faulty`" in error.message
    assert error.line == 2


GA = "ga g {{ genes {{ x = real(0, 1, size = 3) }}, maximize = sum(x), islands = 2, {} = it() }}"
CBR = 'let n = len(predict(learner = cbr(data = penguins, target = "sex", '
CBR += "similarity { year = it() }), data = penguins))"


@pytest.mark.parametrize(
    ("source", "plugins"),
    [
        (GA.format("select"), selection(lambda s, n, rng: np.zeros(n + 1, int))),
        (GA.format("select"), selection(lambda s, n, rng: np.full(n, len(s)))),
        (GA.format("select"), selection(lambda s, n, rng: 1 / 0)),
        (GA.format("crossover"), crossover(lambda a, b, gene, rng: (a[:, :2], b[:, :2]))),
        (GA.format("crossover"), crossover(lambda a, b, gene, rng: a)),
        (GA.format("mutate"), mutation(lambda g, gene, rng: 1 / 0)),
        (GA.format("mutate"), mutation(lambda g, gene, rng: g.fill(2))),
        (GA.format("migrate"), on_genes(mlw.Migration, "sources", lambda n, rng: np.arange(n + 1))),
        (CBR, measure(lambda q, v: 1 / 0)),
        (CBR, measure(lambda q, v: np.ones(len(v) + 1))),
    ],
)
def test_a_run_names_a_faulty_operator_and_its_line(source, plugins):
    (error,) = errors_of(PENGUINS + source, plugins=plugins)
    assert "plugin `faulty`" in error.message
    assert error.line == 2


def test_a_plugin_that_does_not_load_is_named_where_its_block_is_used(folder):
    (folder / "broken.py").write_text("import absent")
    (error,) = errors_of("let a = 1\nits block {}", plugins=["broken.py"])
    assert error.line == 2
    assert "plugin `broken`, which failed to load" in error.hint


@pytest.mark.parametrize("use", ["tree t { {} }", "let t = tree({})"])
def test_taking_a_built_in_name_is_reported_where_it_is_used(use):
    (thief,) = learner(None)
    kind = mlw.current_context().registry.find("block", "naive_bayes")
    thief.mlw_register = mlw.hookimpl(lambda registry: registry.block("tree", kind))
    source = PENGUINS + use.replace("{}", 'data = penguins, target = "sex"')
    run = mlw.run_source(f"{source}\nexpect t.depth > 0", plugins=[thief])
    (warning,) = run.diagnostics
    assert (warning.line, run.ok) == (2, True)
    assert "plugin `faulty` cannot take the built-in name `tree`" in warning.message
