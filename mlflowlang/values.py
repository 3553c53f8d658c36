"""Between the language's values and Python's, for blocks that evaluate formulas."""

from mlflowlang.expressions.conversion import from_python, to_python
from mlflowlang.expressions.masking import Tables
from mlflowlang.expressions.values import batch_of, subset
