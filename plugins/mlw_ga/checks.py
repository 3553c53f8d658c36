"""What can be found wrong with a `ga` before it runs."""

import re
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_ga.arrangements import has_uneven_lists
from mlw_ga.formulation import formulation
from mlw_ga.genes import Choice
from mlw_ga.options import GaOptions
from mlw_ga.problem import ProblemOptions

_COPIES = 8
"""Parents, children, their union, the survivors, a champion's generation and working room."""
_BYTES_PER_INDIVIDUAL = 400
_BYTES_PER_POSITION = 64


def check(ga: GaOptions, checker: mlw.Checker) -> None:
    """The order matters: a check ends at the first option it reads that is itself invalid."""
    check_formulas(ga, checker)
    each = _COPIES * ga.genome_bytes + _BYTES_PER_INDIVIDUAL
    mlw.reserve(each * ga.population, "this population", at="population")
    for option in ("crossover", "mutate", "improve"):
        _operators(ga, checker, option)
    check_initial(ga, checker)
    _room_for_initial(ga, checker)
    _scheme(ga, checker)
    _watch(ga, checker)


def check_formulas(ga: ProblemOptions, checker: mlw.Checker) -> None:
    positions = sum(gene.length for gene in ga.genes.values())
    mlw.reserve(_BYTES_PER_POSITION * positions, "these genes", at="genes")
    names: dict[str, Any] = {}
    for name, gene in ga.genes.items():
        checker.new_name(name, at=("genes", name))
        nobody = mlw.Batch(gene.decode(gene.sample(0, np.random.default_rng(0))))
        is_ragged = has_uneven_lists(gene) or (isinstance(gene, Choice) and gene.is_ragged)
        names[name] = mlw.UNKNOWN if is_ragged else nobody
    choices = {
        n: np.array(g.values, object).ravel()
        for n, g in ga.genes.items()
        if isinstance(g, Choice) and not g.is_ragged
    }
    for name, formula in ga.define.items():
        choices |= {name: choices[formula.source_name]} if formula.source_name in choices else {}
        checker.new_name(name, at=("define", name))
        if name in ga.genes:
            checker.error(f"`{name}` is already a gene", "rename one", at=("define", name))
        names[name] = checker.formula(formula, names, choices=choices)
    if not ga.objectives:
        checker.error("a search needs something to `maximize` or `minimize`")
    if isinstance(ga.maximize, dict) and isinstance(ga.minimize, dict):
        for name in ga.maximize.keys() & ga.minimize.keys():
            checker.error(f"two objectives are called `{name}`", at=("minimize", name))
            checker.formula(ga.maximize[name], names, "number")
    for objective in ga.objectives.values():
        checker.formula(objective.formula, names, "number", choices)
    for condition in ga.conditions.values():
        checker.formula(condition, names, "holds", choices)
    if isinstance(ga, GaOptions):
        _equalities(ga, checker, names)
    if ga.until:
        checker.formula(ga.until, dict.fromkeys(ga.formula_names, mlw.Batch(np.empty(0))), "holds")
        if "best" in ga.until.uses and len(ga.objectives) > 1:
            hint = "use `generation`, `stall`, `evaluations` or `seconds`"
            checker.error("with several objectives there is no `best`", hint, at="until")


def _equalities(ga: ProblemOptions, checker: mlw.Checker, names: dict[str, Any]) -> None:
    """A search meets `==` on real genes only by luck, unless it is linear."""
    real = {name for name, gene in ga.genes.items() if gene.coding == "real"}
    for name, formula in ga.define.items():
        real |= {name} if real & formula.uses else set()
    for position, condition in zip(ga.conditions, ga.constraints, strict=True):
        parts = [part for part in condition.conjuncts() if part.symbol == "=="]
        for side in [side for part in parts for side in part.operands() if real & side.uses]:
            value = checker.formula(side, names)
            if type(value) is mlw.Batch and value.array.dtype == float:
                if _is_linear(ga, condition):
                    break
                hint = (
                    "rescale in `define`, as in shares = w / sum(w), or use near(a, b, tolerance)"
                )
                message = "real genes almost never make two numbers exactly equal"
                checker.warn(message, hint, at=("subject_to", position))
                break


