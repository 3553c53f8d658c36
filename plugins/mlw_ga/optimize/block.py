"""The `optimize` block."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_ga import checks, views
from mlw_ga.optimize.options import OptimizeOptions

_STOPS = {
    "proof": "with a proof",
    "seconds": "by `seconds`",
    "evaluations": "by `evaluations`",
    "until": "by `until`",
    "stall": "when more effort no longer helped",
    "request": "on request",
}


class Optimize(OptimizeOptions):
    """Finds the best answer to a problem, by a method that suits its formulas.

    State the genes, one objective and any constraints. With neither `seconds` nor `evaluations`,
    it restarts with more effort until that stops helping.
    """

    def check(self, checker: mlw.Checker) -> None:
        if self.maximize and self.minimize:
            raise mlw.Problem(
                "`optimize` takes one objective", "use `ga` for several", at="minimize"
            )
        checks.check_formulas(self, checker)
        checks.check_initial(self, checker)

    def spreads_work(self) -> bool:
        # A worker hands a block back every few seconds, and an attempt cannot go on from there.
        return True

    def run(self, context: mlw.Context) -> mlw.Result:
        from mlw_ga.optimize.solving import solve

        return solve(self, context)

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        yield from views.broken_rules(result)
        facts: dict[str, Any] = {"least violation": result["violation"]}
        if result["feasible"]:
            facts = {"fitness": result["fitness"]}
        if result["optimal"]:
            facts["optimal"] = "proved"
        elif result["bound"] is not None:
            facts["bound"] = result["bound"]
        effort = mlw.text.counted(result["evaluations"], "evaluation")
        search = f"{effort}, stopped {_STOPS[result['stopped_by']]}"
        yield mlw.Facts(facts | {"method": result["method"], "search": search})
        yield views.best_genes(result)

    def explanation(self, result: mlw.Result) -> Iterable[mlw.View]:
        if self.subject_to:
            yield mlw.Listing(result["constraints"], "Constraints", rows=50)
        yield mlw.Listing(result["history"], "History", rows=10)

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        history = result["history"]
        name = "best" if result["feasible"] else "violation"
        if np.isfinite(series := history.values(name)).sum() > 1:
            steps = history.values("evaluations")
            yield mlw.Curves("Progress", "evaluations", name, steps, {name: series})
