"""The rules that the operators of a genetic algorithm must keep."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.sdk.genetics import (
    Crossover,
    Gene,
    GeneOperator,
    Improvement,
    Migration,
    Mutation,
    Selection,
)
from mlflowlang.tables.columns import Array
from mlflowlang.testing.rules import Audit, registry_of, require, same, written_operator

GENES = (
    "bits(12)",
    "bits(1)",
    "integer(-3, 5, size = 6)",
    "integer([0, 4], [9, 4])",
    "real(-2, 3, size = 6)",
    "real([0, 1, 1e6], [1e-6, 1, 2e6])",
    "real(0, 1)",
    'choice(["a", "b", "c"], size = 4)',
    "permutation(8)",
    "permutation(2)",
    "permutation(1)",
)
_CONTRACTS = (Selection, Crossover, Mutation, Improvement, Migration, Gene)
_COUNTS = (1, 2, 201)
_SCORES = {
    "varied scores": np.arange(20.0) % 7 + np.arange(20.0) / 20,
    "negative scores": -np.arange(1.0, 8.0),
    "equal scores": np.full(5, 3.0),
    "scores of 0": np.zeros(4),
    "huge scores": np.array([-1e150, 0.0, 1e150]),
    "two individuals": np.array([1.0, 2.0]),
}
Work = Callable[[np.random.Generator], Any]


def check_operator(call: str, *, plugins: Sequence[Any] = (), genes: Sequence[str] = GENES) -> None:
    """Check a selection, crossover, mutation, improvement, migration or gene: `"flip(0.1)"`.

    One that works on genes is tried on each of `genes` that it says it fits.
    """
    registry, name = registry_of(plugins), call.partition("(")[0].strip()
    contracts = [contract for contract in _CONTRACTS if name in registry.names(contract.kind)]
    if not contracts:
        known = [other for contract in _CONTRACTS for other in registry.names(contract.kind)]
        raise Problem(f"there is no genetic operator called `{name}`", suggest(name, known))
    audit = Audit(call)
    for contract in contracts:
        operator = written_operator(call, contract, plugins)
        if isinstance(operator, Selection):
            _check_selection(audit, operator)
        elif isinstance(operator, Migration):
            for islands in (2, 3, 8):
                audit.apply(
                    [_each_island_takes_from_another], f"{islands} islands", operator, islands
                )
        elif isinstance(operator, Gene):
            audit.apply([_samples_are_valid], "its own samples", operator)
        else:
            _check_on_genes(audit, operator, {g: written_operator(g, Gene, plugins) for g in genes})
    audit.close()


def _repeated(work: Work) -> Any:
    """What the work gives, if it gives it twice."""
    first, second = work(np.random.default_rng(1)), work(np.random.default_rng(1))
    require(same(first, second), "the same seed gave two results; draw only from `rng`")
    return first


def _check_selection(audit: Audit, selection: Selection) -> None:
    for where, scores in _SCORES.items():
        audit.apply([_choices_are_positions, _shares_are_chances], where, selection, scores.copy())
    audit.apply(
        [_higher_scores_are_favoured], "varied scores", selection, _SCORES["varied scores"].copy()
    )


def _choices_are_positions(selection: Selection, scores: Array) -> None:
    before = scores.copy()
    for count in _COUNTS:
        chosen = np.asarray(_repeated(lambda rng, n=count: selection.select(scores, n, rng)))  # type: ignore[misc]
        require(same(scores, before), "it wrote to `scores`")
        require(chosen.shape == (count,), f"it gave shape {chosen.shape} for a `count` of {count}")
        require(chosen.dtype.kind in "iu", f"it gave {chosen.dtype}, not whole numbers")
        require(chosen.min() >= 0 and chosen.max() < len(scores), "a position is out of range")


def _shares_are_chances(selection: Selection, scores: Array) -> None:
    shares = selection.shares(scores)
    require(shares.shape == scores.shape, "`shares` must have one for each score")
    require((shares >= 0).all() and np.isclose(shares.sum(), 1), "`shares` do not sum to 1")


def _higher_scores_are_favoured(selection: Selection, scores: Array) -> None:
    mean = scores[selection.select(scores, 2000, np.random.default_rng(1))].mean()
    require(mean > scores.mean() - scores.std() / 10, "it prefers low scores; higher is better")


def _each_island_takes_from_another(migration: Migration, islands: int) -> None:
    sources = np.asarray(_repeated(lambda rng: migration.sources(islands, rng)))
    require(sources.shape == (islands,) and sources.dtype.kind in "iu", "give a number for each")
    require(sources.min() >= 0 and sources.max() < islands, "an island is out of range")
    require((sources != np.arange(islands)).all(), "an island takes from itself")


def _require_valid(genotypes: Array, gene: Gene, count: int) -> None:
    fault = gene.fault_in(genotypes, count)
    require(fault is None, fault or "")


def _samples_are_valid(gene: Gene) -> None:
    for count in _COUNTS:
        genotypes = _repeated(lambda rng, n=count: gene.sample(n, rng))  # type: ignore[misc]
        _require_valid(genotypes, gene, count)
        before, shape = genotypes.copy(), (count, *gene.shape)
        require(gene.decode(genotypes).shape[: len(shape)] == shape, "`decode` ignores `shape`")
        require(same(genotypes, before), "`decode` wrote to the genotypes")


def _check_on_genes(audit: Audit, operator: GeneOperator, genes: dict[str, Gene]) -> None:
    fitting = {text: gene for text, gene in genes.items() if operator.misfit(gene) is None}
    require(fitting, f"`{audit.subject}` fits none of the genes to be tested on; give `genes`")
    rule = _children_are_valid if isinstance(operator, Crossover) else _changes_are_valid
    for text, gene in fitting.items():
        for count in _COUNTS:
            audit.apply([rule], text, operator, gene, count)
    if isinstance(operator, Mutation):
        audit.apply([_it_mutates_in_place], "every gene", operator, fitting.values())


def _population(gene: Gene, count: int, seed: int) -> Array:
    """Some individuals sit on the bounds, where a careless step leaves them."""
    genotypes = gene.sample(count, np.random.default_rng(seed))
    if gene.coding != "permutation":
        genotypes[1::4], genotypes[2::4] = gene.bounds[seed % 2], gene.bounds[1]
    return genotypes


def _children_are_valid(crossover: Crossover, gene: Gene, count: int) -> None:
    parents = [_population(gene, count, seed) for seed in (0, 1)]
    before = [parent.copy() for parent in parents]
    children = _repeated(lambda rng: crossover.cross(parents[0], parents[1], gene, rng))
    require(same(parents, before), "it wrote to the parents")
    require(len(children) == 2, "it must give two arrays of children")
    for child in children:
        _require_valid(child, gene, count)
        require(not any(np.shares_memory(child, p) for p in parents), "children must be new arrays")


def _changed(operator: Any, gene: Gene, count: int, rng: np.random.Generator) -> Array:
    genotypes = _population(gene, count, 0)

    def offer(candidates: Array) -> Array:
        _require_valid(candidates, gene, count)
        taken: Array = (candidates - genotypes.astype(float)) @ np.arange(gene.length) >= 0
        genotypes[taken] = candidates[taken]
        return taken

    if isinstance(operator, Mutation):
        operator.among(1, gene).mutate(genotypes, gene, rng)
    else:
        operator.improve(genotypes, gene, offer, rng)
    return genotypes


def _changes_are_valid(operator: Mutation | Improvement, gene: Gene, count: int) -> None:
    _require_valid(_repeated(lambda rng: _changed(operator, gene, count, rng)), gene, count)


def _it_mutates_in_place(mutation: Mutation, genes: Sequence[Gene]) -> None:
    rng, count = np.random.default_rng(1), 2000
    kept = (
        same(_changed(mutation, gene, count, rng), _population(gene, count, 0)) for gene in genes
    )
    require(not all(kept), "nothing changed; write to `genotypes`, since nothing is returned")
