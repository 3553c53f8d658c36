"""For models that write themselves as SQL or Python."""

from mlflowlang.sdk.exporting import (
    TIE,
    python_answers,
    python_literal,
    sql_chain,
    sql_column,
    sql_literal,
    sql_name,
    sql_probabilities,
    sql_real,
    sql_value,
)
