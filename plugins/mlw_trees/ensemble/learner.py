"""What the blocks of ensembles share."""

from collections.abc import Iterable

import mlflowlang as mlw

IMPORTANCE = "A record of each feature's share of the loss that the tests remove in training."
_MOST_BARS, _MOST_NAMED = 20, 5


class EnsembleLearner(mlw.Learner):
    releases_gil = True

    @property
    def weighs_by_costs(self) -> bool:
        return False

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        facts = {name: result[name] for name in self.outputs if name != "importance"}
        leading = list(result["importance"].items())[:_MOST_NAMED]
        named = ", ".join(f"{name} {share:.0%}" for name, share in leading if share)
        return [mlw.Facts(facts | {"relies on": named or "nothing"})]

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        names, shares = zip(*list(result["importance"].items())[:_MOST_BARS], strict=True)
        return [mlw.Bars("Importance", "share of the gain", names, {"importance": shares})]
