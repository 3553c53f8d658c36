"""A reasoner's current library, kept in step with its store if it has one."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from mlw_cbr.retrieval.library import Change, Library
from mlw_cbr.store.database import News, Revision, Store

Edit = Callable[[Library], tuple[Library, list[Change]]]
"""Given the latest library: the one that is to follow it, and the changes that lead there."""


class _State(NamedTuple):
    library: Library
    revision: Revision


class Memory:
    """`origin` is the library without the store's changes."""

    def __init__(
        self, origin: Library, store: Store | None = None, state: _State | None = None
    ) -> None:
        self.origin = origin
        self.store = store
        self._state = state or _State(origin, Revision())
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.origin, self.store, self._state)

    @property
    def library(self) -> Library:
        """As last read."""
        return self._state.library

    def fork(self, with_store: bool) -> "Memory":
        """A memory whose edits this one sees only through the store, if at all."""
        return Memory(self.origin, self.store if with_store else None, self._state)

    def refresh(self) -> Library:
        if self.store:
            with self._lock:
                self._state = self._with(self.store.read(self._state.revision))
        return self.library

    def edit(self, edit: Edit, author: str | None = None) -> None:
        """Nothing changes if `edit` raises. With a store, its changes are on disk on return."""
        with self._lock:
            if not self.store:
                self._state = self._state._replace(library=edit(self.library)[0])
                return
            with self.store.writing(
                self._state.revision, author, self.origin.fingerprints
            ) as opened:
                news, to_write = opened
                library, changes = edit(self._with(news).library)
                to_write += changes
            number = news.revision.number + bool(changes)
            self._state = _State(library, news.revision._replace(number=number))

    def _with(self, news: News) -> _State:
        is_stale = news.is_whole and self._state.revision.number
        known = self.origin if is_stale else self.library
        return _State(known.applied(news.changes), news.revision)