def _is_linear(ga: ProblemOptions, condition: mlw.Formula) -> bool:
    return bool(ga.objectives) and bool(
        len(mlw.backends.linear_equalities(formulation(ga)._replace(constraints=[condition]))[1])
    )


def _is_gene(ga: ProblemOptions, checker: mlw.Checker, option: str, name: str) -> bool:
    if name not in ga.genes:
        checker.error(
            f"there is no gene `{name}`", mlw.text.suggest(name, ga.genes), at=(option, name)
        )
    return name in ga.genes


def _operators(ga: GaOptions, checker: mlw.Checker, option: str) -> None:
    given = getattr(ga, option)
    for name, operator in ga.by_gene(given).items():
        if not _is_gene(ga, checker, option, name) or not (why := operator.misfit(ga.genes[name])):
            continue
        called = re.sub("(?<=.)(?=[A-Z])", "_", type(operator).__name__).lower()
        message = f"`{called}` does not fit the {ga.genes[name].coding} gene `{name}`: {why}"
        if isinstance(given, dict):
            checker.error(message, at=(option, name))
        else:
            hint = f"give operators by gene: {option} {{ gene = {called}() }}"
            checker.error(message, hint if len(ga.genes) > 1 else None, at=option)
            return


def _room_for_initial(ga: GaOptions, checker: mlw.Checker) -> None:
    for name, values in ga.initial.items():
        if len(values) > ga.population:
            message = f"`initial` has {len(values):,} values for a population of {ga.population:,}"
            checker.error(message, "raise `population`", at=("initial", name))


def check_initial(ga: ProblemOptions, checker: mlw.Checker) -> None:
    for name, values in ga.initial.items():
        if not _is_gene(ga, checker, "initial", name):
            continue
        for position, value in enumerate(values):
            try:
                ga.genes[name].encode(value)
            except mlw.Problem as problem:
                message = f"invalid initial value of `{name}`: {problem.message}"
                checker.error(message, problem.hint, at=("initial", name, position))
                break


def _scheme(ga: GaOptions, checker: mlw.Checker) -> None:
    size = ga.population // ga.islands
    group = f"an island of {size:,}" if ga.islands > 1 else f"a population of {size:,}"
    if size < 2:
        message = f"a population of {ga.population:,} is too small for {ga.islands:,} islands"
        raise mlw.Problem(message, "each island needs at least 2 individuals", at="islands")
    if ga.is_generational and len(ga.objectives) > 1:
        message = "with several objectives NSGA-II decides who survives"
        at = "replace" if ga.elite is None else "elite"
        checker.error(message, "leave out `elite` and `replace`", at=at)
    elif (ga.elite or 0) >= size:
        checker.error(
            f"an elite of {ga.elite:,} leaves no room for children in {group}", at="elite"
        )
    if ga.islands > 1 and ga.migration.count >= size:
        checker.error(f"{ga.migration.count:,} migrants would replace all of {group}", at="migrate")


def _watch(ga: GaOptions, checker: mlw.Checker) -> None:
    gene = next(iter(ga.genes.values()))
    if ga.watch and (len(ga.genes) > 1 or gene.coding != "bits" or len(ga.objectives) > 1):
        raise mlw.Problem("`watch` needs one objective and one gene, of bits", at="watch")
    for position, schema in enumerate(ga.watch):
        if len(schema) != gene.length or set(schema) - set("01*"):
            message = (
                f"a schema has {mlw.text.counted(gene.length, 'character')} here, each 0, 1 or *"
            )
            checker.error(message, at=("watch", position))
