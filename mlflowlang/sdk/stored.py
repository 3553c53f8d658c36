"""Values on disk: a zip of one versioned JSON document and `.npy` arrays. Never a pickle."""

import dataclasses
import datetime
import errno
import json
import math
import os
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.expressions import serialization
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.serialization import Settings
from mlflowlang.sdk import drift, format_1
from mlflowlang.sdk.loading import version
from mlflowlang.sdk.models import Costs, Fitted, Model
from mlflowlang.sdk.options import Operator, Options
from mlflowlang.sdk.registry import BLOCK, Registry
from mlflowlang.tables.columns import Array, objects
from mlflowlang.tables.lineage import Recipe, Version
from mlflowlang.tables.options import Reading
from mlflowlang.tables.rows import Scaler
from mlflowlang.tables.schema import Schema, Variable
from mlflowlang.tables.sketch import Sketch
from mlflowlang.tables.table import SourceRows, Table

FORMAT_VERSION = 2
_DOCUMENT = "content.json"
_TAG = "$"
_RECORDS: dict[str, type] = {
    "reading": Reading,
    "recipe": Recipe,
    "scaler": Scaler,
    "schema": Schema,
    "variable": Variable,
    "version": Version,
}
_RECORD_TAGS = {record: tag for tag, record in _RECORDS.items()}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    pl.exceptions.PolarsError,
)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file so that a reader sees all of the old one or all of the new one."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        with draft.open("wb") as file:
            yield file
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def save(path: Path, kind: str, value: Any, registry: Registry) -> None:
    """`kind` says what the file is, such as "model"."""
    encoder = _Encoder(registry, is_model=kind == "model")
    head = {"format": f"mlflowlang {kind}", "version": FORMAT_VERSION, "written_by": version()}
    document = json.dumps({**head, "content": encoder.encode(value)}, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # Entries carry no time, so that equal values give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def load(path: Path, kind: str, registry: Registry, params: Settings | None = None) -> Any:
    damaged = f'"{path.name}" is damaged, cut short or not a {kind} file'
    try:
        with zipfile.ZipFile(path) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != f"mlflowlang {kind}":
                raise Problem(f'"{path.name}" is not a {kind} file')
            if document["version"] > FORMAT_VERSION:
                raise Problem(
                    f'"{path.name}" was written by a newer release ({document["written_by"]}), '
                    f"in format {document['version']}; this one reads up to {FORMAT_VERSION}",
                    "upgrade mlflowlang",
                )
            decoder = _Decoder(archive, registry, document["version"], params or {})
            content = decoder.decode(document["content"])
            decoder.refuse_unknown_params()
        if kind == "model" and not isinstance(content, Fitted):
            raise TypeError(type(content))
        return content
    except Problem:
        raise
    except OSError as error:
        # A damaged offset makes zipfile seek to before the start of the file.
        unreadable = f'cannot read "{path.name}": {error.strerror or error}'
        raise Problem(damaged if error.errno == errno.EINVAL else unreadable) from error
    except MemoryError as error:
        raise Problem(f'"{path.name}" is damaged, or too large for this memory') from error
    except _DAMAGE as error:
        raise Problem(damaged) from error


def open_model(path: Path, registry: Registry) -> Fitted:
    """A saved model, opened with the plugins and functions of a run."""
    fitted: Fitted = load(path, "model", registry)
    return fitted


class _Encoder:
    def __init__(self, registry: Registry, is_model: bool) -> None:
        self.registry = registry
        self.is_model = is_model
        self.arrays: list[Array] = []

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, Options) and not isinstance(value, Operator):
            value = dict(value)
        if isinstance(value, Mapping) and all(isinstance(k, str) and k != _TAG for k in value):
            return {key: self.encode(item) for key, item in value.items()}
        tag, content = self._tagged(value)
        return {_TAG: tag, "is": self.encode(content)}

    def _tagged(self, value: Any) -> tuple[str, Any]:
        match value:
            case float():
                return "float", str(value)
            case bytes():
                return "bytes", np.frombuffer(value, np.uint8)
            case tuple():
                return "tuple", list(value)
            case Mapping():
                return "pairs", [list(pair) for pair in value.items()]
            case datetime.date():
                return type(value).__name__, value.isoformat()
            case np.ndarray() if value.dtype == object:
                return "objects", [list(value.shape), list(value.ravel())]
            case np.ndarray():
                self.arrays.append(value)
                return "array", len(self.arrays) - 1
            case np.random.Generator():
                return "generator", value.bit_generator.state
            case pl.Series():
                return "column", _column_state(value)
            case Table():
                recipe = value.recipe.keeping([]) if self.is_model else value.recipe
                rows = None if self.is_model else value.source_rows
                return "table", [value.frame.get_columns(), value.label, recipe, rows]
            case Sketch():
                return "sketch", value.summary._asdict()
            case Formula():
                return "formula", serialization.to_state(value)
            case Operator():
                given = {name: getattr(value, name) for name in sorted(value.model_fields_set)}
                return "operator", [value.kind, self.registry.name_of(type(value)), given]
            case Model():
                return "model", [self._learner_of(value), value.state()]
            case Fitted():
                variables = *value.schema.features, *value.schema.targets
                recipe = value.recipe.keeping(variable.name for variable in variables)
                return "fitted", [value.model, value.schema, recipe, value.costs, value.profile]
        if type(value) in _RECORD_TAGS:
            fields = dataclasses.fields(value)
            return _RECORD_TAGS[type(value)], {f.name: getattr(value, f.name) for f in fields}
        raise Problem(f"it holds a {type(value).__name__}, which is not plain data")

    def _learner_of(self, model: Model) -> str:
        if model.unsaved:
            raise Problem(model.unsaved)
        for (kind, name), claims in self.registry.claims.items():
            if kind == BLOCK and getattr(claims[0].item, "model", None) is type(model):
                return name
        raise Problem(f"no learner names {type(model).__name__} as its `model`")


