"""The options of `optimize`."""

from functools import cached_property
from typing import Annotated

from pydantic import Field

import mlflowlang as mlw
from mlw_ga.problem import ANSWER, ProblemOptions


class OptimizeOptions(ProblemOptions):
    outputs = {
        **ANSWER,
        "history": "A table of the improvements: `evaluations`, `best`, `violation` and `method`.",
        "evaluations": "How many candidates were scored.",
        "stopped_by": '"proof", "seconds", "evaluations", "until", "stall" when more effort '
        'stopped helping, or "request" for Ctrl-C or a subscriber.',
        "method": 'The name of the method that found the answer; "initial" or "random" if '
        "nothing beat the start.",
        "optimal": "Whether it is proved that no answer is better.",
        "bound": "No answer can be better than this; missing if that is not known.",
    }
    formula_names = ("best", "stall", "evaluations", "seconds")

    maximize: mlw.Formula | None = Field(None, description="A formula of the genes.")
    minimize: mlw.Formula | None = Field(None, description="A formula of the genes.")
    until: mlw.Formula | None = Field(
        None,
        description="A condition to stop at, on `best`, `evaluations`, `seconds` and `stall` "
        "(evaluations without improvement).",
    )
    seconds: float | None = Field(None, gt=0, description="The most time to search for.")
    evaluations: int | None = Field(None, ge=1, description="The most candidates to score.")
    method: mlw.Method | Annotated[list[mlw.Method], Field(min_length=1)] | None = Field(
        None, description="One, or a list that take turns. By default chosen from the problem."
    )

    @cached_property
    def evaluation_limit(self) -> int | None:
        return min(filter(None, [self.evaluations, super().evaluation_limit]), default=None)

    @property
    def methods(self) -> list[mlw.Method]:
        return (
            self.method if isinstance(self.method, list) else [self.method] if self.method else []
        )

    def is_repeatable(self) -> bool:
        return not (self.seconds or (self.until and "seconds" in self.until.uses))
