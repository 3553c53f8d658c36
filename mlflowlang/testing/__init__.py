"""The conformance kit: checks that a plugin keeps the contracts that the engine relies on.

Each check takes what it tests as a workflow would write it, and raises `ConformanceError` with
every rule that is broken. `plugins` is as for `mlw.run`; an installed plugin needs none.
"""

from mlflowlang.testing.blocks import check_block
from mlflowlang.testing.learners import check_learner
from mlflowlang.testing.measures import check_measure
from mlflowlang.testing.operators import check_operator
from mlflowlang.testing.readers import check_reader
from mlflowlang.testing.rules import ConformanceError

__all__ = [
    "ConformanceError",
    "check_block",
    "check_learner",
    "check_measure",
    "check_operator",
    "check_reader",
]
