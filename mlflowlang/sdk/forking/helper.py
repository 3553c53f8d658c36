"""The helper process. It ends when the process that started it closes its pipe, or dies."""

import os
import pickle
import sys
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from mlflowlang.diagnostics import is_user_facing
from mlflowlang.sdk.forking.messages import Held, Reply, Request, packed
from mlflowlang.sdk.loading import import_source


def serve(reading: int, writing: int) -> None:
    requests, replies = Connection(reading, writable=False), Connection(writing, readable=False)
    held: dict[int, Any] = {}
    with suppress(EOFError, OSError):
        while True:
            replies.send_bytes(_reply_to(requests.recv(), held))


def _reply_to(request: Request, held: dict[int, Any]) -> bytes:
    with warnings.catch_warnings(record=True) as caught:
        # The caller's filters decide which are shown.
        warnings.simplefilter("always")
        try:
            result, error = _result_of(request, held), None
        except Exception as raised:
            result, error = None, raised
    heard = [found.message for found in caught if isinstance(found.message, Warning)]
    try:
        reply = packed(Reply(result, error, heard))
        if error:
            pickle.loads(reply)
    except Exception as unsent:
        failure = error or unsent
        return packed(Reply(None, RuntimeError(f"{type(failure).__name__}: {failure}"), []))
    return reply


def _result_of(request: Request, held: dict[int, Any]) -> Any:
    for number in request.released:
        held.pop(number, None)
    sys.path[:] = request.import_path
    os.chdir(request.folder)
    for path, content in request.plugin_files:
        import_source(Path(path), content)
    if request.copy is not None:
        held[request.held] = pickle.loads(request.copy)
    result = pickle.loads(request.call)(held.get(request.held))
    members = [member for kind in type(result).__mro__ for member in vars(kind).values()]
    if not any(map(is_user_facing, members)):
        return result
    held[request.number] = result
    return Held(type(result), packed(result))
