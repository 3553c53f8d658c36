import itertools
import math

import numpy as np
import polars as pl
import pytest


def all_effects(frame, names):
    ranks = range(1, len(names) + 1)
    pairs = [{row[f"reason_{n}"]: row[f"effect_{n}"] for n in ranks} for row in frame.to_dicts()]
    return np.array([[pair[name] for name in names] for pair in pairs])


def expected(trees, owners, values, known, root, at=0):
    """A tree's value if only some features are known, and the others take every branch."""
    node = trees.nodes[root + at]
    if not node["branches"]:
        return trees.values[root + at, 0]
    sides = [expected(trees, owners, values, known, root, node["first"] + n) for n in (0, 1)]
    if owners[node["feature"]] not in known:
        return np.average(sides, weights=trees.covers[root + node["first"] :][:2])
    value, listed = values[node["feature"]], trees.codes[node["codes_from"] : node["codes_to"]]
    if len(listed):
        return sides[(2**31 - 1 if value == -1 else value) not in listed]
    return sides[node["gaps"] if np.isnan(value) else int(value > node["threshold"])]


@pytest.mark.parametrize(
    "options", ["gradient_boost it { leaves = 14", "forest it { max_depth = 5"]
)
def test_effects_are_shapley_values_by_brute_force(options, run, table):
    done = run(
        f'{options}, trees = 3, data = d, target = "y" }}\n'
        "predict why { learner = it, data = d, reasons = 5 }",
        table(0),
    )
    trees, schema, rows = done["it"].model.trees, done["it"].schema, done["it"].prepare(table(0))
    found = all_effects(done["why"], [feature.name for feature in schema.features])
    for row in range(6):
        values = [rows.column(feature)[row] for feature in schema.features]
        values += [t[values[at]] for at, t in zip(trees.encoded, trees.encodings, strict=True)]
        worth = {
            known: sum(
                expected(trees, trees.owners(schema), values, known, r) for r in trees.starts[:-1]
            )
            for size in range(6)
            for known in map(frozenset, itertools.combinations(range(5), size))
        }
        shapley = [
            sum(
                (worth[s | {f}] - worth[s]) / (5 * math.comb(4, len(s)))
                for s in worth
                if f not in s
            )
            for f in range(5)
        ]
        assert found[row] == pytest.approx(shapley, abs=1e-10)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("kind", ["gradient_boost", "forest", "linear_model", "tree", "cbr"])
def test_effects_add_up_to_the_answer(kind, classes, run, table):
    source = f'predict why {{ learner = {kind}(data = d, target = "y"), data = new, reasons = 9 }}'
    new = table(classes, 30, 1).with_columns(few=pl.col("few").replace("it's 0", "unseen"))
    why = run(source, table(classes), new=new)["why"]
    effects = why.select(pl.col("^effect_.*$")).to_numpy()
    assert (np.diff(np.abs(effects)) <= 0).all()
    assert why["base_value"].to_numpy() + effects.sum(axis=1) == pytest.approx(
        why["raw_score"].to_numpy()
    )
    answer = why["confidence" if classes else "prediction"].to_numpy()
    if classes and kind in ("gradient_boost", "linear_model"):
        if classes == 2:
            assert why["raw_score"].to_numpy() == pytest.approx(np.log(answer / (1 - answer)))
    else:
        assert why["raw_score"].to_numpy() == pytest.approx(answer)


@pytest.mark.parametrize("kind", ["gradient_boost", "linear_model"])
def test_the_raw_score_of_several_classes_is_the_winners(kind, run, table):
    source = f'{kind} it {{ data = d, target = "y" }}\n'
    source += "predict why { learner = it, data = d, reasons = 1 }"
    done = run(source, table(3))
    scores = done["it"].model.scores(done["it"].prepare(table(3)))
    assert done["why"]["raw_score"].to_numpy() == pytest.approx(scores.max(axis=1))


def test_sampled_effects_of_a_sum_are_its_terms(run):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 16))
    line = 'linear_model(data = d, target = "y", l2 = 0)'
    source = f"predict why {{ learner = blend(learners = [{line}]), data = d, reasons = 2 }}"
    why = run(source, {"a": a, "b": b, "y": 3 * a - b})["why"]
    assert all_effects(why, "ab") == pytest.approx(np.c_[3 * (a - a.mean()), b.mean() - b])
