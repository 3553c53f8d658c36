"""The formats in which a feed-forward network is exported."""

import mlflowlang as mlw
from mlw_neural import drawing, to_python
from mlw_neural.network import FeedForward


class ExportableNetwork(FeedForward):
    def export(self, format: str, schema: mlw.Schema, table: str) -> str:
        return self.export_with_costs(format, schema, table, None)

    def export_with_costs(
        self, format: str, schema: mlw.Schema, table: str, costs: mlw.Costs | None
    ) -> str:
        return (
            to_python.module(self, schema, costs)
            if format == "python"
            else drawing.dot(self, schema)
        )
