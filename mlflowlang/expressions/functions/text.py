"""Functions on text. They work element by element, and a gap gives a gap."""

import re
import string
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, counted
from mlflowlang.expressions import values as v
from mlflowlang.expressions.functions.columnwise import of_columns, series_of
from mlflowlang.expressions.functions.definition import BUILT_IN, lifted_axis, of_arrays, of_values
from mlflowlang.expressions.values import Batch, Value
from mlflowlang.limits import reserve
from mlflowlang.tables.columns import Array, objects

_NUMBER_FORMAT = re.compile(r"\+?(0?\d\d?)?,?(\.\d\d?[f%e])?")
_SHOWN_DIGITS = 15
"""So that 0.1 + 0.2 is written 0.3."""


@of_columns("lower", text="text")
def lower(text: pl.Series) -> pl.Series:
    """The text in small letters."""
    return text.str.to_lowercase()


@of_columns("upper", text="text")
def upper(text: pl.Series) -> pl.Series:
    """The text in capitals."""
    return text.str.to_uppercase()


@of_columns("trim", text="text")
def trim(text: pl.Series) -> pl.Series:
    """The text without the spaces around it."""
    return text.str.strip_chars()


@of_columns("contains", text="text", part="text")
def contains(text: pl.Series, part: pl.Series) -> pl.Series:
    """Whether the part is in the text, in the same letter case."""
    return _select(pl.lit(text).str.contains(pl.lit(part), literal=True))


@of_columns("starts_with", text="text", part="text")
def starts_with(text: pl.Series, part: pl.Series) -> pl.Series:
    """Whether the text begins with the part."""
    return _select(pl.lit(text).str.starts_with(pl.lit(part)))


@of_columns("ends_with", text="text", part="text")
def ends_with(text: pl.Series, part: pl.Series) -> pl.Series:
    """Whether the text ends with the part."""
    return _select(pl.lit(text).str.ends_with(pl.lit(part)))


@of_columns("replace", text="text")
def replace(text: pl.Series, old: str, new: str) -> pl.Series:
    """The text with `new` in place of every `old`, which is no pattern."""
    if not old:
        raise Problem("`replace` cannot look for empty text")
    if len(new) > 2 * len(old):
        found = text.str.count_matches(old, literal=True).cast(pl.Int64).sum()
        reserve(float(found) * len(new.encode()), "the replaced text")
    return text.str.replace_all(old, new, literal=True)


@of_columns("matches", text="text")
def matches(text: pl.Series, pattern: str) -> pl.Series:
    """Whether a regular expression is found in the text. `^` and `$` tie it to the ends."""
    with _using(pattern):
        return text.str.contains(pattern)


@of_columns("extract", text="text")
def extract(text: pl.Series, pattern: str) -> pl.Series:
    """The first group of a regular expression, or its whole match if it has no group."""
    with _using(pattern):
        groups = pl.Series([""]).str.extract_groups(pattern).struct.fields
        return text.str.extract(pattern, 1 if groups else 0)


@of_columns("split_text", text="text")
def _parts(text: pl.Series, separator: str) -> pl.Series:
    return text.str.split(separator)


# Its results differ in length, which no array can hold, so a function of values wraps this one.
_parts_of_arrays = BUILT_IN["split_text"].call


@of_values("split_text")
def split_text(text: Value, separator: Value) -> Value:
    """The list of the parts between the separators."""
    if any(isinstance(value, v.Ragged) for value in (text, separator)):
        return v.each(split_text, text, separator)
    parts = _parts_of_arrays(v.lift(text), v.lift(separator))
    items = [v.list_of(list(item)) for item in parts] if parts.ndim > 1 else list(parts)
    items = [None if isinstance(item, float) else item for item in items]
    return v.stack(items) if Batch in (type(text), type(separator)) else items[0]


@of_arrays("join_text")
def join_text(list: Array, separator: Array) -> Array:
    """The items of a list as one text, with the separator between them."""
    if list.ndim == 1 and v.missing(list).all():
        return list
    count = list.shape[lifted_axis(list, -1)]
    words = written(series_of(list)).to_numpy().reshape(list.shape)
    words, marks = v.align(words, written(series_of(separator)).to_numpy()[:, None])
    shape = np.broadcast_shapes(words.shape[:-1], marks.shape[:-1])
    marks = np.broadcast_to(marks[..., 0], shape).ravel().tolist()
    lines = np.broadcast_to(words, (*shape, count)).reshape(len(marks), count).tolist()
    reserve(float(count * sum(map(len, filter(None, marks)))), "the joined text")
    pairs = zip(marks, lines, strict=True)
    joined = [None if mark is None or None in line else mark.join(line) for mark, line in pairs]
    return objects(joined).reshape(shape)


@of_columns("format")
def format_text(template: str, *values: pl.Series) -> pl.Series:
    """The template with a value at each `{}`. `{:02}`, `{:,.2f}` and `{:.0%}` shape numbers."""
    try:
        pieces = [*string.Formatter().parse(template)]
    except ValueError:
        raise Problem("a brace in this template has no partner", "write {{ or }} for one") from None
    fields = [(name, form, mark) for _, name, form, mark in pieces if name is not None]
    if any(name or mark or not _NUMBER_FORMAT.fullmatch(form or "") for name, form, mark in fields):
        raise Problem("a place in a template is written {}, or like {:02}, {:,.2f} or {:.0%}")
    if len(fields) != len(values):
        places, given = counted(len(fields), "place"), counted(len(values), "value")
        raise Problem(f"the template has {places} for {given}")
    columns, parts = iter(values), [pl.lit("")]
    for literal, name, form, _ in pieces:
        parts += [pl.lit(literal)] if literal else []
        parts += [] if name is None else [pl.lit(written(next(columns), form or ""))]
    return _select(pl.concat_str(parts[1:] or parts))


def written(column: pl.Series, form: str = "") -> pl.Series:
    """The values as text. A whole number has no point, even in a column of fractions."""
    if form and column.count():
        if not column.dtype.is_numeric():
            raise Problem(f"{{:{form}}} shapes a number, not {v.show(column.drop_nulls()[0])}")
        distinct = column.drop_nulls().unique()
        texts = [format(int(n) if n % 1 == 0 else n, form) for n in distinct]
        return column.replace_strict(distinct, texts, default=None, return_dtype=pl.String)
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if not column.dtype.is_float():
        return column.cast(pl.String)
    rounded = column.zip_with(
        (column % 1 == 0).fill_null(True), column.round_sig_figs(_SHOWN_DIGITS)
    )
    return rounded.cast(pl.String).str.strip_suffix(".0")


def _select(expression: pl.Expr) -> pl.Series:
    return pl.select(expression).to_series()


@contextmanager
def _using(pattern: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.ComputeError as error:
        reasons = re.findall(r"^error: (.*)", str(error), re.M) or ["it is too large"]
        raise Problem(f"{v.show(pattern)} is not a pattern: {reasons[-1]}") from None
