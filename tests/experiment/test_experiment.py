"""Sweeps and repeats."""

import signal
import statistics

import pytest
from support import PENGUINS, error_of

import mlflowlang as mlw

ONES = "ga ones { genes { b = bits(40) }, maximize = sum(b), population = 6, generations = 2 }\n"
SWEEP = "block = ones, vary { generations = [0, 3], population = [4, 6, 8] }, repeats = 3"
FAILING = "ga g { genes { n = integer(1, 3) }, maximize = f(n), generations = 1 }\n"


def source(options, prelude=ONES):
    return f"{prelude}experiment e {{ {options} }}"


def sweep(options, prelude=ONES, **keywords):
    return mlw.run_source(source(options, prelude), **keywords)["e"]


def test_each_run_is_the_variant_with_its_seed():
    found = sweep(SWEEP)
    combinations = [(g, p) for g in (0, 3) for p in (4, 6, 8)]
    assert found.mean.select("vary_generations", "population").rows() == combinations
    assert found.runs["seed"].n_unique() == 3
    scores = []
    for run in found.runs.to_dicts():
        variant = "ones(generations = {generations}, population = {population}, seed = {seed})"
        scores.append(mlw.run_source(f"{ONES}let f = {variant.format(**run)}.fitness")["f"])
    assert found.runs["fitness"].to_list() == scores
    groups = [scores[start : start + 3] for start in range(0, 18, 3)]
    assert found.mean["fitness"].to_list() == pytest.approx(list(map(statistics.mean, groups)))
    assert found.std["fitness"].to_list() == pytest.approx(list(map(statistics.pstdev, groups)))
    assert "stopped_by" in set(found.runs.columns) - set(found.mean.columns)


def test_operators_and_record_options_can_be_varied():
    found = sweep("""block = ones
      vary { select = [roulette(), tournament(size = 3)], genes { b = [bits(1), bits(2)] } }""")
    assert found.runs.select("select", "b", "fitness").rows() == [
        (select, f"bits({n})", n)
        for select in ("roulette()", "tournament(size = 3)")
        for n in (1, 2)
    ]


def test_a_single_run_keeps_the_seed_of_its_block():
    prelude = f"""{PENGUINS}tree t {{ data = penguins, target = "species" }}
      evaluate cv {{ learner = t, folds = 3 }}\n"""
    run = mlw.run_source(source("block = cv, vary { learner = [t(max_depth = 1), t] }", prelude))
    assert run["e"].mean["learner"].to_list() == ["t(max_depth = 1)", "t"]
    assert run["e"].mean["accuracy"][0] < run["e"].mean["accuracy"][1] == run["cv"].accuracy


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("vary { populaton = [2] }", "did you mean `population`"),
        ("vary { population = [4, 1] }", "at least 2"),
        ("vary { population = 4 }", "list"),
        ("vary { population = [] }", "at least 1 item"),
        ("vary { genes { b = 3 } }", "needs a list"),
        ("vary { mutate = [swap(), gaussian()] }", "does not fit"),
        ("vary { seed = [1, 2] }, repeats = 2", "already varies the seed"),
        ("vary { population = range(2, 9000), generations = range(9000) }", "the limit is"),
        ("repeats = 1e12", "the limit is"),
    ],
)
def test_the_check_finds(options, words):
    (found,) = mlw.check_source(source(f"block = ones, {options}"))
    assert words in f"{found.message} {found.hint}"
    assert found.line == 2


def test_a_failed_run_spares_the_others():
    text = source("block = g, vary { genes { n = [integer(0, 1), integer(2, 3)] } }", FAILING)
    functions = {"f": lambda n: 6 / n}
    assert "1 of 2 runs failed; the first, with genes.n = integer(0, 1)" in error_of(
        text, functions=functions
    )
    with pytest.raises(mlw.WorkflowError) as raised:
        mlw.run_source(text, functions=functions)
    assert raised.value.run["e"].mean["fitness"].to_list() == [None, 3]


def test_resumed_and_pooled_runs_are_the_serial_one(tmp_path):
    heard = []

    def interrupt(event):
        if event.name == "experiment.run":
            heard.append(event.run)
            if event.run == 4:
                signal.raise_signal(signal.SIGINT)

    keywords = {"out": tmp_path / "out", "on_event": interrupt}
    with pytest.raises(KeyboardInterrupt):
        sweep(SWEEP, **keywords)
    serial = sweep(SWEEP).runs
    assert sweep(SWEEP, resume=True, **keywords).runs.equals(serial)
    assert heard == list(range(18))
    assert sweep(SWEEP, jobs=2).runs.equals(serial)


def test_a_stop_keeps_the_runs_so_far():
    def stop(event):
        return mlw.STOP if event.name == "experiment.run" and event.run == 3 else None

    found = sweep(SWEEP, on_event=stop)
    assert (len(found.runs), len(found.mean)) == (4, 2)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        (SWEEP, mlw.Curves),
        ("block = ones, repeats = 5", mlw.Points),
        ("block = ones, vary { generations = [0, 30] }", mlw.Bars),
    ],
)
def test_figures(options, kind):
    section = mlw.run_source(source(options)).sections[-1]
    figure = next(section.block.figures(section.result))
    assert (type(figure), figure.title.split()[0]) == (kind, "fitness")


def test_a_record_reaches_into_the_learner():
    prelude = PENGUINS + 'cbr c { data = penguins, target = "sex" }\nevaluate cv { learner = c }\n'
    nested = sweep("block = cv, vary { learner { retrieve { k = [1, 9] } } }", prelude).mean
    listed = "learner = [c(retrieve = { k = 1 }), c(retrieve = { k = 9 })]"
    assert nested["k"].to_list() == [1, 9]
    assert nested["accuracy"].equals(
        sweep(f"block = cv, vary {{ {listed} }}", prelude).mean["accuracy"]
    )
    faulty = source("block = cv, vary { learner { retrieve { k = [1, 0] } } }", prelude)
    assert error_of(faulty) == "`k` must be at least 1, not 0"


def test_a_block_with_nothing_to_tabulate_is_warned_of():
    run = mlw.run_source(source("block = split(data = penguins), repeats = 2", PENGUINS))
    (warning,) = run.diagnostics
    assert "no single numbers" in warning.message
