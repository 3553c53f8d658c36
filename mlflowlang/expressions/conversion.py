"""Between Python's values and the language's."""

import math
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from mlflowlang.expressions.values import Value, as_objects, element, list_of
from mlflowlang.tables.columns import to_array
from mlflowlang.tables.table import Table


def from_python(value: Any) -> Value:
    """A value of the language from what Python code gave."""
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind in "OUT":
            return from_python(array.tolist())
        wide = {"i": np.int64, "u": np.int64, "f": np.float64}.get(array.dtype.kind)
        if wide:
            array = array.astype(wide, copy=False)
        return element(array[None], 0)
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, int) and abs(value) >= 2**63:
        return float(value)
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, list | tuple | range):
        return list_of([from_python(item) for item in value])
    if isinstance(value, Mapping):
        return {str(key): from_python(field) for key, field in value.items()}
    if isinstance(value, pl.Series):
        return to_array(value)
    return Table(value) if isinstance(value, pl.DataFrame) else value


def to_python(value: Value) -> Any:
    """Plain lists, dicts and scalars, with None for every gap."""
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return [to_python(item) for item in value]
        return (as_objects(value) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, Mapping):
        return {key: to_python(field) for key, field in value.items()}
    return value
