"""Functions on dates. They work element by element, and a gap gives a gap."""

from collections.abc import Callable

import polars as pl

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions.functions.columnwise import of_columns
from mlflowlang.expressions.values import show

_PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_MOST_MONTHS = 120_000


def _define(name: str, part: Callable[[pl.Series], pl.Series], doc: str) -> None:
    def function(date: pl.Series) -> pl.Series:
        return part(date).cast(pl.Int64)

    function.__doc__ = doc
    of_columns(name, date="date")(function)


_define("year", lambda date: date.dt.year(), "The year of a date.")
_define("month", lambda date: date.dt.month(), "The month of a date, from 1 to 12.")
_define("day", lambda date: date.dt.day(), "The day of the month, from 1.")
_define("hour", lambda date: date.cast(pl.Datetime).dt.hour(), "The hour, from 0 to 23.")
_define("weekday", lambda date: date.dt.weekday(), "The day of the week: Monday is 1.")
_define("week", lambda date: date.dt.week(), "The ISO week. Week 1 has the year's first Thursday.")


@of_columns("start_of", date="date")
def start_of(date: pl.Series, period: str) -> pl.Series:
    """The first day of its "week" (a Monday), "month", "quarter" or "year", or its "day"."""
    if period not in _PERIODS:
        hint = f"choose from {', '.join(map(show, _PERIODS))}"
        raise Problem(f"`start_of` knows no period {show(period)}", hint)
    return date.cast(pl.Date).dt.truncate(_PERIODS[period])


@of_columns("add_months", date="date", n="number")
def add_months(date: pl.Series, n: pl.Series) -> pl.Series:
    """The same day n months later, or that month's last day if it is shorter."""
    if ((n % 1 == 0) & (n.abs() < _MOST_MONTHS)).all():
        steps = pl.lit(n.cast(pl.Int64).cast(pl.String) + "mo")
        moved = pl.select(pl.lit(date).dt.offset_by(steps)).to_series()
        if moved.dt.year().is_between(1, 9999).all():
            return moved
    raise Problem("a date moves by a whole number of months, within the calendar")
