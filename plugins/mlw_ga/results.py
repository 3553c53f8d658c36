"""The outputs of a finished search."""

from functools import partial
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_ga import answers, formatting
from mlw_ga.population import COST, FINGERPRINT, OBJECTIVES, VIOLATION, Population, joined, pooled
from mlw_ga.search import HISTORY, Search


def result_of(search: Search) -> mlw.Result:
    ga, evolution, scorer = search.ga, search.evolution, search.scorer
    leading = min(search.islands, key=lambda island: island.record)
    violation, cost = leading.record
    answers.report_unscored(ga, scorer, violation)
    everyone = joined(*[island.population for island in search.islands])
    history = np.array(search.history).reshape(-1, len(HISTORY))
    columns = {"generation": np.arange(len(history)), **dict(zip(HISTORY, history.T, strict=True))}
    outputs: dict[str, Any] = {
        "feasible": violation == 0,
        "violation": violation,
        "generations": search.generation,
        "evaluations": scorer.evaluations,
        "invalid": scorer.unscored - scorer.failed,
        "stopped_by": search.stopped_by or "request",
        "history": partial(mlw.Table, columns),
        "final": partial(_final, search, everyone),
    }
    if ga.on_error == "skip":
        outputs["failures"] = partial(_failures, search)
    if evolution.has_front:
        outputs["front"] = _front(search, evolution.ranked(everyone))
    else:
        population, row = leading.champion
        outputs["best"] = scorer.goal.values(population.take(np.array([row])).genomes)
        outputs |= answers.details(ga, outputs["best"], violation == 0, search.context)
        outputs["fitness"] = None if violation else search.fitness(cost)
    if evolution.watch:
        outputs["schemas"] = partial(evolution.watch.table, np.array(search.schemas), search.sign)
    if trace := evolution.trace:
        outputs["steps"] = mlw.Table(trace.columns)
        if search.generation > trace.limit:
            kept = mlw.text.counted(trace.limit, "generation")
            search.context.note(f"the trace has room for {kept} of a population of this size")
    _warn_if_cut_short(search, history[:, 0])
    return mlw.Result(outputs, unmet=_unmet(search) if violation else None)


def _warn_if_cut_short(search: Search, best: mlw.Array) -> None:
    best = best[np.isfinite(best)]
    if (
        search.stopped_by == "generations"
        and len(best) >= 20
        and not (search.ga.noisy or search.evolution.has_front)
    ):
        recent = len(best) // 5
        records = np.maximum.accumulate(search.sign * best)
        if (gain := records[-1] - records[-1 - recent]) > 0.02 * (records[-1] - records[0]):
            message = (
                f"the search was still improving, by {gain:.4g} in its last {recent:,} generations"
            )
            search.context.warn(
                message, "raise `generations`, or give `until = stall >= 200`", at="generations"
            )


def _unmet(search: Search) -> str:
    answer = "front" if search.evolution.has_front else "best"
    message = f"nothing feasible was found; `{answer}` is the least violating"
    if search.stopped_by == "generations" and search.improved_at > 0.9 * search.generation:
        return f"{message}, and was still improving, so raise `generations`"
    return message


def _final(search: Search, everyone: Population) -> mlw.Table:
    ga, islands = search.ga, search.islands
    fitness = formatting.objectives(ga, everyone.scores)
    shares = [ga.selection.shares(i.merits) * i.population.size / ga.population for i in islands]
    columns = {
        "genotype": formatting.genotypes(ga.genes, everyone.genomes),
        "fitness": next(iter(fitness.values())),
        "share": np.concatenate(shares),
    }
    if ga.subject_to:
        columns["violation"] = everyone.scores[:, VIOLATION]
    return mlw.Table(columns | {name: fitness[name] for name in fitness if name not in columns})


def _front(search: Search, everyone: Population) -> mlw.Table:
    """Each undominated genome once, best first on the first objective."""
    scores = everyone.scores
    members = np.flatnonzero(
        (scores[:, VIOLATION] == scores[:, VIOLATION].min()) & (scores[:, COST] < 1)
    )
    members = members[np.unique(scores[members, FINGERPRINT], return_index=True)[1]]
    front = everyone.take(members[np.lexsort(scores[members, OBJECTIVES:].T[::-1])])
    return _with_genes(formatting.objectives(search.ga, front.scores), search, front.genomes)


def _failures(search: Search) -> mlw.Table:
    failures = search.scorer.failures
    nobody = search.islands[0].population.part(0, 0).genomes
    genomes = pooled([nobody, *[genome for genome, _ in failures]])
    return _with_genes({"error": [error for _, error in failures]}, search, genomes)


def _with_genes(columns: dict[str, Any], search: Search, genomes: dict[str, Any]) -> mlw.Table:
    for name, gene in search.ga.genes.items():
        columns[f"gene_{name}" if name in columns else name] = gene.decode(genomes[name])
    return mlw.Table(columns)
