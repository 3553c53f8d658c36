"""Retrieval against a naive float64 reference, and each measure against a worked value."""

import datetime
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import PENGUINS, error_of

import mlflowlang as mlw

SIZES = ["S", "M", "L", "XL", "XXL"]
PARENTS = {"cat": "pet", "dog": "pet", "pet": "animal", "wolf": "animal", "oak": "plant"}


def lineage(value):
    return [*lineage(PARENTS[value]), value] if value in PARENTS else [value]


def wu_palmer(a, b):
    return 2 * len(set(lineage(a)) & set(lineage(b))) / (len(lineage(a)) + len(lineage(b)))


def edits(a, b):
    if not a or not b:
        return len(a + b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


def round_the_circle(a, b):
    steps = abs(SIZES.index(a) - SIZES.index(b))
    return 1 - min(steps, 5 - steps) / 2


def jaccard(a, b):
    a, b = set(a.split(";")), set(b.split(";"))
    return len(a & b) / len(a | b)


NUMBERS = [*np.linspace(-3, 9, 49).tolist(), 1e9]
# By column: the measure as written, its values, and its definition.
MEASURES = {
    "same": ("equal(", ["a", "b", "c"], lambda q, c: float(q == c)),
    "flag": ("equal(", [True, False], lambda q, c: float(q == c)),
    "count": ("equal(", [1, 2, 3], lambda q, c: float(q == c)),
    "ramp": ("linear(7, ", NUMBERS, lambda q, c: max(0, 1 - abs(q - c) / 7)),
    "cheap": ('linear(5, "less", ', NUMBERS, lambda q, c: max(0, 1 - max(0, c - q) / 5)),
    "bell": ("gaussian(2, ", NUMBERS, lambda q, c: math.exp(-(((q - c) / 2) ** 2) / 2)),
    "close": ("threshold(1.5, ", NUMBERS, lambda q, c: float(abs(q - c) <= 1.5)),
    "size": ("ordinal(sizes, ", SIZES, lambda q, c: 1 - abs(SIZES.index(q) - SIZES.index(c)) / 4),
    "turn": ("cyclic(sizes, ", SIZES, round_the_circle),
    "pair": (
        'table([["a", "b", 0.3]], symmetric = false, ',
        ["a", "b", "c"],
        lambda q, c: 0.3 if (q, c) == ("a", "b") else float(q == c),
    ),
    "being": (
        'taxonomy({ animal = [{ pet = ["cat", "dog"] }, "wolf"], plant = ["oak"] }, ',
        [*PARENTS, "stone"],
        wu_palmer,
    ),
    "word": (
        "levenshtein(",
        ["ab", "abc", "cab", "x"],
        lambda q, c: 1 - edits(q, c) / max(len(q), len(c)),
    ),
    "tags": ('jaccard(";", ', ["a;b", "b", "b;c;d", "e"], jaccard),
}
FILTERS = {
    "true": lambda q, c: True,
    "case.year >= query.year - 1": lambda q, c: c["year"] >= q["year"] - 1,
    "case.year != 2 and case.y + case.year > query.year": (
        lambda q, c: c["year"] != 2 and c["y"] + c["year"] > q["year"]
    ),
}


def random_rows(rng, names, count):
    """The first row has no gap, so that every column has a type."""
    columns = {"year": rng.integers(5, size=count).tolist(), "y": rng.random(count).tolist()}
    for name in names:
        values = MEASURES[name][1]
        picks, gaps = rng.integers(len(values), size=count), rng.random(count) < 0.15
        gaps[0] &= False
        columns[name] = [None if gap else values[p] for p, gap in zip(picks, gaps, strict=True)]
    return pl.DataFrame(columns).to_dicts()


def naive(cases, query, weights, k, passes, at_least=0):
    """`cases` are by number."""
    asked = {name: weight for name, weight in weights.items() if query[name] is not None}
    scored = []
    for number, case in cases.items():
        total = 0.0
        for name, weight in asked.items():
            total += (
                0 if case[name] is None else weight * MEASURES[name][2](query[name], case[name])
            )
        if total > 0 and passes(query, case):
            scored.append((-total, number))
    best = [(number, -total / sum(asked.values())) for total, number in sorted(scored)[:k]]
    return [(number, score) for number, score in best if score >= at_least - 1e-12]


def source_for(weights, k, where, more=""):
    measures = ", ".join(f"{n} = {MEASURES[n][0]}weight = {w})" for n, w in weights.items())
    return f"""
        let sizes = {str(SIZES).replace("'", '"')}
        dataset cases {{}}
        cbr base {{
          data = cases, target = "y", similarity {{ {measures} }}
          retrieve {{ k = {k}, where = {where}, {more} }}
        }}
        """


def assert_retrieves(frame, expected):
    assert frame["cases"].to_list() == [[number for number, _ in each] for each in expected]
    for found, each in zip(frame["similarities"].to_list(), expected, strict=True):
        assert found == pytest.approx([score for _, score in each], abs=1e-14)
        assert all(0 < score <= 1 for score in found)


WEIGHTS = st.dictionaries(
    st.sampled_from(list(MEASURES)), st.sampled_from([0.1, 1, 1, 2.5]), min_size=1, max_size=6
)


@given(
    WEIGHTS,
    st.integers(1, 60),
    st.integers(1, 9),
    st.sampled_from(list(FILTERS)),
    st.sampled_from([0, 0.5]),
    st.integers(0, 999),
)
def test_retrieval_equals_a_naive_reference(weights, count, k, where, at_least, seed):
    rng = np.random.default_rng(seed)
    cases, queries = random_rows(rng, weights, count), random_rows(rng, weights, 6)
    source = source_for(weights, k, where, f"at_least = {at_least}")
    source += "dataset asked {}\nsolve out { reasoner = base, queries = asked }"
    frame = mlw.run_source(source, data={"cases": cases, "asked": queries})["out"]
    numbered = dict(enumerate(cases))
    expected = [naive(numbered, q, weights, k, FILTERS[where], at_least) for q in queries]
    assert_retrieves(frame, expected)


@pytest.mark.parametrize(
    ("names", "where"),
    [
        (["ramp", "same", "bell", "size"], "true"),
        (["cheap", "ramp", "being", "flag", "close"], "case.year >= query.year - 1"),
        (["same", "pair"], "true"),
        (["ramp", "bell"], "case.year != 2 and case.y + case.year > query.year"),
        ([name for name in MEASURES if name != "word"], "true"),
    ],
)
def test_a_base_large_enough_to_be_indexed_gives_the_same(names, where):
    rng = np.random.default_rng(len(names))
    weights = {name: float(rng.choice([0.5, 1, 3])) for name in names}
    cases, queries = random_rows(rng, weights, 10_000), random_rows(rng, weights, 12)
    queries = [q for q in queries if any(q[name] is not None for name in names)]
    reasoner = mlw.run_source(source_for(weights, 5, where), data={"cases": cases})["base"]
    numbered = dict(enumerate(cases))
    expected = [naive(numbered, q, weights, 5, FILTERS[where]) for q in queries]
    assert_retrieves(reasoner.solve(queries), expected)


@pytest.mark.parametrize("seed", range(8))
def test_the_index_and_the_plain_scan_agree_on_many_queries(seed, monkeypatch):
    from mlw_cbr.retrieval import grid, segment

    rng = np.random.default_rng(seed)
    names = ["ramp", *rng.choice([name for name in MEASURES if name != "ramp"], 4, replace=False)]
    weights = {str(name): float(rng.choice([0.3, 1, 2])) for name in names}
    cases, queries = random_rows(rng, weights, 3000), random_rows(rng, weights, 300)
    queries = [query | {"ramp": rng.random() * 12 - 3} for query in queries]
    source = source_for(weights, 7, list(FILTERS)[seed % 3])
    scanned = mlw.run_source(source, data={"cases": cases})["base"].retrieve(queries)
    left, search = [], grid.Grid.search
    monkeypatch.setattr(segment, "_FEWEST_CASES_FOR_GRID", 1)
    monkeypatch.setattr(grid, "_PATIENCE", 2)
    monkeypatch.setattr(grid.Grid, "search", lambda *a: left.append(search(*a)) or left[-1])
    assert mlw.run_source(source, data={"cases": cases})["base"].retrieve(queries).equals(scanned)
    assert left
    assert len(left[0]) < 100


@pytest.mark.parametrize("count", [30, 9000])
def test_retrieval_stays_exact_as_cases_come_and_go(count):
    rng, weights = np.random.default_rng(1), {"ramp": 2, "being": 1, "same": 1}
    rows = [row | {"key": key} for key, row in enumerate(random_rows(rng, weights, count))]
    source = source_for(weights, 4, "true").replace("data = cases", 'data = cases, id = "key"')
    reasoner = mlw.run_source(source, data={"cases": rows})["base"]
    cases, next_key = dict(enumerate(rows)), count
    for size in (1, 300, 5, 1, 40):
        new = [row | {"ramp": rng.random() * 9} for row in random_rows(rng, weights, size)]
        new = {key: row | {"key": key} for key, row in enumerate(new, next_key)}
        assert reasoner.retain(list(new.values()))["retained"].all()
        cases, next_key = cases | new, next_key + size
        queries = [q | {"ramp": 4.0} for q in random_rows(rng, weights, 6)]
        gone, changed = reasoner.retrieve(queries[:1])["case"][:2]
        reasoner.forget(gone)
        reasoner.correct(changed, same="b")
        del cases[gone]
        cases[changed] = cases[changed] | {"same": "b"}
        expected = [naive(cases, q, weights, 4, FILTERS["true"]) for q in queries]
        assert_retrieves(reasoner.solve(queries), expected)
    assert reasoner.cases()["key"].to_list() == sorted(cases)


def scores(measure, values, query, **keywords):
    """The similarity of each value to the query."""
    source = f"""dataset cases {{}}
        cbr base {{
          data = cases, target = "y", similarity {{ x = {measure} }}, retrieve {{ k = 999 }}
        }}"""
    data = {"cases": {"x": values, "y": [0.5] * len(values)}}
    found = mlw.run_source(source, data=data, **keywords)["base"].retrieve([{"x": query}])
    by_case = dict(found.select("case", "similarity").rows())
    return [by_case.get(case, 0) for case in range(len(values))]


def test_a_value_outside_a_taxonomy_affects_only_its_own_score():
    tree = 'taxonomy({ citrus = ["lemon", "lime"], berry = ["fig"] })'
    assert scores(tree, ["lime", "stone", "fig", "citrus"], "lemon") == [0.5, 0, 0, 2 / 3]
    assert scores(tree, ["lime", "stone"], "stone") == [0, 1]


def test_a_taxonomy_and_pairs_may_be_tables():
    run = mlw.run_source("""
        dataset tree { columns = ["child", "parent"], rows = [["cat", "pet"], ["dog", "pet"]] }
        dataset pairs { columns = ["a", "b", "s"], rows = [["red", "pink", 0.9]] }
        dataset cases { columns = ["x", "c", "y"], rows = [["cat", "red", "yes"]] }
        cbr base { data = cases, target = "y", similarity { x = taxonomy(tree), c = table(pairs) } }
        """)
    assert run["base"].retrieve({"x": "dog", "c": "pink"})["similarity"][0] == pytest.approx(0.7)


def test_disjoint_sets_score_0_and_spaces_round_items_do_not_count():
    assert scores("jaccard()", ["x,y", "b, a", "a,a,c,"], "a,b") == [0, 1, 1 / 3]


def test_a_constant_column_divides_nothing_by_zero():
    assert scores("linear()", [7.5, 7.5], 7.5) == [1, 1]
    assert scores("gaussian()", [7.5, 7.5], 1e6) == [0, 0]


def test_the_default_range_resists_an_outlier():
    values = [*range(0, 101, 10), 1e9]
    assert scores("linear()", values, 0)[:3] == pytest.approx([1, 0.9, 0.8])


def test_a_threshold_is_inclusive_as_typed():
    assert scores("threshold(0.1)", [1.1, 0.9, 1.11], 1.0) == [1, 1, 0]


@pytest.mark.parametrize("count", [50, 10_000])
def test_large_values_close_together_rank_exactly(count):
    start, order = datetime.datetime(2024, 5, 1), np.random.default_rng(0).permutation(count)
    cases = {
        "amount": 9_000_000_000 + order,
        "at": [start + datetime.timedelta(seconds=int(step)) for step in order],
        "y": order + 0.5,
    }
    source = """dataset cases {}
        cbr base { data = cases, target = "y", retrieve { k = 3 }
                   similarity { amount = linear(1e10), at = linear(3650) } }"""
    reasoner = mlw.run_source(source, data={"cases": cases})["base"]
    for query in ({"amount": 9_000_000_020.25}, {"at": start + datetime.timedelta(seconds=20.25)}):
        assert order[reasoner.retrieve([query] * 8)["case"]].tolist() == [20, 21, 19] * 8


def test_text_is_the_cosine_that_scikit_learn_gives():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = ["The card, the PIN and the app", "my card is late", "Late fees!", "my card is late"]
    vectorizer = TfidfVectorizer(sublinear_tf=True).fit(texts)
    query = "late late card app"
    expected = (vectorizer.transform(texts) @ vectorizer.transform([query]).T).toarray().ravel()
    assert scores("text()", texts, query) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("same", "query", "near"),
    [
        ("Ο κωδικός χάθηκε", "Ο ΚΩΔΙΚΟΣ ΧΑΘΗΚΕ", "νέος κωδικός"),
        ("我的密码丢了", "我的密码丢了。", "重置密码"),
        ("पासवर्ड भूल गया", "पासवर्ड भूल गया", "नया पासवर्ड"),
        ("รหัสผ่านหาย", "รหัสผ่านหาย", "รหัสใหม่"),
    ],
)
def test_text_in_any_script(same, query, near):
    found = scores("text()", [same, near, "something else", "!!!"], query)
    assert found[0] == 1
    assert 0 < found[1] < 1
    assert found[2:] == [0, 0]


