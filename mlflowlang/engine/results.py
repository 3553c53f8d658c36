"""Results as JSON."""

import datetime
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.values import Value, show
from mlflowlang.sdk.blocks import Block, Result
from mlflowlang.tables.table import Table

_LARGEST_LISTED = 10_000


def result_json(block: Block, result: Result) -> dict[str, Any]:
    outputs = {name: jsonable(result[name]) for name in block.outputs if name in result}
    return outputs if result.table is None else {**jsonable(result.table), **outputs}


def jsonable(value: Value, summarise: bool = False) -> Any:
    """A table gives its size, and so does a very large list if `summarise` is set."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case np.generic():
            return jsonable(value.item())
        case np.ndarray() if summarise and value.size > _LARGEST_LISTED:
            return {"shape": list(value.shape)}
        case np.ndarray():
            return value.tolist() if value.dtype.kind in "iub" else jsonable(to_python(value))
        case list() | tuple():
            return [jsonable(item, summarise) for item in value]
        case Mapping():
            return {str(key): jsonable(item, summarise) for key, item in value.items()}
        case Table():
            return {"rows": len(value), "columns": value.columns}
        case datetime.date():
            return value.isoformat()
    return show(value)
