"""What every network owes to the rest of a workflow."""

import dataclasses
import re
import signal

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

import mlflowlang as mlw

OPTIONS = {
    "perceptron": "epochs = 60",
    "mlp": "hidden = [8, 4], epochs = 150",
    "som": "epochs = 20",
    "neuroevolution": "generations = 250",
}
TARGETS = ["amount", "big", "band"]
LONG = {
    "mlp": ("epochs = 30, validation = 0.2", "net.epoch", "epoch"),
    "neuroevolution": ("generations = 60, sample = 50", "net.generation", "generation"),
}


def only(raw, target):
    return raw.drop(set(TARGETS) - {target}).rename({target: "y"})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", OPTIONS)
def test_raw_columns_are_learned_saved_and_exported(kind, target, block, raw, folder):
    data, score = only(raw, target), "r2" if target == "amount" else "accuracy"
    more = f"let score = evaluate(learner = b, folds = 3).{score}\n"
    if kind != "som":
        more += 'export py { learner = b, format = "python" }\n'
        more += 'export dot { learner = b, format = "dot" }'
    run = block(kind, data, OPTIONS[kind], more=more, whole=True, out="out")
    assert run["score"] > (0.55 if kind == "som" else 0.7)
    new = pl.concat([data, data.with_columns(colour=pl.lit("unseen"))])
    answers = run["b"].predict(new).tolist()
    assert mlw.load("out/b.mlwm").predict(new).tolist() == answers
    if (chances := run["b"].probabilities(new)) is not None:
        assert chances.sum(axis=1) == pytest.approx(1)
        assert [run["b"].classes[at] for at in chances.argmax(axis=1)] == answers
    if kind != "som":
        module = {}
        exec(run["py"].text, module)
        assert [module["predict"](row) for row in new.to_dicts()] == pytest.approx(answers)
        assert set(re.findall(r"^import (\w+)", run["py"].text, re.M)) == {"datetime", "math"}
        links = sum(map(np.count_nonzero, run["b"].model.weights))
        assert run["dot"].text.count("->") == links
        assert 'label="si\\"ze"' in run["dot"].text


def test_several_targets_are_predicted_and_exported(block, raw):
    more = 'export py { learner = b, format = "python" }'
    options = {"target": '["band", "amount", "big"]', "more": more, "whole": True}
    run, module = block("neuroevolution", raw, "generations = 400", **options), {}
    exec(run["py"].text, module)
    exported = [module["predict"](row) for row in raw.to_dicts()]
    found = run["b"].predictions(raw)
    for name in TARGETS:
        assert [row[name] for row in exported] == pytest.approx(list(found[f"prediction_{name}"]))
    assert np.corrcoef(found["prediction_amount"], raw["amount"])[0, 1] > 0.9


@pytest.mark.parametrize("kind", OPTIONS)
def test_costs_decide_between_rows_that_look_the_same(kind, block):
    data = {"x": [0] * 10 + [1] * 10, "y": ["a"] * 7 + ["b"] * 3 + ["a"] * 10}
    for costs, answer in (("", "a"), ("costs { b = 9 }", "b")):
        assert block(kind, data, f"{OPTIONS[kind]}\n{costs}").predict({"x": [0]}) == [answer]


@pytest.mark.parametrize("kind", OPTIONS)
def test_one_row_one_class_and_no_rows_to_predict(kind, block):
    for y in ("a", 2.5):
        found = block(kind, {"x": [3.0], "y": [y]})
        assert found.predict({"x": [3.0]}).tolist() == pytest.approx([y], abs=0.1)
        assert len(found.predict(pl.DataFrame(schema={"x": pl.Float64}))) == 0


@pytest.mark.parametrize("kind", OPTIONS)
def test_numbers_too_large_to_scale_are_named(kind, said):
    assert re.search('"x" .* too large', said(kind, {"x": [1e300, -1e300, 0], "y": [0, 1, 0]}))


