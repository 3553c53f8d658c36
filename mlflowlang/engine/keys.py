"""Keys: digests of everything that a block's result depends on."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

import mlflowlang
from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Unavailable
from mlflowlang.engine.sources import Code, installed_versions, package_digest, plugin_code
from mlflowlang.expressions import terms
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.values import PLAIN_TYPES
from mlflowlang.sdk.options import Options
from mlflowlang.sdk.registry import BLOCK, FUNCTION, Plugin, Registry
from mlflowlang.tables.table import Table

SOFTWARE = "the software"


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


@dataclass
class Key:
    parts: dict[str, str] = field(default_factory=dict)
    """A digest for each thing that can change, under the words that a message calls it by."""
    unrepeatable: str | None = None
    """Why equal parts do not promise an equal result, if they do not."""

    @property
    def digest(self) -> str:
        return digest(sorted(self.parts.items()))


class Keys:
    def __init__(self, registry: Registry, seed: int) -> None:
        self.registry = registry
        self.seed = seed
        self._keys: WeakKeyDictionary[Instance, Key] = WeakKeyDictionary()
        # Read now, even by a run without a cache, to be as near as can be to what was imported.
        self._code = {
            plugin.file: plugin_code(plugin.file, is_imported=plugin.is_imported)
            for plugin in registry.plugins
            if plugin.file and not plugin.built_in
        }

    def of_block(self, node: Instance) -> Key:
        if node in self._keys:
            return self._keys[node]
        key = self._keys[node] = Key()
        block = node.block
        if not block.is_repeatable():
            key.unrepeatable = f"`{node.title}` depends on a store or the clock"
        parts = {f"`{name}`": getattr(block, name) for name in sorted(block.model_fields_set)}
        parts["the seed"] = node.seed
        parts["the block"] = (node.type, node.title, str(node.environment.base))
        key.parts = {label: self._digest(value, key) for label, value in parts.items()}
        owner = self.registry.owner(BLOCK, node.type)
        key.parts[SOFTWARE] = digest(self.software, self._source(owner, key))
        return key

    def of_result(self, node: Instance) -> str:
        """The content of a block that prepares data."""
        result = node.outcome and node.outcome.result
        outputs = [result[name] for name in node.block.outputs if name in result] if result else []
        return self.of_value([result and result.table, outputs])

    def of_value(self, value: Any) -> str:
        return self._digest(value, Key())

    def of_plugins(self) -> str:
        return digest([self._source(plugin, Key()) for plugin in self.registry.plugins])

    @cached_property
    def software(self) -> str:
        """The engine's source, every installed version, and the listeners, which can stop work."""
        listeners = [plugin for plugin in self.registry.plugins if plugin.implements("mlw_event")]
        return digest(
            package_digest(mlflowlang.__file__),
            installed_versions(),
            [self._source(plugin, Key()) for plugin in listeners],
        )

    def _source(self, plugin: Plugin, key: Key) -> str:
        if plugin.file is None:
            if not plugin.built_in:
                key.unrepeatable = f"it uses `{plugin.name}`, which was given in Python"
            return plugin.name
        code = self._code.get(plugin.file) or Code(package_digest(plugin.file))
        key.unrepeatable = key.unrepeatable or code.doubt
        return code.digest

    def _digest(self, value: Any, key: Key) -> str:
        """`key` is the one being made, which learns here if it is unrepeatable."""
        match value:
            case np.ndarray() if value.dtype != object:
                content = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
                return digest(value.dtype.str, value.shape, hashlib.sha256(content.data).digest())
            case np.ndarray():
                return digest(value.shape, self._digest(list(value.flat), key))
            case list() | tuple():
                return digest([self._digest(item, key) for item in value])
            case Mapping():
                return self._digest(list(value.items()), key)
            case Table():
                rows = value.remember("digest", lambda: self._rows_digest(value))
                return digest(rows, value.label, self._digest(vars(value.recipe), key))
            case Instance():
                if not value.is_ready():
                    return "invalid"
                other = self.of_block(value)
                key.unrepeatable = key.unrepeatable or other.unrepeatable
                return digest(other.digest, value.block.eager and self.of_result(value))
            case Formula():
                return digest(value.text, list(self._meanings(value, key)))
            case Options():
                given = {name: getattr(value, name) for name in sorted(value.model_fields_set)}
                claims = self.registry.claims.values()
                owners = [c.plugin for found in claims for c in found if c.item is type(value)]
                sources = [self._source(plugin, key) for plugin in owners]
                return digest(type(value).__qualname__, sources, self._digest(given, key))
        if hasattr(value, "__dict__") and not isinstance(value, PLAIN_TYPES):
            return digest(type(value).__qualname__, self._digest(vars(value), key))
        return repr(value)

    def _rows_digest(self, table: Table) -> str:
        frame = table.frame
        rows = frame.hash_rows().to_numpy() if frame.width else None
        return digest(list(frame.schema.items()), self.of_value(rows))

    def _meanings(self, formula: Formula, key: Key) -> Iterator[Any]:
        """What each name and call in a formula stands for."""
        claims = self.registry.claims
        for term in terms.mentions(formula.bound()):
            if isinstance(term, terms.Constant):
                yield self._digest(term.value, key)
            elif isinstance(term, terms.Call):
                yield term.names, term.args[-1].span.text
            elif isinstance(term, terms.Global):
                with suppress(Unavailable):
                    yield self._digest(term.binding.value(), key)
            elif isinstance(term, terms.Construct) and term.provider:
                owners = [
                    c[0].plugin for (_, name), c in claims.items() if name == term.provider[1]
                ]
                # An unnamed block's seed comes from the run's.
                yield [self._source(plugin, key) for plugin in owners], self.seed
            elif isinstance(term, terms.Apply) and terms.calls_python(term):
                name = term.function.name
                yield self._source(plugin := claims[FUNCTION, name][0].plugin, key)
                if not plugin.installed:
                    key.unrepeatable = f"it depends on the Python function `{name}`"
