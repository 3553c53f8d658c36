"""Words for messages and summaries."""

from mlflowlang.diagnostics import counted, did_you_mean, printable, suggest
from mlflowlang.engine.display import brief
from mlflowlang.expressions.values import show
from mlflowlang.tables.schema import class_name
