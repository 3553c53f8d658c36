"""Neural networks against scikit-learn, MiniSom and neat-python."""

import itertools
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row, best_of, peak_growth
from benchmarks.trees import _frame

_RUNS = 20
_NEAT = {
    "NEAT": "fitness_criterion=max fitness_threshold=4 pop_size=150 reset_on_extinction=True "
    "no_fitness_termination=False",
    "DefaultGenome": "num_inputs=2 num_hidden=0 num_outputs=1 feed_forward=True "
    "initial_connection=full_direct activation_default=sigmoid activation_mutate_rate=0 "
    "activation_options=sigmoid aggregation_default=sum aggregation_mutate_rate=0 "
    "aggregation_options=sum compatibility_disjoint_coefficient=1 "
    "compatibility_weight_coefficient=0.5 conn_add_prob=0.5 conn_delete_prob=0.5 "
    "node_add_prob=0.2 node_delete_prob=0.2 enabled_default=True enabled_mutate_rate=0.01 "
    "enabled_rate_to_true_add=0 enabled_rate_to_false_add=0 single_structural_mutation=False "
    "structural_mutation_surer=default response_init_mean=1 response_init_stdev=0 "
    "response_init_type=gaussian response_max_value=30 response_min_value=-30 "
    "response_mutate_power=0 response_mutate_rate=0 response_replace_rate=0 "
    + " ".join(
        f"{gene}_init_mean=0 {gene}_init_stdev=1 {gene}_init_type=gaussian {gene}_max_value=30 "
        f"{gene}_min_value=-30 {gene}_mutate_power=0.5 {gene}_mutate_rate={rate} "
        f"{gene}_replace_rate=0.1"
        for gene, rate in (("bias", 0.7), ("weight", 0.8))
    ),
    "DefaultSpeciesSet": "compatibility_threshold=3",
    "DefaultStagnation": "species_fitness_func=max max_stagnation=20 species_elitism=2",
    "DefaultReproduction": "elitism=2 survival_threshold=0.2 min_species_size=2",
}


def _parity(bits: int) -> pl.DataFrame:
    x = np.array(list(itertools.product([0, 1], repeat=bits)))
    return _frame(x, y=x.sum(axis=1) % 2)


def _mlp(work: str, x: Any, y: Any, hidden: int, batch: int, epochs: int, repeats: int) -> Ratio:
    """Both standardise, and learn at the same constant rate. Every fifth row is held out."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    held = np.arange(len(y)) % 5 == 0
    train, test = _frame(x[~held], y=y[~held]), _frame(x[held])
    options = f"hidden = [{hidden}], batch = {batch}, epochs = {epochs}, rate = 0.001"
    source = f'dataset d {{}}\nmlp m {{ data = d, target = "y", {options} }}'
    network = MLPClassifier(
        [hidden], batch_size=batch, max_iter=epochs, n_iter_no_change=epochs, random_state=0
    )
    peer = make_pipeline(StandardScaler(), network)
    ours, run = best_of(lambda: mlw.run_source(source, data={"d": train}), repeats + 2)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs, _ = best_of(lambda: peer.fit(x[~held], y[~held]), repeats, warm=False)
    right, peer_right = np.mean(run["m"].predict(test) == y[held]), peer.score(x[held], y[held])
    quality = f"held-out accuracy {right:.3f} against {peer_right:.3f}"
    return Ratio(work, "scikit-learn", ours, theirs, 5, quality, right >= peer_right - 0.01)


def bench_mlp() -> Iterator[Row]:
    from sklearn.datasets import load_digits, make_classification

    digits = load_digits(return_X_y=True)
    yield _mlp("MLP 64-64-10 on digits, Adam, batch 32, 50 epochs", *digits, 64, 32, 50, 3)
    large = make_classification(100_000, 20, n_informative=10, n_classes=3, random_state=0)
    yield _mlp("MLP 20-32-3 on 80,000 rows, Adam, batch 200, 20 epochs", *large, 32, 200, 20, 1)


def bench_mlp_memory() -> Iterator[Row]:
    rows, units = 200_000, 512
    setup = f"""
