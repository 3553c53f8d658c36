"""Who provides each block, operator, function and reader."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pluggy

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.expressions.functions import Function
from mlflowlang.sdk.options import Declarations, Operator, Options
from mlflowlang.tables.options import RawTable, Reader, Reading

BLOCK, FUNCTION, READER = "block", "function", "reader"
"""Every other kind in the registry is a kind of operator."""


@dataclass
class Plugin:
    name: str
    origin: str
    """Its distribution and version, or its file."""
    built_in: bool = False
    installed: bool = False
    file: str | None = None
    is_imported: bool = True
    """False for a file that was given by its path, which is loaded again when it changes."""
    failure: str | None = None
    module: Any = None
    """What has its hooks."""

    def implements(self, hook: str) -> bool:
        return hasattr(self.module, hook)


class Claim(NamedTuple):
    item: Any
    plugin: Plugin


@dataclass
class Registry:
    """Given to `mlw_register`, and to running blocks as `context.registry`."""

    hooks: pluggy.PluginManager
    plugins: list[Plugin] = field(default_factory=list)
    """Whatever is registered belongs to the last of these."""
    claims: dict[tuple[str, str], tuple[Claim, ...]] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    contested: dict[Problem, str] = field(default_factory=dict)
    """For each warning about a built-in name, that name."""

    def block(self, name: str, block: type[Declarations]) -> None:
        """`block` is a subclass of `mlw.Block`, which workflows then write as `name`."""
        self.add(BLOCK, name, _concrete(block, Declarations, "Block"))

    def operator(self, name: str, operator: type[Operator]) -> None:
        """Its kind is that of the contract it subclasses, such as `mlw.Selection`."""
        self.add(_concrete(operator, Operator, "Operator").kind, name, operator)

    def function(self, name: str, function: Callable[..., Any]) -> None:
        """Its result must depend on its arguments alone. Lists arrive as NumPy arrays."""
        if not callable(function):
            raise TypeError(f"function {name!r} is not callable")
        self.add(FUNCTION, name, Function(name, function))

    def reader(
        self,
        name: str,
        read: Callable[[Path, Reading], RawTable],
        suffixes: Sequence[str] = (),
        options: type[Options] | None = None,
        reads_all: bool = True,
    ) -> None:
        """`read` takes the path of a file with one of the suffixes (by default `.<name>`).

        `options` checks a dataset's `options { }`, which `read` finds in `reading.options`.
        Unless it `reads_all` of a file, one that is larger than the memory limit is not refused.
        """
        reader = Reader(read, tuple(suffixes or [f".{name}"]), options, reads_all)
        for suffix in reader.suffixes:
            self.add(READER, suffix.lower(), reader)

    def add(self, kind: str, name: str, item: Any) -> None:
        plugin = self.plugins[-1]
        if kind in (FUNCTION, BLOCK) and not plugin.built_in and self._gives_way(name):
            del self.claims[FUNCTION, name]
        if not plugin.built_in and self.is_built_in(kind, name):
            message = f"plugin `{plugin.name}` cannot take the built-in name `{name}`"
            self.warnings.append(Problem(message, "the built-in is used"))
            self.contested[self.warnings[-1]] = name
        else:
            self.claims[kind, name] = (*self.claims.get((kind, name), ()), Claim(item, plugin))

    def is_built_in(self, kind: str, name: str) -> bool:
        rivals = [
            c for other in (kind, BLOCK, FUNCTION) for c in self.claims.get((other, name), ())
        ]
        return any(claim.plugin.built_in for claim in rivals) and not self._gives_way(name)

    def _gives_way(self, name: str) -> bool:
        """A built-in function yields its name, so that a new one breaks no plugin or embedder."""
        claims = self.claims.get((FUNCTION, name))
        return bool(claims and claims[0].plugin.built_in)

    def find(self, kind: str, name: str) -> Any:
        """What is registered, or None. Two claims on a name are an error only when it is used."""
        claims = self.claims.get((kind, name))
        if claims and len(claims) > 1:
            owners = " and ".join(f"`{claim.plugin.name}`" for claim in claims)
            raise Problem(f"plugins {owners} both provide `{name}`", "remove one of them")
        return claims[0].item if claims else None

    def require(self, kind: str, name: str) -> Any:
        found = self.find(kind, name)
        if found is None:
            what = "block type" if kind == BLOCK else kind
            hint = (kind == BLOCK and self.as_choice(name)) or suggest(name, self.names(kind))
            if failed := " or ".join(f"`{p.name}`" for p in self.plugins if p.failure):
                hint = f"it may be from plugin {failed}, which failed to load; or {hint}"
            raise Problem(f"there is no {what} called `{name}`", hint)
        return found

    def as_choice(self, word: str) -> str | None:
        """A hint for a word such as `id3`, which is no block but the value of a block's option."""
        for name in self.names(BLOCK):
            for key, option in self.claims[BLOCK, name][0].item.model_fields.items():
                members = option.annotation, *get_args(option.annotation)
                if any(word.casefold() in get_args(member) for member in members):
                    return f'write `{name}`, with `{key} = "{word.casefold()}"`'
        return None

    def names(self, kind: str) -> list[str]:
        return [name for other, name in self.claims if other == kind]

    def operator_kinds(self) -> list[str]:
        kinds = dict.fromkeys(kind for kind, _ in self.claims)
        return [kind for kind in kinds if kind not in (BLOCK, FUNCTION, READER)]

    def name_of(self, item: Any) -> str:
        """The name under which a block or operator class is registered."""
        for (_, name), claims in self.claims.items():
            if any(claim.item is item for claim in claims):
                return name
        raise Problem(f"{item.__name__} is not registered by any plugin")

    def owner(self, kind: str, name: str) -> Plugin:
        return self.claims[kind, name][0].plugin

    def blame(self, error: BaseException) -> Plugin | None:
        """The plugin whose code was running, innermost, when the error was raised."""
        # A plugin given as an object has no file, so it is known by the modules of what it added.
        claims = [claim for found in self.claims.values() for claim in found]
        modules = {c.item.__module__: c.plugin for c in claims if not c.plugin.file}
        for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
            module = frame.f_globals.get("__name__", "")
            if module in modules and not module.startswith("mlflowlang."):
                return modules[module]
            for plugin in self.plugins:
                if plugin.file and frame.f_code.co_filename.startswith(
                    plugin.file.removesuffix("__init__.py")
                ):
                    return plugin
        return None

    def functions(self) -> dict[str, Function]:
        return {name: self.claims[FUNCTION, name][0].item for name in self.names(FUNCTION)}

    def readers(self) -> dict[str, Reader]:
        """By file suffix."""
        return {suffix: self.claims[READER, suffix][0].item for suffix in self.names(READER)}

    def copy(self) -> "Registry":
        return Registry(
            self.hooks,
            list(self.plugins),
            dict(self.claims),
            list(self.warnings),
            dict(self.contested),
        )


def _concrete(item: Any, base: type, name: str) -> Any:
    if not (isinstance(item, type) and issubclass(item, base)):
        raise TypeError(f"{item!r} is not a subclass of mlw.{name}")
    if missing := sorted(getattr(item, "__abstractmethods__", ())):
        raise TypeError(f"{item.__name__} does not define {', '.join(missing)}")
    return item
