"""How values travel between the processes of one run. None of it is ever stored.

Tables, sources and the workflow's named values are pickled apart, and others refer to them by key.
So each goes to a worker once, however many tasks use it.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from mlflowlang.checking.instance import Instance
from mlflowlang.engine.session import Session
from mlflowlang.sdk.options import Options

OWN, FILES, TABLE, VALUE, OTHER = "own", "files", "table", "value", "other"
Key = tuple[str, str]
"""One of the kinds above, and a name. `OWN` is for what each process has for itself."""


def own_objects(session: Session) -> dict[Key, Any]:
    names = ("registry", "diagnostics", "runner")
    return {(OWN, name): getattr(session, name) for name in names}


def pack(value: Any, key_of: Callable[[Any], Key | None]) -> bytes:
    """`key_of` gives the key of each object that is to be referred to rather than copied."""

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, found: Any) -> Key | None:
            return key_of(found)

        def reducer_override(self, found: Any) -> Any:
            if isinstance(found, Instance) and found.outcome:
                found.outcome.result.complete()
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