def plugin_with(measure):
    class Plugin:
        @mlw.hookimpl
        def mlw_register(self, registry):
            registry.operator("mine", measure)

    return Plugin()


def test_a_third_partys_measure_is_called_once_for_each_different_query_value():
    calls = Counter()

    class Initial(mlw.Measure):
        """The same first letter."""

        def score(self, query, values):
            calls[query, len(values)] += 1
            return np.array([value[0] == query[0] for value in values])

    source = """dataset cases {}
        cbr base { data = cases, target = "y", similarity { x = mine(weight = 2) } }"""
    cases = {"x": ["ant", "bee", None, "ape"] * 500, "y": np.arange(2000.0)}
    reasoner = mlw.run_source(source, data={"cases": cases}, plugins=[plugin_with(Initial)])["base"]
    found = reasoner.retrieve({"x": ["asp", "bat"] * 50})
    assert found["case"][:10].to_list() == [0, 3, 4, 7, 8, 1, 5, 9, 13, 17]
    assert calls == {("asp", 3): 1, ("bat", 3): 1}


def test_a_measure_that_breaks_the_contract_is_named():
    class Ratio(mlw.Measure):
        """Not at most 1."""

        def score(self, query, values):
            return values / query

    source = (
        PENGUINS
        + """
        cbr base { data = penguins, target = "sex", similarity { body_mass_g = mine() } }
        solve out { reasoner = base, queries = penguins }"""
    )
    assert "must give a score from 0 to 1" in error_of(source, plugins=[plugin_with(Ratio)])
