"""How values travel between the processes of one run. Parcels are never stored.

Tables and the workflow's named values are parcels of their own, which others refer to by key.
So each goes to a worker once, however many tasks use it.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from mlflowlang.checking.node import Node
from mlflowlang.checking.plan import Plan
from mlflowlang.sdk.options import Options

PLAN, FILES, TABLE, VALUE, OTHER = "plan", "files", "table", "value", "other"
Key = tuple[str, str]
"""One of the kinds above, and a name."""


def pack(value: Any, key_of: Callable[[Any], Key | None]) -> bytes:
    """`key_of` gives the key of each object that is to be referred to rather than copied."""

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, found: Any) -> Key | None:
            return (PLAN, "") if isinstance(found, Plan) else key_of(found)

        def reducer_override(self, found: Any) -> Any:
            if isinstance(found, Node) and found.computed:
                found.computed.complete()
            if isinstance(found, Options):
                # What its cached properties hold is larger than the options, and remade cheaply.
                state = found.__getstate__()
                state["__dict__"] = {key: vars(found)[key] for key in type(found).model_fields}
                return object.__new__, (type(found),), state
            return super().reducer_override(found)

    file = io.BytesIO()
    Packer(file).dump(value)
    return file.getvalue()


def unpack(content: bytes, find: Callable[[Key], Any]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: Key) -> Any:
            return find(key)

    return Unpacker(io.BytesIO(content)).load()
