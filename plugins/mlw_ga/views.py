"""What a `ga` shows: its summary, its trace and its figures."""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_ga.formatting import bit_strings
from mlw_ga.options import GaOptions

SELECTION_STEPS = ("individual", "genotype", "fitness", "share", "expected", "copies")
BREEDING_STEPS = ("parent", "mate", "cuts", "crossed", "mutations", "child", "child_fitness")
_EXPLAINED_GENERATIONS = 3
_LONGEST_BITS = 200
_LARGEST_WHEEL = 24
_MOST_FIGURES = 6
_STOPS = {"generations": "", "until": ", stopped by `until`", "request": ", stopped on request"}


def summary(ga: GaOptions, result: mlw.Result) -> Iterator[mlw.View]:
    yield from broken_rules(result)
    effort = [mlw.text.counted(result[f"{noun}s"], noun) for noun in ("generation", "evaluation")]
    facts: dict[str, Any] = {}
    if not result["feasible"]:
        facts["least violation"] = result["violation"]
    elif "fitness" in result:
        facts[next(iter(ga.objectives))] = result["fitness"]
    else:
        facts["front"] = mlw.text.counted(len(result["front"]), "trade-off")
    yield mlw.Facts(facts | {"search": ", ".join(effort) + _STOPS[result["stopped_by"]]})
    if "front" in result:
        size = len(front := result["front"])
        rows = np.unique(np.linspace(0, size - 1, 8).round().astype(int))
        title = f"Pareto front of {size:,}" + (", from end to end" if size > len(rows) else "")
        yield mlw.Listing(front.take(rows), title if result["feasible"] else "Least violating")
    else:
        yield best_genes(result)


def broken_rules(result: mlw.Result) -> Iterator[mlw.View]:
    if not result["feasible"] and "constraints" in result:
        rules = result["constraints"]
        yield mlw.Listing(rules.take(np.flatnonzero(rules.values("broken"))), "Broken constraints")


def best_genes(result: mlw.Result) -> mlw.View:
    title = "Best" if result["feasible"] else "Least violating"
    return mlw.Facts({name: _shown(value) for name, value in result["best"].items()}, title)


def _shown(value: Any) -> Any:
    if not (isinstance(value, np.ndarray) and value.dtype == bool):
        return value
    if value.size > _LONGEST_BITS * (value.ndim * 4 - 3):
        return f"{value.sum():,} of {value.size:,} bits set"
    return "\n".join(bit_strings(value.reshape(-1, value.shape[-1])))


def explanation(ga: GaOptions, result: mlw.Result) -> Iterator[mlw.View]:
    if "steps" in result:
        steps, island = result["steps"], ["island"] * (ga.islands > 1)
        traced = len(steps) // ga.population
        for generation in range(1, min(traced, _EXPLAINED_GENERATIONS) + 1):
            frame = steps.take(steps.values("generation") == generation).frame
            chosen = mlw.Table(frame.select(*island, *SELECTION_STEPS))
            bred = mlw.Table(frame.select(*island, *BREEDING_STEPS).drop_nulls("child"))
            yield mlw.Listing(chosen, f"Generation {generation}: selection", rows=10)
            yield mlw.Listing(bred, f"Generation {generation}: crossover and mutation", rows=10)
        if traced > _EXPLAINED_GENERATIONS:
            yield mlw.Lines([f"The table `steps` goes on to generation {traced:,}."])
    if "schemas" in result:
        title = "Schemata, with the bound for the next generation"
        yield mlw.Listing(
            result["schemas"], title, rows=len(ga.watch) * (_EXPLAINED_GENERATIONS + 1)
        )
    yield mlw.Listing(result["history"], "History", rows=10)


def figures(ga: GaOptions, result: mlw.Result) -> Iterator[mlw.Figure]:
    if "front" in result and result["feasible"]:
        front = result["front"]
        for x, y in islice(combinations(ga.objectives, 2), _MOST_FIGURES):
            yield mlw.Points("Pareto front", x, y, front.values(x), front.values(y))
    if result["generations"]:
        yield from _progress(ga, result["history"])
        yield from islice(_schemas(ga, result), _MOST_FIGURES)
    if ga.population <= _LARGEST_WHEEL:
        yield _wheel(ga, result)


def _progress(ga: GaOptions, history: mlw.Table) -> Iterator[mlw.Figure]:
    generations = history.values("generation")
    series = {name: history.values(name) for name in ("best", "mean", "worst")}
    known = np.concatenate([values[~np.isnan(values)] for values in series.values()])
    if len(known) and len(ga.objectives) == 1:
        is_wide = bool(0 < 1000 * known.min() < known.max())
        name = next(iter(ga.objectives))
        yield mlw.Curves("Fitness", "generation", name, generations, series, log_y=is_wide)
    diversity = {"diversity": history.values("diversity")}
    yield mlw.Curves("Diversity", "generation", "distance from the best", generations, diversity)


def _schemas(ga: GaOptions, result: mlw.Result) -> Iterator[mlw.Figure]:
    for first, schema in enumerate(ga.watch):
        generation, count, bound = (
            result["schemas"].values(name)[first :: len(ga.watch)]
            for name in ("generation", "count", "expected")
        )
        series = {"observed": count, "bound": np.concatenate([[np.nan], bound[:-1]])}
        yield mlw.Curves(
            f"Schema {schema}", "generation", "members", generation, series, ("bound",)
        )


def _wheel(ga: GaOptions, result: mlw.Result) -> mlw.Wheel:
    """The first generation's wheel where it was traced, since the last is often all alike."""
    if "steps" in result and len(result["steps"]) and ga.islands == 1:
        table, which = result["steps"].take(np.arange(ga.population)), "first"
    else:
        table, which = result["final"], "last"
    slices = table.frame.select("genotype", "share").group_by("genotype", maintain_order=True).sum()
    title = f"Chance of selection in the {which} population"
    return mlw.Wheel(title, slices["genotype"].to_list(), slices["share"].to_numpy())
