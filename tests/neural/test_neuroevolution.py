import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw


def naive_sums(links, alive, inputs, width, transfer):
    """A neuron at a time, reading only sources that exist and lie in an earlier layer."""
    outputs = {}

    def total(neuron, layer):
        earlier = [slot for slot in outputs if slot // width < layer]
        hidden = sum(links[neuron, 1 + len(inputs) + slot] * outputs[slot] for slot in earlier)
        return links[neuron, 0] + links[neuron, 1 : 1 + len(inputs)] @ inputs + hidden

    for slot in np.flatnonzero(alive):
        outputs[slot] = transfer(total(slot, slot // width))
    return [total(neuron, np.inf) for neuron in range(len(alive), len(links))]


@pytest.mark.parametrize("smooth", [False, True])
def test_scores_and_models_match_a_naive_network_after_heavy_mutation(smooth):
    from mlw_neural.neuroevolution import kernels as evolving
    from mlw_neural.neuroevolution.options import EvolvedModel
    from mlw_neural.neuroevolution.population import Evaluator, Population
    from mlw_neural.transfers import Step, Tanh

    rng, count = np.random.default_rng(0), 131
    x, wanted = rng.normal(size=(count, 3)), rng.choice([-1, 1], (count, 2))
    table = mlw.Table(dict(zip("abcpq", [*x.T, *wanted.T], strict=True)))
    targets = tuple(mlw.Variable(name, "number", table.codes(name)[1]) for name in "pq")
    rows = mlw.Rows(mlw.Schema(tuple(mlw.Variable(n, "number") for n in "abc"), targets), table)
    population, span = Population.empty(12, 3, 9, 2), np.array([-1.0, 1.0])
    for _ in range(40):
        evolving.restructure(*population, 3, span, 0.8, rng)
        for _ in range(5):
            evolving.perturb(*population, 3, rng.random(13), 2.0, 1.0, rng)
    transfer, naive = (Tanh(), np.tanh) if smooth else (Step(), lambda total: float(total > 0))
    shares = rng.random(count)
    marks = Evaluator(rows, x, shares, transfer).marks(population)
    shares = (shares / shares.mean())[:, None]
    assert len(set(population.alive.sum(axis=1))) > 3
    for at, (links, alive) in enumerate(zip(*population, strict=True)):
        sums = np.array([naive_sums(links, alive, inputs, 3, naive) for inputs in x])
        wrong, short = (sums > 0) != (wanted > 0), np.maximum(0, 1 - sums * wanted)
        assert marks[at] == pytest.approx([(shares * wrong).sum(), (shares * short**2).sum()])
        weights, biases = population.take([at]).layers(3)
        parts = {"weights": weights, "biases": biases, "transfer": transfer, "cascade": True}
        model = EvolvedModel(scaler=mlw.Scaler.fit(rows, False), reading="margin", **parts)
        assert model.sums(rows) == pytest.approx(sums)


def test_classic_has_no_biases_and_keeps_its_best(block, parity):
    for seed in range(10):
        found = block("neuroevolution", parity(2), 'method = "classic"', seed=seed)
        assert found.predict(parity(2)).tolist() == [0, 1, 1, 0]
        assert found.evaluations == 20 * (found.generations + 1)
        assert found.history["best"].is_sorted()
        assert (found.history["best"] == 1).sum() == 1
        assert not any(biases.any() for biases in found.model.biases)
        assert all(np.abs(weights).max() <= 1 for weights in found.model.weights)
        assert all(1 <= len(biases) <= 4 for biases in found.model.biases)


def test_adaptive_solves_xor_with_one_neuron_and_parity_of_five(block, parity):
    xor = [block("neuroevolution", parity(2), seed=seed) for seed in range(10)]
    assert [(found.solved, found.hidden) for found in xor] == [(True, 1)] * 10
    assert np.mean([found.evaluations for found in xor]) <= 2000
    answers = [block("neuroevolution", parity(5), seed=s).predict(parity(5)) for s in range(10)]
    assert sum(found.tolist() == parity(5)["y"].to_list() for found in answers) >= 9


def test_pruning_leaves_only_what_is_needed(block, parity):
    found = block("neuroevolution", parity(3).with_columns(y="x1"))
    assert (found.hidden, found.connections) == (0, 1)


@pytest.mark.parametrize("method", ["classic", "adaptive"])
@pytest.mark.parametrize("size", [2, 3, 7])
def test_a_plugins_selection_sees_the_whole_population_of_any_size(method, size, block, parity):
    seen = []

    class Best(mlw.Selection):
        def select(self, scores, count, rng):
            seen.append((len(scores), count))
            return np.full(count, scores.argmax())

    class Plugin:
        @mlw.hookimpl
        def mlw_register(self, registry):
            registry.operator("fittest", Best)

    options = f'method = "{method}", population = {size}, generations = 5, select = fittest()'
    block("neuroevolution", parity(5), options, plugins=[Plugin()])
    assert seen == [(size, size)] * 5


def test_what_it_says_of_a_sampled_table_is_true_of_all_rows(block):
    x = np.random.default_rng(0).normal(size=(600, 2))
    data = pl.DataFrame(x).with_columns(y=x.sum(axis=1) > 0)
    for generations in (3, 2000):
        found = block("neuroevolution", data, f"sample = 20, generations = {generations}")
        right = np.mean(found.predict(data) == data["y"].to_numpy())
        assert (found.right, found.solved) == (pytest.approx(right), right == 1)
    assert right > 0.98


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        ([1, 0, 0, 1], 'method = "classic", generations = 50', "without a bias cannot fire"),
        ([0, 1, 1, 0], 'features = ["x0"], generations = 50', "4 rows contradict"),
        ([0.5, 1, 1, 0], 'method = "classic"', "is regressed"),
        ([0, 1, 1, 0], "weight_range = [1, -1]", "low below high"),
        ([0, 1, 1, 0], "population = 1e12", "of memory"),
    ],
)
def test_bad_input_names_its_cause(y, options, words, said, parity):
    assert words in said(
        "neuroevolution", parity(2).with_columns(y=pl.Series(y, strict=False)), options
    )
