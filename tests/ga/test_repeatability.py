"""The same seed gives the same result: twice, resumed, and on any number of workers."""

import signal

import pytest

import mlflowlang as mlw

SEARCHES = {
    "plain": "genes { x = real(0, 1, size = 5), p = permutation(5) }, minimize = sum(x * p)",
    "textbook": """genes { b = bits(8) }, maximize = decimal(b), population = 6, replace = 0.5
        select = sus(), watch = ["1*******"], trace = true""",
    "islands": """genes { b = bits(200) }, maximize = sum(b), islands = 3, migrate = ring(4, 1)
        until = evaluations >= 1500""",
    "front": """genes { x = real(0, 1, size = 2) }, minimize { a = x[0], b = x[1] - x[0] }
        islands = 2""",
    "costly": """genes { n = integer(0, 300) }, maximize = f(n), on_error = "skip", population = 20
        islands = 2""",
}
FUNCTIONS = {"f": lambda n: 1 / (n % 7) + n}


def source_of(*names):
    return "\n".join(f"ga {name} {{ {SEARCHES[name]}, generations = 25 }}" for name in names)


def outputs(run, name):
    values = {key: run[name][key] for key in dir(run[name])}
    return {
        k: v.rows() if hasattr(v, "rows") else mlw.values.to_python(v) for k, v in values.items()
    }


def test_workers_change_nothing():
    source = source_of(*SEARCHES)
    serial, pooled, other = (
        mlw.run_source(source, functions=FUNCTIONS, **more)
        for more in ({}, {"jobs": 2}, {"seed": 1})
    )
    assert serial.diagnostics == pooled.diagnostics
    for name in SEARCHES:
        assert outputs(serial, name) == outputs(pooled, name) != outputs(other, name)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_resumed_search_is_the_unbroken_one(name, tmp_path):
    source, heard = source_of(name), []

    def interrupt(event):
        if event.name == "ga.generation":
            heard.append(event.generation)
            if event.generation == 8:
                signal.raise_signal(signal.SIGINT)

    keywords = {"functions": FUNCTIONS, "out": tmp_path / "out", "on_event": interrupt}
    with pytest.raises(KeyboardInterrupt):
        mlw.run_source(source, **keywords)
    resumed = mlw.run_source(source, resume=True, **keywords)
    assert outputs(resumed, name) == outputs(mlw.run_source(source, functions=FUNCTIONS), name)
    assert heard == list(range(1, resumed[name].generations + 1))


def test_a_subscriber_stops_it_with_the_best_so_far():
    def stop(event):
        return mlw.STOP if event.name == "ga.generation" and event.generation == 6 else None

    serial, pooled = (mlw.run_source(source_of("islands"), on_event=stop, jobs=n) for n in (1, 2))
    found = serial["islands"]
    assert (found.generations, found.stopped_by) == (6, "request")
    assert found.fitness == found.best["b"].sum() == found.history["best"][-1]
    assert outputs(serial, "islands") == outputs(pooled, "islands")


def test_a_search_against_the_clock_is_never_cached(tmp_path):
    plain = SEARCHES["plain"]
    source = f"ga timed {{ {plain}, until = seconds > 0.01 }}\nga fixed {{ {plain} }}"
    events = []
    for _ in range(2):
        mlw.run_source(source, cache=tmp_path, on_event=events.append)
    assert [e.block for e in events if e.name == "block.finished" and e.cached] == ["fixed"]
