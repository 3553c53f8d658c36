"""The formats in which a feed-forward network is exported."""

import mlflowlang as mlw
from mlw_neural import drawing, to_python
from mlw_neural.network import FeedForward


class ExportableNetwork(FeedForward):
    def export(self, format: str, schema: mlw.Schema, table: str) -> str:
        return to_python.module(self, schema) if format == "python" else drawing.dot(self, schema)