@pytest.mark.parametrize("kind", ["mlp", "som"])
def test_numbers_too_large_for_float32_are_named(kind, said):
    assert '"x" are too large' in said(kind, {"x": [1e50, 2, 0], "y": [0, 1, 0]}, "scale = false")


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_subscriber_can_stop_it(kind, block, raw):
    def stop(event):
        return mlw.STOP if 3 in (vars(event).get(key) for key in ("epoch", "generation")) else None

    found = block(kind, only(raw, "band"), on_event=stop)
    assert found.history[-1, 0] == 3
    assert len(found.predict(raw)) == len(raw)


@pytest.mark.parametrize("at", [7, -1])
@pytest.mark.parametrize("kind", LONG)
def test_a_resumed_run_equals_an_unbroken_one(kind, at, block, raw, folder):
    (options, name, counter), data, heard = LONG[kind], only(raw, "amount"), []
    whole = block(kind, data, options)
    at = at if at > 0 else whole.history[-1, 0]

    def press(event):
        if event.name == name and getattr(event, counter) == at:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        block(kind, data, options, out="out", on_event=press)
    resumed = block(kind, data, options, out="out", resume=True, on_event=heard.append)
    assert resumed.history.equals(whole.history)
    assert resumed.predict(data).tolist() == whole.predict(data).tolist()
    counts = [getattr(event, counter) for event in heard if event.name == name]
    assert counts == list(range(at + 1, len(whole.history)))


@pytest.mark.parametrize(("until", "cached"), [("epoch >= 2", True), ("seconds >= 0", False)])
def test_a_result_that_depends_on_the_clock_is_not_cached(until, cached, block, parity, folder):
    for _ in range(2):
        heard = []
        block("mlp", parity(2), f"until = {until}", cache=True, on_event=heard.append)
    assert any(event.name == "net.epoch" for event in heard) != cached


def test_results_do_not_depend_on_threads(block, monkeypatch):
    x = np.random.default_rng(0).normal(size=(1500, 80))
    data, found = pl.DataFrame(x).with_columns(y=x[:, 0] * x[:, 1]), []
    for threads in (1, 2):
        monkeypatch.setattr("os.sched_getaffinity", lambda _, n=threads: range(n), raising=False)
        with threadpool_limits(threads):
            wide = block("mlp", data, "hidden = [500, 70], batch = 250, epochs = 1")
            evolved = block("neuroevolution", data, "generations = 3")
            found.append([*wide.predict(data), *evolved.predict(data)])
    assert found[0] == found[1]


@pytest.mark.parametrize("kind", [*OPTIONS, "hopfield", "bam"])
def test_a_model_with_an_array_of_the_wrong_size_is_refused(kind, block, parity, folder):
    block(kind, parity(3), OPTIONS.get(kind, ""), out="out")
    fitted = mlw.load("out/b.mlwm")
    state, tried = fitted.model.state(), 0
    for name, value in state.items():
        if isinstance(value, mlw.Scaler):
            value = dataclasses.replace(value, feature=value.feature + 1)
        elif isinstance(value, np.ndarray):
            value = value[:-1]
        elif isinstance(value, list):
            value = [*value[:-1], value[-1][:-1] if name != "grid" else 9]
        else:
            continue
        tried += 1
        assert not fitted.model.restore(state | {name: value}).fits(fitted.schema)
    assert tried


def test_a_ga_tunes_a_network_and_boost_wraps_one(block, raw):
    more = """
    ga tuned {
      genes { units = integer(1, 6), shape = choice(["tanh", "relu"]) }
      maximize = evaluate(learner = b(hidden = [units], transfer = shape), folds = 2).accuracy
      population = 4, generations = 1
    }
    let boosted = evaluate(learner = boost(learner = b, rounds = 3), folds = 2).accuracy
    """
    run = block("mlp", only(raw, "big"), "epochs = 60", more=more, whole=True)
    assert min(run["tuned"].fitness, run["boosted"]) > 0.8
