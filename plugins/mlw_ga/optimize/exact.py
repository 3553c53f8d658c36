"""Hands the linear model to HiGHS, and has its answer scored by the ordinary evaluator."""

import math

import numpy as np
from scipy import optimize

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.optimize.search import Search

_SHARES_OF_TIME = (0.75, 0.4)
_MOST_NODES = (20_000, 2000)
"""Beside other methods: for a tight model, and for a loose one, which is less often proved."""
_SOLVED, _INFEASIBLE = 0, 2


def run(search: Search, effort: int, rng: np.random.Generator) -> None:
    model = search.linear
    if isinstance(model, mlw.Problem):
        hint = "leave out `method`, and one that suits it is chosen"
        raise mlw.Problem(f"`exact` cannot take this: {model.message}", hint, span=model.span)
    if search.bound == math.inf and search.record[0]:
        # The other methods have had a turn, to show which constraints are at odds.
        search.stop("proof")
    if effort:
        return
    options: dict[str, float] = {"mip_rel_gap": 0}
    if search.problem.seconds:
        share = 0.95 if search.is_alone else _SHARES_OF_TIME[model.is_loose]
        options["time_limit"] = max(0.01, share * search.seconds_left)
    elif not search.is_alone:
        options["node_limit"] = _MOST_NODES[model.is_loose]
    # HiGHS has absolute tolerances, so it must not see very small costs.
    sizes = abs(model.costs[model.costs != 0])
    scale = 1.0 if not len(sizes) or sizes.min() >= 1 else min(1 / sizes.min(), 1e6 / sizes.max())
    rows = optimize.LinearConstraint(model.matrix, model.row_low, model.row_high)

    def solved(low: Array, high: Array, is_whole: Array | None) -> optimize.OptimizeResult:
        bounds = optimize.Bounds(low, high)
        return optimize.milp(
            scale * model.costs,
            integrality=is_whole,
            bounds=bounds,
            constraints=rows,
            options=dict(options),
        )

    result = solved(model.low, model.high, model.is_whole)
    if result.status == _INFEASIBLE and search.record[0] and "nfeasible" in result.message:
        search.bound = math.inf
    if result.x is None:
        return
    bound = result.fun if result.status == _SOLVED else result.mip_dual_bound
    point = np.where(model.is_whole, np.rint(result.x), result.x)
    if model.is_whole.any() and not model.is_integral.all():
        # With the whole numbers fixed, the real ones lose the slack that their rounding allowed.
        fixed = [np.where(model.is_whole, point, side) for side in (model.low, model.high)]
        point = point if (polished := solved(fixed[0], fixed[1], None)).x is None else polished.x
    point = np.where(model.is_integral, np.rint(point), point)
    if bound is not None:
        bound, cost = bound / scale + model.offset, model.costs @ point + model.offset
        is_level = result.status == _SOLVED and abs(cost - bound) <= 1e-5 / scale + 1e-9 * abs(cost)
        search.bound = float(cost if is_level else bound)
    genomes = {}
    for name, gene in search.genes.items():
        genotypes = point[model.columns[name]].clip(*gene.bounds)[None]
        dtype = search.best[name].dtype
        genomes[name] = genotypes if gene.coding == "real" else np.rint(genotypes).astype(dtype)
    search.score(genomes)
