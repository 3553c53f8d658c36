"""The `ga` block."""

from collections.abc import Iterable

import mlflowlang as mlw
from mlw_ga import checks, views
from mlw_ga.goal import Goal
from mlw_ga.options import GaOptions


class Ga(GaOptions):
    """A genetic algorithm. State the genes, an objective and any constraints.

    The best of parents and children survive, unless `elite` or `replace` asks for the textbook's
    generational scheme. With several objectives the search is NSGA-II, and the answer `front`.
    """

    def check(self, checker: mlw.Checker) -> None:
        checks.check(self, checker)

    def spreads_work(self) -> bool:
        return self.islands > 1 or Goal(self).is_costly()

    def run(self, context: mlw.Context) -> mlw.Result:
        from mlw_ga.results import result_of
        from mlw_ga.search import Search

        search = Search(self, context)
        search.run()
        return result_of(search)

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return views.summary(self, result)

    def explanation(self, result: mlw.Result) -> Iterable[mlw.View]:
        return views.explanation(self, result)

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        return views.figures(self, result)
