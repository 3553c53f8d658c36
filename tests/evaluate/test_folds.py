"""Which rows each model is allowed to see."""

import numpy as np
import polars as pl
import pytest
from support import PENGUINS, PENGUINS_CSV, error_of

import mlflowlang as mlw

SPECIES = f'{PENGUINS}tree t {{ data = penguins, target = "species" }}\n'


@pytest.fixture
def rows():
    rng, y = np.random.default_rng(0), ["a"] * 40 + ["b"] * 20
    return pl.DataFrame({"y": y, "say_y": y, "unit": rng.integers(0, 12, 60)})


def held_out(found):
    return [part["row"].to_numpy() for part in found.predictions.sort("fold").partition_by("fold")]


def test_folds_are_stratified_and_train_on_exactly_the_rest(bench, rows):
    held = held_out(bench.evaluate(rows, "folds = 5"))
    for training, test in zip(bench.fits, held, strict=True):
        assert sorted([*training, *test]) == list(range(60))
        assert sorted(rows["y"][test]) == ["a"] * 8 + ["b"] * 4


def test_repeats_deal_new_folds(bench, rows):
    assert len(bench.evaluate(rows, "folds = 3, repeats = 4").folds) == 12
    assert len({tuple(training) for training in bench.fits}) == 12


@pytest.mark.parametrize(("folds", "count"), [("4", 4), ('"all"', 12)])
def test_a_group_stays_on_one_side(bench, rows, folds, count):
    held = held_out(bench.evaluate(rows, f'folds = {folds}, group_by = "unit"'))
    assert (len(held), sum(map(len, held))) == (count, 60)
    for training, test in zip(bench.fits, held, strict=True):
        assert not set(rows["unit"][training]) & set(rows["unit"][test])


def test_in_time_order_only_the_past_is_learned_from(bench, rows):
    held = held_out(bench.evaluate(rows, 'folds = 4, order_by = "unit"'))
    for training, test in zip(bench.fits, held, strict=True):
        assert list(training) == (rows["unit"] < rows["unit"][test].min()).arg_true().to_list()


def test_a_learners_own_leave_one_out_replaces_the_fits(bench, rows):
    quick = bench.evaluate(rows, 'folds = "all"', 'quick(data = d, target = "y")')
    assert not bench.fits
    slow = bench.evaluate(rows, 'folds = "all"')
    assert len(bench.fits) == 60
    assert quick.predictions.equals(slow.predictions)
    assert quick.baseline == slow.baseline == pytest.approx(2 / 3)


@pytest.mark.parametrize("options", ["test = d", "folds = 3"])
@pytest.mark.parametrize(
    "learner",
    ['fickle(data = d, target = "y")', 'wrapper(learner = parrot(data = d, target = "y"))'],
)
def test_unrepeatable_and_wrapping_learners_are_fitted_afresh(bench, rows, learner, options):
    assert bench.evaluate(rows, options, learner).accuracy == 1
    assert len(bench.fits) == (1 if "test" in options else 3)


def test_a_class_rarer_than_the_folds_is_named(cli, folder):
    (folder / "d.csv").write_text("x,y\n" + "1,a\n2,b\n" * 15 + "3,rare\n")
    source = 'dataset d { path = "d.csv" }\nevaluate e { learner = tree(data = d, target = "y") }'
    (folder / "f.mlw").write_text(source)
    done = cli("run", "f.mlw")
    assert done.exit_code == 0
    assert '"rare" (1)' in done.output
    assert "between folds" in done.output


@pytest.mark.parametrize("method", ["c45", "cart"])
def test_shuffled_labels_score_about_the_baseline(method):
    data = pl.read_csv(PENGUINS_CSV, null_values="NA").with_columns(pl.col("species").shuffle(1))
    learner = f'tree(data = d, target = "species", method = "{method}")'
    found = mlw.run_source(
        f"dataset d {{}}\nevaluate e {{ learner = {learner} }}", data={"d": data}
    )
    assert found["e"].accuracy < found["e"].baseline + 0.05
    assert found["e"].auc == pytest.approx(0.5, abs=0.08)


def test_workers_change_no_answer():
    source = SPECIES + 'evaluate e { learner = t(method = "cart"), folds = 4 }'
    alone, shared = (mlw.run_source(source, jobs=jobs)["e"].predictions for jobs in (1, 2))
    assert alone.equals(shared)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("folds = 400", "too few for 400 folds"),
        ('group_by = "islnd"', 'did you mean "island"'),
        ('order_by = "sex"', "neither past nor future"),
        ('positive = "Gento"', 'did you mean "Gentoo"'),
        ("test = penguins, folds = 3", "not for `test`"),
        ('test = dataset(from = penguins, drop = ["island"])', 'no column "island"'),
    ],
)
def test_mistakes_are_named(options, words):
    assert words in error_of(f"{SPECIES}evaluate e {{ learner = t, {options} }}")
