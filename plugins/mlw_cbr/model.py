"""What `cbr` fits: the cases, their measures and the method."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Attribute, conformed, distinct, raw
from mlw_cbr.cycle.method import Cycle, Method
from mlw_cbr.cycle.options import Retain, Retrieve, Reuse, Revise, fields_read
from mlw_cbr.retrieval.library import Layer, Library, merged
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.retrieval.segment import Segment
from mlw_cbr.similarity.measures import Gaussian, Linear
from mlw_cbr.store.memory import Memory

_SAMPLE_OF_FORMAT_1 = 50_000
_STEPS: dict[str, type[mlw.Options]] = {
    "retrieve": Retrieve,
    "reuse": Reuse,
    "revise": Revise,
    "retain": Retain,
}


@dataclass(eq=False)
class CaseBase(mlw.Model):
    needs_every_feature = False

    data: mlw.Table
    rows: Array | None
    """Those of `data` that it learns from; None for all."""
    measures: dict[str, mlw.Measure]
    """As written. They are fitted when first needed."""
    method: Method
    id: str | None
    private: list[str]
    """The ignored columns, which are not saved."""
    kept: Array | None = None
    """The positions among `rows` that maintenance has left."""
    saved_changes: dict[str, Any] | None = None
    _latest: tuple[mlw.Rows, Cycle] | None = field(default=None, repr=False)

    @cached_property
    def attributes(self) -> list[Attribute]:
        """Those that have any weight."""
        return [self._fitted(name, each) for name, each in self.measures.items() if each.weight]

    def _fitted(self, name: str, measure: mlw.Measure) -> Attribute:
        kind = self.data.kind(name)
        assert kind != "list"
        attribute, own = (
            Attribute(name, kind, measure),
            np.s_[:] if self.rows is None else self.rows,
        )
        if measure.falloff() or type(measure).fit is mlw.Measure.fit:
            return attribute
        if attribute.is_numeric:
            values = raw(self.data, name)[own]
            values = values[~np.isnan(values)]
            if not self.method.shares_ties and isinstance(measure, Linear | Gaussian):
                values = values[:: 1 + len(values) // _SAMPLE_OF_FORMAT_1]
        else:
            codes = self.data.codes(name)[0][own]
            values = distinct(self.data, name)[codes[codes >= 0]]
        fitted = measure.fit(values)
        return attribute._replace(measure=fitted.model_copy(update={"weight": measure.weight}))

    @cached_property
    def all_cases(self) -> Segment:
        """Before maintenance."""
        return Segment(self.attributes, self.data, self.rows)

    @cached_property
    def memory(self) -> Memory:
        cases = self.all_cases if self.kept is None else self.all_cases.subset(self.kept)
        if not (saved := self.saved_changes):
            return Memory(Library((Layer(cases),), self.id))
        layers = [Layer(cases, saved["gone"])]
        if "table" in saved:
            changed = Segment(self.attributes, saved["table"], None, saved["numbers"])
            layers.append(Layer(changed, None, saved.get("stamps")))
        return Memory(Library(tuple(layers), self.id, saved["places"], saved.get("clock", 0)))

    @property
    def may_have_changes(self) -> bool:
        """If not, the cases need not be prepared to find that out."""
        return bool(self.saved_changes) or "memory" in vars(self)

    def queries(self, table: mlw.Table, positions: Array | None = None) -> Queries:
        """Unlike a case, a query must have the columns of its own that formulas read."""
        if table is not self.data:
            table = self.completed(table)
            for name in fields_read(self.method.formulas, "query"):
                table.resolve(name)
        return Queries(table, positions)

    def completed(self, table: mlw.Table) -> mlw.Table:
        """With gaps for each column of `data` that is used and that the table lacks."""
        read = fields_read(self.method.formulas, "query")
        needed = [*self.measures, *[self.data.resolve(name) for name in read if name in self.data]]
        table = conformed(table, self.data, needed)
        for attribute in self.attributes:
            if attribute.is_numeric and np.isinf(raw(table, attribute.name)).any():
                raise mlw.Problem(f'column "{attribute.name}" has an infinite value')
        return table

    def cycle(self, rows: mlw.Rows) -> Cycle:
        """The last is remembered, as predictions and probabilities are asked for in turn."""
        latest, library = self._latest, self.memory.library
        if not (latest and latest[0] is rows and latest[1].library is library):
            queries = self.queries(rows.whole, rows.positions)
            latest = self._latest = rows, Cycle(self.method, self.method.search(library, queries))
        return latest[1]

    def predict(self, rows: mlw.Rows) -> Array | list[Array]:
        arrays = self.cycle(rows).encoded(rows.schema.targets)
        return arrays if len(arrays) > 1 else arrays[0]

    def probabilities(self, rows: mlw.Rows) -> Array | None:
        return self.cycle(rows).chances(rows.schema.targets)

    def state(self) -> dict[str, Any]:
        """A saved model has the cases as they are now, and no tie to a store."""
        state = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.repr}
        state["data"] = self._public(self.data)
        state["method"] = {
            f.name: getattr(self.method, f.name) for f in dataclasses.fields(self.method)
        }
        library = self.memory.library if "memory" in vars(self) else None
        if library is not None and (len(library.layers) > 1 or library.layers[0].gone is not None):
            state["saved_changes"] = {"gone": library.layers[0].gone, "places": library.places}
            if len(library.layers) > 1:
                added, _, stamps = merged(library.layers[1:])
                table = self._public(added.table)
                state["saved_changes"] |= {"table": table, "numbers": added.numbers}
                state["saved_changes"] |= {"stamps": stamps, "clock": library.clock}
        return state | {"private": []}

    def _public(self, table: mlw.Table) -> mlw.Table:
        """A private column that formulas read of the query stays, empty, so that it is optional."""
        read = fields_read(self.method.formulas, "query")
        names = [self.data.resolve(name) for name in read if name in self.data]
        return conformed(table.without(self.private), self.data, names)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        method = state["method"]
        steps = {name: method[name] and _STEPS[name](**method[name]) for name in _STEPS}
        state = state | {"method": Method(**method | steps)}
        return cls(**state)
