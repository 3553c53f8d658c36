"""Hints for calls and options that do not exist, among them the words of other tools."""

from collections.abc import Container, Iterable

from mlflowlang.diagnostics import did_you_mean

_OTHER_WORDS = {
    "count": "`len(list)` counts items, and `sum(condition)` those for which it is true",
    "avg average": "write `mean`",
    "length size nrow": "write `len`",
    "ln": "write `log`",
    "pow power": "write `x ^ y`",
    "mod": "write `x % y`",
    "sd stdev stddev": "write `std`, which divides by n",
    "var variance": "write `std(x) ^ 2`, which divides by n",
    "product": "write `prod`",
    "sorted": "write `sort`",
    "reversed rev flip": "write `reverse`",
    "percentile": "write `quantile(x, q)`, with q from 0 to 1",
    "index indexof match find": "write `position(value, list)`",
    "ifelse iif where": "write `if a then b else c`",
    "isna isnan isnull is_na": "write `is_missing`",
    "fillna ifnull nvl": "write `coalesce`",
    "nunique": "write `distinct`",
    "ones": "write `full(size, 1)`",
    "int": "write `floor` or `round`",
    "float": "write `number`",
    "maximum": "write `max`",
    "minimum": "write `min`",
    "ceiling": "write `ceil`",
    "arange seq": "write `range`",
}
_HINTS = {word: hint for words, hint in _OTHER_WORDS.items() for word in words.split()}
_UNRELATED = {"sinh", "cosh", "asin", "acos", "atan", "atanh", "cot", "cov", "rand", "exp2", "cbrt"}
"""Well-known functions that are one letter away from a built-in with another meaning."""


_OTHER_OPTIONS = {
    "learning_rate lr eta alpha": "rate",
    "activation": "transfer",
    "fitness objective": "maximize minimize",
    "constraints": "subject_to",
    "hidden_layer_sizes layers": "hidden",
    "max_iter iterations": "epochs generations",
    "n_estimators": "rounds trees",
    "n_clusters n_neighbors": "k",
    "min_samples_leaf": "min_leaf",
    "population_size pop_size": "population",
    "random_state": "seed",
    "cv n_splits": "folds",
    "label y": "target",
    "file filename": "path",
    "sep delimiter": "separator",
    "na_values": "missing",
    "batch_size": "batch",
}
_OPTIONS = {word: ours.split() for words, ours in _OTHER_OPTIONS.items() for word in words.split()}


def option_hint(name: str, known: Container[str]) -> str | None:
    ours = [f"`{option}`" for option in _OPTIONS.get(name.casefold(), ()) if option in known]
    return f"here it is called {' or '.join(ours)}" if ours else None


def call_hint(name: str, own: Iterable[str], functions: Iterable[str]) -> str:
    """`own` are the blocks and functions of the file. Any other name must be a slip of the keys."""
    near = [function for function in functions if _is_typo(name.casefold(), function)]
    return (
        _HINTS.get(name.casefold())
        or did_you_mean(name, [*own, *near])
        or "`mlw doc` lists them; a workflow cannot call Python's"
    )


def _is_typo(written: str, known: str) -> bool:
    from rapidfuzz.distance import DamerauLevenshtein

    if written in _UNRELATED or any(c.isdigit() and c not in known for c in written):
        return False
    # A longer name that holds a known one, such as `cumprod`, is another function.
    allowed = 1 if len(known) < 8 or known in written else 2
    return DamerauLevenshtein.distance(written, known) <= allowed
