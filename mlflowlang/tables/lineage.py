"""Where each column of a table came from, by which models prepare new rows and find leaks."""

import dataclasses
import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from mlflowlang.tables.columns import Kind
from mlflowlang.tables.options import Reading
from mlflowlang.tables.sketch import Sketch

Formula = Any
"""The formulas of `mlflowlang.expressions`, which stands on this package."""
Stage = Literal["raw", "already_derived"]
RAW = "raw"
"""The signature of a column that no formula has touched."""


SELECTION = ""
"""The name of a version that is no column, but stands for a filter or a key."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(errors="replace"), digest_size=10).hexdigest()


@dataclass(frozen=True)
class Version:
    """A column as it stood at one time. It names other versions by their ids in its recipe."""

    name: str
    kind: Kind | None
    """None if a file of format 1 did not record it."""
    formula: Formula | None = None
    """The `derive` formula that made it. A column that was read or aggregated has none."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """What it takes from its own row, by the name that the formula uses."""
    reads: tuple[str, ...] = ()
    """What else it depends on: whole columns, keys and filters."""
    replaces: str | None = None
    missing: tuple[str, ...] = ()
    """The cells that mean missing in it."""
    sketch: Sketch | None = None
    signatures: tuple[str, ...] = ()
    """For a column of an earlier run's table, what `Recipe.signatures` gave in that run."""
    declared: Stage | None = None
    """What the user has said that it is, for a model that derives a column of this name."""


@dataclass(frozen=True)
class Recipe:
    """How a table was made from a raw file, so that a saved model can do the same."""

    reading: Reading | None = None
    counters: tuple[str, ...] = ()
    """Columns that numbered the rows of the source, which a subset of them no longer shows."""
    source: str = ""
    """The id of the file or other data that was read."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The id of each column's latest version. One that is not listed is as it was read."""
    versions: Mapping[str, Version] = field(default_factory=dict)
    """By id, each after those that it depends on."""
    filters: tuple[str, ...] = ()
    """The versions that stand for each `where` that the rows have passed."""

    def id_of(self, name: str) -> str:
        return self.columns.get(name) or f"{self.source}:{name}"

    @property
    def derive(self) -> list[tuple[str, Formula]]:
        """The formulas that made its columns, in order, less those whose inputs a join renamed."""
        return [
            (version.name, version.formula)
            for version in self.row_wise(self.columns.values()).values()
            if version.formula
            and all(self.versions[id].name == name for name, id in version.inputs.items())
        ]

    def row_wise(self, ids: Iterable[str]) -> dict[str, Version]:
        """These versions, and all that a model needs to compute them for a new row, in order."""

        def needs(version: Version) -> list[str]:
            inputs = version.inputs.values() if version.formula else ()
            return [*inputs, *filter(None, [version.replaces])]

        return self.closure(ids, needs)

    def ancestry(self, ids: Iterable[str], ignored: Collection[str] = ()) -> dict[str, Version]:
        """These versions, and all that their values depend on, in order."""
        return self.closure(
            ids, lambda v: [id for id in (*v.inputs.values(), *v.reads) if id not in ignored]
        )

    def closure(
        self, ids: Iterable[str], parents: Callable[[Version], Iterable[str]]
    ) -> dict[str, Version]:
        found, pending = set(), [id for id in ids if id in self.versions]
        while pending:
            if (id := pending.pop()) not in found:
                found.add(id)
                pending += parents(self.versions[id])
        return {id: version for id, version in self.versions.items() if id in found}

    def signatures(self, ids: Iterable[str]) -> dict[str, str]:
        """For these versions and their ancestors: a digest of the steps from the raw columns.

        Two tables that took the same steps have equal signatures, whatever files they read.
        """
        signed: dict[str, str] = {}
        for id, version in self.ancestry(ids).items():
            inputs = [signed[parent] for _, parent in sorted(version.inputs.items())]
            if version.formula:
                signed[id] = digest(version.formula.signature, inputs)
            elif version.signatures or inputs:
                signed[id] = (version.signatures or inputs)[0]
            else:
                signed[id] = digest(id) if version.reads else RAW
        return signed

    def histories(self, names: Iterable[str]) -> dict[str, list[str]]:
        """For each column that is not raw: its signature, then those of its ancestors.

        Only ancestors of the same name are listed, since only they can be mistaken for it.
        """
        ids = {name: id for name in names if (id := self.id_of(name)) in self.versions}
        signed = self.signatures(ids.values())
        earlier: dict[str, list[str]] = {}
        for id in reversed(signed):
            version = self.versions[id]
            earlier.setdefault(version.name, []).extend([signed[id], *version.signatures])
        return {
            name: list(dict.fromkeys([signed[id], *earlier[self.versions[id].name]]))
            for name, id in ids.items()
            if signed[id] != RAW
        }

    def keeping(self, names: Iterable[str]) -> "Recipe":
        """For a file: sketches only for these columns, and no formulas of other tables."""
        sketched, own = self.row_wise(map(self.id_of, names)), self.row_wise(self.columns.values())
        versions = {
            id: dataclasses.replace(
                version,
                sketch=version.sketch if id in sketched else None,
                formula=version.formula if id in own else None,
            )
            for id, version in self.versions.items()
        }
        return dataclasses.replace(self, versions=versions)


def leaks(
    recipe: Recipe, targets: Iterable[str], candidates: Iterable[str], keys: Collection[str]
) -> list[str]:
    """The candidates that give a target away: those computed from it, or from what it is.

    `keys` are identifiers. Two columns that were looked up by one key have nothing in common.
    """
    ids = [recipe.id_of(name) for name in targets]
    own_row = recipe.closure(ids, lambda version: version.inputs.values())
    tainted = {*ids, *(id for id, version in own_row.items() if version.name not in keys)}
    for id, version in recipe.versions.items():
        # A filter that these rows have all passed tells nothing about any one of them.
        if id not in recipe.filters and tainted.intersection(
            [*version.inputs.values(), *version.reads]
        ):
            tainted.add(id)
    # Keys and filters choose the rows of a target that is joined on, but are not its source.
    sources = recipe.closure(
        ids,
        lambda version: [
            *version.inputs.values(),
            *[id for id in version.reads if recipe.versions[id].name != SELECTION],
        ],
    )
    return [name for name in candidates if (id := recipe.id_of(name)) in tainted or id in sources]
