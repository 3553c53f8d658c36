"""Every operator, through its public contract."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import mlflowlang as mlw
from mlw_ga import OPERATORS
from mlw_ga.arrangements import Permutation
from mlw_ga.genes import Bits, Choice, Integer, Real

GENES = [
    Bits(size=1),
    Bits(size=[3, 4]),
    Integer(low=-3, high=3, size=5),
    Integer(low=[0, 7, -1000], high=[1, 7, 10**15]),
    Real(low=-1, high=2),
    Real(low=0, high=1, size=4),
    Real(low=[0, 5, -1e9], high=[1e-9, 5, 1e9]),
    Real(low=0, high=1, size=2, bits=5, gray=True),
    Choice(values=["a", "b", "c"], size=4),
    *[Permutation(n=n) for n in (1, 2, 9)],
]
SELECTIONS = [name for name, found in OPERATORS.items() if issubclass(found, mlw.Selection)]
seeds = st.integers(0, 2**32)


def make(name, **options):
    return OPERATORS[name](**options)


def fitting(kind):
    operators = {name: found() for name, found in OPERATORS.items() if issubclass(found, kind)}
    return [
        pytest.param(operator, [gene for gene in GENES if not operator.misfit(gene)], id=name)
        for name, operator in operators.items()
    ]


def assert_valid(genotypes, gene, like):
    low, high = gene.bounds
    assert (genotypes.dtype, genotypes.shape) == (like.dtype, like.shape)
    assert ((low <= genotypes) & (genotypes <= high)).all()
    if gene.coding == "permutation":
        assert (np.sort(genotypes) == np.arange(gene.length)).all()


@pytest.mark.parametrize(("crossover", "genes"), fitting(mlw.Crossover))
@settings(max_examples=10)
@given(seed=seeds, pairs=st.integers(1, 20))
def test_children_are_valid_and_parents_untouched(crossover, genes, seed, pairs):
    rng = np.random.default_rng(seed)
    for gene in genes:
        parents = np.array([gene.sample(pairs, rng), gene.sample(pairs, rng)])
        before = parents.copy()
        for child in crossover.cross(*parents, gene, rng):
            assert_valid(child, gene, parents[0])
        assert (parents == before).all()
        for clone in crossover.cross(parents[0], parents[0], gene, rng):
            assert (clone == parents[0]).all()


@pytest.mark.parametrize(("mutation", "genes"), fitting(mlw.Mutation))
@settings(max_examples=10)
@given(seed=seeds)
def test_mutants_are_valid(mutation, genes, seed):
    rng = np.random.default_rng(seed)
    for gene in genes:
        before = gene.sample(40, rng)
        after = before.copy()
        mutation.model_copy(update={"rate": 0.0}).mutate(after, gene, rng)
        assert (after == before).all()
        mutation.model_copy(update={"rate": 1.0}).mutate(after, gene, rng)
        assert_valid(after, gene, before)
        assert (after != before).any() or gene is GENES[-3]


def crossed(name, first, second, cuts, gene):
    rows = [np.array([row]) for row in (first, second, cuts)]
    return [child[0].tolist() for child in make(name).cross_at(*rows, gene)]


@pytest.mark.parametrize(
    ("name", "first", "second", "cuts", "children"),
    [
        ("one_point", "53462", "34265", [2], ["53426", "34562"]),
        # Michalewicz's order crossover and Goldberg's partially mapped one.
        ("order", "123456789", "452187693", [3, 7], ["218456793", "345187692"]),
        ("pmx", "9845671320", "8712309546", [3, 6], ["9842301657", "8015679243"]),
    ],
)
def test_textbook_permutation_crossovers(name, first, second, cuts, children):
    letters = sorted(first)
    parents = [[letters.index(letter) for letter in text] for text in (first, second)]
    found = crossed(name, *parents, cuts, Permutation(n=len(first)))
    assert ["".join(letters[n] for n in child) for child in found] == children


@pytest.mark.parametrize(
    ("name", "cuts", "child"),
    [
        ("one_point", [4], "000011"),
        ("two_point", [1, 3], "011000"),
        ("k_point", [1, 2, 5], "010001"),
    ],
)
def test_cut_crossovers_exchange_every_other_segment(name, cuts, child):
    bits = [letter == "1" for letter in child]
    found = crossed(name, [False] * 6, [True] * 6, cuts, Bits(size=6))
    assert found == [bits, [not bit for bit in bits]]


def test_every_set_of_cuts_is_as_likely():
    cuts = make("two_point").cuts(30_000, 5, np.random.default_rng(0))
    counts = Counter(map(tuple, cuts.tolist()))
    assert set(counts) == set(itertools.combinations(range(1, 5), 2))
    assert list(counts.values()) == pytest.approx([5000] * 6, rel=0.05)


@pytest.mark.parametrize("name", ["one_point", "two_point", "k_point", "uniform"])
def test_disruption_bounds_the_observed_loss_of_a_schema(name):
    crossover, fixed, ones = make(name), np.array([2, 3, 5]), np.ones((20_000, 10), bool)
    children = crossover.cross(ones, ~ones, Bits(size=10), np.random.default_rng(0))
    kept = sum(child[:, fixed].all(axis=1).mean() for child in children)
    assert 1 - kept <= crossover.disruption(fixed, 10) + 0.01
    if name in ("one_point", "uniform"):
        assert 1 - kept == pytest.approx(crossover.disruption(fixed, 10), abs=0.01)


def test_sbx_keeps_the_mean_and_spreads_as_published():
    first, gene = np.ones((4000, 10)), Real(low=-1000, high=1000, size=10)
    one, other = make("sbx", eta=2).cross(first, -first, gene, np.random.default_rng(0))
    assert one + other == pytest.approx(0 * one)
    spread = np.abs(one[one != 1])
    assert len(spread) == pytest.approx(20_000, rel=0.03)
    assert (spread < 0.5).mean() == pytest.approx(0.5 * 0.5**3, abs=0.01)
    assert (spread > 1.5).mean() == pytest.approx(0.5 / 1.5**3, abs=0.01)


def test_blend_fills_the_widened_interval():
    zeros, gene = np.zeros((5000, 1)), Real(low=-9, high=9)
    child, _ = make("blend").cross(zeros, zeros + 2, gene, np.random.default_rng(0))
    assert np.quantile(child, [0, 0.25, 1]) == pytest.approx([-1, 0, 3], abs=0.06)


@pytest.mark.parametrize(("rate", "expected"), [(None, 1 / 8), (0.4, 0.4), (1, 1)])
def test_each_position_mutates_at_the_rate(rate, expected):
    bits = np.zeros((20_000, 8), bool)
    make("flip", rate=rate).mutate(bits, Bits(size=8), np.random.default_rng(0))
    assert bits.mean(axis=0) == pytest.approx([expected] * 8, rel=0.06)


def mutants(name, gene, start, **options):
    genotypes = np.tile(start, (20_000, 1))
    make(name, **options).mutate(genotypes, gene, np.random.default_rng(0))
    return genotypes


def test_the_sizes_of_numeric_moves():
    gene = Real(low=-10, high=10)
    assert mutants("gaussian", gene, 0.0).std() == pytest.approx(2, rel=0.03)
    beyond = np.abs(mutants("polynomial", gene, 0.0)) > 1
    assert beyond.mean() == pytest.approx(0.95**21, abs=0.01)
    others = np.bincount(mutants("reset", Integer(low=0, high=3), 1).ravel()) / 20_000
    assert others == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.015)


def test_moves_reach_exactly_their_neighbours():
    neighbours = {"swap": set(), "invert": set(), "insert": set()}
    for a, b in itertools.permutations(range(5), 2):
        swapped, inverted, inserted = ([0, 1, 2, 3, 4] for _ in range(3))
        swapped[a], swapped[b] = b, a
        span = slice(min(a, b), max(a, b) + 1)
        inverted[span] = inverted[span][::-1]
        inserted.insert(b, inserted.pop(a))
        for found, order in zip(neighbours.values(), (swapped, inverted, inserted), strict=True):
            found.add(tuple(order))
    neighbours["rearrange"] = set.union(*neighbours.values())
    for name, expected in neighbours.items():
        assert set(map(tuple, mutants(name, Permutation(n=5), range(5)).tolist())) == expected


@settings(max_examples=20)
@given(seed=seeds, stops=st.integers(1, 25))
def test_two_opt_never_lengthens_and_untangles_a_circle(seed, stops):
    rng, gene = np.random.default_rng(seed), Permutation(n=stops)
    for points, is_circle in [
        (rng.integers(4, size=stops) + 1j * rng.integers(4, size=stops), False),
        (np.exp(2j * np.pi * np.arange(stops) / stops), True),
    ]:
        matrix, before = np.abs(points[:, None] - points), gene.sample(10, rng)
        after = before.copy()
        make("two_opt", matrix=matrix, neighbours=25).improve(after, gene, None, rng)
        assert_valid(after, gene, before)
        was, now, ring = (
            matrix[t, np.roll(t, 1, 1)].sum(1) for t in (before, after, np.sort(after))
        )
        assert (now <= was + 1e-9).all()
        assert not is_circle or now.min() == pytest.approx(ring[0])


@pytest.mark.parametrize("gene", GENES, ids=repr)
def test_hill_climb_offers_valid_candidates(gene):
    rng, offers = np.random.default_rng(0), []
    children = gene.sample(30, rng)
    make("hill_climb", steps=3).improve(children, gene, offers.append, rng)
    assert len(offers) == 3
    for candidates in offers:
        assert_valid(candidates, gene, children)


@pytest.mark.parametrize(
    ("name", "options", "scores", "theory"),
    [
        ("roulette", {}, [169, 576, 64, 361], [169, 576, 64, 361]),
        ("roulette", {}, [0, 3, 1, 0], [0, 3, 1, 0]),
        ("roulette", {}, [0, 0, 0], [1, 1, 1]),
        ("roulette", {}, [-5, -5], [1, 1]),
        ("roulette", {}, [-8, -4, 0, -8], [2, 6, 10, 2]),
        ("roulette", {}, [1e308, 1e308, 0], [1, 1, 0]),
        ("sus", {}, [169, 576, 64, 361], [169, 576, 64, 361]),
        ("rank", {"pressure": 2}, [5, -1, 900, 7], [1, 0, 3, 2]),
        ("rank", {"pressure": 1.5}, [1, 1, 2], [0.75, 0.75, 1.5]),
        ("tournament", {}, [1, 2, 3, 4], [1, 3, 5, 7]),
        ("tournament", {"size": 3}, [9, 1, 1, 5], [37, 4, 4, 19]),
    ],
)
def test_selection_frequencies_match_theory(name, options, scores, theory):
    selection, scores = make(name, **options), np.array(scores, float)
    chances = np.array(theory) / sum(theory)
    chosen = selection.select(scores, 40_000, np.random.default_rng(0))
    assert np.bincount(chosen, minlength=len(scores)) / 40_000 == pytest.approx(chances, abs=0.01)
    assert selection.shares(scores) == pytest.approx(chances)


@pytest.mark.parametrize("name", SELECTIONS)
@given(scores=st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=12), count=st.integers(0, 30))
def test_selection_takes_any_finite_scores(name, scores, count):
    selection, scores = make(name), np.array(scores)
    chosen, shares = (
        selection.select(scores, count, np.random.default_rng(0)),
        selection.shares(scores),
    )
    assert len(chosen) == count
    assert (shares[chosen] > 0).all()
    assert shares.sum() == pytest.approx(1)
    assert (np.diff(shares[scores.argsort()]) >= -1e-12).all()


@given(seed=seeds)
def test_sus_rounds_each_expected_count(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(9)
    counts = np.bincount(make("sus").select(scores, 20, rng), minlength=9)
    assert (np.abs(counts - 20 * scores / scores.sum()) < 1).all()


def test_binary_and_gray_codes():
    codes = np.array(list(itertools.product([False, True], repeat=3)))
    for gray, values in ((False, range(8)), (True, [0, 1, 3, 2, 7, 6, 4, 5])):
        gene = Real(low=0, high=7, bits=3, gray=gray)
        assert gene.decode(codes) == pytest.approx(list(values))
        assert (np.array([gene.encode(value) for value in values]) == codes).all()