def _column_state(column: pl.Series) -> dict[str, Any]:
    name, column = column.name, column.alias("")
    if column.dtype == pl.String:
        codes, distinct = Table(column.to_frame()).codes(column.name)
        return {"name": name, "texts": distinct.to_list(), "codes": codes}
    if column.dtype.is_nested() or column.dtype == pl.Null:
        return {"name": name, "cells": column.to_list()}
    filled = column.to_physical().fill_null(strategy="zero").cast(column.dtype)
    gaps = column.is_null().arg_true().to_numpy()
    return {"name": name, "values": filled.to_numpy(), "gaps": gaps}


def _column(state: dict[str, Any]) -> pl.Series:
    if "texts" in state:
        texts = pl.Series("", [*state["texts"], None], pl.String)
        return texts.gather(state["codes"]).alias(state["name"])
    if "cells" in state:
        return pl.Series(state["name"], state["cells"], strict=False)
    column = pl.Series(state["name"], state["values"])
    return column.scatter(state["gaps"], None) if len(state["gaps"]) else column


class _Decoder:
    def __init__(
        self, archive: zipfile.ZipFile, registry: Registry, version: int, settings: Settings
    ) -> None:
        self.archive = archive
        self.registry = registry
        self.version = version
        self.settings = settings
        self.params: set[str] = set()
        """Those that the formulas read so far use."""

    def refuse_unknown_params(self) -> None:
        for name in self.settings.keys() - self.params:
            hint = suggest(name, sorted(self.params)) or "its formulas use none"
            if self.version == 1:
                hint = "its format kept no params; run its workflow again to save it anew"
            raise Problem(f"this model has no param `{name}`", hint)

    def _formula(self, state: dict[str, Any]) -> Formula:
        if self.version == 1:
            return serialization.from_format_1(state, self.registry.functions())
        formula = serialization.from_state(state, self.registry.functions(), self.settings)
        self.params.update(param.name for param in serialization.params_of(formula))
        return formula

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if _TAG in value:
            return self._untagged(value[_TAG], self.decode(value["is"]))
        return {key: self.decode(item) for key, item in value.items()}

    def _untagged(self, tag: str, content: Any) -> Any:
        match tag:
            case "float" | "tuple" | "pairs":
                return {"float": float, "tuple": tuple, "pairs": dict}[tag](content)
            case "bytes":
                return content.tobytes()
            case "date" | "datetime":
                return getattr(datetime, tag).fromisoformat(content)
            case "objects":
                return objects(content[1]).reshape(content[0])
            case "array":
                with self.archive.open(f"{content}.npy") as entry:
                    array = np.lib.format.read_array(entry, allow_pickle=False)
                    entry.read()  # Reaching the end is what verifies the checksum.
                return array
            case "generator":
                generator = np.random.default_rng(0)
                generator.bit_generator.state = content
                return generator
            case "column":
                return _column(content)
            case "table":
                columns, label, recipe, *rest = content
                rows = SourceRows(*rest[0]) if any(rest) else None
                return Table(pl.DataFrame(columns), label, recipe, rows)
            case "sketch":
                return Sketch.restore(content)
            case "recipe" if self.version == 1:
                return format_1.recipe(**content)
            case "formula":
                return self._formula(content)
            case "operator":
                return self._provided(*content[:2]).model_validate(content[2])
            case "model":
                return self._provided(BLOCK, content[0]).model.restore(content[1])
            case "fitted":
                model, schema, recipe, *rest = content
                if not (schema.is_sound() and model.fits(schema)):
                    raise ValueError("the model does not fit its columns")
                fitted = model.bind(schema, recipe)
                fitted.costs = Costs(*rest[0]) if any(rest[:1]) else None
                fitted.profile = rest[1] if rest[1:] else {}
                if not drift.is_sound(fitted.profile):
                    raise ValueError("the profile of the training rows is unsound")
                return fitted
        return _RECORDS[tag](**content)

    def _provided(self, kind: str, name: str) -> Any:
        found = self.registry.find(kind, name)
        if found is None:
            hint = "install that plugin, or give its file with --plugin"
            raise Problem(f"this file needs `{name}`, which no loaded plugin provides", hint)
        return found