import numpy as np, polars as pl, mlflowlang as mlw
x = np.random.default_rng(0).normal(size=({rows}, 20))
frame = pl.DataFrame(x).with_columns(y=x[:, 0] > x[:, 1])
source = 'dataset d {{}}\\nmlp m {{ data=d, target="y", hidden=[{units}], batch="all", epochs=1 }}'
mlw.run_source(source, data={{"d": frame[:100]}})["m"].predict(frame[:100])
"""
    growth = peak_growth(setup, 'mlw.run_source(source, data={"d": frame})["m"].predict(frame)')
    work = f"Peak memory to fit and apply {units} units, {rows:,} × 20 in one batch, over the data"
    yield Bound(work, growth / (rows * 20 * 8), 2, note="rows × units in float32 would be 12.8×")


def bench_som() -> Iterator[Row]:
    from minisom import MiniSom
    from sklearn.datasets import load_digits
    from sklearn.preprocessing import scale

    raw, epochs = load_digits().data, 11
    x, frame = scale(raw), _frame(raw)
    source = f"dataset d {{}}\nsom m {{ data = d, grid = [20, 20], epochs = {epochs} }}"

    def peer() -> Any:
        trained = MiniSom(20, 20, x.shape[1], sigma=3, learning_rate=0.5, random_seed=0)
        trained.random_weights_init(x)
        trained.train(x, epochs * len(x), random_order=True)
        return trained

    ours, run = best_of(lambda: mlw.run_source(source, data={"d": frame}), 5)
    theirs, trained = best_of(peer, 2, warm=False)
    errors = run["m"].quantization_error, trained.quantization_error(x)
    folds = run["m"].topographic_error, trained.topographic_error(x)
    quality = "quantization error {:.2f} against {:.2f}; topographic {:.3f} against {:.3f}"
    work = f"SOM 20 × 20 on digits, {epochs * len(x):,} online steps"
    as_good = errors[0] <= errors[1]
    yield Ratio(work, "MiniSom", ours, theirs, 15, quality.format(*errors, *folds), as_good)


def _neat_xor(seed: int, settings: Path) -> tuple[bool, int]:
    """Whether it found a right network in 300 generations, and how many it scored."""
    import neat

    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
    config = neat.Config(*kinds, neat.DefaultStagnation, str(settings))
    cases, tried = _parity(2).rows(), []

    def score(genomes: Any, config: Any) -> None:
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            misses = [abs(network.activate(case[:2])[0] - case[2]) for case in cases]
            genome.fitness = 4 if max(misses) < 0.5 else 4 - sum(miss**2 for miss in misses)
        tried.append(len(genomes))

    best = neat.Population(config, seed=seed).run(score, 300)
    return best.fitness == 4, sum(tried)


def _evolved(bits: int, runs: int) -> list[Any]:
    source, data = 'dataset d {}\nneuroevolution n { data = d, target = "y" }', {"d": _parity(bits)}
    return [mlw.run_source(source, data=data, seed=seed)["n"] for seed in range(runs)]


def bench_neuroevolution() -> Iterator[Row]:
    ours, runs = best_of(lambda: _evolved(2, _RUNS))
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "neat.ini")
        sections = [f"[{name}]\n" + "\n".join(text.split()) for name, text in _NEAT.items()]
        settings.write_text("\n".join(sections))
        started = time.perf_counter()
        solved, tried = zip(*[_neat_xor(seed, settings) for seed in range(_RUNS)], strict=True)
        theirs = time.perf_counter() - started
    our_solved, evaluations = sum(r.solved for r in runs), np.mean([r.evaluations for r in runs])
    quality = (
        f"{our_solved} of {_RUNS} solved against {sum(solved)}; {evaluations:,.0f} evaluations "
        f"against {np.mean(tried):,.0f}; ours includes pruning"
    )
    work, times = "Evolve XOR, mean of 20 seeds", (ours / _RUNS, theirs / _RUNS)
    yield Ratio(work, "neat-python", *times, 10, quality, our_solved >= sum(solved))
    note = f"{np.mean([run.hidden for run in runs]):.2f} hidden neurons"
    yield Bound("Evaluations to evolve XOR", float(evaluations), 2000, "", note)
    parity = _evolved(5, 50)
    note = f"{np.mean([run.generations for run in parity]):.0f} generations on average"
    unsolved = 100 * float(np.mean([not run.solved for run in parity]))
    yield Bound("Runs of 50 that miss 5-bit parity in 2,000 generations", unsolved, 10, "%", note)
