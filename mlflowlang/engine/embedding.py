"""Results as the Python objects that embedders get."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import as_workflow_error, suggest
from mlflowlang.engine.reporting import block_html
from mlflowlang.expressions.values import Value, as_objects
from mlflowlang.sdk.blocks import Result
from mlflowlang.sdk.carried_lineage import marked_frame
from mlflowlang.tables.columns import GAPPED_TRUTH
from mlflowlang.tables.table import Table


def embedded(value: Value) -> Any:
    """Tables become polars frames and records dicts; lists of numbers stay NumPy arrays."""
    if isinstance(value, Instance):
        result = value.result()
        return Outputs(value, result) if result.table is None else marked_frame(result.table)
    if isinstance(value, Table):
        return marked_frame(value)
    if isinstance(value, Mapping):
        return {key: embedded(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return as_objects(value) if value.dtype == GAPPED_TRUTH else value.copy()
    return value


class Outputs:
    """A block's outputs as attributes. A learner also has the methods of its `Fitted`."""

    def __init__(self, reference: Instance, result: Result) -> None:
        self._reference = reference
        self._result = result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._names():
            with as_workflow_error():
                return embedded(self._result[name])
        if hasattr(self._result.fitted, name):
            return getattr(self._result.fitted, name)
        hint = self._reference.block.lacks(name) or suggest(name, self.__dir__())
        raise AttributeError(f"{self._reference.label} has no output {name!r}; {hint}")

    __getitem__ = __getattr__

    def __dir__(self) -> list[str]:
        methods = dir(self._result.fitted) if self._result.fitted else []
        return [*self._names(), *[name for name in methods if not name.startswith("_")]]

    def __repr__(self) -> str:
        return f"<{self._reference.label}: {', '.join(self._names())}>"

    def _repr_html_(self) -> str:
        return block_html(self._reference)

    def _names(self) -> list[str]:
        return [name for name in self._reference.block.outputs if name in self._result]
